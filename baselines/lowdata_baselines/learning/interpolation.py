"""A function of the state, read off its values at some anchors."""

from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from lowdata_baselines.learning._entropy import weigh
from lowdata_baselines.threads import in_parallel
from lowdata_gym.core import Array, Column, Space, split

_LABEL_APART = 30.0  # in standard deviations
_MOST_NEIGHBOURS = 32
_LOCALITY = 0.5
_RIDGE = 0.003
_ROUGHLY = 1.0  # a neighbour may be this share further than the true one


class Interpolation:
    """Weights on the nearest anchors whose mean is the state itself.

    They are never negative, so iterating them cannot diverge; and they read a linear function exactly, so a step that
    is shorter than the anchors' spacing still counts.

    A state has two neighbours for each axis, and `blur` more.

    Attributes:
        anchors: Their coordinates.
    """

    def __init__(self, space: Space, anchors: Column, blur: int = 0) -> None:
        self._space = space
        measured = split(space, anchors)[0]
        self._centre = np.median(measured, axis=0)
        deviations = np.abs(measured - self._centre).mean(axis=0)
        self._scales = np.where(deviations > 1e-12 * np.abs(self._centre), 2.5 * deviations, np.inf)
        self.anchors = self._coordinates(anchors)
        self._tree = KDTree(self.anchors)
        self._count = min(blur + 2 * measured.shape[1], _MOST_NEIGHBOURS, len(self.anchors))

    def _coordinates(self, states: Column) -> Array:
        """Standardised, with long tails drawn in."""
        measured, labels = split(self._space, states)
        return np.hstack([2 * np.arcsinh((measured - self._centre) / self._scales), _LABEL_APART * labels])

    def weights(self, states: Column) -> Any:
        """A sparse line for each state, which sums to 1."""
        points = self._coordinates(states)
        nearest = np.empty((len(points), self._count), np.int32)
        weights = np.empty(nearest.shape)

        def work(start: int, stop: int) -> None:
            some = slice(start, stop)
            nearest[some] = self._tree.query(points[some], 1 + np.arange(self._count), eps=_ROUGHLY)[1]
            weigh(self.anchors, points[some], nearest[some], weights[some], _LOCALITY, _RIDGE)

        in_parallel(work, len(points))
        return self._matrix(weights, nearest)

    def smoothing(self, count: int) -> Any:
        """For each anchor, the mean of the `count` nearest."""
        nearest = self._tree.query(self.anchors, 1 + np.arange(min(count, len(self.anchors))))[1]
        return self._matrix(np.full(nearest.shape, 1 / nearest.shape[1]), nearest)

    def _matrix(self, weights: Array, nearest: Array) -> Any:
        starts = np.arange(len(nearest) + 1, dtype=np.int32) * nearest.shape[1]
        return csr_array((weights.ravel(), nearest.ravel(), starts), (len(nearest), len(self.anchors)))
