"""The open-loop policies that may still be optimal, and the outcomes that may still occur."""

from typing import Any

import numpy as np

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.recursion import places
from lowdata_baselines.neighbours.tree import Points
from lowdata_gym.core import Array, LowDataError, Problem, Transitions, columns
from lowdata_gym.core.actions import as_actions

MOST_POLICIES = 200_000
_MOST_BOUNDS = 100_000_000


def candidate_policies(
    data: Transitions, problem: Problem, *, rng: np.random.Generator | None = None
) -> list[tuple[int, ...]]:
    """The action sequences whose upper bound reaches the largest lower bound, in lexical order.

    The assumptions are those of `cgrl`. `rng` is unused; every baseline accepts it.
    """
    return candidates_of(Assumed(data, problem))


def candidates_of(assumed: Assumed) -> list[tuple[int, ...]]:
    """`candidate_policies`, on what has been checked."""
    (start, space), horizon, tree = assumed.open_loop(), assumed.problem.horizon, assumed.distance.tree
    count, order = require_listable(assumed), assumed.successor_tree.order
    actions = np.arange(space.start, space.start + space.n)
    rewards = np.stack([assumed.rewards, -assumed.rewards])[:, None, :]
    weights = rewards  # by bound, by sequence of the remaining actions, by row
    for t, slope in reversed(list(enumerate(assumed.slopes()))):
        states = assumed.successors[order] if t else start
        queries = Points(
            np.tile(states, (len(actions), 1)),
            assumed.distance.points(states[:1].repeat(len(actions), 0), actions).groups.repeat(len(states)),
        )
        by_action = tree.envelope(queries, weights, slope)[0].reshape(2, -1, len(actions), len(states))
        values = by_action.swapaxes(1, 2).reshape(2, -1, len(states))
        if t:
            weights = rewards + assumed.problem.discount * values[..., places(order)]
    lower, upper = (side.repeat(count // len(side)) for side in (values[0, :, 0], -values[1, :, 0]))
    worst = np.argmax(lower - upper)
    assumed.refuse_crossed(lower[worst], upper[worst])
    numbers = np.flatnonzero(may_be_optimal(lower, upper, assumed.slack()))
    digits = numbers[:, None] // len(actions) ** np.arange(horizon)[::-1] % len(actions)
    return list(map(tuple, actions[digits].tolist()))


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


def is_compatible(data: Transitions, problem: Problem, state: Any, action: Any, reward: float, next_state: Any) -> bool:
    """Whether a transition agrees with every row that has its action: |r - r^l| <= L_r Δ and ‖y - y^l‖ <= L_f Δ."""
    assumed = Assumed(data, problem)
    space = assumed.problem.observation_space
    states = columns.as_column("state and next_state", [state, next_state], space)
    query = assumed.distance.points(states[:1], np.array([as_actions(assumed.problem.action_space, action)]))
    return bool(compatible(assumed, query, np.array([reward], float), states[1].reshape(1, -1)).item())


def compatible(assumed: Assumed, query: Points, rewards: Array, successors: Array) -> Array:
    """For each outcome at one state and action, whether the rows allow it."""
    tree, constants, (state_slack, reward_slack) = (assumed.distance.tree, assumed.lipschitz, assumed.outcome_slacks)
    rows = tree.rows.groups == query.groups[0]
    gaps = tree.distance(query.coordinates, tree.rows.coordinates[rows]) * (1 + 1e-9)
    moved = np.linalg.norm(successors[:, None] - assumed.successors[rows], axis=-1)
    earned = np.abs(rewards[:, None] - assumed.rewards[rows])
    fits = (earned <= constants.reward * gaps + reward_slack) & (moved <= constants.dynamics * gaps + state_slack)
    return np.asarray(fits.all(axis=1))
