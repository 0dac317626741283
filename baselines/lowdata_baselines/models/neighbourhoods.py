"""Each row's nearest rows: whose residuals it may borrow, and how far from the rows is too far."""

import numpy as np

from lowdata_baselines.neighbours.distance import Distance
from lowdata_baselines.neighbours.tree import Points, Tree, ungrouped
from lowdata_gym.core import Array

_NEIGHBOURS = 32  # enough residuals to show the noise's shape, and at most a quarter of the rows
_SPACING_NEIGHBOUR = 5  # rows of one episode lie close together, so their spacing is measured this far out
_SPACING_QUANTILE = 0.99  # so that the rows themselves are hardly ever novel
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

    def locate(self, points: Points, reach: float) -> tuple[Array, Array]:
        """Each point's nearest row, and its novelty: 0 up to `reach` usual spacings of rows, and 1 from one more."""
        rows, gaps = self._tree.nearest(points)
        return rows[:, 0], np.clip(gaps[:, 0] / self._spacing - reach, 0, 1)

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
