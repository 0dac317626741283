"""A table file as a DataFrame whose index numbers the rows as the user sees them."""

import csv
import io
import itertools
import re
import warnings
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import pyarrow as pa

from lowdata_gym.core import LowDataError
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.data.formats.table import roles
from lowdata_gym.data.formats.table.cells import TEXT
from lowdata_gym.data.formats.table.exact import DESCRIPTION
from lowdata_gym.data.formats.table.numerals import NUMBER, decimal_mark
from lowdata_gym.data.formats.table.options import Options

_SEPARATORS = ",;\t| "
_HEADER_WITHIN = 60
_LONGEST_PEEK = 100_000  # characters of a line; Python's csv module refuses a longer cell
_JSON_LINES = "JSON is read with one object a line, as to_json(orient='records', lines=True) writes it."


def read_frame(frame: Any) -> Any:
    """A copy of a user's DataFrame, as the arrays that come from it are made read-only."""
    if not isinstance(frame, pd.DataFrame):
        raise LowDataError(f"load takes a path, a catalogue name or a DataFrame, not a {type(frame).__name__}.")
    return _renumbered(frame.copy())


def _renumbered(frame: Any) -> Any:
    """With named index levels as columns, and rows numbered from 0."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).reset_index(drop=True)
    return frame.set_axis([str(name) for name in frame.columns], axis=1)


def read_file(path: Path, options: Options) -> Any:
    """The table in a file, by its ending; or in a folder of Parquet files."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    reader = _read_shards if path.is_dir() else _READERS.get(suffix, _read_text)
    try:
        return reader(path, options)
    except LowDataError:
        raise
    except UnicodeError as error:
        raise LowDataError(
            f"{path} is not {options.encoding} text ({error}); save it as UTF-8 or give encoding=."
        ) from None
    except (ValueError, LookupError, pa.ArrowException, zipfile.BadZipFile) as error:
        advice = f". {_JSON_LINES}" if reader is _read_json else ""
        raise LowDataError(f"{path} is not a readable table: {error}{advice}") from None


def _read_shards(folder: Path, options: Options) -> Any:
    """In the order of their numbers, which is not that of their names once there are ten."""
    import pyarrow.dataset

    shards = sorted(map(str, folder.rglob("[!._]*.parquet")), key=lambda name: re.sub(r"\d+", _padded, name))
    keys = [part.partition("=")[0] for part in Path(shards[0]).relative_to(folder).parts[:-1] if "=" in part]
    as_text = pyarrow.dataset.partitioning(pa.schema([(key, pa.string()) for key in keys]), flavor="hive")
    dataset = pyarrow.dataset.dataset(shards, partitioning=as_text, partition_base_dir=str(folder))
    return _renumbered(dataset.to_table().to_pandas())


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(30)


def _read_json(path: Path, options: Options) -> Any:
    """An object a line, with text left as text."""
    frame = pd.read_json(path, lines=True, encoding=options.encoding, dtype=False, precise_float=True)
    if pd.api.types.is_integer_dtype(frame.columns):
        raise LowDataError(f"{path} holds a list. {_JSON_LINES}")
    return _renumbered(frame)


def _read_workbook(path: Path, options: Options) -> Any:
    """The stated sheet; or the only one whose header names the most roles."""
    sheets = pd.read_excel(path, None, header=None, dtype=object, keep_default_na=False, na_values=[""])
    if options.sheet is not None and options.sheet not in sheets:
        raise unknown_name("sheet", str(options.sheet), sheets)
    headers = {}
    for name, sheet in sheets.items():
        if len(sheet) and options.sheet in (None, name):
            headers[name] = _sheet_header(sheet, options)
    most = max((header.roles for header in headers.values()), default=0)
    best = [name for name, header in headers.items() if header.roles == most]
    if len(best) != 1:
        raise LowDataError(f"{path} has {len(best)} sheets that could be the table; name one of {best} with sheet=.")
    _, line, names = headers[best[0]]
    frame = sheets[best[0]].iloc[line + 1 :].infer_objects()
    frame.index += 1
    return frame.set_axis(_header(names, path), axis=1)


class _Header(NamedTuple):
    roles: int
    line: int
    names: list[str]


def _sheet_header(sheet: Any, options: Options) -> _Header:
    """The first row that names the most roles, and then the most columns."""
    head = sheet.head(_HEADER_WITHIN).map(str, na_action="ignore").to_numpy(object, na_value="").tolist()
    candidates = [_Header(roles.recognised(names, options), line, names) for line, names in enumerate(head)]
    return max(candidates, key=lambda header: (header.roles, sum(map(bool, header.names))))


def _read_text(path: Path, options: Options) -> Any:
    """A text file, whose separator and header row are found from its first lines."""
    with io.TextIOWrapper(pa.input_stream(path), options.encoding, newline="") as text:  # unpacks .gz and the like
        head = list(itertools.islice(text, _HEADER_WITHIN))
    # csv.Sniffer gives up at a title or a short row, and finds no header under a title.
    peeks = [line[:_LONGEST_PEEK] for line in head]
    candidates = [(line, mark) for line, text in enumerate(peeks) for mark in _SEPARATORS if _cells(text, mark)[1:]]
    if not candidates:
        raise LowDataError(f"{path} has no header row with at least two columns in its first {_HEADER_WITHIN} lines.")
    line, separator = max(candidates, key=lambda found: _header_score(found[0], found[1], peeks, options))
    names = _header(_cells(head[line], separator), path)
    sample = [cell.strip() for text in peeks[line + 1 :] for cell in _cells(text, separator)[:200]]
    mark = options.decimal or decimal_mark(pd.Series(sample, dtype=TEXT))
    frame = _rows(
        path,
        line + 1,
        len(names),
        sep=r"\s+" if separator == " " else separator,
        decimal=mark or ".",
        encoding=options.encoding,
        skipinitialspace=any(f"{separator} " in text for text in peeks[line:]),
        # The types of our own table are not for pandas to guess, and identifiers are text.
        dtype=str if DESCRIPTION in names else dict.fromkeys(roles.identifiers(names, options), TEXT),
    )
    frame.index += line + 2
    frame.columns = names
    frame.attrs["decimal"] = mark
    return frame


def _header(cells: Sequence[str], path: Path) -> list[str]:
    names = [name.strip().lstrip("#").strip() for name in cells]
    is_number = [bool(re.fullmatch(NUMBER, name.lower().replace(",", "."))) for name in names if name]
    if all(is_number) and names != list(map(str, range(len(names)))):
        raise LowDataError(f"{path} has no header row, only numbers; add a first row that names the columns.")
    return names


def _rows(path: Path, skipped: int, width: int, **reading: Any) -> Any:
    """The rows under the header, empty ones too. Only a blank cell is missing so far: "None" may be a label."""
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


def _header_score(line: int, separator: str, head: list[str], options: Options) -> tuple[Any, ...]:
    """A header names roles and is as wide as the row below; a title that mentions them is not."""
    names = _cells(head[line], separator)
    below = next((cells for text in head[line + 1 :] if any(cells := _cells(text, separator))), names)
    fits = len(below) == len(names)
    plausible = fits or (separator != " " and len(below) > 1)
    words = [name for name in names[:1000] if name.strip("+-.,;|e0123456789 \t")]
    return (
        plausible,
        roles.recognised(words, options) if words else 0,
        fits,
        separator != " ",
        sum(map(bool, names)),
        -line,
    )


def _cells(line: str, separator: str) -> list[str]:
    line = line.strip(" \r\n") if separator == " " else line
    return next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])


_READERS: dict[str, Callable[[Path, Options], Any]] = {
    **dict.fromkeys((".parquet", ".pq"), lambda path, options: _renumbered(pd.read_parquet(path))),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), _read_json),
    **dict.fromkeys((".xlsx", ".xlsm"), _read_workbook),
    ".dta": lambda path, options: _renumbered(pd.read_stata(path)),
}
