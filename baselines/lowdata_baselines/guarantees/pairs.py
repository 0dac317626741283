"""Comparing pairs of rows, in every coordinate: the steepest change for their distance that rounding leaves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lowdata_baselines.guarantees import _pairs
from lowdata_baselines.neighbours.tree import Tree, places
from lowdata_baselines.threads import in_parallel
from lowdata_gym.core import Array

NEAREST = 3
_STRETCH = 4096  # rows that stay in the cache while many others are compared with them
_TIE = 1e-13  # slopes closer than this, relatively, differ by their own arithmetic


class Slope(NamedTuple):
    """The ratio of change to distance between two rows."""

    value: float
    rows: tuple[int, int]


class Runs(NamedTuple):
    """Pairs to compare: each of `probes` with the rows from its start up to its stop."""

    probes: Array
    starts: Array
    stops: Array


class Table:
    """Rows of a state, an action and some outcomes, each number with its error.

    Args:
        values: A line for each coordinate, and a column for each row.
        errors: The same shape.
        widths: The number of lines of the state, the action and each outcome.
        caps: The most that each coordinate of the state and action can count.
        order: The rows in the order that `Runs` number them.
    """

    def __init__(self, values: Array, errors: Array, widths: Sequence[int], caps: Array, order: Array) -> None:
        self._rows = np.empty((2, *values.shape))
        for side, numbers in zip(self._rows, (values, errors), strict=True):
            numbers.take(order, axis=1, out=side, mode="clip")
        self._ends = np.cumsum(widths)
        self._caps = np.append(caps, np.full(len(values) - len(caps), np.inf))
        self._order = order

    def steepest(self, runs: Runs, limits: Sequence[float]) -> list[Slope | None]:
        """For each outcome, the steepest pair, if it is above that outcome's limit."""
        found: list[Slope | None] = []
        for slopes, partners in zip(*self._compare(self._rows, runs, limits), strict=True):
            if partners.max(initial=-1) < 0:
                found.append(None)
                continue
            worst = slopes.argmax()
            first, second = sorted(self._order[[runs.probes[worst], partners[worst]]].tolist())
            found.append(Slope(float(slopes[worst]), (first, second)))
        return found

    def allows(self, values: Array, errors: Array, rows: range, limits: Sequence[float]) -> Array:
        """For each of some further rows, whether it stays within the limits against a run of ours."""
        count = values.shape[1]
        runs = Runs(np.arange(count), np.full(count, rows.start), np.full(count, rows.stop))
        probes = np.ascontiguousarray(np.broadcast_arrays(values, errors))
        return np.asarray((self._compare(probes, runs, limits)[1] < 0).all(axis=0))

    def _compare(self, probes: Array, runs: Runs, limits: Sequence[float]) -> tuple[Array, Array]:
        count = len(runs.probes)
        slopes = np.outer(limits, np.full(count, 1 + _TIE))
        partners = np.full(slopes.shape, -1, np.int32)

        def compare(start: int, stop: int) -> None:
            _pairs.steepest(probes, self._rows, self._caps, self._ends, *runs, start, stop, slopes, partners)

        in_parallel(compare, count, 1 + int((runs.stops - runs.starts).sum()) // (100 * count + 1))
        return slopes, partners


class Pairing:
    """Which rows of a tree to compare, as `Runs` in its order. Only rows of one group are compared."""

    def __init__(self, tree: Tree) -> None:
        self._tree, self._place = tree, places(tree.order)
        self._stops = tree.sizes.cumsum()
        self._starts = self._stops - tree.sizes

    def group(self, group: int) -> range:
        """The rows of a group; none for group -1."""
        return range(self._starts[group], self._stops[group]) if group >= 0 else range(0)

    def every_pair(self) -> Runs:
        positions = np.arange(len(self._place))
        return Runs(positions, positions + 1, self._stops.repeat(self._tree.sizes))

    def against_all(self, rows: Array) -> Runs:
        """Some rows with every other, a stretch of those at a time."""
        groups = self._tree.rows.groups[rows]
        starts = np.add.outer(np.arange(0, self._tree.sizes.max(), _STRETCH), self._starts[groups])
        stops = np.minimum(starts + _STRETCH, self._stops[groups])
        stretch, row = np.nonzero(starts < stops)
        return Runs(self._place[rows][row], starts[stretch, row], stops[stretch, row])

    def near_and_far(self, spread: int) -> Runs:
        """Each row with its nearest, and `spread` rows, from all over the tree, with every other."""
        order = self._tree.order
        far = self.against_all(order[np.linspace(0, len(order) - 1, spread).astype(int)])
        first, second = self._neighbours()
        near = Runs(first, second, second + 1)
        # The long runs are put evenly among the short ones, so that the threads share them.
        at = np.linspace(0, len(first), len(far.probes)).astype(int)
        return Runs(*(np.insert(short, at, long) for short, long in zip(near, far, strict=True)))

    def _neighbours(self) -> tuple[Array, Array]:
        tree = self._tree
        ordered = tree.rows.take(tree.order)
        found, distances = tree.nearest(ordered, NEAREST + 1)
        first, second = _others(self._place[found], found >= 0)
        if not (distances[:, 1] == 0).any():
            return first, second
        # Repeats of one state and action hide its other neighbours, so those are found among the distinct ones.
        lines = np.column_stack(ordered)
        kept = np.sort(np.unique(lines.view(f"V{lines.strides[0]}").ravel(), return_index=True)[1])
        distinct = ordered.take(kept)
        found = Tree(distinct, tree.cut, tree.caps).nearest(distinct, NEAREST + 1)[0]
        more = _others(found, found >= 0)
        return np.append(first, kept[more[0]]), np.append(second, kept[more[1]])


def _others(found: Array, valid: Array) -> tuple[Array, Array]:
    """The pairs of a line's number and its valid entries, but for a number with itself."""
    first, column = np.nonzero(valid & (found != np.arange(len(found))[:, None]))
    return first, found[first, column]
