"""Reading a dataset of ours, whether it is a finished file or still in its journal."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from lowdata_gym.core import Transitions
from lowdata_gym.data.hdf5.access import is_hdf5, opened
from lowdata_gym.data.hdf5.read import Stored, covering, is_ours
from lowdata_gym.data.recording import unfinished
from lowdata_gym.data.recording.journal import Journal, has_journal


def read_own(path: Path, rows: slice = slice(None)) -> Transitions | None:
    """Some rows of the dataset at `path`; None if nothing of ours is there."""
    with _unfinished(path) as journal:
        if journal is not None:
            return part_of(unfinished.gathered(path, journal), rows)
    if path.is_file() and is_hdf5(path):
        with opened(path) as file:
            if is_ours(file):
                stored = Stored(file, rows)
                part = covering(rows, stored.count)
                data = Transitions(**stored.read(part.start, part.stop), **vars(stored.header))
                return part_of(data, slice(None, None, rows.step))
    return None


def part_of(data: Transitions, rows: slice) -> Transitions:
    """`data[rows]`, with no copy where that is all of them."""
    return data if rows == slice(None) else data[rows]


@contextlib.contextmanager
def _unfinished(path: Path) -> Iterator[Journal | None]:
    """The journal of `path`, if it holds rows that the file does not."""
    with contextlib.ExitStack() as stack:
        journal = Journal.held_here(path)
        if journal is not None:
            stack.enter_context(journal.mutex)
        elif has_journal(path):
            journal = stack.enter_context(contextlib.closing(Journal(path)))
        yield journal if journal is not None and unfinished.is_unfinished(path, journal) else None
