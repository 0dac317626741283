"""The mean of the k nearest rows, as a regressor whose neighbours can serve any targets."""

import numpy as np
from scipy.spatial import KDTree

from lowdata_gym.core import Array


class Neighbours:
    """Euclidean neighbours within each group of rows; fewer than k, if some group has fewer."""

    def __init__(self, inputs: Array, groups: Array, k: int) -> None:
        self._members = [np.flatnonzero(groups == group) for group in range(groups.max() + 1)]
        self._trees = [KDTree(inputs[rows]) for rows in self._members]
        self._ranks = 1 + np.arange(min(k, *map(len, self._members)))

    def places(self, inputs: Array, groups: Array) -> Array:
        """The nearest rows, in a column for each line of inputs."""
        found = np.empty((len(self._ranks), len(groups)), np.int32)
        for group in np.unique(groups):
            lines = groups == group
            found[:, lines] = self._members[group][self._trees[group].query(inputs[lines], self._ranks)[1]].T
        return found

    def predict(self, targets: Array, places: Array) -> Array:
        return np.asarray(targets.take(places).mean(axis=0))
