"""`lowdata reproduce`."""

import csv
import importlib
from pathlib import Path

import click

from lowdata_baselines.experiments.classics import FIGURES
from lowdata_gym.cli import options, output


@click.command("reproduce")
@click.argument("names", nargs=-1, type=click.Choice(FIGURES), metavar="[NAME]...")
@click.option("-o", "--out", default="lowdata-figures", show_default=True, metavar="FOLDER", help="Where to write.")
@options.overwrite_option
@options.json_option
def reproduce(names: tuple[str, ...], out: str, overwrite: bool, as_json: bool) -> None:
    """Draw the classic figures, and compare with the published numbers.

    The names are ucb, trajectories, mfmc, estimators, risk, bounds, puddle and sampling; all by default.
    """
    names, folder, found = names or FIGURES, Path(out), {}
    for name in names:
        for suffix in ("png", "csv"):
            output.require_new(folder / f"{name}.{suffix}", overwrite)
    folder.mkdir(parents=True, exist_ok=True)
    for name in names:
        module = importlib.import_module(f"lowdata_baselines.experiments.classics.{name}")
        figure, numbers, comparisons = module.reproduce()
        figure.savefig(folder / f"{name}.png")
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(key for row in numbers for key in row)))
            writer.writeheader()
            writer.writerows(numbers)
        found[name] = [comparison._asdict() | {"agrees": comparison.agrees} for comparison in comparisons]
        if not as_json:
            rows = [(c.quantity, c.ours, c.expected, c.source, c.verdict) for c in comparisons]
            output.print_table(
                f"{name}: {(module.__doc__ or '').splitlines()[0]}", ["", "ours", "expected", "from", ""], rows
            )
            click.echo()
    if as_json:
        output.print_json(found)
    else:
        click.echo(f"The figures and their numbers are in {folder}.")
