"""The published min-max rule (Fonteneau, Murphy, Wehenkel and Ernst, 2010)."""

from dataclasses import replace

import numpy as np

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.recursion import BOTH_SIDES, times
from lowdata_baselines.guarantees.rounding import RowErrors
from lowdata_baselines.neighbours.boxes import lattice
from lowdata_baselines.neighbours.tree import Points
from lowdata_baselines.sampling.candidates import bounds_of_every_plan, may_be_optimal, require_listable
from lowdata_gym.core import Array, LowDataError

_MOST_WORK = 2e10
_AT_ONCE = 1_000_000


def minmax(assumed: Assumed, queries: Points, outcomes: int) -> int:
    """The query whose worst compatible outcome leaves the narrowest widest candidate. Ties go to the first.

    Every action must have rows. Outcomes are tried on a grid with `outcomes` values on each axis.
    """
    count, (rows, axes) = require_listable(assumed), assumed.states.shape
    work = len(queries.groups) * outcomes ** (axes + 1) * count * (rows / len(assumed.distance.choices)) ** 2
    if work > _MOST_WORK:
        raise LowDataError(
            f"The min-max search would take {work:.1e} operations, and the limit is {_MOST_WORK:.0e}; lower points= or "
            "outcomes=, or use the default rule."
        )
    constants = assumed.lipschitz
    low, high = _extreme_outcomes(assumed, queries, 1), _extreme_outcomes(assumed, queries, -1)
    best, narrowest, slack = 0, np.inf, assumed.value_noise
    for i in range(len(queries.groups)):
        query, grid = queries.take(slice(i, i + 1)), lattice(low[i], high[i], outcomes)
        allowed = grid[assumed.evidence.allows(constants, query, grid[:, 1:], grid[:, 0])]
        allowed = allowed if len(allowed) else lattice(low[i], high[i], 1)
        widest, step = 0.0, max(1, _AT_ONCE // (count * rows))
        # One outcome is usually enough to show that a query is no better than the best so far.
        for some in (allowed[-1:], *np.split(allowed, range(step, len(allowed), step))):
            widest = max(widest, _widest_candidates(assumed, query, some, slack).max())
            if widest >= narrowest - slack:
                break
        else:
            best, narrowest = i, widest
    return best


def _extreme_outcomes(assumed: Assumed, queries: Points, sign: int) -> Array:
    """For each query, the least reward and next state that the rows allow; or with a sign of -1, the greatest."""
    tree, constants = assumed.distance.tree, assumed.lipschitz
    rewards = tree.envelope(sign * assumed.rewards, constants.reward).at(queries)[0]
    successors = tree.envelope(sign * assumed.successors.T, constants.dynamics).at(queries)[0]
    return np.asarray(sign * np.vstack([rewards, successors]).T)


def _widest_candidates(assumed: Assumed, query: Points, outcomes: Array, slack: float) -> Array:
    """For each (reward, next state) added as a row at `query`, the largest U - L among the candidates left.

    Every outcome is its own small dataset, so the maximum is taken densely, on all of them at once. The new row
    is as exact as the best so far.
    """
    count, groups = len(outcomes), np.append(assumed.distance.rows.groups, query.groups)
    states = np.vstack([assumed.states, query.coordinates])
    successors = np.concatenate(
        [np.broadcast_to(assumed.successors, (count, *assumed.successors.shape)), outcomes[:, None, 1:]], 1
    )
    rewards = np.column_stack([np.broadcast_to(assumed.rewards, (count, len(assumed.rewards))), outcomes[:, 0]])
    recursion = assumed.recursion(BOTH_SIDES[..., None, None] * rewards[:, None, :])
    recursion = replace(recursion, errors=RowErrors(*(np.append(rows, rows.min()) for rows in recursion.errors)))

    def by_action(t: int, weights: Array) -> Array:
        origins = successors if t else assumed.starts[None]
        gaps = np.linalg.norm(states[:, None, None] - origins, axis=-1)  # by row, outcome and origin
        penalties = times(recursion.slopes[t], gaps)[:, None, :, None, :]
        by_row = np.moveaxis(weights, -1, 0)[..., None]
        return np.array([(by_row[groups == g] - penalties[groups == g]).max(axis=0) for g in range(groups.max() + 1)])

    lower, upper = bounds_of_every_plan(recursion, by_action)
    return np.asarray(np.where(may_be_optimal(lower, upper, slack), upper - lower, 0).max(axis=1))
