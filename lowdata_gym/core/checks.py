"""The check at an algorithm's door."""

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import columns
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.problem import Problem
from lowdata_gym.core.transitions import Transitions

LONGEST_HORIZON = 1_000_000
"""Algorithms work step by step, and keep something for each. Only an episode in the data may be longer."""


def checked(data: Transitions, problem: Problem) -> Problem:
    """The problem completed from `data`, once the data is known to be non-empty, finite and its own.

    Args:
        data: The rows.
        problem: Their problem, which may leave the starts and horizon open.

    Examples:
        >>> data = ld.record(gym.make("CartPole-v1"), 50, seed=0)
        >>> ld.checked(data, ld.Problem.of(gym.make("CartPole-v1"))).starts.shape[1]
        4
    """
    if not isinstance(data, Transitions) or not isinstance(problem, Problem):
        raise LowDataError(
            f"Expected (Transitions, Problem), not ({type(data).__name__}, {type(problem).__name__}); "
            "see ld.load and ld.Problem.of."
        )
    if not len(data):
        raise LowDataError("The data has 0 rows; at least 1 is needed.")
    for name in ("observations", "actions", "rewards", "next_observations"):
        for array in columns.leaves(getattr(data, name)):
            if array.dtype.kind == "f" and not np.isfinite(array).all():
                rows = np.flatnonzero(~np.isfinite(array.reshape(len(array), -1)).all(axis=1))
                raise LowDataError(
                    f"{name} is NaN or infinite in {len(rows):,} of {len(data):,} rows, first in row {rows[0]}; "
                    "select the others with data[mask]."
                )
    columns.as_column("The data's observations", data.observations, problem.observation_space)
    actions = columns.as_column("The data's actions", data.actions, problem.action_space)
    if isinstance(problem.action_space, spaces.Discrete):
        as_actions(problem.action_space, actions, (len(data),))
    problem = problem.completed(data)
    if problem.horizon > max(LONGEST_HORIZON, len(data)):
        raise LowDataError(f"The horizon is {problem.horizon:,}, and the limit is {LONGEST_HORIZON:,}; give horizon=.")
    return problem
