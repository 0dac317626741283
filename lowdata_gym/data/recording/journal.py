"""The journal beside a file: where rows are safe while they are recorded.

It is an SQLite database of runs of consecutive rows, and a `Tail` of the rows since its last commit. Each commit
names the tail's next token, and the token of the tail that it took in. Any other tail is not this journal's.
"""

import contextlib
import errno
import heapq
import json
import os
import shutil
import sqlite3
import threading
import uuid
import weakref
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from lowdata_gym.core import Array, LowDataError
from lowdata_gym.data.header import require_known_version
from lowdata_gym.data.recording.lock import Lock, busy
from lowdata_gym.data.recording.tail import Tail, checksum
from lowdata_gym.data.replacing import OWNER_ONLY

JOURNAL_VERSION = 2
CLOSED = "The recording is closed; open another with mode='append'."
_BATCH_BYTES = 2**20

Run = tuple[int, int, bytes, int]
"""The first key, the number of rows, their bytes end to end, and a checksum."""

_open: weakref.WeakValueDictionary[tuple[int, Path | None], Journal] = weakref.WeakValueDictionary()


def journal_path(path: Path, part: str = "") -> Path:
    """Where the journal of a file lies; or its "-tail", its "-lock", or the "-partial" file that is being written."""
    return path.with_name(f"{path.name}.journal{part}")


def has_journal(path: Path) -> bool:
    """Whether any part of a journal that can hold rows lies beside a file."""
    return journal_path(path).exists() or journal_path(path, "-tail").exists()


class Journal:
    """The journal of the file at `path`, locked against every other user. With no path, it is in memory.

    Attributes:
        settings: What describes the recording that it holds, or None.
        deferred: The settings that will hold from the next row on, or None.
        mutex: What threads that share it must hold.
    """

    def __init__(self, path: Path | None, sync: bool = False) -> None:
        if path is not None and not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path.parent))
        self.path = path and journal_path(path)
        self.settings: dict[str, Any] | None = None
        self.deferred: dict[str, Any] | None = None
        self.mutex = threading.RLock()
        self.lock = Lock(path and journal_path(path, "-lock"))
        self._handles: list[Any] = []
        self._release = weakref.finalize(self, _release, self.lock, self._handles)
        try:
            self._tail = Tail(path and journal_path(path, "-tail"), sync)
            self._handles.append(self._tail)
            if self.path is not None and self.path.exists():
                self._connect()
                self.settings = self._stored_settings()
        except BaseException:
            self._release()
            raise
        _open[os.getpid(), path] = self

    @staticmethod
    def held_here(path: Path) -> Journal | None:
        """The journal of `path`, if this process is recording into it."""
        journal = _open.get((os.getpid(), path))
        return journal if journal is not None and journal.settings is not None else None

    def begin(self, settings: dict[str, Any]) -> None:
        """Drop whatever it holds, and start a recording that `settings` describes."""
        self._delete()
        self._tail.restart(token := uuid.uuid4().hex)
        self._connect()
        with self._transaction():
            self._db.execute("CREATE TABLE runs (key INTEGER PRIMARY KEY, count INTEGER, rows BLOB, crc INTEGER)")
            self._db.execute("CREATE TABLE settings (key INTEGER PRIMARY KEY, json BLOB, crc INTEGER)")
            self._store(settings := settings | {"tail": token})
        self.settings = settings

    def defer(self, settings: dict[str, Any]) -> None:
        """Change nothing until the next row, and then take these settings. With a new id, they drop the old rows."""
        self.deferred = settings

    def update(self, **changes: Any) -> None:
        """Change some settings."""
        if self.deferred is not None:
            self.deferred |= changes
            return
        assert self.settings is not None
        self._store(self.settings | changes)
        self.settings |= changes

    def add(self, rows: Mapping[int, bytes]) -> None:
        """Make keyed rows safe, all or none. Adding the latest rows again changes nothing."""
        tail = self._tail
        if self.settings is None:
            raise LowDataError(CLOSED)
        if self.deferred is not None:
            self._commit(self.deferred, rows)
            self.deferred = None
            return
        # Large rows wait for a larger batch, since each commit waits for the disk.
        full = tail.size > _BATCH_BYTES and (len(tail.rows) > 500 or tail.size > 8 * _BATCH_BYTES)
        if full and tail.rows.keys().isdisjoint(rows):
            self._commit(self.settings, {})
        tail.add(rows)

    def _commit(self, settings: dict[str, Any], rows: Mapping[int, bytes]) -> None:
        """In one transaction, take `settings`, the tail's rows and `rows`. Then empty the tail."""
        assert self.settings is not None
        continued, old = settings["id"] == self.settings["id"], self._tail.token
        runs = [*(self._tail_runs() if continued else ()), *_runs(rows)]
        settings = settings | {"tail": uuid.uuid4().hex, "committed_tail": old}
        for file in (self.path, self._tail.path) if self.deferred is not None else ():
            if file is not None and file.exists():
                file.chmod(OWNER_ONLY)
        with self._transaction():
            if not continued:
                self._db.execute("DELETE FROM runs")
            self._db.executemany("INSERT OR REPLACE INTO runs VALUES (?, ?, ?, ?)", runs)
            self._store(settings)
        self.settings = settings
        self._tail.restart(settings["tail"])
        if not old:  # or an emptied file would pass for that tail
            self._store(settings | {"committed_tail": None})

    @property
    def fault(self) -> str | None:
        """Why the newest rows cannot be read, if so."""
        tail, settings = self._tail, self.settings
        if settings is None:
            orphan = f"{tail.path} holds rows, and {self.path} is missing; put it back, or delete the tail."
            return orphan if tail.rows else None
        ours = tail.token in (settings.get("tail", ""), settings.get("committed_tail"))
        if tail.fault is None and ours:
            return None
        fault = tail.fault or "is not the one that this journal was left with"
        return (
            f"{tail.path}, which holds the newest rows, {fault}. Put the right one back, or keep only the earlier "
            "rows with `lowdata recover --without-tail`."
        )

    def forget_tail(self) -> None:
        """If the tail is at fault, read only the rows before its damage, or none of another journal's.

        A copy of it is set aside, since the journal's end removes it.
        """
        tail = self._tail
        if self.settings is None or not self.fault:
            return
        if tail.path is not None and tail.path.exists():
            shutil.copy(tail.path, f"{tail.path}-set-aside-{uuid.uuid4().hex[:8]}")
        if tail.token != (token := self.settings.get("tail", "")):
            tail.token, tail.rows = token, {}
        tail.fault = None

    def has_rows(self) -> bool:
        """Whether it holds a row, or may have held one in a part that is at fault."""
        return self.fault is not None or (self.settings is not None and self.extent()[0] > 0)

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
        """The tail's rows; none if a crash or an interrupt came between their commit and the emptying of the tail."""
        assert self.settings is not None
        rows = self._tail.rows
        if not rows or self._tail.token != self.settings.get("tail", ""):
            return []
        with self._translated():
            committed = self._db.execute("SELECT 1 FROM runs WHERE key = ?", [min(rows)]).fetchall()
        return [] if committed else _runs(rows)

    def close(self) -> None:
        """Release the lock. What is left of a journal with no recording is removed."""
        try:
            if self._release.alive and self.settings is None and not self.fault:
                self._delete()
        finally:
            self._release()
            self.settings = self.deferred = None

    def remove(self) -> None:
        """Delete the journal, and release the lock."""
        self._delete()
        self.close()

    def _delete(self) -> None:
        for handle in self._handles:
            handle.close()
        # The tail goes first, which is harmless: a file that has taken a journal's rows names it.
        for part in ("-partial", "-tail", "-journal", "") if self.path else ():
            Path(f"{self.path}{part}").unlink(missing_ok=True)
        self.settings, self._tail.token, self._tail.rows = None, "", {}

    def _connect(self) -> None:
        if self.path is not None and not self.path.exists():
            self.path.touch(OWNER_ONLY)
        with self._translated():
            self._db = sqlite3.connect(
                self.path or ":memory:", timeout=0.2, isolation_level=None, check_same_thread=False
            )
            self._handles.append(self._db)
            self._db.executescript(
                "PRAGMA trusted_schema = OFF; PRAGMA synchronous = FULL; PRAGMA page_size = 8192;"
                "PRAGMA journal_mode = PERSIST;"
            )

    def _store(self, settings: dict[str, Any]) -> None:
        text = json.dumps(settings | {"format_version": JOURNAL_VERSION}).encode()
        with self._translated():
            self._db.execute("INSERT OR REPLACE INTO settings VALUES (0, ?, ?)", (text, checksum(0, text)))

    def _stored_settings(self) -> dict[str, Any] | None:
        with self._translated():
            if not self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
                return None
            text, crc = self._db.execute("SELECT json, crc FROM settings").fetchone()
            if checksum(0, text) != crc:
                raise sqlite3.DatabaseError("its settings do not match their checksum")
        settings: dict[str, Any] = json.loads(text)
        require_known_version(self.path, settings["format_version"], JOURNAL_VERSION)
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
            raise _explained(error, str(self.path)) from error


def _runs(rows: Mapping[int, bytes]) -> list[Run]:
    keys = sorted(rows)
    cuts = [0, *(np.flatnonzero(np.diff(keys) != 1) + 1).tolist(), len(keys)] if keys else []
    joined = ((keys[a], b - a, b"".join(map(rows.__getitem__, keys[a:b]))) for a, b in pairwise(cuts))
    return [(key, count, content, checksum(key + count, content)) for key, count, content in joined]


def _explained(error: Exception, path: str) -> Exception:
    name = getattr(error, "sqlite_errorname", "")
    if name.startswith("SQLITE_BUSY"):
        return busy(path)
    if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
        return PermissionError(errno.EACCES, "The journal cannot be opened for writing", path)
    if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
        code = errno.ENOSPC if name == "SQLITE_FULL" else errno.EIO
        return OSError(code, f"The journal cannot grow ({error}); the earlier rows are safe", path)
    undo = Path(f"{path}-journal")
    advice = "" if undo.exists() else f" If it was moved here, bring {undo.name} too, which undoes a broken commit."
    return LowDataError(f"{path} is damaged: {error}.{advice}")


def _release(lock: Lock, handles: list[Any]) -> None:
    if not lock.inherited:  # a forked child must leave its parent's journal alone
        for handle in handles:
            handle.close()
        lock.release()
