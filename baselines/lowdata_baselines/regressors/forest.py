"""Extremely randomised trees (Geurts, Ernst and Wehenkel, 2006), whose cuts can serve other targets.

scikit-learn's cannot, and fitted Q iteration would spend most of its time on growing and descending them again.
"""

import numpy as np

from lowdata_baselines.regressors import _trees
from lowdata_baselines.threads import in_parallel
from lowdata_gym.core import Array

TREES = 30
_ROWS_IN_ALL, _FEWEST_TREES = 100_000, 4  # a tree takes 36 bytes a row, so large samples get fewer


class Forest:
    """Whole trees, with a root for each group of rows. A prediction is the mean over the trees of a leaf's targets.

    Args:
        inputs: The rows' features, shape (n, d).
        groups: Each row's group, from 0.
        targets: What the cuts are chosen for.
        rng: For the cuts.
        trees: The most that are grown.
    """

    def __init__(
        self, inputs: Array, groups: Array, targets: Array, rng: np.random.Generator, trees: int = TREES
    ) -> None:
        count = int(np.clip(_ROWS_IN_ALL // len(targets), _FEWEST_TREES, trees))
        by_feature, streams = np.ascontiguousarray(inputs.T, np.float64), rng.spawn(count)
        order, edges = np.argsort(groups, kind="stable"), np.append(0, np.bincount(groups).cumsum())
        self._nodes: list[Array] = [np.empty(2 * len(targets), _trees.NODE) for _ in range(count)]
        targets = np.array(targets, np.float64)

        def grow(start: int, stop: int) -> None:
            for tree in range(start, stop):
                used = _trees.grow(by_feature, targets, order.copy(), edges, streams[tree], self._nodes[tree])
                self._nodes[tree] = self._nodes[tree][:used].copy()

        in_parallel(grow, count, cost=len(targets) // 10)
        self._firsts = np.cumsum([0, *(np.count_nonzero(each["feature"] == _trees.LEAF) for each in self._nodes)])
        self._own = self.places(inputs, groups)
        self._sizes = np.bincount(self._own.ravel())

    def places(self, inputs: Array, groups: Array) -> Array:
        """For each tree, the leaf of each line of inputs. No two trees' leaves share a number."""
        inputs, groups = np.ascontiguousarray(inputs, np.float64), np.ascontiguousarray(groups, np.int64)
        found = np.empty((len(self._nodes), len(groups)), np.int32)

        def descend(start: int, stop: int) -> None:
            for tree in range(start, stop):
                _trees.descend(self._nodes[tree], inputs, groups, found[tree])
                found[tree] += self._firsts[tree]

        in_parallel(descend, len(found), cost=len(groups) // 100)
        return found

    def predict(self, targets: Array, places: Array) -> Array:
        """The prediction at some leaves, for any targets of the rows."""
        means = np.bincount(self._own.ravel(), np.tile(targets, len(self._own))) / self._sizes
        return np.asarray(means.take(places).mean(axis=0))
