"""The most that the best plan could earn, and the measurement that would test it.

    V_0 = 0        V_k(s) = max_a min_{l: a^l = a} [r^l + γ V_{k-1}(y^l) + L_Q(k) ‖s - s^l‖]

bounds the optimal value from above, without listing policies.
"""

import numpy as np

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.cgrl import best_plan
from lowdata_baselines.guarantees.recursion import Recursion, places
from lowdata_baselines.neighbours.distance import distinct
from lowdata_baselines.neighbours.tree import Points, Tree, ungrouped
from lowdata_gym.core import Array, Problem, Transitions


class Outlook:
    """What checked rows prove: CGRL's `plan`, an `upper` bound on every plan, and the `gap` between them."""

    def __init__(self, assumed: Assumed) -> None:
        self._assumed, (start, space) = assumed, assumed.open_loop()
        successors, which = distinct(assumed.successors)
        order = Tree(ungrouped(successors)).order
        successors, place = successors[order], places(order)[which]
        self.plan = best_plan(assumed, successors, place)
        self.upper, self._path = np.inf, ()
        if untried(assumed) is None:
            actions = int(space.n)
            first, later = (Points(np.tile(s, (actions, 1)), np.arange(actions).repeat(len(s))) for s in (start, successors))
            recursion = Recursion(assumed.distance.tree, -assumed.rewards, assumed.problem.discount, place)
            self.upper = -recursion.run(assumed.slopes(), lambda t: later if t else first, actions).item()
            self._path = recursion.path()  # type: ignore[assignment]
            assumed.refuse_crossed(self.plan.lower_bound, self.upper)
        self.gap = max(self.upper - self.plan.lower_bound, 0.0)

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
            rounding = assumed.position_error * (t + 1)
            if gaps[t] > rounding and not 2 * len(rows) * assumed.problem.discount**t * slope * float(gaps[t]) <= tolerance:
                return states[t], int(assumed.data.actions.ravel()[rows[t]])
        return None


def untried(assumed: Assumed) -> int | None:
    """The first action that has no rows."""
    space, taken = assumed.open_loop()[1], set(assumed.distance.choices.ravel().tolist())
    return next((action for action in range(space.start, space.start + space.n) if action not in taken), None)


def optimality_gap(data: Transitions, problem: Problem, *, rng: np.random.Generator | None = None) -> float:
    """The most that CGRL's plan can lose to the best plan; infinite while some action has no rows.

    The assumptions are those of `cgrl`. `rng` is unused; every baseline accepts it.
    """
    return Outlook(Assumed(data, problem)).gap
