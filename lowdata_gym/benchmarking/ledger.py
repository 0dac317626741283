"""A benchmark's folder: its settings, and a line for each run as it ends."""

import csv
import errno
import io
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from lowdata_gym.core import LowDataError
from lowdata_gym.core.spreadsheets import as_text, from_text

FORMAT_VERSION = 1
KEY = ("task", "algorithm", "size", "seed")
COLUMNS: dict[str, Any] = {
    **dict(zip(KEY, (str, str, int, int), strict=True)),
    **dict.fromkeys(("value", "reference", "seconds"), float),
    "error": str,
    **dict.fromkeys(("lower", "upper", "reference_error", "floor"), float),
}
Run = dict[str, Any]


def create(folder: Path, settings: Mapping[str, Any], runs: Iterable[Run] = ()) -> None:
    """Make a new folder of results. One that holds anything is refused."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise FileExistsError(
            errno.EEXIST, "The folder is not empty; choose a new one, or pass resume=True", str(folder)
        )
    with (folder / "settings.json").open("x", encoding="utf-8") as file:
        json.dump({"format_version": FORMAT_VERSION, **settings}, file, indent=2)
    rewrite(folder, runs)


def read(folder: Path) -> tuple[dict[str, Any], list[Run]]:
    """A folder's settings and runs. A last line that a crash cut short is not a run."""
    text = (folder / "settings.json").read_text("utf-8")
    lines = (folder / "runs.csv").read_bytes().rpartition(b"\n")[0] if (folder / "runs.csv").exists() else b""
    try:
        settings = json.loads(text)
        if settings.pop("format_version") > FORMAT_VERSION:
            raise LowDataError("a newer release wrote it; upgrade lowdata-gym")
        cells = csv.DictReader(io.StringIO(lines.decode("utf-8-sig"), newline=""))
        return settings, [{name: _value(kind, row[name]) for name, kind in COLUMNS.items()} for row in cells]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise LowDataError(f"{folder} cannot be read as a benchmark's results: {error}.") from None


def append(folder: Path, run: Run) -> None:
    """Save one run."""
    with (folder / "runs.csv").open("a", encoding="utf-8", newline="") as file:
        csv.writer(file).writerow(cells_of(run[name] for name in COLUMNS))


def rewrite(folder: Path, runs: Iterable[Run]) -> None:
    """Replace the runs, in one step."""
    with (partial := folder / "runs.csv.partial").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([COLUMNS, *(cells_of(run[name] for name in COLUMNS) for run in runs)])
    partial.replace(folder / "runs.csv")


def cells_of(values: Iterable[Any]) -> list[Any]:
    """Values as CSV cells: blank where missing, and text kept from being a formula."""
    return [
        "" if value is None or value != value else as_text(value) if isinstance(value, str) else value
        for value in values
    ]


def _value(kind: Any, cell: str) -> Any:
    if not cell:
        return math.nan if kind is float else kind(cell) or None
    return from_text(cell) if kind is str else kind(cell)
