"""Fitted Q iteration over a finite horizon (Ernst, Geurts and Wehenkel, 2005)."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_baselines.learning.regression import QFunction, Regression
from lowdata_baselines.neighbours.boxes import action_range, lattice
from lowdata_baselines.neighbours.distance import Distance
from lowdata_gym.core import Array, Column, LowDataError, Problem, Space, Transitions, checked, columns, counting_number

_MOST_ACTIONS = 5000


class GreedyPolicy:
    """`policy(t, state)`: the action with the largest Q_{T-t}, among `actions`."""

    def __init__(self, space: Space, actions: Array) -> None:
        self._space, self.actions = space, actions
        self.q: list[QFunction] = []

    def values(self, q: QFunction, states: Column) -> Array:
        """Q for each action, in lines, and each state."""
        count = columns.length(states)
        groups = np.array_split(self.actions, min(len(self.actions), count * len(self.actions) // 200_000 + 1))
        tiled = ((columns.take(states, np.tile(np.arange(count), len(g))), np.repeat(g, count, axis=0)) for g in groups)
        return np.concatenate([q(*pairs) for pairs in tiled]).reshape(len(self.actions), count)

    def act_batch(self, t: int, states: Column) -> Array:
        if not 0 <= t < len(self.q):
            raise LowDataError(f"The policy was learnt for steps 0 to {len(self.q) - 1}, not step {t}.")
        return np.asarray(self.actions[self.values(self.q[-1 - t], states).argmax(axis=0)])

    def __call__(self, t: int, state: Any) -> Any:
        return self.act_batch(t, columns.stack(self._space, [state]))[0]


def fqi(
    data: Transitions,
    problem: Problem,
    regressor: Any = None,
    *,
    grid: int = 11,
    rng: np.random.Generator | None = None,
) -> GreedyPolicy:
    """The greedy policy of Q_1, …, Q_T, where Q_0 = 0 and Q_k is fitted to r + γ max_a Q_{k-1}(y, a).

    Args:
        data: The rows.
        problem: The horizon T and discount γ.
        regressor: Any scikit-learn regressor; extremely randomised trees by default.
        grid: For continuous actions, the number tried on each axis: between the bounds, or where there are
            none, over the data's range. Discrete actions that the data never took are not tried.
        rng: For the regressor.
    """
    problem = checked(data, problem)
    regression = Regression(data, problem, regressor, np.random.default_rng(rng))
    policy = GreedyPolicy(problem.observation_space, _actions(data, problem.action_space, grid))
    targets = data.rewards
    for k in range(problem.horizon):
        if k:
            best = policy.values(policy.q[-1], data.next_observations).max(axis=0)
            targets = data.rewards + problem.discount * np.where(data.terminations, 0, best)
        policy.q.append(regression.fit(targets))
    return policy


def _actions(data: Transitions, space: Space, grid: int) -> Array:
    if not isinstance(space, columns.FIXED_SHAPE):
        raise LowDataError(f"fqi takes Box or discrete actions, not {space}.")
    if not isinstance(space, spaces.Box):
        return np.asarray(np.unique(columns.as_column("actions", data.actions, space).astype(np.int64), axis=0))
    low, high = action_range(data, space)
    if (count := counting_number("grid", grid) ** len(low)) > _MOST_ACTIONS:
        raise LowDataError(
            f"grid={grid} on {len(low)} axes gives {count:,} actions, and the limit is {_MOST_ACTIONS:,}."
        )
    return lattice(low, high, grid).reshape(-1, *space.shape)


def knn_fqi(data: Transitions, problem: Problem, k: int = 5, *, rng: np.random.Generator | None = None) -> GreedyPolicy:
    """`fqi` with the mean of the k nearest rows as the regressor; fewer, if some action has fewer rows."""
    from sklearn.neighbors import KNeighborsRegressor

    fewest = np.bincount(Distance(data, checked(data, problem)).rows.groups).min()
    return fqi(data, problem, KNeighborsRegressor(int(min(k, fewest))), rng=rng)
