"""What the single and the vector environment both need around a system."""

import inspect
from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import load_env_creator

from lowdata_gym.core import Array, LowDataError, Problem
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.figures import new_figure
from lowdata_gym.core.problem import as_states
from lowdata_gym.systems.system import System, Trail

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}


def make_system(name: str, render_mode: str | None, arguments: Mapping[str, Any]) -> System:
    """The system named `package.module:Class`, made from the arguments of `gym.make`."""
    if render_mode not in (None, "rgb_array"):
        raise LowDataError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")
    creator: Any = load_env_creator(name)
    known = inspect.signature(creator).parameters
    for key in arguments.keys() - known.keys():
        raise unknown_name(f"{creator.__name__} argument", key, known)
    system: System = creator(**arguments)
    return system


def valid_states(name: str, problem: Problem, given: Any) -> Array:
    """One state or many as a column, if the system can be in them."""
    space = problem.observation_space
    states: Array = as_states(name, space, given)
    if not isinstance(space, spaces.Box):
        return states
    if (outside := ((states < space.low) | (states > space.high)).any(axis=1)).any():
        raise LowDataError(f"State {states[outside][0]} is outside the observation space {space}.")
    return states.astype(np.float64)


def first_states(problem: Problem, options: Mapping[str, Any] | None, count: int) -> Array:
    """The states in which `count` environments start, given the options of `reset`."""
    given = (options or {}).get("state")
    states = problem.starts if given is None else valid_states("state", problem, given)
    region = problem.region
    if given is not None and region is not None and ((states < region.low) | (states > region.high)).any():
        raise LowDataError(f"State {given!r} is outside the region, from {region.low} to {region.high}.")
    if len(states) not in (1, count):
        raise LowDataError(f"reset got {len(states)} states for {count} environment(s).")
    return np.array(np.broadcast_to(states, (count, *states.shape[1:])))


def picture(system: System, start: Any, steps: list[tuple[Any, Any, float]]) -> Array:
    """An RGB image of an episode, given as its start and the (action, next state, reward) of each step."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    actions, states, rewards = ([step[i] for step in steps] for i in range(3))
    figure, (axes,) = new_figure(size=(4.8, 4.0))
    figure.set_dpi(100)
    system.draw(axes, Trail(np.array([start, *states]), np.array(actions), np.array(rewards)))
    axes.set_title(f"step {len(steps)}, return {sum(rewards):,.2f}")
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3].copy()
