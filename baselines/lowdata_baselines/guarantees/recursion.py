"""The one recursion behind both bounds, CGRL and the optimality gap.

    V_T = 0        V_t(x) = max over rows l of  r^l + γ V_{t+1}(y^l) - L_Q(T - t) Δ(x, l)

is a lower bound on the value from x. With the rewards negated it gives minus an upper bound. Each maximum is
taken exactly by `Tree.envelope`, so the published O(T n²) becomes nearly O(T n).
"""

from collections.abc import Callable, Iterable
from typing import Protocol

import numpy as np

from lowdata_baselines.neighbours.tree import Points
from lowdata_gym.core import Array


class Searchable(Protocol):
    """What the recursion needs of a `Tree`."""

    order: Array

    def envelope(self, queries: Points, weights: Array, slope: float) -> tuple[Array, Array]: ...


class Recursion:
    """Runs backward over the steps, and keeps each step's best rows so that a path can be read off.

    Args:
        tree: The rows.
        rewards: Their rewards, with any leading axes for several recursions at once.
        discount: γ.
        place: For each row, which query of a later step is its next state.
    """

    def __init__(self, tree: Searchable, rewards: Array, discount: float, place: Array) -> None:
        self._tree, self._rewards, self._discount, self._place = tree, rewards, discount, place
        self._chosen: list[Array] = []

    def run(self, slopes: list[float], queries: Callable[[int], Points], options: int = 1) -> Array:
        """V_0 at `queries(0)`. With several `options`, a state has that many queries, and its value is their least."""
        weights = self._rewards
        for t in reversed(range(len(slopes))):
            values, chosen = self._tree.envelope(queries(t), weights, slopes[t])
            if options > 1:
                by_option = values.reshape(options, -1)
                values = by_option.min(axis=0)
                chosen = chosen.reshape(options, -1)[(by_option == values).argmax(axis=0), np.arange(len(values))]
            self._chosen.insert(0, chosen)
            if t:
                weights = self._rewards + self._discount * values.take(self._place, axis=-1)
        return values

    def path(self, line: Iterable[int] = (), start: int = 0) -> tuple[int, ...]:
        """The rows that attain V_0 from a start; empty if some step has no row to use."""
        rows, query = [], start
        for chosen in self._chosen:
            if (position := chosen[*line, query]) < 0:
                return ()
            rows.append(int(self._tree.order[position]))
            query = self._place[rows[-1]]
        return tuple(rows)


def places(order: Array) -> Array:
    """Where each row stands in an ordering of the rows."""
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    return place
