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

FORMAT_VERSION = 2
KEY = ("task", "algorithm", "size", "seed")
COLUMNS: dict[str, Any] = {
    **dict(zip(KEY, (str, str, int, int), strict=True)),
    **dict.fromkeys(("value", "reference", "seconds"), float),
    "error": str,
    **dict.fromkeys(("lower", "upper", "reference_error", "floor"), float),
}
_FIRST_COLUMNS = tuple(COLUMNS)  # version 1 has no others
COLUMNS |= {"behaviour": float, "regret_at_1": float, "regret_at_3": float, "declined": str, "digest": str}
Run = dict[str, Any]
BLANK: Run = {name: math.nan if kind is float else None for name, kind in COLUMNS.items()}


def key(run: Run) -> tuple[Any, ...]:
    """What tells one run from another."""
    return tuple(run[name] for name in KEY)


def create(folder: Path, settings: Mapping[str, Any], runs: Iterable[Run] = ()) -> None:
    """Make a new folder of results. One that holds anything is refused."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise FileExistsError(
            errno.EEXIST, "The folder is not empty; choose a new one, or pass resume=True", str(folder)
        )
    (folder / "settings.json").touch(exist_ok=False)  # of two that race for the folder, one gets it
    write_settings(folder, settings)
    rewrite(folder, runs)


def write_settings(folder: Path, settings: Mapping[str, Any]) -> None:
    """Replace the settings, in one step."""
    partial = folder / "settings.json.partial"
    partial.write_text(json.dumps({"format_version": FORMAT_VERSION, **settings}, indent=2), "utf-8")
    partial.replace(folder / "settings.json")


def read(folder: Path) -> tuple[dict[str, Any], list[Run]]:
    """A folder's settings and runs. A last line that a crash cut short is not a run."""
    text = (folder / "settings.json").read_text("utf-8")
    lines = (folder / "runs.csv").read_bytes().rpartition(b"\n")[0] if (folder / "runs.csv").exists() else b""
    try:
        settings = json.loads(text)
        if (version := settings.pop("format_version")) > FORMAT_VERSION:
            raise LowDataError("a newer release wrote it; upgrade lowdata-gym")
        cells = csv.DictReader(io.StringIO(lines.decode("utf-8-sig"), newline=""))
        names = _FIRST_COLUMNS if version == 1 else COLUMNS
        return settings, [BLANK | {name: _value(COLUMNS[name], row[name]) for name in names} for row in cells]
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
