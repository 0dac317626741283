"""A table file as a DataFrame whose index numbers the rows as the user sees them.

Text files are read as text only: `cells` decides what each column holds.
"""

import csv
import io
import itertools
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv

from lowdata_gym.core import LowDataError
from lowdata_gym.data.formats.table import roles
from lowdata_gym.data.formats.table.options import Options

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 40
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


def read_frame(frame: Any) -> Any:
    """A user's DataFrame, with named index levels as columns and rows numbered from 0."""
    if not isinstance(frame, pd.DataFrame):
        raise LowDataError(
            f"load takes a path, a catalogue name or a DataFrame, not a {type(frame).__name__}."
        )
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    return frame.set_axis([str(name) for name in frame.columns], axis=1)


def read_file(path: Path, options: Options) -> Any:
    """A Parquet file, or a text file whose separator and header row are found from its first lines."""
    if path.suffix.lower() in _SPREADSHEETS:
        raise LowDataError(
            f"{path} is a spreadsheet; save it as CSV, or pass pandas.read_excel(path) to ld.load."
        )
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return read_frame(pd.read_parquet(path))
        return _read_text(path, options)
    except (UnicodeError, LookupError) as error:
        raise LowDataError(
            f"{path} is not {options.encoding} text ({error}); save it as UTF-8 or give encoding=."
        ) from None
    except (pa.ArrowInvalid, csv.Error) as error:
        raise LowDataError(f"{path} is not a readable table: {error}") from None


def _read_text(path: Path, options: Options) -> Any:
    with _text(path, options) as text:
        head = [
            line[:100_000] if i else line for i, line in enumerate(itertools.islice(text, _HEADER_WITHIN))
        ]
    candidates = [(line, mark, _cells(text, mark)) for line, text in enumerate(head) for mark in _SEPARATORS]
    candidates = [found for found in candidates if len(found[2]) > 1]
    if not candidates:
        raise LowDataError(
            f"{path} has no header row with at least two columns in its first {_HEADER_WITHIN} lines."
        )
    line, separator, names = max(candidates, key=lambda found: _header_score(*found, head, options))
    frame = _read_fast(path, options, line, separator, len(names))
    if frame is None:
        frame = _read_ragged(path, options, line, separator, len(names))
    frame.index += line + 2
    return frame.set_axis([name.strip().lstrip("#").strip() for name in names], axis=1)


def _header_score(
    line: int, separator: str, names: list[str], head: list[str], options: Options
) -> tuple[Any, ...]:
    """A header names roles and is as wide as the row below; a title that mentions them is not."""
    below = next((cells for text in head[line + 1 :] if any(cells := _cells(text, separator))), names)
    fits = len(below) == len(names)
    plausible = fits or (separator != " " and len(below) > 1)
    return plausible, roles.recognised(names, options), fits, separator != " ", sum(map(bool, names)), -line


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip(" \r\n") if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _text(path: Path, options: Options) -> io.TextIOWrapper:
    return io.TextIOWrapper(
        pa.input_stream(path), options.encoding, newline=""
    )  # decompresses .gz and the like


def _read_fast(path: Path, options: Options, line: int, separator: str, width: int) -> Any:
    """The rows under the header through Arrow, or None if they are not all of its width."""
    names = list(map(str, range(width)))
    encoding = "utf8" if options.encoding == "utf-8-sig" else options.encoding
    try:
        table = pyarrow.csv.read_csv(
            path,
            pyarrow.csv.ReadOptions(skip_rows=line + 1, column_names=names, encoding=encoding),
            pyarrow.csv.ParseOptions(delimiter=separator, ignore_empty_lines=False, newlines_in_values=True),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        )
    except pa.ArrowInvalid:
        return None
    return table.to_pandas(types_mapper=pd.ArrowDtype)


def _read_ragged(path: Path, options: Options, line: int, separator: str, width: int) -> Any:
    """The rows under the header where some are short, as when people leave off the last empty cells."""
    rows = []
    with _text(path, options) as text:
        lines = (
            row.strip(" \r\n") if separator == " " else row for row in itertools.islice(text, line + 1, None)
        )
        for number, cells in enumerate(
            csv.reader(lines, delimiter=separator, skipinitialspace=True), line + 2
        ):
            if any(cells[width:]):
                raise LowDataError(
                    f"Row {number} has {len(cells)} cells and the header has {width}; quote any cell that holds {separator!r}."
                )
            comment = cells and cells[0].startswith("#") and len(cells) < width
            rows.append([""] * width if comment else (cells + [""] * width)[:width])
    return pd.DataFrame(rows, columns=range(width), dtype=pd.ArrowDtype(pa.string()))
