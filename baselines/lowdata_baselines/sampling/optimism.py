"""The most that the best plan could earn, and the measurement that would test it.

    V_0 = 0        V_k(s) = max_a min_{l: a^l = a} [r^l + γ V_{k-1}(y^l) + L_Q(k) ‖s - s^l‖]

bounds the optimal value from above, without listing policies.
"""

from functools import cached_property

import numpy as np

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.cgrl import Plan, best_plan
from lowdata_baselines.guarantees.recursion import Recursion, places
from lowdata_baselines.neighbours.distance import distinct
from lowdata_baselines.neighbours.tree import Points, Tree, ungrouped
from lowdata_gym.core import Array, Problem, Transitions


class Outlook:
    """What checked rows prove: CGRL's `plan`, an `upper` bound on every plan, and the `gap` between them."""

    def __init__(self, assumed: Assumed) -> None:
        self._assumed, (start, space) = assumed, assumed.open_loop()
        successors, which = distinct(assumed.successors)
        order = Tree(ungrouped(successors)).order if successors.shape[1] > 1 else np.arange(len(successors))
        self._successors, self._place = successors[order], places(order)[which]
        self.upper = np.inf
        self._path: tuple[int, ...] = ()
        if untried(assumed) is None:
            states, actions = np.vstack([start, self._successors]), int(space.n)
            queries = Points(np.tile(states, (actions, 1)), np.arange(actions).repeat(len(states)))
            rows = _Measured(assumed.distance.tree, queries, assumed.position_error * assumed.horizon)
            recursion = Recursion(rows, -assumed.rewards, assumed.problem.discount, 1 + self._place)
            self.upper = -float(recursion.run(assumed.slopes(), lambda t: queries, actions)[0])
            self._path = recursion.path()

    @cached_property
    def plan(self) -> Plan:
        return best_plan(self._assumed, self._successors, self._place)

    @cached_property
    def gap(self) -> float:
        self._assumed.refuse_crossed(self.plan.lower_bound, self.upper)
        return max(self.upper - self.plan.lower_bound, 0.0)

    def is_within(self, tolerance: float) -> bool:
        """Whether the gap is at most `tolerance`, or is nothing but rounding."""
        return self.gap <= tolerance or (bool(self._path) and self.first_gap(tolerance) is None)

    def first_gap(self, tolerance: float) -> tuple[Array, int] | None:
        """The first state and action on the optimistic path that no row measures well enough.

        Following the path's own rows earns within twice the sum of its penalties of `upper`. So if no step's
        penalty is over tolerance / 2T, the gap is within the tolerance.
        """
        assumed, rows = self._assumed, np.array(self._path, int)
        if (action := untried(assumed)) is not None:
            return assumed.starts[0], action
        states = np.vstack([assumed.starts, assumed.successors[rows[:-1]]])
        gaps = np.linalg.norm(states - assumed.states[rows], axis=1)
        for t, slope in enumerate(assumed.slopes()):
            rounding = assumed.position_error * assumed.horizon
            if (
                gaps[t] > rounding
                and not 2 * len(rows) * assumed.problem.discount**t * slope * float(gaps[t]) <= tolerance
            ):
                return states[t], int(assumed.data.actions.ravel()[rows[t]])
        return None


class _Measured:
    """A tree that is always asked the same queries, and answers those that are rows with that row.

    Among rows of one action, the weights are L_Q-Lipschitz, so no other row can beat one at distance 0.
    One can tie with it, and the path would then lead to measuring the same point again. Sampling measures the
    states that it reaches, so this also saves most of the search.
    """

    def __init__(self, tree: Tree, queries: Points, rounding: float) -> None:
        self._tree, self.order = tree, tree.order
        self._rows, self._gaps = (found[:, 0] for found in tree.nearest(queries))
        self._places = places(tree.order)[self._rows]
        self._open = np.flatnonzero(self._gaps > rounding)
        self._open_queries = queries.take(self._open)

    def envelope(self, queries: Points, weights: Array, slope: float) -> tuple[Array, Array]:
        penalties = slope * self._gaps if slope < np.inf else np.where(self._gaps > 0, np.inf, 0)
        values, found = weights[self._rows] - penalties, self._places.copy()
        values[self._open], found[self._open] = self._tree.envelope(self._open_queries, weights, slope)
        return values, found


def untried(assumed: Assumed) -> int | None:
    """The first action that has no rows."""
    space, taken = assumed.open_loop()[1], set(assumed.distance.choices.ravel().tolist())
    return next((action for action in range(space.start, space.start + space.n) if action not in taken), None)


def optimality_gap(data: Transitions, problem: Problem, *, rng: np.random.Generator | None = None) -> float:
    """The most that CGRL's plan can lose to the best plan; infinite while some action has no rows.

    The assumptions are those of `cgrl`. `rng` is unused; every baseline accepts it.
    """
    return Outlook(Assumed(data, problem)).gap
