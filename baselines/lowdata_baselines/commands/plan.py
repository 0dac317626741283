"""`lowdata plan`."""

from collections.abc import Sequence
from typing import Any

import click

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.cli import options, output


@click.command("plan")
@options.data_and_problem
@click.option("--plot", metavar="PICTURE", help="Draw the plan into this file, for two-dimensional states.")
@options.overwrite_option
@options.json_option
def plan(data: ld.Transitions, problem: ld.Problem, plot: str | None, overwrite: bool, as_json: bool) -> None:
    """Find the plan with the best guaranteed return (CGRL)."""
    output.require_new(plot, overwrite)
    best = lb.cgrl(data, problem)
    if plot:
        output.save_figure(lb.plot_plan(data, problem, best), plot)
    print_plan(data, problem, best, {"rows": best.rows}, {}, best.notes, as_json)


def print_plan(
    data: ld.Transitions,
    problem: ld.Problem,
    best: Any,
    more: dict[str, Any],
    labels: dict[str, str],
    notes: Sequence[str],
    as_json: bool,
) -> None:
    """Print a plan with `more` results. Those with a label are shown in the table."""
    result = {"actions": [problem.label(action) for action in best.actions], "lower_bound": best.lower_bound} | more
    notes = [*data.metadata.get("notes", ()), *notes]
    if as_json:
        output.print_json(result | {"notes": notes})
        return
    labels = {"actions": "best plan", "lower_bound": "earns at least"} | labels
    output.print_table(None, None, [(label, result[key]) for key, label in labels.items() if result[key] is not None])
    output.print_notes(notes)
