"""Our own tables, which load back equal.

Each array has a column for each of its entries, as `observations[0]`. A description of the types and spaces
travels in the DataFrame's `attrs`, and in a text file in the first cell of a last column.
"""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from lowdata_gym.core import Array, LowDataError, Transitions, columns
from lowdata_gym.core.infos import gaps_of
from lowdata_gym.core.spreadsheets import as_text, from_text
from lowdata_gym.core.transitions import COLUMNS
from lowdata_gym.data import codec
from lowdata_gym.data.header import FORMAT_VERSION, Header, require_known_version

DESCRIPTION = "lowdata_description"
MOST_COLUMNS = 100_000


def to_dataframe(data: Transitions) -> Any:
    """The transitions as a pandas DataFrame, with a row for each, that `ld.load` reads back equal.

    Args:
        data: The rows.

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> ld.load(ld.to_dataframe(data)) == data
        True
    """
    if (width := sum(np.prod(a.shape[1:]) for a in columns.leaves(data.observations))) > MOST_COLUMNS:
        raise LowDataError(f"A state has {width:,} numbers, and a table's limit is {MOST_COLUMNS:,}; save HDF5.")
    made: dict[str, Any] = {}
    layout = {name: _spread(name, getattr(data, name), made) for name in (*COLUMNS, "infos")}
    frame = pd.DataFrame(made)
    described = {"format_version": FORMAT_VERSION, "header": Header.of(data).texts(), "layout": layout}
    frame.attrs[DESCRIPTION] = json.dumps(described)
    return frame


def write(data: Transitions, path: Path, suffix: str) -> None:
    """Write a ".csv", ".tsv" or ".parquet" file."""
    frame = to_dataframe(data)
    if suffix == ".parquet":
        frame.to_parquet(path, index=False)
        return
    if not len(data):
        raise LowDataError("The data has 0 rows, which a text table cannot describe; save HDF5 or Parquet.")
    table = {}
    for name, column in frame.items():
        if not pd.api.types.is_numeric_dtype(column):
            table[name] = pa.array(
                column.astype(object).map(as_text, na_action="ignore"), pa.string(), from_pandas=True
            )
        else:
            table[name] = pa.array(column.to_numpy() if isinstance(column.dtype, np.dtype) else column)
    table[DESCRIPTION] = pa.concat_arrays([pa.array([frame.attrs[DESCRIPTION]]), pa.nulls(len(data) - 1, pa.string())])
    pyarrow.csv.write_csv(pa.table(table), path, pyarrow.csv.WriteOptions(delimiter="\t" if suffix == ".tsv" else ","))


def is_ours(frame: Any) -> bool:
    """Whether a table has our description."""
    return DESCRIPTION in frame.columns or DESCRIPTION in frame.attrs


def from_frame(frame: Any) -> Transitions | None:
    """The transitions of a table that we wrote; None for any other, or one edited past its description."""
    from_file = DESCRIPTION in frame.columns
    texts = frame[DESCRIPTION].dropna().tolist() if from_file else [frame.attrs.get(DESCRIPTION)]
    try:
        (described,) = map(json.loads, texts)
        require_known_version("The table", described["format_version"])
        made = {name: _gathered(node, frame, from_file) for name, node in described["layout"].items()}
        return Transitions(**made, **vars(Header.from_texts(described["header"])))
    except LowDataError:
        raise
    except LookupError, TypeError, ValueError, AttributeError:
        return None


def _spread(name: str, column: Any, made: dict[str, Any]) -> dict[str, Any]:
    """Add a column's entries to `made`, and describe how to gather them."""
    if isinstance(column, Mapping | tuple):
        pairs = column.items() if isinstance(column, Mapping) else enumerate(column)
        members = [[key, _spread(f"{name}.{key}", member, made)] for key, member in pairs]
        return {"kind": "dict" if isinstance(column, Mapping) else "tuple", "members": members}
    while any(label in made for label in [name, *_labels(name, column.shape[1:])[:1]]):
        name += "_"
    values, masked = np.ma.getdata(column), np.ma.isMaskedArray(column)
    node = {"name": name, "dtype": values.dtype.str, "shape": values.shape[1:], "masked": bool(masked)}
    if values.dtype.kind in "biuf" and values.dtype.itemsize <= 8:
        values = values.astype(np.float32) if values.dtype == np.float16 else values
        for label, index in zip(_labels(name, values.shape[1:]), np.ndindex(values.shape[1:]), strict=True):
            entry, gaps = values[:, *index], np.ma.getmaskarray(column)[:, *index] if masked else None
            made[label] = pd.arrays.ArrowExtensionArray(pa.array(entry, mask=gaps)) if masked else entry
        return node | {"kind": "array"}
    gaps = gaps_of(column)
    text = all(isinstance(value, str) for value in values[~gaps])
    cells = values if text else [base64.b64encode(codec.pack(value)).decode() for value in values]
    made[name] = pd.Series([None if gap else cell for gap, cell in zip(gaps, cells, strict=True)], dtype=object)
    return node | {"kind": "text" if text else "msgpack"}


def _gathered(node: Mapping[str, Any], frame: Any, from_file: bool) -> Any:
    if "members" in node:
        parts = {key: _gathered(member, frame, from_file) for key, member in node["members"]}
        return parts if node["kind"] == "dict" else tuple(parts.values())
    if node["kind"] == "array":
        if np.prod(node["shape"]) > frame.shape[1]:
            raise KeyError(node["name"])
        dtype, shape = np.dtype(node["dtype"]), (len(frame), *node["shape"])
        entries = [_entry(frame[label], dtype, from_file) for label in _labels(node["name"], node["shape"])]
        values, gaps = (
            np.array([entry[i] for entry in entries], kind).T.reshape(shape) for i, kind in enumerate((dtype, bool))
        )
    else:
        cells = frame[node["name"]]
        gaps = cells.isna().to_numpy(bool)
        cells = ["" if gap else from_text(cell) if from_file else cell for gap, cell in zip(gaps, cells, strict=True)]
        if node["kind"] == "msgpack":
            cells = [codec.unpack(base64.b64decode(cell)) if cell else None for cell in cells]
        values = columns.objects(cells) if node["kind"] == "text" or node["dtype"] == "|O" else np.array(cells)
    if gaps.any() and not node["masked"]:
        raise ValueError(node["name"])
    return np.ma.MaskedArray(values, gaps) if node["masked"] else values


def _entry(column: Any, dtype: np.dtype[Any], from_file: bool) -> tuple[Array, Array]:
    """One column's values and gaps."""
    cells = pa.array(column.to_numpy() if isinstance(column.dtype, np.dtype) and not from_file else column)
    if dtype.kind != "f" or from_file:
        cells = pc.cast(cells, pa.from_numpy_dtype(np.float32 if dtype == np.float16 else dtype))
    return np.asarray(cells.fill_null(False if dtype.kind == "b" else 0)), np.asarray(cells.is_null())


def _labels(name: str, shape: Any) -> list[str]:
    return [name + "".join(f"[{i}]" for i in index) for index in np.ndindex(*shape)]
