"""`load`, `save` and `recover`: the doors to every file."""

import contextlib
import errno
import os
from pathlib import Path
from typing import Any

from lowdata_gym.core import LowDataError, Transitions
from lowdata_gym.core.transitions import COLUMNS
from lowdata_gym.data import catalogue, formats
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

_SIZED = " A recipe's size and seed are part of its name, as in wet-chicken/medium-400-seed3-v0."


def load(source: Any, *, rows: slice = slice(None), **options: Any) -> Transitions:
    """Transitions from a file of ours, a crashed recording, a catalogue name, or someone else's format.

    Other formats are Minari datasets, D4RL files, d3rlpy dumps, and .npz with D4RL's keys, and tables: CSV, TSV, Excel,
    Stata, JSON lines, Parquet or a pandas DataFrame. What a reader guessed or dropped is in `data.metadata["notes"]`.

    Args:
        source: A path, a catalogue name such as "sin-system/grid-2500-v0", or a DataFrame.
        rows: The part to return. Of our own files, only that part is read.
        **options: For any other format, `observation_space` and `action_space` declare the spaces. For a
            table, `observations`, `actions`, `rewards`, `next_observations`, `episode`, `time`,
            `terminations` and `truncations` name columns, and `one_step` or `stages` say that each row is a subject;
            `docs/tables.md` lists the rest.

    Example:
        >>> len(ld.load("sin-system/grid-2500-v0", rows=slice(100)))
        100
    """
    if not isinstance(rows, slice):
        raise LowDataError(f"rows must be a slice, such as slice(0, 1000), not {rows!r}.")
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        source, data = _find(source, rows)
        if data is not None:
            if options:
                advice = _SIZED if options.keys() & {"size", "seed"} else ""
                raise LowDataError(f"{name} states its own columns and spaces; leave out {', '.join(options)}.{advice}")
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

    Example:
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

    Example:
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
