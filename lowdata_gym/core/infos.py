"""Infos as columns: nested dicts of arrays, masked on the rows that lack a value."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lowdata_gym.core.columns import Array, objects, take
from lowdata_gym.core.errors import LowDataError

RARE_KEYS = "rare_keys"
"""The column of dicts that holds what has no column of its own."""
MOST_SPARSE_COLUMNS = 256
_LONGEST_KEY = 1000
_DEEPEST = 16  # dicts nested further are kept as they are
_MOST_AXES = 32  # HDF5's limit

Found = tuple[list[int], list[Any]]
"""The rows that have a key, and its values there."""


def as_infos(infos: Mapping[str, Any], count: int) -> dict[str, Any]:
    """A user's infos as arrays with `count` rows."""
    result: dict[str, Any] = {}
    for key, values in infos.items():
        if isinstance(values, Mapping):
            result[key] = as_infos(values, count)
            continue
        if isinstance(values, list | tuple):
            values = gather(len(values), *_present(values))
        result[key] = array = np.asanyarray(values)
        if array.shape[:1] != (count,):
            raise LowDataError(f"infos[{key!r}] has shape {array.shape}, and the data has {count} rows.")
    return result


class InfoKeys:
    """The keys of a stream of infos that have a column of their own.

    A column has an entry for every row. Keys that never repeat, such as ids, would make a table of rows × rows.
    """

    def __init__(self) -> None:
        self._paths: set[tuple[Any, ...]] = set()
        self._crowded: set[tuple[Any, ...]] = set()
        self._sparse = 0

    def without_column(self, path: tuple[Any, ...], members: Mapping[Any, Found], count: int) -> set[Any]:
        """Those of a dict's keys, found on some of `count` rows, that get no column. The others are remembered."""
        new = [key for key in members if (*path, key) not in self._paths]
        left = {key for key in new if not _can_name_a_column(key)}
        sparse = {key for key in new if 2 * len(members[key][0]) < count} - left
        if self._sparse + len(sparse) > MOST_SPARSE_COLUMNS:
            self._crowded.add(path)
        if path in self._crowded:
            left |= {key for key in new if key in sparse or len(members[key][0]) == 1}
        self._sparse += len(sparse - left)
        self._paths.update((*path, key) for key in new if key not in left)
        return left | ({RARE_KEYS} & members.keys() if left else set())


def gather(
    count: int,
    rows: Sequence[int] | Array,
    values: Sequence[Any],
    keys: InfoKeys | None = None,
    path: tuple[Any, ...] = (),
) -> Any:
    """The column of the key at `path`, which has `values` on `rows` and gaps elsewhere."""
    rows = np.asarray(rows, dtype=np.int64)
    kinds = set(map(type, values))
    if not kinds or not all(issubclass(kind, Mapping) for kind in kinds) or len(path) == _DEEPEST:
        return _with_gaps(count, rows, _block(values, kinds))
    members: dict[Any, Found] = {}
    for row, value in zip(rows.tolist(), values, strict=True):
        for key, member in value.items():
            if member is not None:
                found = members.get(key) or members.setdefault(key, ([], []))
                found[0].append(row)
                found[1].append(member)
    keys = keys or InfoKeys()
    left = keys.without_column(path, members, count)
    gathered = {key: gather(count, *found, keys, (*path, key)) for key, found in members.items() if key not in left}
    if left:
        rare = [{key: member for key, member in value.items() if key in left} for value in values]
        filled = [i for i, value in enumerate(rare) if value]
        gathered[RARE_KEYS] = _with_gaps(count, rows[filled], objects([rare[i] for i in filled]))
    return gathered


def _can_name_a_column(key: Any) -> bool:
    if isinstance(key, str):
        return len(key) <= _LONGEST_KEY
    return isinstance(key, int | np.integer) and abs(int(key)) < 2**63


def _with_gaps(count: int, rows: Array, block: Array) -> Any:
    if len(rows) == count:
        return block
    column = _gaps(count, block)
    column[rows] = block
    return column


def join_infos(parts: Sequence[Any], counts: Sequence[int]) -> Any:
    """The infos of several datasets, one after another. A part of None has only gaps."""
    present = [part for part in parts if part is not None]
    if all(isinstance(part, Mapping) for part in present):
        keys = dict.fromkeys(key for part in present for key in part)
        return {key: join_infos([(part or {}).get(key) for part in parts], counts) for key in keys}
    if len({_layout(part) for part in present}) > 1:
        parts = [None if part is None else _as_objects(part, n) for part, n in zip(parts, counts, strict=True)]
    like = next(part for part in parts if part is not None)
    filled = [_gaps(n, like) if part is None else part for part, n in zip(parts, counts, strict=True)]
    return (np.ma.concatenate if any(map(np.ma.isMaskedArray, filled)) else np.concatenate)(filled)


def gaps_of(column: Array) -> Array:
    """For each row, whether the column has no value there."""
    return np.asarray(np.ma.getmaskarray(column).all(axis=tuple(range(1, column.ndim))))


def _present(values: Sequence[Any]) -> tuple[list[int], list[Any]]:
    rows = [row for row, value in enumerate(values) if value is not None]
    return rows, [values[row] for row in rows]


def _block(values: Sequence[Any], kinds: set[type]) -> Array:
    """One numeric array where that changes no value; otherwise one object a row."""
    if all(issubclass(kind, int | float | complex | np.number | np.bool | np.ndarray | list | tuple) for kind in kinds):
        try:
            block = np.array(values)
        except ValueError:
            return objects(values)
        rounded = block.dtype.kind == "f" and len(kinds) > 1 and (np.abs(block) >= 2.0**53).any()
        if block.dtype.kind in "biufc" and not rounded and block.ndim <= _MOST_AXES:
            return block
    return objects(values)


def _gaps(count: int, like: Array) -> Any:
    return np.ma.MaskedArray(np.zeros((count, *like.shape[1:]), like.dtype), mask=True)


def _layout(column: Any) -> Any:
    return None if isinstance(column, Mapping) else (column.shape[1:], column.dtype.kind in "biufc")


def _as_objects(column: Any, count: int) -> Any:
    if isinstance(column, Mapping):
        rows = objects([_without_gaps(take(column, row)) for row in range(count)])
        return np.ma.MaskedArray(rows, [not row for row in rows])
    values = objects(list(np.ma.getdata(column)))
    return np.ma.MaskedArray(values, gaps_of(column)) if np.ma.isMaskedArray(column) else values


def _without_gaps(row: Any) -> Any:
    if isinstance(row, Mapping):
        return {key: _without_gaps(value) for key, value in row.items() if not np.ma.is_masked(value)}
    return np.ma.getdata(row) if np.ma.isMaskedArray(row) else row
