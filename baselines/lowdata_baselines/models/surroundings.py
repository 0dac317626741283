"""Each row's neighbourhood: whose noise it may borrow, and how far from the rows is too far."""

import numpy as np

from lowdata_baselines.neighbours.distance import Distance
from lowdata_baselines.neighbours.tree import Points, Tree, ungrouped
from lowdata_gym.core import Array

_NEIGHBOURS = 32
_SCREENED = 2000


class Surroundings:
    """The nearest rows of every row, with the same action."""

    def __init__(self, distance: Distance) -> None:
        self._tree = tree = distance.tree
        rows, gaps = tree.own_nearest(int(np.clip(len(tree.order) // 4, 1, _NEIGHBOURS)))
        self._counts, self._rows = (rows >= 0).sum(axis=1), rows.astype(np.int32)
        # Rows of one episode lie close together, so a usual gap is measured a few neighbours out.
        usual = np.where(np.isfinite(gaps[:, :6]), gaps[:, :6], 0).max(axis=1)
        self._reach = max(float(np.quantile(usual, 0.99)), 1e-6)

    def locate(self, points: Points) -> tuple[Array, Array]:
        """Each point's nearest row, and its strangeness: 0 up to the usual gap between rows, and 1 from twice that."""
        rows, gaps = self._tree.nearest(points)
        return rows[:, 0], np.clip(gaps[:, 0] / self._reach - 1, 0, 1)

    def donors(self, rows: Array, dice: Array) -> Array:
        """A random neighbour of each row."""
        return np.asarray(self._rows[rows, (dice * self._counts[rows]).astype(int)])

    def local_mean(self, values: Array) -> Array:
        """For each row, the mean of `values` over its neighbours."""
        padded = np.append(values, 0)
        return np.asarray(sum(padded[column] for column in self._rows.T) / self._counts)

    def explains(self, features: Array, targets: Array) -> bool:
        """Whether neighbours in `features` predict the targets about as well as neighbours in state and action."""
        if self._rows.shape[1] < 4:
            return False
        some = np.arange(0, len(targets), len(targets) // _SCREENED + 1)
        others = Tree(ungrouped(features)).nearest(ungrouped(features[some]), 4)[0]
        theirs, ours = (
            np.mean((targets[near[:, 1:4]].mean(axis=1) - targets[some]) ** 2) for near in (others, self._rows[some])
        )
        return bool(theirs < ours)
