"""`lowdata compare`."""

import click
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.commands.evaluate import evidence, evidence_rows
from lowdata_gym.cli import options, output


@click.command("compare")
@options.data_and_problem
@click.option("--policy", "policies", multiple=True, required=True, help=f"{options.POLICY_HELP} Give it twice.")
@click.option("--level", "--confidence", type=float, default=0.9, show_default=True, help="That of the intervals.")
@click.option("--plot", metavar="PICTURE", help="Draw the two values and their difference into this file.")
@options.seed_option
@options.overwrite_option
@options.json_option
def compare(
    data: ld.Transitions,
    problem: ld.Problem,
    policies: tuple[str, ...],
    level: float,
    plot: str | None,
    seed: int,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Estimate the first policy's value minus the second's.

    With one --policy, the second is the logged behaviour.
    """
    output.require_new(plot, overwrite)
    if len(policies) > 2:
        raise ld.LowDataError(f"Give --policy once or twice, not {len(policies)} times.")
    names = (*policies, "logged")[:2]
    first, second = (options.policy(name, problem) for name in names)
    found = lb.compare(data, problem, first, second, level=level, rng=np.random.default_rng(seed))
    notes = [*data.metadata.get("notes", ()), *found.notes]
    if plot:
        output.save_figure(lb.plot_comparison(found, names), plot)
    if as_json:
        each = {
            key: {"policy": name, "value": part.value, "interval": part.interval, **evidence(part)}
            for key, name, part in zip(("first", "second"), names, (found.first, found.second), strict=True)
        }
        whole = {"value": found.value, "interval": found.interval, "level": level, "differs": found.differs}
        output.print_json(whole | each | {"notes": notes})
        return
    rows = [_row(name, part) for name, part in zip(names, (found.first, found.second), strict=True)]
    header = ["policy", "value", f"{100 * level:g}% interval", "subjects who followed it, in effect"]
    output.print_table(None, header, [*rows, ("difference", found.value, found.interval, None)])
    click.echo(f"{names[found.value < 0]} is better." if found.differs else "The data cannot separate the two.")
    output.print_table(None, None, evidence_rows(found.first)[-2:] if found.first.check else [])
    output.print_notes(notes)


def _row(name: str, evaluation: "lb.Evaluation") -> tuple[object, ...]:
    followed = evaluation.effective_subjects
    return name, evaluation.value, evaluation.interval, "unknown" if followed is None else round(followed, 1)
