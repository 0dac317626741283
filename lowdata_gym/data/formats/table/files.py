"""A table file as a DataFrame whose index numbers the rows as the user sees them."""

import csv
import io
import itertools
import re
import warnings
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from lowdata_gym.core import LowDataError
from lowdata_gym.data.formats.table import roles
from lowdata_gym.data.formats.table.cells import TEXT, decimal_mark
from lowdata_gym.data.formats.table.exact import DESCRIPTION
from lowdata_gym.data.formats.table.options import Options

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 60
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")


def read_frame(frame: Any) -> Any:
    """A user's DataFrame, with named index levels as columns and rows numbered from 0."""
    if not isinstance(frame, pd.DataFrame):
        raise LowDataError(f"load takes a path, a catalogue name or a DataFrame, not a {type(frame).__name__}.")
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    return frame.set_axis([str(name) for name in frame.columns], axis=1)


def read_file(path: Path, options: Options) -> Any:
    """A Parquet file, or a text file whose separator and header row are found from its first lines."""
    if path.suffix.lower() in _SPREADSHEETS:
        raise LowDataError(f"{path} is a spreadsheet; save it as CSV, or pass pandas.read_excel(path) to ld.load.")
    try:
        if path.suffix.lower() in (".parquet", ".pq"):
            return read_frame(pd.read_parquet(path))
        return _read_text(path, options)
    except (UnicodeError, LookupError) as error:
        raise LowDataError(
            f"{path} is not {options.encoding} text ({error}); save it as UTF-8 or give encoding=."
        ) from None
    except (pa.ArrowInvalid, csv.Error, pd.errors.ParserError) as error:
        raise LowDataError(f"{path} is not a readable table: {error}") from None


def _read_text(path: Path, options: Options) -> Any:
    with _text(path, options) as text:
        head = [line[:100_000] if i else line for i, line in enumerate(itertools.islice(text, _HEADER_WITHIN))]
    candidates = [(line, mark, _cells(text, mark)) for line, text in enumerate(head) for mark in _SEPARATORS]
    candidates = [found for found in candidates if len(found[2]) > 1]
    if not candidates:
        raise LowDataError(f"{path} has no header row with at least two columns in its first {_HEADER_WITHIN} lines.")
    line, separator, names = max(
        candidates, key=lambda found: _header_score(found[0], found[1], found[2], head, options)
    )
    names = [name.strip().lstrip("#").strip() for name in names]
    sample = [cell.strip() for text in head[line + 1 :] for cell in _cells(text, separator)[:200]]
    mark = options.decimal or decimal_mark(pd.Series(sample, dtype=TEXT))
    reading: dict[str, Any] = {
        "sep": r"\s+" if separator == " " else separator,
        "decimal": mark or ".",
        "encoding": options.encoding,
    }
    reading["skipinitialspace"] = any(f"{separator} " in text for text in head[line:])
    if DESCRIPTION in names:  # our own table, whose types are not for pandas to guess
        reading["dtype"] = str
    frame = _rows(path, line + 1, len(names), reading)
    frame.index += line + 2
    frame.columns, frame.attrs["decimal"] = names, mark
    return frame


def _rows(path: Path, skipped: int, width: int, reading: dict[str, Any]) -> Any:
    """The rows under the header, empty ones too. Only a blank cell is missing so far: "None" may be a label."""
    if tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1):
        reading["float_precision"] = "round_trip"
    fixed = {"header": None, "index_col": False, "skip_blank_lines": False, "keep_default_na": False, "na_values": [""]}
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        try:
            return pd.read_csv(path, skiprows=skipped, names=range(width), **fixed, **reading)
        except (pd.errors.ParserWarning, pd.errors.ParserError) as error:
            found = re.search(r"in line (\d+), saw", str(error))
            if found is None and isinstance(error, pd.errors.ParserError):
                raise
            row = found[1] if found else skipped + 1
            raise LowDataError(
                f"Row {row} has more cells than the header's {width}; quote any cell that holds the separator."
            ) from None


def _header_score(line: int, separator: str, names: list[str], head: list[str], options: Options) -> tuple[Any, ...]:
    """A header names roles and is as wide as the row below; a title that mentions them is not."""
    below = next((cells for text in head[line + 1 :] if any(cells := _cells(text, separator))), names)
    fits = len(below) == len(names)
    plausible = fits or (separator != " " and len(below) > 1)
    return plausible, roles.recognised(names, options), fits, separator != " ", sum(map(bool, names)), -line


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip(" \r\n") if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


def _text(path: Path, options: Options) -> io.TextIOWrapper:
    return io.TextIOWrapper(pa.input_stream(path), options.encoding, newline="")  # decompresses .gz and the like
