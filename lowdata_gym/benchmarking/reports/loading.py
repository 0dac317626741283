"""Results from folders, from a table that was made elsewhere, and from the leaderboard."""

import math
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from lowdata_gym.benchmarking.execution.plan import blank_run, described
from lowdata_gym.benchmarking.registry import Tasks, as_tasks, known_tasks
from lowdata_gym.benchmarking.reports import ledger
from lowdata_gym.benchmarking.reports.results import LEADERBOARD, Results
from lowdata_gym.benchmarking.task import Task
from lowdata_gym.core import LowDataError
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.spreadsheets import from_text

_NEEDED = ("task", "size", "seed", "value")
_NUMBERS = ("value", "lower", "upper", "seconds", "regret_at_1", "regret_at_3")
_AS_TYPED = re.compile(r"\s*(task|algorithm|size|seed|value|error|declined|digest)\s*", re.IGNORECASE)
_NO_ERROR = ("false", "0", "no", "ok")
_MISSING = ("", "nan", "na", "n/a", "none", "null")


def load_results(*paths: str | os.PathLike[str], tasks: Tasks | None = None) -> Results:
    """The results in one or more benchmarks' folders or tables, joined.

    A table, such as a CSV file, has a row for each run, and the columns task, algorithm, size, seed and value. The
    value is the estimate, the policy's return or whatever else `Task.outcome` gives, and is blank if the run failed.
    It may also have lower, upper, seconds, error, regret_at_1, regret_at_3, the task's version, which is checked,
    and the dataset's digest, without which a run is taken at its word and paired.

    Args:
        *paths: The folders and tables.
        tasks: Any tasks of your own that the tables name.

    Examples:
        >>> _ = open("mine.csv", "w").write("task,algorithm,size,seed,value\\nsin-evaluation,mine,100,0,2.22\\n")
        >>> ld.load_results("mine.csv").summary()["rmse"].round(1).tolist()
        [0.1]
    """
    own = {task.name: task for task in as_tasks(tasks)} if tasks else {}
    found = (Path(path).expanduser() for path in paths)
    found = (path.parent if _is_a_folders_own(path) else path for path in found)
    loaded = [_table(path, own) if path.is_file() else Results.of(*ledger.read(path)[::-1]) for path in found]
    if not sum(len(results.runs) for results in loaded):
        raise LowDataError("There are no runs to load; name the folder of a benchmark that has finished some.")
    return loaded[0].join(*loaded[1:])


def leaderboard(tasks: Tasks | None = None) -> Results:
    """The baselines' runs on the core suite and the default tasks, as they ship with the package.

    Args:
        tasks: Only these: a name, "core", or a list.

    Examples:
        >>> "fqi" in set(ld.leaderboard().summary()["algorithm"])
        True
    """
    results = load_results(LEADERBOARD)
    if tasks is None:
        return results
    stored, names = results.settings["tasks"], [task.name for task in as_tasks(tasks)]
    for name in set(names) - stored.keys():
        raise unknown_name("task on the leaderboard called", name, stored)
    runs = results.runs[results.runs["task"].isin(names)].reset_index(drop=True)
    return Results(runs, results.settings | {"tasks": {name: stored[name] for name in names}})


def _is_a_folders_own(path: Path) -> bool:
    """Whether a table is a benchmark's own runs, which mean what the settings beside them say."""
    return path.name == "runs.csv" and path.with_name("settings.json").is_file()


def _table(path: Path, own: Mapping[str, Task]) -> Results:
    from lowdata_gym.data.formats.table.files import read_file
    from lowdata_gym.data.formats.table.options import Options

    try:  # naming the columns as identifiers finds the header by them, and keeps their cells as they were typed
        frame = read_file(path, Options(episode=_AS_TYPED))
    except LowDataError as error:
        is_other_table = str(error).startswith("episode=")
        message = f"{path} has none of the columns {', '.join(_NEEDED)}." if is_other_table else str(error)
        raise LowDataError(message.replace(" or give encoding=", "")) from None
    mark = frame.attrs.get("decimal") or "."
    frame = frame.rename(columns=lambda name: name.strip().lower()).drop(columns="", errors="ignore").dropna(how="all")
    if (missing := [name for name in _NEEDED if name not in frame]) or frame.columns.has_duplicates:
        raise LowDataError(
            f"{path} has the columns {', '.join(frame.columns)}; results need task, algorithm, size, seed and value, "
            f"once each{', and lack ' + ' and '.join(missing) if missing else ''}."
        )
    tasks, runs = {**known_tasks(), **own}, {}
    rows: dict[tuple[Any, ...], int] = {}
    for row, cells in frame.to_dict("index").items():
        try:
            run = _run({name: _text(cell) for name, cell in cells.items()}, tasks, path.stem, mark)
        except LowDataError as error:
            raise LowDataError(f"Row {row} of {path}: {error}") from None
        if (earlier := rows.setdefault(ledger.key(run), row)) != row:
            raise LowDataError(f"Rows {earlier} and {row} of {path} are both for {ledger.key(run)}; keep one.")
        runs[row] = run
    results = Results.of(runs.values(), {})
    settings = {}
    for name, some in results.runs.groupby("task", sort=False):
        sizes, algorithms = sorted(set(some["size"].tolist())), dict.fromkeys(some["algorithm"], "elsewhere")
        settings[name] = described(tasks[name], sizes, some["seed"].nunique()) | {"algorithms": algorithms}
    return Results(results.runs, {"seed": 0, "time_limit": None, "tasks": settings, "versions": {}})


def _text(cell: Any) -> str:
    return "" if pd.isna(cell) else from_text(str(cell).strip())


def _run(cells: Mapping[str, str], tasks: Mapping[str, Task], default_name: str, mark: str) -> ledger.Run:
    name = cells["task"] if cells["task"] in tasks else cells["task"].lower()
    if name not in tasks:
        raise LowDataError(f"{unknown_name('task', name, tasks)} Give any of your own as tasks=.")
    task = tasks[name]
    size, seed = _whole("size", cells["size"], 1), _whole("seed", cells["seed"], 0)
    if cells.get("version") and _whole("version", cells["version"].lstrip("vV"), 0) != task.version:
        raise LowDataError(f"it is for version {cells['version']} of {name}, and this is version {task.version}.")
    run: ledger.Run = blank_run(task, size) | {"algorithm": cells.get("algorithm") or default_name, "seed": seed}
    run |= {column: _number(column, cells.get(column, ""), mark) for column in _NUMBERS}
    for column in ("error", "declined", "digest"):
        run[column] = None if cells.get(column, "").lower() in (*_MISSING, *_NO_ERROR) else cells[column]
    if run["error"] and math.isfinite(run["value"]) and re.fullmatch(r"[-+]?\d*[.,]\d+(e[-+]?\d+)?", run["error"]):
        raise LowDataError(f"error is {run['error']}, and that column is for why a run failed; rename it.")
    if run["error"] or not (math.isfinite(run["value"]) or run["declined"]):
        run |= {"value": math.nan, "error": run["error"] or f"its value is {cells['value'] or 'blank'}"}
    _require_possible(run, task)
    return run


def _require_possible(run: ledger.Run, task: Task) -> None:
    values = {"selection": (-1, 1), "bandit": (0, math.inf)}.get(task.kind.name, (-math.inf, math.inf))
    for column, (least, most) in {"value": values, "regret_at_1": (0, 1), "regret_at_3": (0, 1)}.items():
        if run[column] < least - 1e-9 or run[column] > most + 1e-9:
            raise LowDataError(f"{column} is {run[column]:g}, and on {task.name} it must be from {least} to {most}.")
    if run["lower"] > run["upper"]:
        raise LowDataError(f"lower is {run['lower']:g} and upper is {run['upper']:g}; swap them.")


def _number(column: str, cell: str, mark: str) -> float:
    try:
        return math.nan if cell.lower() in _MISSING else float(cell.replace(mark, "."))
    except ValueError:
        raise LowDataError(f"{column} is {cell!r}, which is not a plain number.") from None


def _whole(column: str, cell: str, least: int) -> int:
    if not (number := _number(column, cell, ".")).is_integer() or number < least:
        raise LowDataError(f"{column} must be a whole number of at least {least}, not {cell!r}.")
    return int(number)
