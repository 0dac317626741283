"""Behaviour cloning: do as the log did."""

import numpy as np
from threadpoolctl import threadpool_limits

from lowdata_baselines.learning.behaviour import Behaviour
from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.learning.policy import LearntPolicy
from lowdata_baselines.learning.states import around
from lowdata_baselines.models.screening import stages_differ
from lowdata_gym.core import Problem, Transitions, checked, columns

_STATES_IN_ALL, _FEWEST_STATES, _MOST_STATES = 20_000, 300, 5000


def behaviour_cloning(data: Transitions, problem: Problem, *, rng: np.random.Generator | None = None) -> LearntPolicy:
    """The logged behaviour, as far as the stage and the state predict it.

    It is the best on held-out rows of a constant, linear rules and trees of several depths. Discrete actions are drawn
    with the fitted probabilities, and a continuous one is the fitted mean.

    Args:
        data: The rows. Their rewards are not used.
        problem: The spaces and horizon.
        rng: For the trees. Without it, the answer repeats.

    Examples:
        >>> data = ld.load("wet-chicken/medium-1000-v0")
        >>> lb.behaviour_cloning(data, ld.Problem.of(data)).predict({"x": 4, "y": 2}).item()
        'paddle back'
    """
    problem, rng = checked(data, problem), np.random.default_rng(0 if rng is None else rng)
    menu = Menu.of(data, problem, by_stage=stages_differ(problem) or problem.horizon == 1)
    with threadpool_limits(1, "blas"):
        behaviour = Behaviour(data, menu, rng)
        stages = range(min(data.timesteps.max() + 1, problem.horizon) if behaviour.uses_time else 1)
        count = int(np.clip(_STATES_IN_ALL // len(stages), _FEWEST_STATES, _MOST_STATES))
        lessons = []
        for t in stages:
            own = data.timesteps == t
            logged = columns.take(data.observations, own) if behaviour.uses_time and own.any() else data.observations
            states = around(problem.observation_space, logged, count, rng)
            lessons.append((t, states, behaviour(t, states) if behaviour.uses_time else behaviour.at_any_stage(states)))
        return LearntPolicy.distilled(data, menu, lessons, rng)
