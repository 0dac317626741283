"""The open-loop policies that may still be optimal, and the outcomes that may still occur."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.recursion import BOTH_SIDES, Choices, Recursion
from lowdata_baselines.neighbours.tree import Points, places
from lowdata_gym.core import Array, LowDataError, Problem, Transitions, columns
from lowdata_gym.core.actions import as_actions

MOST_POLICIES = 200_000
_MOST_BOUNDS = 100_000_000


def candidate_policies(
    data: Transitions, problem: Problem, *, rng: np.random.Generator | None = None
) -> list[tuple[int, ...]]:
    """The action sequences whose upper bound reaches the largest lower bound, in lexical order.

    The assumptions are those of `cgrl`.

    Args:
        data: The rows.
        problem: Their problem, as for `cgrl`.
        rng: Unused; every baseline accepts it.

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> [4, 4, 4] in np.asarray(lb.candidate_policies(data, ld.Problem.of(data))).tolist()
        True
    """
    assumed = Assumed(data, problem)
    (start, space), horizon, tree = assumed.open_loop(), assumed.problem.horizon, assumed.distance.tree
    count, order = require_listable(assumed), assumed.successor_tree.order
    actions = np.arange(space.start, space.start + space.n)
    groups = assumed.distance.points(start.repeat(len(actions), axis=0), actions).groups
    recursion = assumed.recursion(BOTH_SIDES[..., None] * assumed.rewards)
    choices = Choices(tree.order, place := places(order))

    def by_action(t: int, weights: Array) -> Array:
        states = assumed.successors[order] if t else start
        queries = Points(np.tile(states, (len(actions), 1)), groups.repeat(len(states)))
        values, found = tree.envelope(weights, recursion.slopes[t]).at(queries)
        if not assumed.evidence.complete:
            choices.steps[t] = found.reshape(-1, len(states))
        values = np.moveaxis(values.reshape(2, -1, len(actions), len(states)), 2, 0)
        return values[..., place] if t else values

    lower, upper = (side.repeat(count // len(side)) for side in bounds_of_every_plan(recursion, by_action))
    assumed.vet(choices.rows_used())
    worst = np.argmax(lower - upper)
    assumed.refuse_crossed(lower[worst], upper[worst])
    numbers = np.flatnonzero(may_be_optimal(lower, upper, assumed.value_noise))
    digits = numbers[:, None] // len(actions) ** np.arange(horizon)[::-1] % len(actions)
    return list(map(tuple, actions[digits].tolist()))


def bounds_of_every_plan(recursion: Recursion, by_action: Callable[[int, Array], Array]) -> tuple[Array, Array]:
    """L and U for each sequence of actions, in lexical order along the last axis.

    The weights have the axes (side, …, sequence of the later actions, row). `by_action` is the recursion's
    maximum over each action's rows, stacked along a new first axis.
    """

    def best_row(t: int, weights: Array) -> Array:
        return np.concatenate(list(by_action(t, weights)), axis=-2)

    lower, negated_upper = recursion.run(best_row)[..., 0]
    return lower, -negated_upper


def may_be_optimal(lower: Array, upper: Array, slack: float) -> Array:
    """U(o) >= L(o') for every o', along the last axis."""
    return np.asarray(upper >= lower.max(axis=-1, keepdims=True) - slack)


def require_listable(assumed: Assumed) -> int:
    """The number of open-loop policies, if there are few enough to bound one by one."""
    actions, horizon = int(assumed.open_loop()[1].n), assumed.problem.horizon
    count = actions ** min(horizon, 64)
    if count > MOST_POLICIES or count // actions * len(assumed.rewards) > _MOST_BOUNDS:
        raise LowDataError(
            f"{actions}^{horizon} policies over {len(assumed.rewards):,} rows are too many to list (the limits are "
            f"{MOST_POLICIES:,} policies, and {_MOST_BOUNDS:,} for policies × rows / actions). The default rule of "
            "lb.next_sample and lb.optimality_gap need no list."
        )
    return int(count)


def is_compatible(
    data: Transitions, problem: Problem, state: ArrayLike, action: ArrayLike, reward: float, next_state: ArrayLike
) -> bool:
    """Whether a transition agrees with every row that has its action: |r - r^l| <= L_r Δ and ‖y - y^l‖ <= L_f Δ.

    It may be rounded as the rows are.

    Args:
        data: The rows.
        problem: Their problem, as for `cgrl`.
        state: s.
        action: a.
        reward: r.
        next_state: y.

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> lb.is_compatible(data, ld.Problem.of(data), [-0.6], 4, 0.9, [0.9])
        False
    """
    assumed = Assumed(data, problem)
    space = assumed.problem.observation_space
    states = columns.as_column("state and next_state", [state, next_state], space)
    query = assumed.distance.points(states[:1], np.array([as_actions(assumed.problem.action_space, action)]))
    outcome = states[1].reshape(1, -1), np.array([reward], float)
    finite = np.isfinite(states).all() and np.isfinite(outcome[1]).all()
    return bool(finite and assumed.evidence.allows(assumed.lipschitz, query, *outcome).item())
