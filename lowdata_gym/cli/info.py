"""`lowdata info`."""

from typing import Any

import click

import lowdata_gym as ld
from lowdata_gym.cli import options, output
from lowdata_gym.core import columns


@click.command("info")
@click.argument("file")
@click.option("--plot", metavar="PICTURE", help="Draw where the rows lie into this file.")
@options.overwrite_option
@options.json_option
def command(file: str, plot: str | None, overwrite: bool, as_json: bool) -> None:
    """Describe a file or a catalogue dataset."""
    from lowdata_gym.data.files import describe

    output.require_new(plot, overwrite)
    found = describe(file)
    problem, metadata = found.pop("problem"), found.pop("metadata")
    facts = found | (_problem(problem) if problem else {}) | {k: v for k, v in metadata.items() if k not in found}
    if plot:
        output.save_figure(ld.plot_coverage(ld.load(file)), plot)
    if as_json:
        output.print_json(facts)
        return
    notes = facts.pop("notes", [])
    by_action = facts.pop("by_action", [])
    for name in ("dropped", "first_stages", "repeated_actions", "observation_labels", "observation_values"):
        facts.pop(name, None)
    output.print_table(
        file, None, [(k.replace("_", " "), v) for k, v in facts.items() if output.shown(v) not in ("", "[]")]
    )
    output.print_by_action(by_action)
    output.print_notes(notes)


def _problem(problem: ld.Problem) -> dict[str, Any]:
    starts = 0 if problem.known_starts is None else columns.length(problem.starts)
    return {
        "start": problem.start if starts == 1 else f"{starts} states" if starts else None,
        "horizon": problem.known_horizon,
        "discount": problem.discount,
        "deterministic": problem.deterministic,
        "lipschitz": problem.lipschitz and vars(problem.lipschitz),
        "precision": problem.precision and {k: v for k, v in vars(problem.precision).items() if v is not None},
    }
