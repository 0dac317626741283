"""A k-d tree, compiled: building it, removing a row, and the distances that its searches take.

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
LARGEST_LEAF = 128
DEPTH = 256
_PROBES = 15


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
def to_box(boxes: Array, node: int, probe: Array, cut: int, caps: Array) -> float:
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
def to_points(points: Array, start: int, size: int, probe: Array, cut: int, caps: Array, out: Array) -> None:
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
