"""The journal beside a file: where rows are safe while they are recorded, and the writer's lock.

It is an SQLite database of runs of consecutive rows, and a `Tail` of the rows since its last commit.
"""

import contextlib
import errno
import heapq
import json
import os
import sqlite3
import weakref
from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from lowdata_gym.core import Array, LowDataError
from lowdata_gym.data.header import FORMAT_VERSION, require_known_version
from lowdata_gym.data.tail import Tail, checksum

_BATCH_BYTES = 2**20

Run = tuple[int, int, bytes, int]
"""The first key, the number of rows, their bytes end to end, and a checksum."""

_open: "weakref.WeakValueDictionary[tuple[int, Path | None], Journal]" = weakref.WeakValueDictionary()


def journal_path(path: Path) -> Path:
    """Where the journal of a file lies."""
    return path.with_name(path.name + ".journal")


class Journal:
    """The journal of the file at `path`, locked against every other user. With no path, it is in memory.

    Attributes:
        settings: What `begin` was last given, or None while the journal holds no recording.
    """

    def __init__(self, path: Path | None, sync: bool = False) -> None:
        self.path = path and journal_path(path)
        if path is not None and not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path.parent))
        with self._translated():
            self._db = sqlite3.connect(
                self.path or ":memory:", timeout=0.2, isolation_level=None, check_same_thread=False
            )
            try:
                self._db.executescript(
                    "PRAGMA trusted_schema = OFF; PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = FULL;"
                    "PRAGMA page_size = 8192; BEGIN EXCLUSIVE; COMMIT;"
                )
                self.settings = self._stored_settings()
                self._tail = Tail(self.path and Path(f"{self.path}-tail"), sync)
            except BaseException:
                self._db.close()
                raise
        weakref.finalize(self, _release, self._db, self._tail, os.getpid())
        _open[os.getpid(), path] = self

    @staticmethod
    def held_here(path: Path) -> "Journal | None":
        """The journal of `path`, if this process is recording into it."""
        journal = _open.get((os.getpid(), path))
        return journal if journal is not None and journal.settings is not None else None

    def begin(self, settings: dict[str, Any]) -> None:
        """Drop any rows, and start a recording that `settings` describes."""
        self._tail.clear()
        with self._transaction():
            self._db.execute("DROP TABLE IF EXISTS runs")
            self._db.execute("CREATE TABLE runs (key INTEGER PRIMARY KEY, count INTEGER, rows BLOB, crc INTEGER)")
            self._db.execute("CREATE TABLE IF NOT EXISTS settings (key INTEGER PRIMARY KEY, json BLOB, crc INTEGER)")
            self.update(settings)

    def settle(self) -> None:
        """Commit the tail's rows to the database, and empty it."""
        runs = self._tail_runs()
        with self._transaction():
            self._db.executemany("INSERT INTO runs VALUES (?, ?, ?, ?)", runs)
        self._tail.clear()

    def update(self, settings: dict[str, Any]) -> None:
        """Replace the settings."""
        text = json.dumps(settings | {"format_version": FORMAT_VERSION}).encode()
        with self._translated():
            self._db.execute("INSERT OR REPLACE INTO settings VALUES (0, ?, ?)", (text, checksum(0, text)))
        self.settings = settings

    def add(self, rows: Sequence[tuple[int, bytes]]) -> None:
        """Make keyed rows safe, all or none. Adding the latest rows again changes nothing."""
        if self.settings is None:
            raise LowDataError("The recording is closed; open another with mode='append'.")
        tail = self._tail
        # Large rows wait for a larger batch, since each commit waits for the disk.
        if (
            tail.size > _BATCH_BYTES
            and (len(tail.rows) > 500 or tail.size > 8 * _BATCH_BYTES)
            and rows
            and rows[0][0] not in tail.rows
        ):
            self.settle()
        tail.add(rows)

    def extent(self) -> tuple[int, int]:
        """The number of rows, and the first key of the last run (-1 if there is none)."""
        with self._translated():
            count, last = self._db.execute("SELECT total(count), coalesce(max(key), -1) FROM runs").fetchone()
        runs = self._tail_runs()
        return int(count) + sum(run[1] for run in runs), max([last, *(run[0] for run in runs)])

    def batches(self) -> Iterator[tuple[Array, bytes]]:
        """Keys in order, with their rows end to end, about a megabyte at a time."""
        keys, parts, size = [], [], 0
        with self._translated(), contextlib.closing(self._db.execute("SELECT * FROM runs ORDER BY key")) as stored:
            for key, count, rows, crc in heapq.merge(stored, self._tail_runs()):
                if checksum(key + count, rows) != crc:
                    raise sqlite3.DatabaseError("some rows do not match their checksum")
                keys.append(np.arange(key, key + count))
                parts.append(rows)
                if (size := size + len(rows)) > _BATCH_BYTES:
                    yield np.concatenate(keys), b"".join(parts)
                    keys, parts, size = [], [], 0
        if parts:
            yield np.concatenate(keys), b"".join(parts)

    def _tail_runs(self) -> list[Run]:
        """The tail's rows; none if a crash came between their commit and the emptying of the tail."""
        rows, keys = self._tail.rows, sorted(self._tail.rows)
        with self._translated():
            if not keys or self._db.execute("SELECT 1 FROM runs WHERE key = ?", keys[:1]).fetchall():
                return []
        cuts = [0, *(np.flatnonzero(np.diff(keys) != 1) + 1).tolist(), len(keys)]
        joined = ((keys[a], b - a, b"".join(map(rows.__getitem__, keys[a:b]))) for a, b in pairwise(cuts))
        return [(key, count, content, checksum(key + count, content)) for key, count, content in joined]

    def close(self) -> None:
        """Release the lock. A journal that holds no recording is removed."""
        if self.settings is None:
            self.remove()
        _release(self._db, self._tail, os.getpid())
        self.settings = self.path = None

    def remove(self) -> None:
        """Delete the journal; where the system allows, while still holding its lock."""
        if os.name != "posix":
            _release(self._db, self._tail, os.getpid())
        for suffix in ("-tail", "-journal", "") if self.path else ():
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        _release(self._db, self._tail, os.getpid())
        self.settings = self.path = None

    def _stored_settings(self) -> dict[str, Any] | None:
        if not self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return None
        text, crc = self._db.execute("SELECT json, crc FROM settings").fetchone()
        if checksum(0, text) != crc:
            raise sqlite3.DatabaseError("its settings do not match their checksum")
        settings: dict[str, Any] = json.loads(text)
        require_known_version(self.path, settings["format_version"])
        return settings

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._translated(), self._db:
            self._db.execute("BEGIN")
            yield

    @contextlib.contextmanager
    def _translated(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, TypeError, UnicodeDecodeError) as error:  # damage can change a value's type
            raise self._explained(error) from error

    def _explained(self, error: Exception) -> Exception:
        name, path = getattr(error, "sqlite_errorname", ""), str(self.path)
        if name.startswith("SQLITE_BUSY"):
            return BlockingIOError(errno.EAGAIN, "Another writer is using this recording; close it first", path)
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
            return PermissionError(errno.EACCES, "The journal cannot be opened for writing", path)
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            code = errno.ENOSPC if name == "SQLITE_FULL" else errno.EIO
            return OSError(code, f"The journal cannot grow ({error}); the earlier rows are safe", path)
        if isinstance(error, sqlite3.ProgrammingError):
            return LowDataError("The recording is closed; open another with mode='append'.")
        return LowDataError(f"{path} is damaged: {error}.")


def _release(db: sqlite3.Connection, tail: Tail, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must leave its parent's journal alone
        tail.close()
        db.close()
