"""A file and its journal, read as one dataset.

The file names the journal that it was made from, so a journal left behind after the rename is known to be
obsolete. A journal names the file that it continues or replaces, so it is never applied to another.
"""

import contextlib
import hashlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xxhash

from lowdata_gym.core import LowDataError, Transitions
from lowdata_gym.data.blocks import Block, empty_block, join_blocks
from lowdata_gym.data.hdf5 import write as hdf5_write
from lowdata_gym.data.hdf5.access import opened
from lowdata_gym.data.hdf5.read import Stored
from lowdata_gym.data.header import Header
from lowdata_gym.data.recording import rows
from lowdata_gym.data.recording.constants import with_constants
from lowdata_gym.data.recording.journal import Journal, journal_path
from lowdata_gym.data.replacing import ANYONE, replacing


def has_unsaved_rows(path: Path | None, journal: Journal) -> bool:
    """Whether the journal holds rows that the file at `path` does not."""
    stored = _stored(path)
    obsolete = stored is not None and journal.settings is not None and stored.journal == journal.settings["id"]
    return not obsolete and journal.has_rows()


def is_unfinished(path: Path, journal: Journal) -> bool:
    """Whether the dataset at `path` must be read from its journal. One with no rows displaces no file."""
    return has_unsaved_rows(path, journal) or (journal.settings is not None and not path.exists())


def is_vacant(path: Path) -> bool:
    """Whether nothing is at `path`, but at most a recording that ended before its first row."""
    return not path.exists() or ((stored := _stored(path)) is not None and stored.count == 0 and bool(stored.journal))


def fingerprint(path: Path | None) -> str | None:
    """What tells the file at `path` from any other; None if there is none."""
    if path is None or not path.exists():
        return None
    if (stored := _stored(path)) is not None:
        return str(stored.digest)
    hasher: Any = xxhash.xxh3_128
    with path.open("rb") as file:
        return str(hashlib.file_digest(file, hasher).hexdigest())


def require_whole(path: Path | None, journal: Journal, reading: bool = False) -> list[str]:
    """Raise unless the journal has its tail, and the file is the one that it began beside. Gives any notes.

    A journal of version 1 does not say which file it was to replace. It is read beside any, and replaces none.
    """
    if journal.fault:
        raise LowDataError(journal.fault)
    assert journal.settings is not None
    base, found = journal.settings["base"], fingerprint(path)
    if base is not None and found != base:
        raise LowDataError(
            f"{journal.path} continues {'another version of ' if found else ''}{path}, which holds the earlier rows; "
            "put that file back."
        )
    if found is None or found == journal.settings.get("replaces", base):
        return []
    clash = (
        f"{path} and the unfinished recording in {journal.path} hold different data, and the recording does not know "
        "that file. Both are kept; move the file to another name to use each."
    )
    if reading and "replaces" not in journal.settings:
        return [f"These are the recording's rows. {clash}"]
    raise LowDataError(clash)


def gathered(path: Path | None, journal: Journal) -> Transitions:
    """The rows of an unfinished recording. No row is written, so it works on a full disk."""
    notes, header = require_whole(path, journal, reading=True), stored_header(journal)
    if notes:
        header.metadata["notes"] = [*header.metadata.get("notes", ()), *notes]
    return Transitions(**join_blocks(list(_blocks(path, journal)) or [empty_block(header)]), **vars(header))


def finish(path: Path, journal: Journal, permissions: int = ANYONE) -> None:
    """Turn an unfinished recording into a plain file, and only then drop its journal."""
    require_whole(path, journal)
    assert journal.settings is not None
    count = journal.settings["base_rows"] + journal.extent()[0]
    with replacing(path, journal_path(path, "-partial"), permissions) as partial:
        hdf5_write.write(partial, stored_header(journal), count, lambda: _blocks(path, journal), journal.settings["id"])
    journal.remove()


def stored_header(journal: Journal) -> Header:
    """The header of the recording in a journal."""
    assert journal.settings is not None
    return Header.from_texts(journal.settings["header"])


def _stored(path: Path | None) -> Stored | None:
    """The description of the file, if it is a whole one of ours."""
    if path is not None and path.is_file():
        with contextlib.suppress(LowDataError), opened(path) as file:
            return Stored(file)
    return None


def _blocks(path: Path | None, journal: Journal) -> Iterator[Block]:
    assert journal.settings is not None
    base = _base_blocks(path) if path is not None and journal.settings["base"] is not None else ()
    blocks = itertools.chain(base, rows.blocks(stored_header(journal), journal.batches()))
    return with_constants(blocks, journal.settings.get("constants", {}))


def _base_blocks(path: Path) -> Iterator[Block]:
    with opened(path) as file:
        yield from Stored(file).blocks()
