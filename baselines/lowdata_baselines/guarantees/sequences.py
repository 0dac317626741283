"""The best sequence of rows from each start, exactly, in nearly O(T n) where the published search takes O(T n²).

Each maximum is taken by branch and bound in a k-d tree. That fails where the constants are tight: every row up the
slope from a query nearly ties with the best, and no box can rule it out. At such a step only some pivots are
searched, and they bound the other queries from above, since V_t is L_Q-Lipschitz. A pass forward then drops the
queries that cannot lie on a best sequence even so, and the recursion runs again on the few that are left.
"""

import math
from collections.abc import Callable

import numpy as np

from lowdata_baselines.guarantees.recursion import Choices, Recursion, times
from lowdata_baselines.neighbours.tree import Envelope, Points, Tree, ungrouped
from lowdata_gym.core import Array

_PROBES = 24  # the queries on which a step's cost is judged
_COSTLY = 100  # the leaves that a search must scan before pivots are cheaper
_TIED = 4  # how many times the leaves of a plain nearest-row search show ties, and not just many dimensions
_FEWEST_A_PIVOT = 16
_MOST_KEPT_A_PIVOT = 32  # from more queries, a step forward costs more than it saves
_SAFETY = 1e-9  # the share of the values' size by which a query may miss, and still be kept


class BestSequences:
    """Runs a recursion with lines of rewards, shape (lines, n).

    Args:
        recursion: Its terms.
        tree: The rows.
        queries: For each step, where it can be. They are all in one group.
        place: For each row, which query of a later step is its next state.

    Attributes:
        values: V_0, by line and start.
        choices: The rows that attain it.
    """

    def __init__(self, recursion: Recursion, tree: Tree, queries: Callable[[int], Points], place: Array) -> None:
        self._recursion, self._tree, self._queries, self._place = recursion, tree, queries, place
        self.choices = Choices(tree.order, place)
        self._pivots = math.isqrt(len(place))
        self._kept: dict[int, Array] = {}  # by step, the queries that may matter, once that is not all
        self._weights: dict[int, Array] = {}  # by step, from the last that was only bounded
        self.values = recursion.run(self._best_row)
        attained = np.full(self.values.shape, -np.inf)
        while self._weights:
            weights, self._weights = self._weights, {}
            attained = np.maximum(attained, self._greedy_values(weights))
            self._keep_contenders(weights, attained)
            self._pivots *= 2
            last = max(weights)
            self.values = recursion.run(self._best_row, (last, weights[last]))

    def _best_row(self, t: int, weights: Array) -> Array:
        queries, kept = self._queries(t), self._kept.get(t)
        asked = queries if kept is None else queries.take(kept)
        envelope = self._tree.envelope(weights, self._recursion.slopes[t])
        bounded = t > 0 and self._is_tied(t, envelope, asked)
        if bounded or self._weights:
            self._weights[t] = weights
        if bounded:
            values = self._from_pivots(t, envelope, asked)
        else:
            values, found = envelope.at(asked)
            self.choices.steps[t] = _scattered(found, kept, queries, -1)
        values = _scattered(values, kept, queries, -np.inf)
        return values.take(self._place, axis=-1) if t else values

    def _is_tied(self, t: int, envelope: Envelope, queries: Points) -> bool:
        count, slope = len(queries.groups), self._recursion.slopes[t]
        if count < _FEWEST_A_PIVOT * max(self._pivots, _COSTLY) or not 0 < slope < np.inf:
            return False
        probes = queries.take(np.linspace(0, count - 1, _PROBES).astype(int))
        cost = envelope.cost(probes)
        return cost > _COSTLY and cost > _TIED * self._tree.envelope(np.zeros(len(self._place)), 1.0).cost(probes)

    def _from_pivots(self, t: int, envelope: Envelope, queries: Points) -> Array:
        """min over pivots p of V_t(p) + L_Q Δ(x, p), which is at least V_t(x)."""
        pivots = queries.take(np.linspace(0, len(queries.groups) - 1, self._pivots).astype(int))
        values = envelope.at(pivots, _COSTLY)[0]
        negated = self._tree_of(pivots).envelope(-values, self._recursion.slopes[t])
        return -negated.at(ungrouped(queries.coordinates))[0]

    def _greedy_values(self, weights: dict[int, Array]) -> Array:
        """The value of one sequence for each line and start: the one that the bounded weights favour."""
        recursion, tree, last = self._recursion, self._tree, max(weights)
        totals = np.zeros_like(self.values)
        at = np.tile(np.arange(totals.shape[1]), (len(totals), 1))
        for t in range(last + 1):
            queries, rewards = self._queries(t), recursion.sure_rewards(t)
            for line in range(len(totals)):
                here = queries.take(at[line])
                values, found = tree.envelope(weights[t][line], recursion.slopes[t]).at(here)
                rows = tree.order[found]
                if t < last:  # the last step's weights are exact
                    penalties = times(recursion.slopes[t], tree.distance(here.coordinates, tree.rows.coordinates[rows]))
                    values = np.where(found < 0, -np.inf, rewards[line, rows] - penalties)
                totals[line] += np.where(values > -np.inf, recursion.discount**t * np.nan_to_num(values), -np.inf)
                at[line] = self._place[rows]
        return totals

    def _keep_contenders(self, weights: dict[int, Array], attained: Array) -> None:
        """Keep the queries from which the bounded weights could still earn what some sequence `attained`."""
        recursion, rows = self._recursion, self._tree.rows.take(self._tree.order)
        size = np.abs(attained) + len(weights) * np.abs(recursion.rewards).max()
        needed, kept = attained - _SAFETY * size, np.arange(attained.shape[1])
        for t in range(max(weights)):
            if len(kept) > _MOST_KEPT_A_PIVOT * self._pivots:
                return
            here = self._queries(t).take(kept)
            targets = Points(rows.coordinates, np.where(rows.groups == here.groups[0], 0, -1))
            least_weights = np.empty(weights[t].shape)
            least_weights[:, self._tree.order] = (
                -self._tree_of(here).envelope(-needed, recursion.slopes[t]).at(targets)[0]
            )
            contending = weights[t] >= least_weights
            useful = np.flatnonzero(contending.any(axis=0))
            if not useful.size:  # no row has the step's action, and every value is -∞
                self._kept |= dict.fromkeys(range(t + 1, max(weights) + 1), useful)
                return
            later = (least_weights[:, useful] - recursion.sure_rewards(t)[:, useful]) / recursion.discount
            kept, which = np.unique(self._place[useful], return_inverse=True)
            needed = np.full((len(attained), len(kept)), np.inf)
            np.minimum.at(needed.T, which, np.where(contending[:, useful], later, np.inf).T)
            self._kept[t + 1] = kept

    def _tree_of(self, queries: Points) -> Tree:
        return Tree(ungrouped(queries.coordinates), self._tree.cut)


def _scattered(values: Array, kept: Array | None, queries: Points, otherwise: float) -> Array:
    """Values at the kept queries, laid out over all of them."""
    if kept is None:
        return values
    whole = np.full((len(values), len(queries.groups)), otherwise, values.dtype)
    whole[:, kept] = values
    return whole
