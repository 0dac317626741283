"""The compiled descent of trees."""

from lowdata_baselines.compiled import kernel
from lowdata_gym.core import Array


@kernel
def add_leaves(nodes: Array, roots: Array, values: Array, features: Array, totals: Array) -> None:
    """To each line of `totals`, add the values of its leaf in every tree."""
    for root in roots:
        for line in range(len(features)):
            node = root
            while nodes[node].feature >= 0:
                is_left = features[line, nodes[node].feature] <= nodes[node].cut
                node = nodes[node].left if is_left else nodes[node].right
            for column in range(values.shape[1]):
                totals[line, column] += values[node, column]
