"""The most that the best plan could earn, and the measurement that would test it.

    V_0 = 0        V_k(s) = max_a min_{l: a^l = a} [r^l + γ V_{k-1}(y^l) + L_Q(k) ‖s - s^l‖]

bounds the optimal value from above, without listing policies.
"""

from functools import cached_property

import numpy as np

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.cgrl import Plan, best_plan
from lowdata_baselines.guarantees.recursion import Choices, times
from lowdata_baselines.neighbours.distance import distinct
from lowdata_baselines.neighbours.tree import Points, Tree, places, ungrouped
from lowdata_gym.core import Array, Problem, Transitions

_WORTH_MEASURING = 0.25  # where rounding bars a proof, the share of its part of the gap that the rest may be


class Outlook:
    """What checked rows prove: CGRL's `plan`, an `upper` bound on every plan, and the `gap` between them."""

    def __init__(self, assumed: Assumed) -> None:
        self._assumed, self._start = assumed, assumed.open_loop()[0]
        successors, which = distinct(assumed.successors)
        order = Tree(ungrouped(successors)).order if successors.shape[1] > 1 else np.arange(len(successors))
        self._successors, self._place = successors[order], places(order)[which]
        self._recursion = assumed.recursion(-assumed.rewards)
        self.upper, self._path = (np.inf, ()) if untried(assumed) is not None else self._most_optimistic()

    def _most_optimistic(self) -> tuple[float, tuple[int, ...]]:
        """V_T at the start, and the rows that attain it."""
        assumed, tree = self._assumed, self._assumed.distance.tree
        states, actions = np.vstack([self._start, self._successors]), len(tree.sizes)
        rows = _Measured(assumed, Points(np.tile(states, (actions, 1)), np.arange(actions).repeat(len(states))))
        place, each_state = 1 + self._place, np.arange(len(states))
        best, every = Choices(tree.order, place), Choices(tree.order, place)

        def best_row(t: int, weights: Array) -> Array:
            values, found = (part.reshape(actions, -1) for part in rows.envelope(weights, self._recursion.slopes[t]))
            least = values.min(axis=0)
            best.steps[t] = found[(values == least).argmax(axis=0), each_state][None]
            if not assumed.evidence.complete:
                every.steps[t] = found if t else found[:, :1]
            return np.asarray(least[place] if t else least[0])

        upper = -float(self._recursion.run(best_row))
        assumed.vet(every.rows_used())
        return upper, best.path(0)

    @cached_property
    def plan(self) -> Plan:
        return best_plan(self._assumed, self._successors, self._place)

    @cached_property
    def gap(self) -> float:
        self._assumed.refuse_crossed(self.plan.lower_bound, self.upper)
        gap = self.upper - self.plan.lower_bound
        return gap if gap > self._assumed.value_noise else 0.0

    def proves(self, tolerance: float) -> bool:
        return self.gap <= tolerance

    def is_stuck(self, tolerance: float) -> bool:
        """Whether the gap is above `tolerance`, and the rounding of the data keeps it there."""
        return not self.proves(tolerance) and self.first_gap(tolerance) is None

    def notes(self, tolerance: float) -> tuple[str, ...]:
        """The plan's notes and, where measuring cannot go on to a proof, what it has proven."""
        if not self.is_stuck(tolerance):
            return self.plan.notes
        return (
            *self.plan.notes,
            f"The data's precision proves the plan only to within {self.gap:.3g}, not {tolerance:g}, and more "
            "measurements like these will not change that. Keep more digits or, if the numbers are exact, give "
            "precision=0.",
        )

    def first_gap(self, tolerance: float) -> tuple[Array, int] | None:
        """The first state and action on the optimistic path that no row measures well enough.

        Following the path's own rows earns within twice the sum of its penalties and allowances of `upper`.
        Measuring removes a penalty, and no allowance. So a step is skipped if its penalty is within its share of
        what the allowances leave of the tolerance; or, where they leave nothing, if it is small beside them.
        """
        assumed, recursion, rows = self._assumed, self._recursion, np.array(self._path, int)
        if (action := untried(assumed)) is not None:
            return assumed.starts[0], action
        states = np.vstack([assumed.starts, assumed.successors[rows[:-1]]])
        gaps = np.linalg.norm(states - assumed.states[rows], axis=1)
        measured = is_measured(assumed, rows, gaps)
        penalties = [float(times(slope, gap)) for slope, gap in zip(recursion.slopes, gaps, strict=True)]
        floor = 2 * recursion.discounted(
            [recursion.allowance(t, row) + (penalties[t] if measured[t] else 0) for t, row in enumerate(rows)]
        )
        room = tolerance - floor if floor < tolerance else _WORTH_MEASURING * floor
        for t in np.flatnonzero(~measured).tolist():
            if not 2 * len(rows) * recursion.discount**t * penalties[t] <= room < np.inf:
                return states[t], int(assumed.data.actions.ravel()[rows[t]])
        return None


def is_measured(assumed: Assumed, rows: Array, gaps: Array) -> Array:
    """Whether points at some distances from some rows are those rows' own states, as far as rounding can tell."""
    return np.asarray(gaps <= assumed.rounding.by_row.inputs[rows] + assumed.position_noise)


class _Measured:
    """The envelope at fixed queries, which answers those that are rows with that row.

    Any row gives a true bound, and but for rounding none can beat one at distance 0. One can tie with it, and
    the path would then lead to measuring the same point again. Sampling measures the states that it reaches, so
    this also saves most of the search.
    """

    def __init__(self, assumed: Assumed, queries: Points) -> None:
        self._tree = tree = assumed.distance.tree
        self._rows, self._gaps = (found[:, 0] for found in tree.nearest(queries))
        self._places = places(tree.order)[self._rows].astype(np.int32)
        self._open = np.flatnonzero(~is_measured(assumed, self._rows, self._gaps))
        self._open_queries = queries.take(self._open)

    def envelope(self, weights: Array, slope: float) -> tuple[Array, Array]:
        values, found = weights[self._rows] - times(slope, self._gaps), self._places.copy()
        values[self._open], found[self._open] = self._tree.envelope(weights, slope).at(self._open_queries)
        return values, found


def untried(assumed: Assumed) -> int | None:
    """The first action that has no rows."""
    space, taken = assumed.open_loop()[1], set(assumed.distance.choices.ravel().tolist())
    return next((action for action in range(space.start, space.start + space.n) if action not in taken), None)


def optimality_gap(data: Transitions, problem: Problem, *, rng: np.random.Generator | None = None) -> float:
    """The most that CGRL's plan can lose to the best plan; infinite while some action has no rows.

    The assumptions are those of `cgrl`.

    Args:
        data: The rows.
        problem: Their problem, as for `cgrl`.
        rng: Unused; every baseline accepts it.

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> lb.optimality_gap(data, ld.Problem.of(data)) >= 1  # CGRL is sure of -1.75, and the best is -0.75
        True
    """
    return Outlook(Assumed(data, problem)).gap
