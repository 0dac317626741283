"""Learners that a task must leave behind, to be worth having."""

from typing import Any

import numpy as np

from lowdata_baselines.learning.fqi import GreedyPolicy, fqi, tried_actions
from lowdata_baselines.regressors.least_squares import LeastSquares
from lowdata_gym.core import Problem, Transitions, checked, columns


def linear_fqi(data: Transitions, problem: Problem, *, rng: np.random.Generator | None = None) -> GreedyPolicy:
    """`fqi` with a Q that is linear in the state."""
    return fqi(data, problem, LeastSquares(), rng=rng)


def constant_action(data: Transitions, problem: Problem) -> list[Any]:
    """Hold the action whose rows earned most on average. A continuous one counts as the nearest of a grid."""
    problem = checked(data, problem)
    actions = tried_actions(data, problem.action_space, grid=3)
    logged = columns.as_column("actions", data.actions, problem.action_space).reshape(len(data), -1)
    nearest = np.array([np.abs(logged - action.ravel()).sum(axis=1) for action in actions]).argmin(axis=0)
    best = max(np.unique(nearest), key=lambda place: data.rewards[nearest == place].mean())
    return [actions[best]] * problem.horizon
