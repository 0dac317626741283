"""A file and its journal, read as one dataset.

The file names the journal that it was made from, so a journal left behind after the rename is known to be
obsolete. A journal names the digest of the file that it continues, if any.
"""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path

from lowdata_gym.core import LowDataError, Transitions
from lowdata_gym.data import hdf5_write, rows
from lowdata_gym.data.hdf5_access import opened
from lowdata_gym.data.hdf5_read import Stored
from lowdata_gym.data.header import Header
from lowdata_gym.data.journal import Journal


def is_unfinished(path: Path | None, journal: Journal) -> bool:
    """Whether the journal holds a recording that the file at `path` does not."""
    if journal.settings is None:
        return False
    if path is None or not path.exists():
        return True
    with contextlib.suppress(LowDataError), opened(path) as file:
        return bool(Stored(file).journal != journal.settings["id"])
    return True


def gathered(path: Path | None, journal: Journal) -> Transitions:
    """The rows of an unfinished recording. Nothing is written, so it works on a full disk."""
    header = _header(journal)
    return Transitions(**rows.join_blocks(list(_blocks(path, journal)) or [rows.empty_block(header)]), **vars(header))


def finish(path: Path, journal: Journal) -> None:
    """Turn an unfinished recording into a plain file, and only then drop its journal."""
    assert journal.settings is not None
    count = journal.settings["base_rows"] + journal.extent()[0]
    hdf5_write.write(path, _header(journal), count, lambda: _blocks(path, journal), journal.settings["id"])
    journal.remove()


def _header(journal: Journal) -> Header:
    assert journal.settings is not None
    return Header.from_texts(journal.settings["header"])


def _blocks(path: Path | None, journal: Journal) -> Iterator[rows.Block]:
    return itertools.chain(_base_blocks(path, journal), rows.blocks(_header(journal), journal.batches()))


def _base_blocks(path: Path | None, journal: Journal) -> Iterator[rows.Block]:
    assert journal.settings is not None
    if path is not None and journal.settings["base"] is not None:
        with opened(path) as file:
            stored = Stored(file)
            if stored.digest != journal.settings["base"]:
                raise LowDataError(f"{journal.path} continues another version of {path}; put that file back.")
            yield from stored.blocks()
