"""Columns: many values of one Gymnasium space, with rows first.

A Box, Discrete, MultiDiscrete or MultiBinary space gives one array. A Dict gives a dict of columns and a
Tuple a tuple of columns. The spaces without a fixed shape (Text, Sequence, Graph, OneOf) give an object
array with one value a row.
"""

import functools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import NDArray

from lowdata_gym.core.errors import LowDataError

type Array = NDArray[Any]
type Column = Any
type Space = spaces.Space[Any]

COMPOSITE = (spaces.Dict, spaces.Tuple)
FINITE = (spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
FIXED_SHAPE = (spaces.Box, *FINITE)


def apply(function: Callable[..., Any], *columns: Column) -> Column:
    """Call `function` on the matching arrays of columns that have one structure, and keep the structure."""
    first = columns[0]
    if type(first) is np.ndarray:
        return function(*columns)
    if isinstance(first, Mapping):
        return {key: apply(function, *(column[key] for column in columns)) for key in first}
    if isinstance(first, tuple):
        return tuple(apply(function, *parts) for parts in zip(*columns, strict=True))
    return function(*columns)


def members(space: Space) -> dict[Any, Space]:
    """The members of a Dict or Tuple space by key or position; none for any other space."""
    if isinstance(space, spaces.Dict):
        return dict(space.spaces)
    return dict(enumerate(space.spaces)) if isinstance(space, spaces.Tuple) else {}


def assemble(space: Space, parts: Iterable[Column]) -> Column:
    """The column of a Dict or Tuple space, from those of its members in order."""
    return dict(zip(space.keys(), parts, strict=True)) if isinstance(space, spaces.Dict) else tuple(parts)


def leaf_spaces(space: Space) -> list[Space]:
    """The space of each array of a column."""
    return [leaf for member in members(space).values() for leaf in leaf_spaces(member)] or [space]


def from_leaves(space: Space, arrays: Iterator[Array]) -> Column:
    """The column whose arrays come in the order of `leaf_spaces`."""
    parts = members(space)
    return assemble(space, [from_leaves(member, arrays) for member in parts.values()]) if parts else next(arrays)


def as_lines(column: Column) -> Array:
    """Each value as a flat line of its numbers."""
    return np.hstack([leaf.reshape(len(leaf), math.prod(leaf.shape[1:])) for leaf in leaves(column)], dtype=np.float64)


def line_width(space: Space) -> int:
    """The numbers in such a line."""
    return sum(math.prod(leaf.shape or ()) for leaf in leaf_spaces(space))


def from_lines(space: Space, lines: Array) -> Column:
    """The column of some values of a fixed shape, each as a flat line of its numbers."""
    shapes = [leaf.shape or () for leaf in leaf_spaces(space)]
    blocks = np.split(lines, np.cumsum([math.prod(shape) for shape in shapes])[:-1], axis=1)
    return from_leaves(space, (block.reshape(-1, *shape) for block, shape in zip(blocks, shapes, strict=True)))


def as_declared(space: Space, column: Column) -> Column:
    """A copy of a column, in the dtypes that its space declares."""
    if isinstance(column, np.ndarray):
        return column.astype(object if column.dtype == object else space.dtype)
    return assemble(space, (as_declared(member, column[key]) for key, member in members(space).items()))


def leaves(column: Column) -> Iterator[Array]:
    """Every array of a column."""
    if isinstance(column, Mapping | tuple):
        for member in column.values() if isinstance(column, Mapping) else column:
            yield from leaves(member)
    else:
        yield column


def length(column: Column) -> int:
    """The number of rows."""
    return len(column if type(column) is np.ndarray else next(leaves(column)))


def take(column: Column, index: Any) -> Column:
    """The rows at `index`; for one int, that row as the environment would give it."""
    return column[index] if type(column) is np.ndarray else apply(lambda array: array[index], column)


def put(column: Column, rows: Array, values: Column) -> Column:
    """A copy of a column with other values on some rows."""

    def replaced(old: Array, new: Array) -> Array:
        result = old.astype(np.result_type(old, new))
        result[rows] = new
        return result

    return apply(replaced, column, values)


def batch_of_one(value: Any) -> Column:
    """One value as a column."""
    return apply(lambda part: np.asarray(part)[None], value)


def join(columns: Sequence[Column]) -> Column:
    """The rows of several columns, one after another."""
    return apply(lambda *arrays: np.concatenate(arrays), *columns)


def objects(values: Sequence[Any]) -> Array:
    """One value a row, with no attempt to merge them into a block."""
    return np.fromiter(values, dtype=object, count=len(values))


def stack(space: Space, values: Sequence[Any]) -> Column:
    """A column from single values. They keep their own dtype, so nothing is rounded to the space's."""
    if isinstance(space, COMPOSITE):
        return assemble(space, (stack(m, [value[k] for value in values]) for k, m in members(space).items()))
    if not isinstance(space, FIXED_SHAPE):
        return objects(values)
    return np.array(values, dtype=None if len(values) else space.dtype).reshape(len(values), *(space.shape or ()))


def frozen(column: Column) -> Column:
    """A column that nobody can write to. Arrays that someone else could still change are copied."""

    def freeze(array: Array) -> Array:
        base = array.base
        if array.flags.writeable or (isinstance(base, np.ndarray) and base.flags.writeable):
            array = array.copy()
            array.flags.writeable = False
        return array

    return apply(freeze, column)


def equal_rows(first: Column, second: Column) -> Array:
    """For each row, whether two columns hold the same value. NaN equals NaN."""

    def compare(a: Array, b: Array) -> Array:
        if a.dtype == object:
            return np.fromiter(map(same_value, a, b, strict=True), dtype=bool, count=len(a))
        same = a == b
        if a.dtype.kind in "fc" and (unknown := a != a).any():
            same |= unknown & (b != b)
        if same.ndim == 2 and 0 < same.shape[1] <= 16:  # NumPy is slow to reduce along a short axis
            return np.asarray(functools.reduce(np.logical_and, same.T))
        return np.asarray(same.all(axis=tuple(range(1, same.ndim))))

    return np.asarray(np.logical_and.reduce(list(leaves(apply(compare, first, second)))))


def same_value(a: Any, b: Any) -> bool:
    """Whether two values of any space are the same."""
    if isinstance(a, Mapping):
        return isinstance(b, Mapping) and a.keys() == b.keys() and all(same_value(a[k], b[k]) for k in a)
    if isinstance(a, tuple | list):
        return isinstance(b, tuple | list) and len(a) == len(b) and all(map(same_value, a, b, strict=True))
    if isinstance(a, str) or a is None or isinstance(b, Mapping | tuple | str):
        return type(a) is type(b) and bool(a == b)
    return bool(np.array_equal(a, b, equal_nan=np.asarray(a).dtype.kind in "fc"))


def as_column(name: str, values: Any, space: Space | None) -> Column:
    """A user's values as a column, checked against `space` where one is declared."""
    if space is None:
        if isinstance(values, Mapping):
            return {key: as_column(f"{name}[{key!r}]", member, None) for key, member in values.items()}
        if len(values := _sized(name, values)) and isinstance(next(iter(values)), Mapping):
            return as_column(name, {key: [row[key] for row in values] for key in values[0]}, None)
        return _numbers(name, values)
    if isinstance(space, COMPOSITE):
        try:
            by_member = isinstance(values, Mapping | tuple)
            parts = {key: values[key] if by_member else [row[key] for row in values] for key in members(space)}
        except (KeyError, IndexError, TypeError) as error:
            raise LowDataError(f"{name} do not have the members of {space}: {error!r}.") from None
        return assemble(space, (as_column(f"{name}[{k!r}]", parts[k], m) for k, m in members(space).items()))
    if not isinstance(space, FIXED_SHAPE):
        return objects(_sized(name, values))
    array, shape = _numbers(name, _sized(name, values)), space.shape or ()
    if array.shape[1:] != shape:
        if array.size != len(array) * np.prod(shape) or (array.ndim > 2 and len(shape) > 1):
            raise LowDataError(f"{name} have shape {array.shape[1:]} a row, and their space has {shape}.")
        array = array.reshape(len(array), *shape)
    return array


def _sized(name: str, values: Any) -> Any:
    if isinstance(values, str) or not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0:
        raise LowDataError(f"{name} must hold one entry a row, not {values!r}.")
    return values


def _numbers(name: str, values: Any) -> Array:
    if np.ma.is_masked(values):
        raise LowDataError(f"{name} must be numbers, and some are masked; fill them in, as with NaN.")
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = np.asarray(array.tolist())
    except ValueError:
        raise LowDataError(f"The rows of {name} differ in shape; give every row the same.") from None
    if array.dtype.kind not in "biufc":
        raise LowDataError(f"{name} must be numbers, not values such as {array.flat[0]!r}.")
    return array


def space_of(*columns: Column) -> Space:
    """The space that undeclared columns suggest: Discrete for one integer a row, else an unbounded Box."""
    if isinstance(columns[0], Mapping):
        return spaces.Dict([(key, space_of(*(column[key] for column in columns))) for key in columns[0]])
    dtype, shape = np.result_type(*columns), columns[0].shape[1:]
    if dtype.kind in "biu" and not shape:
        low = min(int(column.min(initial=0)) for column in columns)
        return spaces.Discrete(max(int(column.max(initial=0)) for column in columns) - low + 1, start=low)
    return spaces.Box(-np.inf, np.inf, shape, dtype.type if dtype.kind == "f" else np.float64)


def handed_over(array: Array) -> Array:
    """An array that its maker has done with, made read-only so that `frozen` need not copy it."""
    for owner in (array, array.base):
        if isinstance(owner, np.ndarray):
            owner.flags.writeable = False
    return array
