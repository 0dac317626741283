"""The one recursion behind both bounds, CGRL, the candidates, the min-max rule and the optimality gap.

    V_T = 0        V_t(x) = max over rows l of  r^l - e_t^l + γ V_{t+1}(y^l) - L_Q(T - t) Δ(x, l)

is a lower bound on the value from x. With the rewards negated it gives minus an upper bound. The allowance e_t^l
is the most that the rounding of row l can be worth at step t.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdata_baselines.guarantees.rounding import RowErrors
from lowdata_gym.core import Array

BOTH_SIDES = np.array([[1.0], [-1.0]])
"""The signs of the rewards for a lower bound, and for minus an upper bound."""

BestRow = Callable[[int, Array], Array]
"""Step t's maximum of weight less penalty: from each row's next state, or for step 0 from the starts."""


@dataclass(frozen=True)
class Recursion:
    """The terms of the recursion. What differs among its users is how they take the maximum.

    Attributes:
        rewards: r^l along the last axis; leading axes are several recursions at once.
        errors: The rows' rounding.
        start_error: That of the starts.
        slopes: L_Q(T - t) = L_r Σ_{i < T - t} (γ L_f (1 + L_π))^i, for each step t.
        discount: γ.
        policy_lipschitz: L_π.
    """

    rewards: Array
    errors: RowErrors
    start_error: float
    slopes: list[float]
    discount: float
    policy_lipschitz: float

    def run(self, best_row: BestRow, known: tuple[int, Array] | None = None) -> Array:
        """V_0 at the starts. `known` is a step and its weights, to go on from there."""
        last, weights = known or (len(self.slopes) - 1, self.sure_rewards(len(self.slopes) - 1))
        for t in range(last, 0, -1):
            weights = self.sure_rewards(t - 1) + self.discount * best_row(t, weights)
        return best_row(0, weights)

    def sure_rewards(self, t: int) -> Array:
        """r^l - e_t^l."""
        return np.asarray(self.rewards - self.allowance(t))

    def allowance(self, t: int, rows: Any = slice(None)) -> Any:
        """e_t^l: the error in the reward, and what those in the state and action and in the next state can move."""
        state_slope = 1 + self.policy_lipschitz  # a state that is off moves the policy's action too
        allowance = times(self.slopes[t], self.errors.inputs[rows]) + self.errors.rewards[rows]
        if t + 1 < len(self.slopes):
            allowance += times(self.discount * self.slopes[t + 1] * state_slope, self.errors.successors[rows])
        if t == 0:
            allowance += times(self.slopes[0] * state_slope, self.start_error)
        return allowance

    @property
    def constant(self) -> float:
        """C = Σ_t γ^t L_Q(T - t)."""
        return self.discounted(self.slopes)

    def discounted(self, terms: Sequence[float]) -> float:
        """Σ_t γ^t terms[t]."""
        total = 0.0
        for term in reversed(terms):
            total = float(term) + self.discount * total
        return total


def times(slope: float, distances: Any) -> Any:
    """slope × distances, where a slope that has overflowed to ∞ still costs nothing over no distance."""
    if slope < 1e150:
        return slope * distances
    with np.errstate(over="ignore", invalid="ignore"):
        return np.where(distances > 0, slope * distances, 0.0)[()]


class Choices:
    """The best rows of each step, from which sequences are read off.

    Args:
        order: The row at each position of the tree that was searched.
        place: For each row, which query of a later step is its next state.

    Attributes:
        steps: For each step, the positions chosen, by line and query; -1 where there was no row.
    """

    def __init__(self, order: Array, place: Array) -> None:
        self._order, self._place = order, place
        self.steps: dict[int, Array] = {}

    def path(self, line: int) -> tuple[int, ...]:
        """The rows that attain V_0 from the first start; empty if some step has no row to use."""
        rows, query = [], 0
        for t in range(len(self.steps)):
            if (position := self.steps[t][line, query]) < 0:
                return ()
            rows.append(int(self._order[position]))
            query = self._place[rows[-1]]
        return tuple(rows)

    def rows_used(self) -> Array:
        """Every row that some line reaches from some start, the earliest steps' first."""
        used = [np.zeros(0, int)]
        queries: Array | slice = slice(None)
        for t in range(len(self.steps)):
            positions = np.unique(self.steps[t][:, queries])
            used.append(self._order[positions[positions >= 0]])
            queries = self._place[used[-1]]
        return np.concatenate(used)
