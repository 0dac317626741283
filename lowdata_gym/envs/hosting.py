"""What the single and the vector environment both need around a simulator."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.envs.registration import load_env_creator

from lowdata_gym.core import Array, Column, LowDataError, Simulation, columns
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.figures import new_figure
from lowdata_gym.core.signatures import signature_of
from lowdata_gym.core.simulator import Trail

METADATA: dict[str, Any] = {"render_modes": ["rgb_array"], "render_fps": 4}


def hosted(system: Any, render_mode: str | None, arguments: Mapping[str, Any]) -> Simulation:
    """A simulator; or the one named `package.module:Class`, made from the arguments of `gym.make`."""
    if isinstance(system, str):
        creator: Any = load_env_creator(system)
        known = signature_of(creator).parameters
        for key in arguments.keys() - known.keys():
            raise unknown_name(f"{creator.__name__} argument", key, known)
        system = creator(**arguments)
    simulation = Simulation(system)
    if render_mode not in (None, "rgb_array"):
        raise LowDataError(f"render_mode must be 'rgb_array' or None, not {render_mode!r}.")
    if render_mode and not hasattr(system, "draw"):
        raise LowDataError("The simulator has no `draw(axes, trail)`, so it cannot be rendered; leave out render_mode.")
    return simulation


def own_limit(system: Any, simulation: Simulation, arguments: Mapping[str, Any]) -> int | None:
    """The horizon, unless it is a registered system's default, which `max_episode_steps` may then replace."""
    is_default = isinstance(system, str) and "horizon" not in arguments
    return None if is_default else simulation.simulator.problem.known_horizon


def first_states(
    simulation: Simulation, options: Mapping[str, Any] | None, rng: np.random.Generator, count: int
) -> Column:
    """The states in which `count` environments start, given the options of `reset`."""
    options = options or {}
    for mistaken in options.keys() & {"start", "starts", "states"}:
        raise LowDataError(f"reset has no option {mistaken!r}; give options={{'state': ...}}.")
    if "reset_mask" in options and not np.all(options["reset_mask"]):
        raise LowDataError("This environment resets all its members at once; for a reset_mask, use the mode 'sync'.")
    if (given := options.get("state")) is None:
        return simulation.starts(rng, count)
    states = simulation.chosen_states("state", given)
    region = simulation.region
    if region is not None and ((states < region.low) | (states > region.high)).any():
        raise LowDataError(f"State {given!r} is outside the region, from {region.low} to {region.high}.")
    if (found := columns.length(states)) not in (1, count):
        raise LowDataError(f"reset got {found} states for {count} environment(s).")
    return columns.take(states, np.arange(count) % found)


def picture(simulator: Any, start: Any, steps: list[tuple[Any, Any, float]]) -> Array:
    """An RGB image of an episode, given as its start and the (action, next state, reward) of each step."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    actions, states, rewards = ([step[i] for step in steps] for i in range(3))
    visited = columns.apply(lambda *values: np.array(values), start, *states)
    figure, (axes,) = new_figure(size=(4.8, 4.0))
    figure.set_dpi(100)
    simulator.draw(axes, Trail(visited, np.array(actions), np.array(rewards)))
    axes.set_title(f"step {len(steps)}, return {sum(rewards):,.2f}")
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return np.array(canvas.buffer_rgba())[..., :3].copy()
