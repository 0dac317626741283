"""`lowdata convert`."""

from pathlib import Path
from typing import Any

import click
import gymnasium as gym

import lowdata_gym as ld
from lowdata_gym.cli import options, output

_COLUMNS = {
    "observations": "The state's columns, with commas between, or a pattern such as 'state_*'.",
    "actions": "The action's columns.",
    "rewards": "The reward's column.",
    "next_observations": "The next state's columns, if each row is a whole transition.",
    "episode": "The column that identifies an episode or subject.",
    "time": "The column of numbers or dates that orders the rows.",
    "terminations": "The column that marks the end of an episode for good.",
    "truncations": "The column that marks where an episode was cut.",
}


def _column_options(command: options.Command) -> options.Command:
    for name, meaning in reversed(_COLUMNS.items()):
        command = click.option(f"--{name.replace('_', '-')}", multiple=True, metavar="NAMES", help=meaning)(command)
    return command


@click.command("convert")
@click.argument("source")
@click.argument("file")
@_column_options
@click.option("--observation-space", metavar="SPACE", help="'continuous', 'discrete' or a number of states.")
@click.option("--action-space", metavar="SPACE", help="The same, or all the labels, as none,low,high.")
@click.option("--action-row", type=click.Choice(["same", "next"]), help="The row that holds a state's action.")
@click.option("--reward-row", type=click.Choice(["same", "next"]), help="The row that holds its reward.")
@click.option("--last-visit", type=click.Choice(["truncated", "terminated"]), help="How the episodes ended.")
@click.option("--max-gap", type=float, help="Do not join rows further apart in time (days, for dates).")
@click.option("--dayfirst/--monthfirst", default=None, help="How to read 01/02/2024.")
@click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark.")
@click.option("--encoding", help="The encoding of a text file.  [default: UTF-8]")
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
        stated[name] = (
            [part.strip() for text in stated[name] for part in text.split(",") if part] if stated[name] else None
        )
    for name in ("observation_space", "action_space"):
        stated[name] = _space(stated[name])
    data = ld.load(source, **{name: value for name, value in stated.items() if value is not None})
    ld.save(data, file, overwrite)
    read = [f"{role}: {', '.join(names[:12])}" for role, names in data.metadata.get("columns", {}).items()]
    notes = [f"Read {'; '.join(read)}."] * bool(read) + data.metadata.get("notes", [])
    if read and data.infos:
        notes.insert(1, f"Kept as infos, and not part of the state: {', '.join(list(data.infos)[:12])}.")
    output.print_written(file, len(data), as_json, notes, dropped=data.metadata.get("dropped", {}))


def _space(text: str | None) -> Any:
    if text is not None and text.isdecimal() and int(text):
        return gym.spaces.Discrete(int(text))
    return text.split(",") if text is not None and "," in text else text
