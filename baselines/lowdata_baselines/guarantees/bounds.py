"""Lipschitz bounds on a policy's return (Fonteneau, Murphy, Wehenkel and Ernst, 2009)."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.lipschitz_policy import LipschitzPolicy
from lowdata_baselines.guarantees.recursion import BOTH_SIDES, times
from lowdata_baselines.guarantees.sequences import BestSequences
from lowdata_baselines.neighbours.tree import places
from lowdata_gym.core import LowDataError, Policy, Problem, Transitions


@dataclass(frozen=True)
class Bounds:
    """An interval that surely holds the return; with several starts, the mean return over them.

    Attributes:
        lower: The lower bound.
        upper: The upper bound.
        lower_rows: The artificial trajectory that attains the lower bound, where a single one does.
        upper_rows: Likewise for the upper bound.
        notes: Sentences on what was assumed and checked, and on what is bounded.
    """

    lower: float
    upper: float
    lower_rows: tuple[int, ...] = ()
    upper_rows: tuple[int, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def width(self) -> float:
        return self.upper - self.lower


def lipschitz_bounds(
    data: Transitions,
    problem: Problem,
    policy: Policy,
    policy_lipschitz: float | None = None,
    *,
    rng: np.random.Generator | None = None,
) -> Bounds:
    """The maximal lower and minimal upper bound, over all artificial trajectories, on the policy's return.

    The problem must be deterministic, with true Lipschitz constants and no termination. The bounds are
    infinite if the policy takes an action that has no rows. They allow for the rounding of the data.

    Args:
        data: The rows.
        problem: Their problem.
        policy: A list of actions, or a deterministic function. With discrete actions it may not use the state.
        policy_lipschitz: L_π, for a policy that uses the state.
        rng: Unused; every baseline accepts it.

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> bounds = lb.lipschitz_bounds(data, ld.Problem.of(data), [4, 4, 4])
        >>> bounds.lower < -0.75 < bounds.upper  # the true return
        True
    """
    assumed = Assumed(data, problem)
    return best_bounds(assumed, LipschitzPolicy(policy, assumed, policy_lipschitz))


def best_bounds(assumed: Assumed, policy: LipschitzPolicy) -> Bounds:
    """`lipschitz_bounds`, on what has been checked."""
    recursion = assumed.recursion(BOTH_SIDES * assumed.rewards, policy.lipschitz)
    best = BestSequences(recursion, assumed.distance.tree, policy.queries, places(assumed.successor_tree.order))
    assumed.vet(best.choices.rows_used())
    lowers, uppers = BOTH_SIDES * (best.values - policy.margin(recursion))
    for lower, upper in zip(lowers, uppers, strict=True):
        assumed.refuse_crossed(lower, upper)
    lower, upper = sorted(float(side @ assumed.start_shares) for side in (lowers, uppers))  # equal but for arithmetic
    if len(lowers) > 1:
        return Bounds(lower, upper, notes=bound_notes(assumed))
    return Bounds(lower, upper, best.choices.path(0), best.choices.path(1), bound_notes(assumed))


def bound_notes(assumed: Assumed) -> tuple[str, ...]:
    """The notes of a `Bounds`."""
    if len(assumed.starts) > 1:
        return (*assumed.notes(), "The bounds are on the mean return over the starts.")
    return assumed.notes()


def trajectory_bounds(
    data: Transitions, problem: Problem, policy: Policy, rows: Sequence[int], policy_lipschitz: float | None = None
) -> Bounds:
    """The bounds from one artificial trajectory: Σ γ^t r^{l_t} ± Σ γ^t L_Q(T - t) Δ_t, widened for rounding.

    Args:
        data: The rows.
        problem: Their problem.
        policy: The policy.
        rows: The row l_t for each step.
        policy_lipschitz: L_π, for a policy that uses the state.

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> round(lb.trajectory_bounds(data, ld.Problem.of(data), [4, 4, 4], rows=[4, 4, 4]).lower, 2)
        -1.95
    """
    assumed = Assumed(data, problem)
    rule = LipschitzPolicy(policy, assumed, policy_lipschitz)
    path, tree, horizon = np.asarray(rows), assumed.distance.tree, assumed.problem.horizon
    if path.shape != (horizon,) or path.dtype.kind not in "iu" or not 0 <= path.min() <= path.max() < len(data):
        raise LowDataError(f"rows must be {horizon} row numbers from 0 to {len(data) - 1}, not {rows!r}.")
    assumed.vet(path)
    recursion, place = assumed.recursion(assumed.rewards, rule.lipschitz), places(assumed.successor_tree.order)
    total = margin = 0.0
    for t, slope in reversed(list(enumerate(recursion.slopes))):
        row = path[t]
        here = rule.queries(t).take(place[path[t - 1 : t]]) if t else rule.queries(0)
        gaps = tree.distance(here.coordinates, tree.rows.coordinates[row])
        gap = gaps[0] if t else gaps @ assumed.start_shares
        penalty = times(slope, gap) if here.groups[0] == tree.rows.groups[row] else np.inf
        total = float(assumed.rewards[row]) + problem.discount * total
        margin = float(penalty + recursion.allowance(t, row)) + problem.discount * margin
    margin += rule.margin(recursion)
    return Bounds(total - margin, total + margin, tuple(path.tolist()), tuple(path.tolist()), bound_notes(assumed))
