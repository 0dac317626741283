"""Values of any flattenable space as two matrices: what is measured, and what is only named."""

import math

import numpy as np
from gymnasium import spaces

from lowdata_gym.core.columns import FIXED_SHAPE, Array, Column, Space, assemble, members, take
from lowdata_gym.core.errors import LowDataError


def split(space: Space, column: Column) -> tuple[Array, Array]:
    """A column's measurements, float64 of shape (n, d), and its labels, int64 of shape (n, k).

    Box entries are measurements, which can be near each other. Entries of Discrete, MultiDiscrete and
    MultiBinary spaces, the characters of a Text and the choice of a OneOf are labels: equal or not.
    """
    if isinstance(space, spaces.Box):
        flat = np.ascontiguousarray(column, np.float64).reshape(len(column), space.low.size)
        return flat, np.empty((len(flat), 0), np.int64)
    if parts := members(space):
        numbers, labels = zip(*(split(member, column[key]) for key, member in parts.items()), strict=True)
        return np.hstack(numbers), np.hstack(labels)
    if not space.is_np_flattenable:
        raise LowDataError(f"Values of {space} have no fixed size, so no distance; encode them as a Box.")
    if isinstance(space, FIXED_SHAPE):
        flat = np.reshape(column, (len(column), math.prod(space.shape or ())))
    else:
        flat = np.array([spaces.flatten(space, value) for value in column]).reshape(-1, spaces.flatdim(space))
    cut = 1 if isinstance(space, spaces.OneOf) else flat.shape[1]
    return np.ascontiguousarray(flat[:, cut:], np.float64), np.ascontiguousarray(flat[:, :cut], np.int64)


def features_of(space: Space, column: Column) -> Array:
    """Each value as a line: its measurements, and then its labels."""
    return np.hstack(split(space, column), dtype=np.float64)


def with_measurements(space: Space, column: Column, numbers: Array) -> Column:
    """`column` with the entries of its Box parts replaced by `numbers`, which are laid out as by `split`."""
    if parts := members(space):
        widths = [split(member, take(column[key], slice(0)))[0].shape[1] for key, member in parts.items()]
        shares = np.split(numbers, np.cumsum(widths)[:-1], axis=1)
        return assemble(
            space, map(with_measurements, parts.values(), (column[key] for key in parts), shares, strict=True)
        )
    return numbers.reshape(len(numbers), *space.shape) if isinstance(space, spaces.Box) else column
