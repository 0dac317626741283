"""Anyone's simulator as an environment, with no registration."""

import re
from typing import Any

import numpy as np
from gymnasium.envs.registration import EnvSpec

from lowdata_gym.core import Actor, Simulation, Simulator
from lowdata_gym.envs.single import SystemEnv
from lowdata_gym.envs.vector import SystemVectorEnv

_TRIED = 7  # states in the trial step; a number that is unlikely to be a state's width as well


def make_env(simulator: Simulator, num_envs: int | None = None, *, render_mode: str | None = None) -> Any:
    """A Gymnasium environment that runs a simulator, such as a system of yours or `lb.fit_model`'s.

    It truncates at the problem's horizon, and works with `ld.sample`, `ld.monte_carlo` and `ld.Problem.of` as a
    LowData environment does. `ld.Simulator` says what a simulator provides.

    Args:
        simulator: The simulator.
        num_envs: Make a vector environment of so many members.
        render_mode: "rgb_array", for a simulator that has `draw`.

    Examples:
        >>> data = ld.load("wet-chicken/medium-200-v0")
        >>> ld.make_env(lb.fit_model(data, ld.Problem.of(data))).action_space
        Discrete(5)
    """
    _try_a_step(Simulation(simulator))

    def entry_point(**arguments: Any) -> SystemEnv:
        return SystemEnv(simulator, arguments.get("render_mode"))

    env = SystemEnv(simulator, render_mode) if num_envs is None else SystemVectorEnv(simulator, num_envs, render_mode)
    name = re.sub(r"\W", "", type(simulator).__name__)
    env.spec = EnvSpec(name, entry_point, max_episode_steps=simulator.problem.known_horizon)
    return env


def _try_a_step(simulation: Simulation) -> None:
    """Step a small batch, since one state alone hides most mistakes in shapes."""
    problem, rng = simulation.simulator.problem, np.random.default_rng(0)
    actor = Actor(None, problem.observation_space, problem.action_space, rng)
    next(simulation.rollout(actor, simulation.starts(rng, _TRIED), 1, rng))
