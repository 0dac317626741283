"""States as numbers, and the states at which a policy is worked out."""

import math

import numpy as np

from lowdata_baselines.neighbours.distance import distinct, spread
from lowdata_gym.core import Array, Column, Space, columns, split
from lowdata_gym.core.distributions import finite_range
from lowdata_gym.core.features import with_measurements

_MOST_LISTED = 5000  # states of a finite space
_DECIMALS = 6  # of a standard deviation
_JITTER = 0.4  # in standard deviations


def different(space: Space, states: Column) -> tuple[Column, Array]:
    """One of each of some states, and each one's number among those. Rounding errors make no state a new one."""
    measured, labels = split(space, states)
    scales = [spread(column) for column in measured.T] if len(measured) else 1
    numbers = distinct(np.hstack([(measured / scales).round(_DECIMALS), labels]))[1]
    return columns.take(states, np.unique(numbers, return_index=True)[1]), numbers


def some_rows(count: int, most: int) -> Array:
    """Up to `most` row numbers, in order. They are drawn, as a stride could fall on the same stage every time."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def every_state(space: Space) -> Column | None:
    """Those of a small finite space."""
    leaves = columns.leaf_spaces(space)
    if not all(isinstance(leaf, columns.FINITE) for leaf in leaves):
        return None
    first, counts = (np.concatenate(ends, axis=None) for ends in zip(*map(finite_range, leaves), strict=True))
    if math.prod(counts.tolist()) > _MOST_LISTED:
        return None
    return columns.from_lines(space, first + np.indices(counts.tolist()).reshape(len(counts), -1).T)


def around(space: Space, states: Column, count: int, rng: np.random.Generator) -> Column:
    """About `count` states like these: themselves, and copies in which what varies continuously is moved a little."""
    if (listed := every_state(space)) is not None:
        return listed
    rows = np.resize(rng.permutation(columns.length(states)), count)
    measured = split(space, states)[0]
    is_continuous = np.array([len(np.unique(column)) > 2 for column in measured.T], bool)
    moves = _JITTER * measured.std(axis=0) * is_continuous * rng.standard_normal((count, measured.shape[1]))
    moves[: columns.length(states)] = 0
    return different(space, with_measurements(space, columns.take(states, rows), measured[rows] + moves))[0]
