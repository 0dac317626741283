"""The rules for where to measure next."""

from numbers import Real
from typing import Any

import numpy as np

from lowdata_baselines.guarantees.assumptions import Assumed, discrete_actions, stated_assumptions
from lowdata_baselines.neighbours.boxes import lattice
from lowdata_baselines.neighbours.tree import Points
from lowdata_baselines.sampling.candidates import require_listable
from lowdata_baselines.sampling.minmax import minmax
from lowdata_baselines.sampling.optimism import Outlook, is_measured, untried
from lowdata_gym.core import Array, LowDataError, Problem, Transitions, counting_number
from lowdata_gym.core.errors import unknown_name

RULES = ("optimistic", "minmax", "uniform")
_MOST_POINTS = 1_000_000
_POINTS_AN_AXIS = {1: 41, 2: 9} | dict.fromkeys(range(3, 9), 3)  # by the number of axes; with more, the centre alone


def next_sample(
    data: Transitions,
    problem: Problem,
    rule: str = "optimistic",
    *,
    tolerance: float = 0.0,
    points: int | None = None,
    outcomes: int = 5,
    rng: np.random.Generator | None = None,
) -> tuple[Array, int]:
    """The state and action to measure next, to prove a plan optimal. The assumptions are those of `cgrl`.

    Args:
        data: The rows so far; there may be none.
        problem: Their problem.
        rule: "optimistic" follows the path that could earn the most, and measures its first unmeasured step;
            it lists no policies. "minmax" is the published rule: the point whose worst outcome leaves the
            narrowest bounds on the candidates. "uniform" draws from the region.
        tolerance: For "optimistic", the gap that is good enough. Steps that cannot matter at it are skipped.
            Once the gap is within it, or as small as the data's precision allows, the answer is the point
            farthest from the rows.
        points: For "minmax", the states tried on each axis of the region: 41 in one dimension, 9 in two and 3
            beyond. The start and the rows' next states are tried too.
        outcomes: For "minmax", the values tried for the reward and for each axis of the next state.
        rng: For "uniform".

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> lb.next_sample(data, ld.Problem.of(data))  # the start, which has no row yet, and the most promising move
        (array([-0.65]), 4)
    """
    if rule not in RULES:
        raise unknown_name("rule", rule, RULES)
    require_tolerance(tolerance)
    space = discrete_actions(problem)
    stated_assumptions(problem)
    if rule == "uniform":
        rng, region = np.random.default_rng(rng), _region(problem.completed(data))
        state = rng.uniform(*region).reshape(problem.observation_space.shape or ())
        return state, int(space.start + rng.integers(space.n))
    if not len(data):
        return np.array(problem.start), int(space.start)
    assumed = Assumed(data, problem)
    found: tuple[Array, int] | None
    if rule == "optimistic":
        found = Outlook(assumed).first_gap(tolerance)
    else:
        require_listable(assumed)
        found = None if (action := untried(assumed)) is None else (assumed.starts[0], action)
    if found is None:
        queries = _farthest_first(assumed, points)
        best = minmax(assumed, queries, counting_number("outcomes", outcomes)) if rule == "minmax" else 0
        found = queries.coordinates[best], int(space.start + queries.groups[best])
    return found[0].reshape(problem.observation_space.shape or ()).copy(), found[1]


def require_tolerance(tolerance: float) -> None:
    """Raise unless a tolerance is a number of at least 0."""
    if not isinstance(tolerance, Real) or not tolerance >= 0:
        raise LowDataError(f"tolerance must be a number of at least 0, not {tolerance!r}.")


def _region(problem: Problem) -> tuple[Array, Array]:
    if problem.region is None or not problem.region.is_bounded():
        raise LowDataError("This rule searches the region, and the problem has no bounded one; give region=.")
    return problem.region.low.ravel(), problem.region.high.ravel()


def _farthest_first(assumed: Assumed, points: int | None) -> Points:
    """The points to search, farthest from the rows with their action first, without any already measured."""
    (low, high), actions = _region(assumed.problem), len(assumed.distance.choices)
    usual = _POINTS_AN_AXIS.get(len(low), 1)
    side = counting_number("points", usual if points is None else points)
    if side ** len(low) > _MOST_POINTS:
        raise LowDataError(f"points={side} on {len(low)} axes passes the limit of {_MOST_POINTS:,} states.")
    reached: Any = assumed.successors[((low <= assumed.successors) & (assumed.successors <= high)).all(axis=1)]
    states = np.unique(np.vstack([lattice(low, high, side), assumed.starts, reached]), axis=0)
    queries = Points(np.tile(states, (actions, 1)), np.arange(actions).repeat(len(states)))
    rows, gaps = (found[:, 0] for found in assumed.distance.tree.nearest(queries))
    if not (fresh := np.flatnonzero(~is_measured(assumed, rows, gaps))).size:
        if (low == high).all():
            raise LowDataError("This rule searches the region, and that is one measured state; give a wider region=.")
        raise LowDataError(f"Every point of the search grid has been measured; raise points= above {side}.")
    return queries.take(fresh[np.argsort(-np.round(gaps[fresh] / gaps.max(), 9), kind="stable")])
