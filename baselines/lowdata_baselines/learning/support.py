"""What a trial never gave: an action to some kind of subject, or the amounts between those that it did give."""

import numpy as np

from lowdata_baselines.learning.states import some_rows
from lowdata_gym.core import Array

_BY_CHANCE = 1e-3  # over all the boxes tried, how often chance may leave an action out of so many rows
_DEPTH = 4
_MOST_ROWS = 20_000
_GAP, _BESIDE = 12.0, 10  # a gap is so many times the mean spacing of so many amounts on either side,
_NARROWEST = 0.05  # and at least this share of the range


def closed_boxes(features: Array, taken: Array) -> list[Array]:
    """The boxes (low, high] of the features in which no row took an action, and too many lie for that to be chance."""
    from sklearn.tree import DecisionTreeClassifier

    some = some_rows(len(taken), _MOST_ROWS)
    if taken[some].all() or not taken[some].any():
        return []
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in features.T])
    levels = ranks.max(axis=0) + 1
    grower = DecisionTreeClassifier(criterion="entropy", max_depth=_DEPTH, random_state=0)
    tree = grower.fit(ranks[some], taken[some]).tree_

    def below(node: int, rows: Array, box: Array) -> list[Array]:
        if not taken[rows].any():
            return [box] if len(rows) * np.log1p(-taken.mean()) + _log_search(box, levels) < np.log(_BY_CHANCE) else []
        if (j := tree.feature[node]) < 0:
            return []
        is_left, values, left, right = ranks[rows, j] <= tree.threshold[node], features[rows, j], box.copy(), box.copy()
        left[1, j] = right[0, j] = (values[is_left].max() + values[~is_left].min()) / 2
        return below(tree.children_left[node], rows[is_left], left) + below(
            tree.children_right[node], rows[~is_left], right
        )

    return below(0, np.arange(len(taken)), np.outer([-np.inf, np.inf], np.ones(features.shape[1])))


def _log_search(box: Array, levels: Array) -> float:
    """The log of the number of boxes that were as good as tried: a feature for each side, and a cut for all but one."""
    cuts = np.log(np.tile(levels, (2, 1))[np.isfinite(box)])
    return float(len(cuts) * np.log(len(levels)) + cuts.sum() - cuts.max(initial=0))


def gaps(amounts: Array) -> Array:
    """A line for each stretch between amounts that is far too empty for chance: its axis, and its two ends."""
    found = []
    for axis, column in enumerate(np.sort(amounts, axis=0).T):
        widths = np.diff(column)
        for i in np.flatnonzero(widths > _NARROWEST * np.ptp(column)):
            if _BESIDE <= i < len(widths) - _BESIDE:
                spacing = max(widths[i - _BESIDE : i].mean(), widths[i + 1 : i + 1 + _BESIDE].mean())
                if widths[i] > _GAP * spacing:
                    found.append((axis, column[i], column[i + 1]))
    return np.reshape(found, (-1, 3))
