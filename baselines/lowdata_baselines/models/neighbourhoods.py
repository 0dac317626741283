"""Each row's nearest rows: whose residuals it may borrow, and how far from the rows is too far."""

import numpy as np

from lowdata_baselines.neighbours.distance import Distance
from lowdata_baselines.neighbours.tree import Points, Tree, ungrouped
from lowdata_gym.core import Array

_NEIGHBOURS = 32  # enough residuals to show the noise's shape, and at most a quarter of the rows
_SPACING_NEIGHBOUR = 5  # rows of one episode lie close together, so their spacing is measured this far out
_SPACING_QUANTILE = 0.99  # so that the rows themselves are hardly ever novel
_TAIL_VALUES, _SHORTEST_TAIL = 10, 0.04  # a tail spans this many values, and at least this share of the range
_SCREENED, _SCREENING_NEIGHBOURS = 2000, 3


class Neighbourhoods:
    """The nearest rows of every row, with the same action. The first is the row itself."""

    def __init__(self, distance: Distance) -> None:
        self._tree = tree = distance.tree
        rows, gaps = tree.own_nearest(int(np.clip(len(tree.order) // 4, 1, _NEIGHBOURS)))
        self._rows = rows.astype(np.int32)
        self._counts = (rows >= 0).sum(axis=1)
        near = gaps[:, : _SPACING_NEIGHBOUR + 1]
        spacings = np.where(np.isfinite(near), near, 0).max(axis=1)
        self._spacing = max(float(np.quantile(spacings, _SPACING_QUANTILE)), 1e-6)
        measured = distance.rows.coordinates[:, distance.rows.coordinates.shape[1] - len(distance.scales) :]
        self._ranges = np.reshape([_range_and_tails(column) for column in measured.T], (-1, 4)).T

    def locate(self, points: Points, at_two: float) -> tuple[Array, Array]:
        """Each point's nearest row, and its novelty: 0 up to one spacing away, `at_two` at two, and 1 at three.

        Past the end of a measurement's range, the spacing is that of its last values, as the rows may stop sharply.
        """
        rows, gaps = self._tree.nearest(points)
        low, high, low_tail, high_tail = self._ranges
        measured = points.coordinates[:, points.coordinates.shape[1] - len(low) :]
        beyond = np.maximum((low - measured) / low_tail, (measured - high) / high_tail).max(axis=1, initial=0)
        return rows[:, 0], np.interp(np.maximum(gaps[:, 0] / self._spacing, beyond), [1, 2, 3], [0, at_two, 1])

    def bootstrap(self, rows: Array, uniforms: Array) -> Array:
        """A random neighbour of each row."""
        return np.asarray(self._rows[rows, (uniforms * self._counts[rows]).astype(int)])

    def local_mean(self, values: Array) -> Array:
        """For each row, the mean of `values` over its neighbours."""
        padded = np.append(values, 0)  # for neighbour -1, which is none
        return np.asarray(sum(padded[column] for column in self._rows.T) / self._counts)

    def explains(self, features: Array, targets: Array) -> bool:
        """Whether neighbours in `features` predict the targets better than neighbours in state and action do."""
        if self._rows.shape[1] <= _SCREENING_NEIGHBOURS:
            return False
        some = np.arange(0, len(targets), len(targets) // _SCREENED + 1)

        def error(nearest: Array) -> float:
            predicted = targets[nearest[:, 1 : _SCREENING_NEIGHBOURS + 1]].mean(axis=1)
            return float(np.mean((predicted - targets[some]) ** 2))

        in_features = Tree(ungrouped(features)).nearest(ungrouped(features[some]), _SCREENING_NEIGHBOURS + 1)[0]
        return error(in_features) < error(self._rows[some])


def _range_and_tails(column: Array) -> tuple[float, float, float, float]:
    """A measurement's least and greatest value, and how far its last few values at each end are spread."""
    values = np.unique(column)
    if len(values) == 1:
        return values[0], values[0], np.inf, np.inf  # the distance to the nearest row judges a constant
    inward = int(np.clip(len(values) // 4, 1, _TAIL_VALUES))
    shortest = _SHORTEST_TAIL * (values[-1] - values[0])
    low_tail, high_tail = values[inward] - values[0], values[-1] - values[-1 - inward]
    return values[0], values[-1], max(low_tail, shortest), max(high_tail, shortest)
