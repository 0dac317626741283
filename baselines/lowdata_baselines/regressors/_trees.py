"""The compiled parts of extremely randomised trees. A node is a feature, a cut, and where its two children are."""

import numpy as np

from lowdata_baselines.compiled import inlined, kernel
from lowdata_gym.core import Array

NODE = np.dtype([("feature", "i4"), ("next", "i4"), ("cut", "f8")])
"""`next` is the first of two children; or, where `feature` is LEAF, the number of the leaf."""
LEAF = -1


@inlined
def _best_cut(inputs: Array, targets: Array, rows: Array, rng: np.random.Generator) -> tuple[int, float]:
    """Of one uniform cut in each feature's range, the one that leaves the least variance. Ties fall at random."""
    total = 0.0
    for row in rows:
        total += targets[row]
    mean = total / len(rows)
    best, best_cut, best_gain = LEAF, 0.0, -1.0
    first = int(rng.random() * inputs.shape[0])
    for turn in range(inputs.shape[0]):
        feature = (first + turn) % inputs.shape[0]
        column, low, high = inputs[feature], np.inf, -np.inf
        for row in rows:
            low, high = min(low, column[row]), max(high, column[row])
        cut = low + rng.random() * (high - low)
        if not low <= cut < high:
            continue
        count, excess = 0, 0.0
        for row in rows:
            is_left = column[row] <= cut
            count += is_left
            excess += is_left * (targets[row] - mean)
        gain = excess**2 / (count * (len(rows) - count))
        if gain > best_gain:
            best, best_cut, best_gain = feature, cut, gain
    return best, best_cut


@kernel
def grow(inputs: Array, targets: Array, rows: Array, edges: Array, rng: np.random.Generator, nodes: Array) -> int:
    """A whole tree for each group of `rows`, whose root is the node of its number. `inputs` has a line a feature.

    It gives the number of nodes used.
    """
    spans = np.empty((len(nodes), 2), np.int64)
    used, leaves = len(edges) - 1, 0
    for group in range(used):
        spans[group, 0], spans[group, 1] = edges[group], edges[group + 1]
    node = 0
    while node < used:
        start, stop = spans[node, 0], spans[node, 1]
        feature, cut = LEAF, 0.0
        if stop - start > 1:
            feature, cut = _best_cut(inputs, targets, rows[start:stop], rng)
        nodes[node].feature, nodes[node].cut = feature, cut
        if feature == LEAF:
            nodes[node].next = leaves
            leaves += 1
        else:
            middle = start
            for place in range(start, stop):
                row = rows[place]
                rows[place], rows[middle] = rows[middle], row
                middle += inputs[feature, row] <= cut
            nodes[node].next = used
            spans[used, 0], spans[used, 1], spans[used + 1, 0], spans[used + 1, 1] = start, middle, middle, stop
            used += 2
        node += 1
    return used


@kernel
def descend(nodes: Array, inputs: Array, groups: Array, leaves: Array) -> None:
    """Fill in the leaf of each line of inputs, from the root of its group."""
    for line in range(len(inputs)):
        node = groups[line]
        while nodes[node].feature != LEAF:
            node = nodes[node].next + (inputs[line, nodes[node].feature] > nodes[node].cut)
        leaves[line] = nodes[node].next
