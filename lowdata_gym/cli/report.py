"""`lowdata report`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

import lowdata_gym as ld
from lowdata_gym.cli import options, output

goal_option = click.option("--goal", type=float, help="The score for which to print the transitions needed.")
leaderboard_option = click.option(
    "--leaderboard/--no-leaderboard",
    default=None,
    help="Show the baselines' stored runs too.  [default: if an algorithm is your own]",
)


@click.command("report")
@click.argument("sources", nargs=-1, required=True, metavar="FOLDER_OR_CSV...")
@click.option("--task", "tasks", multiple=True, metavar="FILE.py:TASK", help="A task of your own that a CSV names.")
@goal_option
@leaderboard_option
@click.option("-o", "--out", metavar="FOLDER", help="Write the joined results, tables and curves into this new folder.")
@options.json_option
def command(
    sources: tuple[str, ...],
    tasks: tuple[str, ...],
    goal: float | None,
    leaderboard: bool | None,
    out: str | None,
    as_json: bool,
) -> None:
    """Join saved results, or a CSV made elsewhere, and print them.

    A CSV has a row for each run, with the columns task, algorithm, size, seed and value. `lowdata export` writes one
    to fill in.
    """
    results = ld.load_results(*sources, tasks=tasks)
    shown = wants_leaderboard(leaderboard, results.runs["algorithm"].unique())
    if out:
        results.save(out, shown)
    print_results(results, goal, shown, as_json, Path(out) if out else None)


def wants_leaderboard(stated: bool | None, algorithms: Iterable[str]) -> bool:
    """As stated; or else whether some algorithm is not a baseline."""
    from lowdata_gym.benchmarking.registry import known_algorithms

    return not set(algorithms) <= known_algorithms().keys() if stated is None else stated


def print_results(results: Any, goal: float | None, leaderboard: bool, as_json: bool, folder: Path | None) -> None:
    """Print the tables, and say where the files are."""
    from lowdata_gym.benchmarking.reports.tables import legend

    shown = results.with_leaderboard() if leaderboard else results
    if as_json:
        beside = {} if shown is results else {"with_leaderboard": _records(shown, goal)}
        output.print_json({"folder": folder, **_records(results, goal), "settings": results.settings, **beside})
        return
    tables = shown.tables(goal, intervals=False)
    across = len(tables) - shown.runs["task"].nunique()
    for title, header, rows, notes in [*tables[across:], *tables[:across]]:  # the headline is last on the screen
        output.print_table(title, header, rows)
        output.print_notes([*notes, ""])
    output.print_notes(legend(shown.summary(), intervals=False))
    if shown is not results:
        stored = ", ".join(dict.fromkeys(shown.runs["algorithm"][len(results.runs) :]))
        click.echo(f"These come from the leaderboard, and their seconds from its machine: {stored}.")
    if folder is not None:
        click.echo(f"The runs, the tables with their intervals, and the curves are in {folder}.")


def _records(results: Any, goal: float | None) -> dict[str, Any]:
    frames = {"summary": results.summary(), "needed": results.needed(goal), "paired": results.paired()}
    frames["failures"] = results.runs.dropna(subset="error")[["task", "algorithm", "size", "seed", "error"]]
    frames["declined"] = results.runs.dropna(subset="declined")[["task", "algorithm", "declined"]].drop_duplicates()
    across = results.aggregate(goal)
    aggregate = {name: getattr(across, name).to_dict("records") for name in ("needed", "iqm", "improvement")}
    return {name: frame.to_dict("records") for name, frame in frames.items()} | {"aggregate": aggregate}
