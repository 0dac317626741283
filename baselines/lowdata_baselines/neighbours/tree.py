"""Exact searches among points: the nearest, and the best by weight less distance."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lowdata_baselines import neighbours
from lowdata_baselines.threads import in_parallel
from lowdata_gym.core import Array


class Points(NamedTuple):
    """Coordinates of shape (n, d), and for each point its group. Only points of one group are neighbours."""

    coordinates: Array
    groups: Array

    def take(self, index: Array | slice) -> Points:
        return Points(self.coordinates[index], self.groups[index])


def ungrouped(coordinates: Array) -> Points:
    """Points that are all in group 0."""
    return Points(np.array(coordinates, np.float64, order="C"), np.zeros(len(coordinates), np.int64))


def places(order: Array) -> Array:
    """Where each row stands in an ordering of the rows."""
    place = np.empty_like(order)
    place[order] = np.arange(len(order))
    return place


class Tree:
    """Rows under the distance ‖first `cut` coordinates‖ + ‖the rest‖.

    A query's group is one of the rows' groups 0, 1, …, or -1 for a group with no rows.

    Args:
        rows: The points to search among.
        cut: The number of coordinates of the state; all of them by default.
        caps: The most that each coordinate's difference can count.

    Attributes:
        order: The rows in an order that keeps near ones together.
    """

    def __init__(self, rows: Points, cut: int | None = None, caps: Array | None = None) -> None:
        count, axes = rows.coordinates.shape
        self.rows, self.cut = rows, axes if cut is None else cut
        self.caps = np.full(axes, np.inf) if caps is None else caps
        self.sizes = np.bincount(rows.groups)
        self.order = np.argsort(rows.groups, kind="stable") if len(self.sizes) > 1 else np.arange(count)
        ordered = rows.coordinates[self.order] if len(self.sizes) > 1 else rows.coordinates
        self._points = np.array(ordered.T, order="C")
        leaf, ends = min(max(24, 12 * axes), neighbours._kd.LARGEST_LEAF), self.sizes.cumsum()
        self._nodes, self._boxes, self._lowest = neighbours._kd.build(self._points, self.order, ends, leaf)
        self._unused = self.order.copy()

    def distance(self, first: Array, second: Array) -> Array:
        """The distances between matching lines of coordinates."""
        gaps = np.minimum(np.abs(first - second), self.caps)
        parts = gaps[..., : self.cut], gaps[..., self.cut :]
        return np.asarray(sum(np.sqrt(np.einsum("...i,...i", part, part)) for part in parts))

    def nearest(self, queries: Points, k: int = 1) -> tuple[Array, Array]:
        """Each query's k nearest rows and their distances, nearest first; -1 and ∞ where its group runs out.

        Distances equal to a relative 1e-9 are ties, and go to the lowest row.
        """
        found, distances = np.empty((len(queries.groups), k), np.int64), np.empty((len(queries.groups), k))

        def search(start: int, stop: int) -> None:
            self._search(queries.take(slice(start, stop)), found[start:stop], distances[start:stop])

        in_parallel(search, len(found), k)
        return np.where(found < 0, -1, self.order[found]), distances

    def own_nearest(self, k: int) -> tuple[Array, Array]:
        """`nearest` for the rows themselves."""
        found, distances = self.nearest(self.rows.take(self.order), k)
        found[self.order], distances[self.order] = found.copy(), distances.copy()
        return found, distances

    def use_nearest(self, query: Points) -> tuple[int, float]:
        """The row nearest to one query, which `nearest` then no longer sees, and its distance."""
        found, distances = np.empty((1, 1), np.int64), np.empty((1, 1))
        self._search(query, found, distances)
        if (position := found.item()) < 0:
            return -1, np.inf
        neighbours._kd.remove(self._nodes, self._unused, self._lowest, query.groups[0], position)
        return self.order.item(position), distances.item()

    def _search(self, queries: Points, found: Array, distances: Array) -> None:
        tree = self._points, self._unused, self._nodes, self._boxes, self._lowest
        neighbours._nearest.nearest(*tree, self.cut, self.caps, queries.coordinates, queries.groups, found, distances)

    def envelope(self, weights: Array, slope: float) -> Envelope:
        """The function max over rows l of weights[..., l] - slope × distance(·, l). It takes no `caps`."""
        placed = weights.reshape(-1, len(self.order)).take(self.order, axis=1)
        tree = self._points, self._nodes, self._boxes
        kernels, slope = neighbours._envelope, float(slope)
        tops = kernels.summits(*tree, placed, slope)
        search = functools.partial(kernels.envelope, *tree, self.cut, self.caps, placed, tops, slope)
        return Envelope(weights.shape[:-1], search)


class Envelope:
    """The lower envelope of any function with a Lipschitz constant and some values, for each line of values."""

    def __init__(self, lines: tuple[int, ...], search: Callable[..., float]) -> None:
        self._lines, self._search = lines, search

    def at(self, queries: Points, cost: int = 1) -> tuple[Array, Array]:
        """The values, and the best rows as indices into the tree's `order`; -∞ and -1 where a group has no rows.

        It is fastest on queries in a tree's order. A known high `cost` spreads even a few over the cores.
        """
        count, axes = queries.coordinates.shape
        values, found = self._results(count)

        def search(start: int, stop: int) -> None:
            self._search(*queries, start, stop, values, found)

        in_parallel(search, count, cost * len(values) * (1 + axes // 4))
        return values.reshape(*self._lines, count), found.reshape(*self._lines, count)

    def cost(self, queries: Points) -> float:
        """The mean number of leaves that the search for each of a few queries, on its own, scans."""
        count = len(queries.groups)
        results = self._results(count)
        return sum(self._search(*queries, i, i + 1, *results) for i in range(count)) / count

    def _results(self, count: int) -> tuple[Array, Array]:
        shape = (math.prod(self._lines), count)
        return np.empty(shape), np.empty(shape, np.int32)
