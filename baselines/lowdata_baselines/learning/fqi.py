"""Fitted Q iteration over a finite horizon (Ernst, Geurts and Wehenkel, 2005)."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_baselines.neighbours.boxes import action_range, lattice
from lowdata_baselines.regressors.forest import TREES
from lowdata_baselines.regressors.regression import Nearest, Pairs, QFunction, Regression
from lowdata_gym.core import (
    Array,
    Column,
    LowDataError,
    NotApplicable,
    Problem,
    Space,
    Transitions,
    checked,
    columns,
    counting_number,
)

_MOST_ACTIONS = 5000
_PAIRS_A_PIECE, _MOST_PAIRS_KEPT = 200_000, 1_000_000
_REGROWTH = 1.5  # Q changes less and less, so trees get new cuts only once k has grown by this factor
_TREES_A_STEP, _MOST_TREES = 2, 100  # the errors of cuts that are kept add up over the steps, so long tasks get more


class GreedyPolicy:
    """`policy(t, state)`: the action with the largest Q_{T-t}, among `actions`."""

    def __init__(self, space: Space, actions: Array, regression: Regression) -> None:
        self._space, self.actions, self._regression = space, actions, regression
        self.q: list[QFunction] = []

    def with_every_action(self, states: Column) -> Iterator[Pairs]:
        """Each action in turn with all the states, in pieces of a bounded size."""
        count = columns.length(states)
        pieces = min(len(self.actions), count * len(self.actions) // _PAIRS_A_PIECE + 1)
        for actions in np.array_split(self.actions, pieces):
            repeated = columns.take(states, np.tile(np.arange(count), len(actions)))
            yield self._regression.pairs(repeated, np.repeat(actions, count, axis=0))

    def values(self, q: QFunction, pieces: Iterable[Pairs]) -> Array:
        """Q for each action, in lines, and each state."""
        return np.concatenate([q(pairs) for pairs in pieces]).reshape(len(self.actions), -1)

    def act_batch(self, t: int, states: Column) -> Array:
        if not 0 <= t < len(self.q):
            raise LowDataError(f"The policy was learnt for steps 0 to {len(self.q) - 1}, not step {t}.")
        return np.asarray(self.actions[self.values(self.q[-1 - t], self.with_every_action(states)).argmax(axis=0)])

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
        regressor: Any scikit-learn regressor; by default extremely randomised trees, which keep their cuts
            until k has grown by half.
        grid: For continuous actions, the number tried on each axis: between the bounds, or where there are
            none, over the data's range. Discrete actions that the data never took are not tried.
        rng: For the regressor.

    Examples:
        >>> data = ld.load("additive-toy/random-episodes-v0")
        >>> int(lb.fqi(data, ld.Problem.of(data), rng=np.random.default_rng(0))(0, [-0.65]))
        4
    """
    problem = checked(data, problem)
    trees = int(np.clip(_TREES_A_STEP * problem.horizon, TREES, _MOST_TREES))
    regression = Regression(data, problem, regressor, np.random.default_rng(rng), trees)
    policy = GreedyPolicy(problem.observation_space, tried_actions(data, problem.action_space, grid), regression)
    is_small = len(data) * len(policy.actions) <= _MOST_PAIRS_KEPT
    kept = list(policy.with_every_action(data.next_observations)) if is_small else None
    q, grown_at = regression.fit(data.rewards), 1
    policy.q.append(q)
    for k in range(2, problem.horizon + 1):
        best = policy.values(q, kept or policy.with_every_action(data.next_observations)).max(axis=0)
        targets = data.rewards + problem.discount * np.where(data.terminations, 0, best)
        if k >= _REGROWTH * grown_at:
            q, grown_at = regression.fit(targets), k
        else:
            q = q.refitted(targets)
        policy.q.append(q)
    return policy


def tried_actions(data: Transitions, space: Space, grid: int) -> Array:
    """The discrete actions that the data took, or a grid of continuous ones."""
    if not isinstance(space, columns.FIXED_SHAPE):
        raise NotApplicable(f"fqi takes Box or discrete actions, not {space}.")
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
    return fqi(data, problem, Nearest(counting_number("k", k)), rng=rng)
