"""`lowdata convert`."""

import re
from pathlib import Path
from typing import Any

import click
import gymnasium as gym

import lowdata_gym as ld
from lowdata_gym.cli import options, output
from lowdata_gym.data.summary import summary

_COLUMNS = {
    "observations": "The state's columns, with commas between, or a pattern such as 'state_*'.",
    "actions": "The action's columns.",
    "rewards": "The reward's column.",
    "costs": "In its place, a column where lower is better.",
    "probabilities": "The column with the probability of the action that was taken.",
    "next_observations": "The next state's columns, if each row is a whole transition.",
    "episode": "The column that identifies an episode or subject.",
    "time": "The column of numbers or dates that orders the rows.",
    "terminations": "The column that marks the end of an episode for good.",
    "truncations": "The column that marks where an episode was cut.",
    "dropouts": "The column that is true for subjects who left early.",
    "constant": "Columns that are given once for each subject.",
}


def _column_options(command: options.Command) -> options.Command:
    for name, meaning in reversed(_COLUMNS.items()):
        command = click.option(f"--{name.replace('_', '-')}", multiple=True, metavar="NAMES", help=meaning)(command)
    return command


@click.command("convert")
@click.argument("source")
@click.argument("file")
@_column_options
@click.option("--one-step", is_flag=True, default=None, help="Each row is a subject with one decision.")
@click.option(
    "--stage",
    "stages",
    multiple=True,
    metavar="ROLES",
    help="Each row is a subject, and this is a stage, as 'observations=age,score actions=arm rewards=y'; repeatable.",
)
@click.option("--values", multiple=True, metavar="NAME=LABELS", help="As status=poor,good or status=poor:0,good:5.")
@click.option("--missing", type=click.Choice(["keep", "drop"]), help="Mark a missing covariate, or drop its rows.")
@click.option("--blank-action", type=click.Choice(["drop", "repeat", "no-decision"]), help="What a blank action means.")
@click.option("--observation-space", metavar="SPACE", help="'continuous', 'discrete' or a number of states.")
@click.option("--action-space", metavar="SPACE", help="The same, or all the labels, as none,low,high.")
@click.option("--action-row", type=click.Choice(["same", "next"]), help="The row that holds a state's action.")
@click.option("--reward-row", type=click.Choice(["same", "next", "end"]), help="That of its reward; or one at the end.")
@click.option(
    "--last-visit", type=click.Choice(["truncated", "terminated", "complete"]), help="How the episodes ended."
)
@click.option("--max-gap", type=float, help="Do not join rows further apart in time (days, for dates).")
@click.option("--dayfirst/--monthfirst", default=None, help="How to read 01/02/2024.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--encoding", help="The encoding of a text file.  [default: UTF-8]")
@click.option("--sheet", help="The sheet of a workbook.")
@click.option("--max-episode-steps", type=int, help="The time limit, for a D4RL file with no timeouts.")
@options.overwrite_option
@options.json_option
def command(source: str, file: str, overwrite: bool, as_json: bool, **stated: Any) -> None:
    """Convert a table or a Minari, D4RL or d3rlpy dataset.

    FILE is written as HDF5, or as a table if it ends in .csv, .tsv or .parquet. Columns with obvious names
    need no option; give '' to say that there is no such column.
    """
    if Path(file).exists() and Path(source).exists() and Path(file).samefile(source):
        raise ld.LowDataError(f"{file} is the source itself; convert into another file.")
    output.require_new(file, overwrite)
    for name in _COLUMNS:
        stated[name] = _listed(",".join(stated[name])) if stated[name] else None
    stated["stages"] = list(map(_stage, stated["stages"])) or None
    stated["values"] = dict(map(_values, stated["values"])) or None
    for name in ("observation_space", "action_space"):
        stated[name] = _space(stated[name])
    data = ld.load(source, **stated)
    ld.save(data, file, overwrite)
    read = [f"{role}: {', '.join(names[:12])}" for role, names in data.metadata.get("columns", {}).items()]
    notes = [f"Read {'; '.join(read)}."] if read else []
    if read and data.infos:
        notes.append(f"Kept as infos, and not part of the state: {', '.join(list(data.infos)[:12])}.")
    notes += data.metadata.get("notes", [])
    found = summary(vars(data), data.action_space, data.action_labels, data.problem)
    output.print_written(file, len(data), as_json, notes, dropped=data.metadata.get("dropped", {}), **found)
    if not as_json:
        by_action = found.pop("by_action", [])
        output.print_table(None, None, [(name.replace("_", " "), value) for name, value in found.items()])
        output.print_by_action(by_action)


def _listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def _stage(text: str) -> dict[str, list[str]]:
    """Roles and their columns, from "observations=age,score actions=arm". A name may hold spaces."""
    before, *parts = re.split(r"(?:^|[\s;]+)(\w+)=", text.strip())
    if before or not parts:
        raise ld.LowDataError(f"--stage takes roles, as 'observations=age,score actions=arm', not {text!r}.")
    return dict(zip(parts[::2], map(_listed, parts[1::2]), strict=True))


def _values(text: str) -> tuple[str, Any]:
    name, _, labels = text.partition("=")
    numbered = [re.fullmatch(r"(.+):\s*([-+]?\d*\.?\d+)", label) for label in _listed(labels)]
    if all(numbered):
        return name, {found[1]: float(found[2]) for found in numbered if found}
    return name, _listed(labels)


def _space(text: str | None) -> Any:
    if text is not None and text.isdecimal() and int(text):
        return gym.spaces.Discrete(int(text))
    return text.split(",") if text is not None and "," in text else text
