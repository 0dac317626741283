"""Infos as columns: nested dicts of arrays, masked on the rows that lack a value."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from lowdata_gym.core.columns import Array, objects, take
from lowdata_gym.core.errors import LowDataError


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


def gather(count: int, rows: Sequence[int] | Array, values: Sequence[Any]) -> Any:
    """The column of one key, which has `values` on `rows` and gaps elsewhere."""
    rows = np.asarray(rows, dtype=np.int64)
    kinds = set(map(type, values))
    if kinds and all(issubclass(kind, Mapping) for kind in kinds):
        members: dict[str, tuple[list[int], list[Any]]] = {}
        for row, value in zip(rows.tolist(), values, strict=True):
            for key, member in value.items():
                if member is not None:
                    found = members.get(key) or members.setdefault(key, ([], []))
                    found[0].append(row)
                    found[1].append(member)
        return {key: gather(count, *found) for key, found in members.items()}
    block = _block(values, kinds)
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
        if block.dtype.kind in "biufc" and not rounded:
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
