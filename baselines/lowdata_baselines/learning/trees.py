"""Regression trees as plain arrays, which answer quickly and can be saved."""

from typing import NamedTuple

import numpy as np

from lowdata_baselines.learning._descent import add_leaves
from lowdata_baselines.neighbours.distance import spread
from lowdata_gym.core import Array
from lowdata_gym.core.seeds import draw_seed

NODE = np.dtype([("feature", "<i4"), ("left", "<i4"), ("right", "<i4"), ("rows", "<i4"), ("cut", "<f8")])
"""A feature of LEAF marks a leaf. Children come after their parent."""
LEAF = -1


class Trees(NamedTuple):
    """The mean of some trees. `values` has a line for each node, and `roots` the first node of each tree."""

    nodes: Array
    values: Array
    roots: Array

    @staticmethod
    def fitted(features: Array, targets: Array, rng: np.random.Generator, count: int) -> Trees:
        """Extremely randomised trees, grown until they give each line its own targets."""
        from sklearn.tree import ExtraTreeRegressor

        centre, scales = features.mean(axis=0), np.array([spread(column) for column in features.T])
        standardised = np.asarray((features - centre) / scales, np.float32, order="F")
        offset = targets.mean(axis=0)
        unit = np.abs(targets - offset).max() or 1.0
        nodes, values, roots = [], [], [0]
        for _ in range(count):
            grower = ExtraTreeRegressor(random_state=draw_seed(rng))
            tree = grower.fit(standardised, (targets - offset) / unit, check_input=False).tree_
            own = np.empty(tree.node_count, NODE)
            own["feature"], own["rows"] = np.maximum(tree.feature, LEAF), tree.n_node_samples
            own["left"], own["right"] = roots[-1] + tree.children_left, roots[-1] + tree.children_right
            own["cut"] = centre[own["feature"]] + scales[own["feature"]] * tree.threshold
            nodes.append(own)
            values.append(offset + unit * tree.value[:, :, 0])
            roots.append(roots[-1] + len(own))
        return Trees(np.concatenate(nodes), np.concatenate(values), np.array(roots[:-1]))

    def pruned(self, rows: float) -> Trees:
        """These trees, with no cut in a node of fewer rows."""
        nodes = self.nodes.copy()
        nodes["feature"][nodes["rows"] < rows] = LEAF
        return self._replace(nodes=nodes)

    def compact(self) -> Trees:
        """These trees with only what a prediction needs, so that they pack well and tell nothing of their rows."""
        nodes, is_leaf = self.nodes.copy(), self.nodes["feature"] == LEAF
        nodes["rows"] = 0
        for field in ("left", "right", "cut"):
            nodes[field][is_leaf] = 0
        return Trees(nodes, np.where(is_leaf[:, None], self.values, 0), self.roots)

    def are_sound(self, features: int, outputs: int) -> bool:
        """Whether every descent stays within the arrays, and ends. The compiled one does not check."""
        nodes, count = self.nodes, len(self.nodes)
        inner = np.flatnonzero(nodes["feature"] >= 0)
        descend = all(((inner < nodes[side][inner]) & (nodes[side][inner] < count)).all() for side in ("left", "right"))
        has_roots = self.roots.ndim == 1 and 0 <= self.roots.min() <= self.roots.max() < count
        return bool(
            descend and has_roots and nodes["feature"].max() < features and self.values.shape == (count, outputs)
        )

    def predict(self, features: Array) -> Array:
        totals = np.zeros((len(features), self.values.shape[1]))
        add_leaves(self.nodes, self.roots, self.values, np.ascontiguousarray(features, np.float64), totals)
        return totals / len(self.roots)
