"""Features that predict only together, as two that must match do. A search by one at a time cannot find them."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from lowdata_gym.core import Array

_MOST_SETS = 1000  # of each size; past that, only the earlier features are tried
_MOST_ROWS = 3000
_ROWS_A_CELL = 4
_CLEAR = 6.0  # the z-score that the best of a thousand sets hardly reaches by chance


def interacting(features: Sequence[Array], levels: Sequence[int], residuals: Array) -> tuple[int, ...]:
    """The two or three features, with or without the first, whose cells explain most of the residuals; or none.

    The statistic is an analysis of variance: Σ_cells ‖Σ residuals‖² / rows, against what chance would give.
    """
    rows = slice(None, None, len(residuals) // _MOST_ROWS + 1)
    features, columns = [feature[rows] for feature in features], np.ascontiguousarray(residuals[rows].T)
    count, variance = columns.shape[1], (columns**2).sum(axis=0).mean()
    best: tuple[int, ...] = ()
    highest = _CLEAR
    for members in _sets([j for j in range(1, len(levels)) if levels[j] > 1]):
        if math.prod(levels[j] for j in members) * _ROWS_A_CELL > count:
            continue
        cells = features[members[0]]
        for j in members[1:]:
            cells = cells * levels[j] + features[j]
        sizes = np.bincount(cells)
        explained = sum(np.bincount(cells, column) ** 2 for column in columns) @ (1 / sizes.clip(1))
        freedom = np.count_nonzero(sizes)
        if (z := (explained / variance - freedom) / math.sqrt(2 * freedom)) > highest:
            best, highest = members, z
    return best


def _sets(usable: list[int]) -> list[tuple[int, ...]]:
    sets = []
    for size in (1, 2, 3):
        most = max(count for count in range(len(usable) + 1) if math.comb(count, size) <= _MOST_SETS)
        sets += list(itertools.combinations(usable[:most], size))
    return [*(each for each in sets if len(each) > 1), *((0, *each) for each in sets)]
