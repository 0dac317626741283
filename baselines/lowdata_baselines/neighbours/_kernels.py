"""A k-d tree and its two searches, compiled.

Node i holds the rows at positions `nodes[i, START]` up to `nodes[i, STOP]`, inside the box `boxes[i]`. Its
children are `nodes[i, LEFT]` and the node after, or it is a leaf. `points` has a line for each axis, so a
leaf is scanned with vector instructions. The distance is the Euclidean norm of the first `cut` axes plus that
of the rest, with each axis's difference capped at `caps`.
"""

import numpy as np

from lowdata_baselines.compiled import inlined, kernel
from lowdata_gym.core import Array

START, STOP, LEFT, PARENT = range(4)
NONE = np.iinfo(np.int64).max
TIE = 1e-9
LARGEST_LEAF = 128
_DEPTH = 256
_PROBES = 15
_FLOCK = 32
_LANES = 16
_ROOM = 1.5


@kernel
def build(points: Array, rows: Array, ends: Array, leaf: int) -> tuple[Array, Array, Array]:
    """Reorder `points` and `rows` into a tree for each group; group g is node g and stops at `ends[g]`."""
    axes, count = points.shape
    nodes = np.full((len(ends) + 8 * (count // leaf + 1), 4), -1)
    made, probes = len(ends), np.empty(_PROBES)
    for group in range(made):
        nodes[group, START], nodes[group, STOP] = ends[group - 1] if group else 0, ends[group]
    node = 0
    while node < made:
        start, stop = nodes[node, START], nodes[node, STOP]
        if stop - start > leaf:
            middle = _partition(points, rows, start, stop, probes)
            nodes[node, LEFT] = made
            for child, first, last in ((made, start, middle), (made + 1, middle, stop)):
                nodes[child, START], nodes[child, STOP], nodes[child, PARENT] = first, last, node
            made += 2
        node += 1
    boxes, lowest = np.empty((made, axes, 2)), np.empty(made, np.int64)
    for node in range(made - 1, -1, -1):
        left = nodes[node, LEFT]
        for j in range(axes):
            low, high = np.inf, -np.inf
            if left >= 0:
                low, high = (
                    min(boxes[left, j, 0], boxes[left + 1, j, 0]),
                    max(boxes[left, j, 1], boxes[left + 1, j, 1]),
                )
            else:
                for i in range(nodes[node, START], nodes[node, STOP]):
                    low, high = min(low, points[j, i]), max(high, points[j, i])
            boxes[node, j, 0], boxes[node, j, 1] = low, high
        lowest[node] = _lowest_under(nodes, rows, lowest, node)
    return nodes[:made], boxes, lowest


@kernel
def _partition(points: Array, rows: Array, start: int, stop: int, probes: Array) -> int:
    """Split near the median of the widest axis, both judged on a few probes. Any split is a correct one."""
    size, axis, widest = stop - start, 0, -1.0
    for j in range(len(points)):
        low, high = np.inf, -np.inf
        for p in range(_PROBES):
            value = points[j, start + (2 * p + 1) * size // (2 * _PROBES)]
            low, high = min(low, value), max(high, value)
        if high - low > widest:
            axis, widest = j, high - low
    for p in range(_PROBES):
        value, at = points[axis, start + (2 * p + 1) * size // (2 * _PROBES)], p
        while at and probes[at - 1] > value:
            probes[at], at = probes[at - 1], at - 1
        probes[at] = value
    pivot, a, b = probes[_PROBES // 2], start, stop - 1
    while a <= b:
        while points[axis, a] < pivot:
            a += 1
        while points[axis, b] > pivot:
            b -= 1
        if a <= b:
            rows[a], rows[b] = rows[b], rows[a]
            for j in range(len(points)):
                points[j, a], points[j, b] = points[j, b], points[j, a]
            a, b = a + 1, b - 1
    return min(max(a, start + size // 4 + 1), stop - size // 4 - 1)


@inlined
def _lowest_under(nodes: Array, rows: Array, lowest: Array, node: int) -> int:
    left, least = nodes[node, LEFT], NONE
    if left >= 0:
        least = min(lowest[left], lowest[left + 1])
    else:
        for i in range(nodes[node, START], nodes[node, STOP]):
            least = min(least, rows[i])
    return least


@kernel
def remove(nodes: Array, rows: Array, lowest: Array, node: int, position: int) -> None:
    """Hide the row at `position`, under the root `node`, from `nearest`."""
    rows[position] = NONE
    while nodes[node, LEFT] >= 0:
        node = nodes[node, LEFT] + (position >= nodes[nodes[node, LEFT], STOP])
    while node >= 0:
        lowest[node] = _lowest_under(nodes, rows, lowest, node)
        node = nodes[node, PARENT]


@inlined
def _to_box(boxes: Array, node: int, probe: Array, cut: int, caps: Array) -> float:
    """The distance to a node's box from the box `probe`, shape (d, 2). A point is a box with equal ends."""
    first = second = 0.0
    for j in range(len(caps)):
        gap = min(max(max(boxes[node, j, 0] - probe[j, 1], probe[j, 0] - boxes[node, j, 1]), 0.0), caps[j])
        if j < cut:
            first += gap * gap
        else:
            second += gap * gap
    return float(np.sqrt(first) + np.sqrt(second) if second else np.sqrt(first))


@inlined
def _to_points(points: Array, start: int, size: int, probe: Array, cut: int, caps: Array, out: Array) -> None:
    """The distances from `probe` to a run of points, into `out[0]`. Unsigned indices let the loops be vectorised."""
    at = np.uint64(start)
    for side in range(1 + (cut < len(caps))):
        for i in range(size):
            out[side, i] = 0.0
        for j in range(cut * side, len(caps) if side else cut):
            low, high, cap = probe[j, 0], probe[j, 1], caps[j]
            for i in range(size):
                x = points[j, at + np.uint64(i)]
                gap = min(x - high if x > high else max(low - x, 0.0), cap)
                out[side, i] += gap * gap
        for i in range(size):
            out[0, i] = out[0, i] + np.sqrt(out[1, i]) if side else np.sqrt(out[0, i])


@kernel
def nearest(
    points: Array, rows: Array, nodes: Array, boxes: Array, lowest: Array, cut: int, caps: Array,
    queries: Array, roots: Array, found: Array, distances: Array,
) -> None:  # fmt: skip
    """The positions of each query's k nearest rows, or -1 past the end of its group. Ties go to the lowest row.

    A first search ranks by distance and keeps one row too many. Only if that one ties with the k-th does a
    second search rank the tied rows by their number.
    """
    k = found.shape[1]
    keys, places, spans = np.empty(k + 1), np.empty(k + 1, np.int64), np.empty(k + 1)
    stack, bounds, out = np.empty(_DEPTH, np.int64), np.empty(_DEPTH), np.empty((2, LARGEST_LEAF))
    probe = np.empty((len(caps), 2))
    for q in range(len(queries)):
        for j in range(len(caps)):
            probe[j, 0] = probe[j, 1] = queries[q, j]
        sure, inner, outer = 0, 0.0, np.inf
        for by_number in range(2):
            size = k - sure if by_number else k + 1
            for i in range(size):
                keys[i], places[i], spans[i] = np.inf, -1, np.inf
            stack[0], bounds[0], top = roots[q], 0.0, int(roots[q] >= 0)
            while top:
                top -= 1
                node, left = stack[top], nodes[stack[top], LEFT]
                if bounds[top] >= keys[0] or lowest[node] == NONE:
                    continue
                if left >= 0:
                    for child in range(left, left + 2):
                        gap = _to_box(boxes, child, probe, cut, caps)
                        stack[top], bounds[top] = (
                            child,
                            np.inf if gap > outer else lowest[child] if by_number else gap,
                        )
                        top += 1
                    if bounds[top - 2] < bounds[top - 1]:
                        stack[top - 2], stack[top - 1] = left + 1, left
                        bounds[top - 2], bounds[top - 1] = bounds[top - 1], bounds[top - 2]
                    continue
                start = nodes[node, START]
                _to_points(points, start, nodes[node, STOP] - start, probe, cut, caps, out)
                for i in range(start, nodes[node, STOP]):
                    span = out[0, i - start]
                    key = float(rows[i]) if by_number else span
                    if key < keys[0] and rows[i] != NONE and inner <= span <= outer:
                        _replace_worst(keys, places, spans, size, key, i, span)
            for last in range(size - 1, -1, -1):  # empty the heap, worst first
                if sure + last < k:
                    found[q, sure + last], distances[q, sure + last] = places[0], spans[0]
                else:
                    outer = spans[0]
                _replace_worst(keys, places, spans, last, keys[last], places[last], spans[last])
            if by_number or outer == np.inf or outer > distances[q, k - 1] * (1 + TIE):
                break
            inner, outer = distances[q, k - 1] / (1 + TIE), distances[q, k - 1] * (1 + TIE)
            while distances[q, sure] < inner:
                sure += 1


@inlined
def _replace_worst(keys: Array, places: Array, spans: Array, size: int, key: float, place: int, span: float) -> None:
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += child + 1 < size and keys[child + 1] > keys[child]
        if keys[child] <= key:
            break
        keys[at], places[at], spans[at], at = keys[child], places[child], spans[child], child
    keys[at], places[at], spans[at] = key, place, span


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
        gap, other = _to_box(boxes, left, around, cut, caps), _to_box(boxes, left + 1, around, cut, caps)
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
) -> None:  # fmt: skip
    """values[w, q] = max over rows of weights[w, row] - slope × distance, by branch and bound; `found` is where.

    Queries that lie together go down the tree as one flock. A node or row is passed over if, even at its
    distance from the flock's box, it cannot beat the least of the flock's best values so far.
    """
    stack, bounds, gaps, squares = (
        np.empty(_DEPTH, np.int64),
        np.empty(_DEPTH),
        np.empty((2, LARGEST_LEAF)),
        np.empty((2, _FLOCK)),
    )
    around, flock = np.empty((len(caps), 2)), np.empty((len(caps), _FLOCK))
    best, places = np.empty(_FLOCK), np.empty(_FLOCK, np.int64)
    while first < last:
        size, root = (_gather(nodes, boxes, cut, caps, queries, roots, first, last, around, flock), roots[first])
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
                        gap, summit = _to_box(boxes, child, around, cut, caps), tops[w, child, 0]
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
                start = nodes[node, START]
                _to_points(points, start, nodes[node, STOP] - start, around, cut, caps, gaps)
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
        first += size
