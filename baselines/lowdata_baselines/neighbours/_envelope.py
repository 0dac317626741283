"""The search for the largest weight less distance, compiled."""

import numpy as np

from lowdata_baselines.compiled import inlined, kernel
from lowdata_baselines.neighbours._kd import DEPTH, LARGEST_LEAF, LEFT, START, STOP, to_box, to_points
from lowdata_gym.core import Array

_FLOCK = 32  # the most queries that go down the tree together
_LANES = 16  # what one pass of a vectorised loop takes
_ROOM = 1.5  # how many leaves wide a flock may be


@inlined
def _less(weight: float, slope: float, distance: float) -> float:
    return weight - slope * distance if distance > 0 else weight  # the slope may be infinite


@kernel
def summits(points: Array, nodes: Array, boxes: Array, weights: Array, slope: float) -> Array:
    """For each line of `weights` and each node: the largest weight, and on a line the envelope at both ends."""
    tops = np.full((len(weights), len(nodes), 3 if len(points) == 1 else 1), -np.inf)
    for w in range(len(weights)):
        for node in range(len(nodes) - 1, -1, -1):
            left = nodes[node, LEFT]
            for i in range(left, left + 2) if left >= 0 else range(nodes[node, START], nodes[node, STOP]):
                tops[w, node, 0] = max(tops[w, node, 0], tops[w, i, 0] if left >= 0 else weights[w, i])
                for end in range(tops.shape[2] - 1):
                    weight, x = (tops[w, i, 1 + end], boxes[i, 0, end]) if left >= 0 else (weights[w, i], points[0, i])
                    tops[w, node, 1 + end] = max(
                        tops[w, node, 1 + end], _less(weight, slope, abs(x - boxes[node, 0, end]))
                    )
    return tops


@kernel
def _gather(
    nodes: Array, boxes: Array, cut: int, caps: Array, queries: Array, roots: Array, first: int, last: int,
    around: Array, flock: Array,
) -> int:  # fmt: skip
    """Copy queries from `first` on into `flock`, and their box into `around`, while they stay about a leaf wide."""
    for j in range(len(caps)):
        flock[j] = around[j, 0] = around[j, 1] = queries[first, j]
    if len(caps) == 1 or roots[first] < 0:
        return 1
    node, gap = roots[first], 0.0
    while nodes[node, LEFT] >= 0:
        left = nodes[node, LEFT]
        gap, other = to_box(boxes, left, around, cut, caps), to_box(boxes, left + 1, around, cut, caps)
        node, gap = left + (other < gap), min(gap, other)
    room = gap
    for j in range(len(caps)):
        room += _ROOM * (boxes[node, j, 1] - boxes[node, j, 0])
    size = 1
    while size < min(_FLOCK, last - first) and roots[first + size] == roots[first]:
        width = 0.0
        for j in range(len(caps)):
            width += max(around[j, 1], queries[first + size, j]) - min(around[j, 0], queries[first + size, j])
        if width > room:
            break
        for j in range(len(caps)):
            x = flock[j, size] = queries[first + size, j]
            around[j, 0], around[j, 1] = min(around[j, 0], x), max(around[j, 1], x)
        size += 1
    return size


@inlined
def _offer(
    flock: Array, lanes: int, points: Array, row: int, cut: int, weight: float, slope: float,
    squares: Array, best: Array, places: Array,
) -> None:  # fmt: skip
    """Raise each query's best value to what one row gives it."""
    for j in range(len(flock)):
        x, side, kept = points[j, row], int(j >= cut), j != 0 and j != cut
        for q in range(lanes):
            squares[side, q] = (flock[j, q] - x) ** 2 + (squares[side, q] if kept else 0.0)
    if cut < len(flock):
        for q in range(lanes):
            squares[0, q] = (np.sqrt(squares[0, q]) + np.sqrt(squares[1, q])) ** 2
    for q in range(lanes):
        value = _less(weight, slope, np.sqrt(squares[0, q]))
        places[q] = row if value > best[q] else places[q]
        best[q] = max(best[q], value)


@kernel
def envelope(
    points: Array, nodes: Array, boxes: Array, cut: int, caps: Array, weights: Array, tops: Array, slope: float,
    queries: Array, roots: Array, first: int, last: int, values: Array, found: Array,
) -> float:  # fmt: skip
    """values[w, q] = max over rows of weights[w, row] - slope × distance, by branch and bound; `found` is where.

    Queries that lie together go down the tree as one flock. A node or row is passed over if, even at its
    distance from the flock's box, it cannot beat the least of the flock's best values so far. The result
    is the mean number of leaves that a search had to scan.
    """
    stack, bounds = np.empty(DEPTH, np.int64), np.empty(DEPTH)
    gaps, squares = np.empty((2, LARGEST_LEAF)), np.empty((2, _FLOCK))
    around, flock = np.empty((len(caps), 2)), np.empty((len(caps), _FLOCK))
    best, places = np.empty(_FLOCK), np.empty(_FLOCK, np.int64)
    searches = leaves = 0
    while first < last:
        root = roots[first]
        size = _gather(nodes, boxes, cut, caps, queries, roots, first, last, around, flock)
        lanes = (size + _LANES - 1) // _LANES * _LANES  # whole vectors; the spare lanes repeat the first query
        for w in range(len(weights)):
            for q in range(lanes):
                best[q], places[q] = -np.inf, nodes[root, START] if root >= 0 else -1
            stack[0], bounds[0], top, least = root, np.inf, int(root >= 0), -np.inf
            while top:
                top -= 1
                node, left = stack[top], nodes[stack[top], LEFT]
                if bounds[top] <= least:
                    continue
                if left >= 0:
                    for child in range(left, left + 2):
                        gap, summit = to_box(boxes, child, around, cut, caps), tops[w, child, 0]
                        if len(caps) == 1 and gap > 0:
                            # On a line this bound is exact. Tight constants make whole sides tie, up to rounding.
                            summit = tops[w, child, 1 + (around[0, 0] > boxes[child, 0, 1])]
                            summit -= 2e-15 * (abs(summit) + abs(least)) if least > -np.inf else 0.0
                        stack[top], bounds[top] = child, _less(summit, slope, gap)
                        top += bounds[top] > least
                    if top > 1 and stack[top - 2] == left and bounds[top - 2] > bounds[top - 1]:
                        stack[top - 2], stack[top - 1] = left + 1, left
                        bounds[top - 2], bounds[top - 1] = bounds[top - 1], bounds[top - 2]
                    continue
                leaves += 1
                start = nodes[node, START]
                to_points(points, start, nodes[node, STOP] - start, around, cut, caps, gaps)
                for row in range(start, nodes[node, STOP]):
                    weight = weights[w, row]
                    most = _less(weight, slope, gaps[0, row - start])
                    if most <= least:
                        continue
                    if size == 1:
                        least, best[0], places[0] = most, most, row
                        continue
                    _offer(flock, lanes, points, row, cut, weight, slope, squares, best, places)
                least = np.inf
                for q in range(size):
                    least = min(least, best[q])
            for q in range(size):
                values[w, first + q], found[w, first + q] = best[q], places[q]
        searches += len(weights)
        first += size
    return leaves / max(searches, 1)
