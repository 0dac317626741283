"""The search for the nearest rows, compiled."""

import numpy as np

from lowdata_baselines.compiled import inlined, kernel
from lowdata_baselines.neighbours._kd import DEPTH, LARGEST_LEAF, LEFT, NONE, START, STOP, to_box, to_points
from lowdata_gym.core import Array

TIE = 1e-9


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
    stack, bounds, out = np.empty(DEPTH, np.int64), np.empty(DEPTH), np.empty((2, LARGEST_LEAF))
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
                        gap = to_box(boxes, child, probe, cut, caps)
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
                to_points(points, start, nodes[node, STOP] - start, probe, cut, caps, out)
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
