"""`load`, `save` and `recover`: the doors to every file."""

import contextlib
import errno
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from lowdata_gym.core import LowDataError, Space, Transitions
from lowdata_gym.core.errors import naming_typos
from lowdata_gym.core.transitions import COLUMNS
from lowdata_gym.data import catalogue, formats
from lowdata_gym.data.formats.steps import ColumnNames
from lowdata_gym.data.hdf5 import write as hdf5_write
from lowdata_gym.data.hdf5.access import is_hdf5, opened
from lowdata_gym.data.hdf5.read import Stored, is_ours
from lowdata_gym.data.header import Header
from lowdata_gym.data.recording import unfinished
from lowdata_gym.data.recording.journal import Journal, has_journal, journal_path
from lowdata_gym.data.recording.own import part_of, read_own
from lowdata_gym.data.recording.writer import TABLE_SUFFIXES, PathLike, refuse_existing, require_hdf5_name
from lowdata_gym.data.replacing import OWNER_ONLY, replacing
from lowdata_gym.data.summary import NEEDED, summary

if TYPE_CHECKING:
    import pandas as pd

_SIZED = "A recipe's size and seed are part of its name, as in wet-chicken/medium-400-seed3-v0."


@naming_typos(size=_SIZED, seed=_SIZED)
def load(
    source: "PathLike | pd.DataFrame",
    *,
    rows: slice = slice(None),
    observations: ColumnNames = None,
    actions: ColumnNames = None,
    rewards: ColumnNames = None,
    costs: ColumnNames = None,
    probabilities: ColumnNames = None,
    next_observations: ColumnNames = None,
    episode: ColumnNames = None,
    time: ColumnNames = None,
    terminations: ColumnNames = None,
    truncations: ColumnNames = None,
    dropouts: ColumnNames = None,
    constant: ColumnNames = None,
    one_step: bool | None = None,
    stages: Sequence[Mapping[str, ColumnNames]] | None = None,
    values: Mapping[str, Any] | None = None,
    missing: Literal["keep", "drop"] | None = None,
    blank_action: Literal["drop", "repeat", "no-decision"] | None = None,
    observation_space: Space | str | None = None,
    action_space: Space | str | Sequence[str] | None = None,
    action_row: Literal["same", "next"] | None = None,
    reward_row: Literal["same", "next", "end"] | None = None,
    last_visit: Literal["truncated", "terminated", "complete"] | None = None,
    max_gap: float | None = None,
    dayfirst: bool | None = None,
    decimal: Literal[".", ","] | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    max_episode_steps: int | None = None,
) -> Transitions:
    """Transitions from a file of ours, a crashed recording, a catalogue name, or someone else's format.

    Other formats are Minari datasets, D4RL files, d3rlpy dumps, and .npz with D4RL's keys, and tables: CSV, TSV, Excel,
    Stata, JSON lines, Parquet or a pandas DataFrame. What a reader guessed or dropped is in `data.metadata["notes"]`.

    The two spaces may be declared for any other format, and the other keywords are for tables. Whatever is left out is
    found from the table. A column is named in any letter case, by a pattern such as "state_*", or by a compiled regular
    expression; an empty list says that there is none.

    Args:
        source: A path, a catalogue name such as "sin-system/grid-2500-v0", or a DataFrame.
        rows: The part to return. Of our own files, only that part is read.
        observations: The columns of the state.
        actions: The columns of the action.
        rewards: The column of the reward.
        costs: In its place, a column where lower is better.
        probabilities: The column with the probability of the action that was taken.
        next_observations: The columns of the next state, if each row is a whole transition.
        episode: The columns that identify an episode or subject.
        time: The column of numbers or dates that orders an episode's rows.
        terminations: The column that marks the end of an episode for good.
        truncations: The column that marks where an episode was cut.
        dropouts: The column that is true on some row of each subject who left early.
        constant: The columns that are given once for each subject.
        one_step: Whether each row is a subject with one decision.
        stages: If each row is a subject with several: for each stage, a dict of its columns by role.
        values: For columns of labels, the labels in order, or a dict with each one's number.
        missing: "keep" marks a missing covariate, and "drop" drops the rows that need it.
        blank_action: "drop" if a blank action is unknown, "repeat" if the last went on, or "no-decision" if the
            stage had no decision for that subject.
        observation_space: A Gymnasium space, "continuous" or "discrete".
        action_space: The same, or the list of all action labels in the order to number them.
        action_row: "same" if an action stands on the row of the state it was taken in; "next" if on the
            row of the state it led to.
        reward_row: Likewise for the reward; or "end" if each subject has one outcome, after the last decision.
        last_visit: "terminated" if every episode ended for good at its last row; "complete" if only the longest did.
        max_gap: Rows further apart in time than this (in days, for dates) are not joined.
        dayfirst: Whether 01/02/2024 is the first of February.
        decimal: The decimal mark, "." or ",".
        encoding: The encoding of a text file; UTF-8 by default.
        sheet: The name of the sheet of a workbook.
        max_episode_steps: The time limit, for a D4RL file that has no timeouts.

    Examples:
        >>> len(ld.load("sin-system/grid-2500-v0", rows=slice(100)))
        100
    """
    options = {name: value for name, value in locals().items() if name not in ("source", "rows") and value is not None}
    if not isinstance(rows, slice):
        raise LowDataError(f"rows must be a slice, such as slice(0, 1000), not {rows!r}.")
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        source, data = _find(source, rows)
        if data is not None:
            if options:
                raise LowDataError(f"{name} states its own columns and spaces; leave out {', '.join(options)}.")
            return data
    return part_of(formats.read(source, **options), rows)


def save(data: Transitions, path: PathLike, overwrite: bool = False) -> None:
    """Write `data` as an HDF5 file; or as a table, if the name ends in .csv, .tsv or .parquet.

    An existing file or crashed recording is replaced only with `overwrite=True`, and stays whole until the
    new file is on the disk.

    Args:
        data: The rows.
        path: The file.
        overwrite: Whether to replace one that exists.

    Examples:
        >>> data = ld.load("additive-toy/start-v0")
        >>> ld.save(data, "toy.csv")
        >>> ld.load("toy.csv") == data
        True
    """
    if not isinstance(data, Transitions):
        raise LowDataError(f"save takes (Transitions, path), not a {type(data).__name__} first.")
    path = Path(path).expanduser().resolve()
    if (suffix := path.suffix.lower()) not in TABLE_SUFFIXES:
        require_hdf5_name(path)
    with contextlib.closing(Journal(path)) as journal:
        if not overwrite:
            refuse_existing(path, journal, "pass overwrite=True to replace it")
        with replacing(path, journal_path(path, "-partial")) as partial:
            if suffix in TABLE_SUFFIXES:
                from lowdata_gym.data.formats.table import exact

                exact.write(data, partial, suffix)
            else:
                block = {name: getattr(data, name) for name in (*COLUMNS, "infos")}
                obsolete = (journal.settings or {}).get("id", "")
                hdf5_write.write(partial, Header.of(data), len(data), lambda: [block], obsolete)
        journal.remove()


def recover(path: PathLike, *, without_tail: bool = False) -> bool:
    """Turn a crashed recording into a plain file. Returns whether there was anything to do.

    If the journal's tail is lost or damaged, `without_tail=True` keeps the rows before the loss, and sets the tail
    aside.

    Args:
        path: The recording.
        without_tail: Whether to give up rows that cannot be read.

    Examples:
        >>> ld.save(ld.load("additive-toy/start-v0"), "whole.h5")
        >>> ld.recover("whole.h5")
        False
    """
    path = _file_of(path)
    if has_journal(path):
        with contextlib.closing(Journal(path)) as journal:
            if without_tail:
                journal.forget_tail()
            if unfinished.is_unfinished(path, journal):
                unfinished.finish(path, journal, OWNER_ONLY)  # whoever recorded may have meant it to be private
                return True
            journal.remove()
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, "There is no such file or recording", str(path))
    return False


def describe(source: PathLike) -> dict[str, Any]:
    """A dataset's totals, summary and header. For a finished file of ours, no state is read."""
    path = _file_of(source)
    if path.is_file() and not has_journal(path) and is_hdf5(path):
        with opened(path) as file:
            if is_ours(file):
                stored = Stored(file)
                header = stored.header
                labels = header.metadata.get("action_labels")
                found = summary(stored.columns(NEEDED), header.action_space, labels, header.problem)
                return {**stored.summary, **found, **vars(header), "versions": stored.versions}
    data, state = load(source), {"unfinished": True} if has_journal(path) else {}
    found = summary(vars(data), data.action_space, data.action_labels, data.problem)
    if not state and not path.exists() and (entry := catalogue.find(os.fspath(source))):
        found["behaviour_earns"] = entry.behaviour_earns
    return hdf5_write.totals(vars(data)) | found | vars(Header.of(data)) | state


def _find(source: PathLike, rows: slice) -> tuple[Path, Transitions | None]:
    """The path of a source, with its rows if it is one of ours."""
    path = _file_of(source)
    if (data := read_own(path, rows)) is not None or path.exists():
        return path, data
    if entry := catalogue.find(os.fspath(source)):
        return path, load(entry.file, rows=rows) if entry.file else part_of(entry.build(), rows)
    raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), os.fspath(source))


def _file_of(source: PathLike) -> Path:
    """The path of a file, also when given that of its journal."""
    path = Path(source).expanduser().resolve()
    return path.with_suffix("") if path.suffix == ".journal" else path
