"""`lowdata export`."""

import csv
import errno
import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

import lowdata_gym as ld
from lowdata_gym.cli import options, output
from lowdata_gym.core import counting_number
from lowdata_gym.core.progress import progress_bar

_FORMATS = ("h5", "csv", "parquet")
_COLUMNS = ("task", "version", "algorithm", "size", "seed", "value", "file", "digest")


@click.command("export")
@click.argument("task")
@click.argument("out", metavar="FILE_OR_FOLDER")
@options.sizes_option
@click.option("--seeds", type=int, help="The datasets of each size, for a folder.  [default: the task's]")
@click.option("--seed", type=click.IntRange(0), help="The one dataset to write.  [default: 0, for a file]")
@click.option("--format", "suffix", type=click.Choice(_FORMATS), default="h5", help="That of a folder's files.")
@options.overwrite_option
@options.json_option
def command(
    task: str,
    out: str,
    sizes: list[int] | None,
    seeds: int | None,
    seed: int | None,
    suffix: str,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Write a task's exact datasets, for an algorithm elsewhere.

    A name such as data.h5 or data.csv gets one dataset. A folder gets every size and seed, of one task or of "core",
    with each task's problem and a results.csv to fill in for `lowdata report`.
    """
    from lowdata_gym.benchmarking.registry import as_tasks

    tasks = as_tasks(task)
    if seeds is not None and seed is not None:
        raise ld.LowDataError("--seed names one dataset and --seeds counts several; give one of them.")
    if not Path(out).suffix or Path(out).is_dir():
        _write_folder(Path(out), tasks, sizes, seeds, seed, suffix, as_json)
        return
    if len(tasks) > 1 or not sizes or len(sizes) > 1 or seeds not in (None, 1):
        raise ld.LowDataError("A file holds one dataset; give one task and a size, as --size 400, or name a folder.")
    output.require_new(out, overwrite)
    data = tasks[0].dataset(sizes[0], seed or 0)
    ld.save(data, out, overwrite)
    output.print_written(out, len(data), as_json)


def _write_folder(
    folder: Path,
    tasks: Sequence[ld.Task],
    sizes: list[int] | None,
    seeds: int | None,
    only: int | None,
    suffix: str,
    as_json: bool,
) -> None:
    from lowdata_gym.benchmarking.recipes import digest
    from lowdata_gym.benchmarking.reports.ledger import cells_of

    wanted = []
    for task in tasks:
        task.dataset(1)  # a task without data is refused first
        chosen = range(counting_number("--seeds", seeds or task.seeds)) if only is None else range(only, only + 1)
        wanted += [(task, size, seed) for size in sizes or task.sizes for seed in task.distinct_seeds(size, chosen)]
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise FileExistsError(
            errno.EEXIST, "The folder is not empty, and only a file is ever replaced; choose a new one", str(folder)
        )
    rows = []
    with progress_bar("Export", len(wanted), None) as advance:
        for task, size, seed in wanted:
            stem = re.sub(r"[^\w-]", "_", task.name)
            data, name = task.dataset(size, seed), f"{stem}-{size}-seed{seed}.{suffix}"
            ld.save(data, folder / name)
            rows.append(cells_of([task.name, task.version, None, size, seed, None, name, digest(data)]))
            advance(task.name)
    problems = {task.name: _problem(task) for task in tasks}
    (folder / "problems.json").write_text(json.dumps(output.strict(problems)), "utf-8")
    with (folder / "results.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([_COLUMNS, *rows])
    if as_json:
        output.print_json({"folder": folder, "datasets": [dict(zip(_COLUMNS, row, strict=True)) for row in rows]})
    else:
        click.echo(f"{folder} holds {len(rows):,} datasets. Fill in its results.csv, and give that to lowdata report.")


def _problem(task: ld.Task) -> dict[str, Any]:
    told = ("observation_space", "action_space", "horizon", "discount", "starts")
    return {"kind": task.kind.name, "about": task.about} | {name: getattr(task.problem, name) for name in told}
