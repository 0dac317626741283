"""`lowdata report`."""

from pathlib import Path
from typing import Any

import click

import lowdata_gym as ld
from lowdata_gym.cli import options, output


@click.command("report")
@click.argument("folders", nargs=-1, required=True)
@click.option("--goal", type=float, help="The score for which to print the transitions needed.")
@click.option("-o", "--out", metavar="FOLDER", help="Write the joined results, tables and curves into this new folder.")
@options.json_option
def command(folders: tuple[str, ...], goal: float | None, out: str | None, as_json: bool) -> None:
    """Join saved benchmark results, and print them again."""
    results = ld.load_results(*folders)
    if out:
        results.save(out)
    print_results(results, goal, as_json, Path(out) if out else None)


def print_results(results: Any, goal: float | None, as_json: bool, folder: Path | None) -> None:
    """Print a table for each task, and say where the files are."""
    if as_json:
        frames = {"summary": results.summary(), "needed": results.needed(goal), "paired": results.paired()}
        failures = results.runs.dropna(subset="error")[["task", "algorithm", "size", "seed", "error"]]
        records = {name: frame.to_dict("records") for name, frame in (frames | {"failures": failures}).items()}
        output.print_json({"folder": folder, **records, "settings": results.settings})
        return
    for title, header, rows, notes in results.tables(goal, intervals=False):
        output.print_table(title, header, rows)
        output.print_notes([*notes, ""])
    click.echo('"n for" is the transitions needed to reach that score. The columns after it are for the largest n.')
    if folder is not None:
        click.echo(f"The runs, the tables with their intervals, and the curves are in {folder}.")
