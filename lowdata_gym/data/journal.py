"""The SQLite journal beside a file: where rows are safe while they are recorded, and the writer's lock."""

import contextlib
import errno
import json
import os
import sqlite3
import weakref
import zlib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from lowdata_gym.core import LowDataError
from lowdata_gym.data.header import FORMAT_VERSION, require_known_version

_INSERT = "INSERT OR REPLACE INTO rows VALUES (?, ?, ?)"
_BATCH_ROWS, _BATCH_BYTES = 16_384, 2**22
_LOG_BYTES = 2**24

_open: "weakref.WeakValueDictionary[tuple[int, Path | None], Journal]" = weakref.WeakValueDictionary()


def journal_path(path: Path) -> Path:
    """Where the journal of a file lies."""
    return path.with_name(path.name + ".journal")


class Journal:
    """The journal of the file at `path`, locked against every other user. With no path, it is in memory.

    Attributes:
        settings: What `begin` was last given, or None while the journal holds no recording.
    """

    def __init__(self, path: Path | None, row_bytes: int = 0, sync: bool = False) -> None:
        self.path = path and journal_path(path)
        if path is not None and not path.parent.is_dir():
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path.parent))
        # A commit writes whole pages, so small rows want small pages.
        page = min(max(1024, 1 << (2 * row_bytes).bit_length()), 16_384)
        with self._translated():
            self._db = sqlite3.connect(
                self.path or ":memory:", 0.2, isolation_level=None, check_same_thread=False
            )
            weakref.finalize(self, _release, self._db, os.getpid())
            try:
                self._db.executescript(
                    f"PRAGMA trusted_schema = OFF; PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = {page};"
                    f"PRAGMA synchronous = {'FULL' if sync else 'NORMAL'}; PRAGMA fullfsync = {sync};"
                    f"PRAGMA wal_autocheckpoint = {_LOG_BYTES // page}; BEGIN EXCLUSIVE; COMMIT;"
                )
                self.settings = self._stored_settings()
            except BaseException:
                self._db.close()
                raise
        self._execute = self._db.cursor().execute
        _open[os.getpid(), path] = self

    @staticmethod
    def held_here(path: Path) -> "Journal | None":
        """The journal of `path`, if this process is recording into it."""
        journal = _open.get((os.getpid(), path))
        return journal if journal is not None and journal.settings is not None else None

    def begin(self, settings: dict[str, Any]) -> None:
        """Drop any rows, and start a recording that `settings` describes."""
        with self._transaction():
            self._execute("DROP TABLE IF EXISTS rows")
            self._execute("CREATE TABLE rows (key INTEGER PRIMARY KEY, row BLOB, crc INTEGER)")
            self._execute(
                "CREATE TABLE IF NOT EXISTS settings (key INTEGER PRIMARY KEY, json BLOB, crc INTEGER)"
            )
            self.update(settings)
        with self._translated():
            self._db.execute("PRAGMA journal_mode = WAL").fetchall()

    def update(self, settings: dict[str, Any]) -> None:
        """Replace the settings."""
        text = json.dumps(settings | {"format_version": FORMAT_VERSION}).encode()
        with self._translated():
            self._execute("INSERT OR REPLACE INTO settings VALUES (0, ?, ?)", (text, zlib.crc32(text)))
        self.settings = settings

    def add(self, rows: Sequence[tuple[int, bytes]]) -> None:
        """Commit keyed rows, all or none. Adding a row again changes nothing."""
        if len(rows) != 1:
            with self._transaction():
                self._db.executemany(_INSERT, [(key, row, zlib.crc32(row) ^ key) for key, row in rows])
            return
        key, row = rows[0]
        try:
            self._execute(_INSERT, (key, row, zlib.crc32(row) ^ key))
        except sqlite3.Error as error:
            raise self._explained(error) from error

    def extent(self) -> tuple[int, int]:
        """The number of rows, and the largest key (-1 if there is none)."""
        with self._translated():
            count = self._db.execute("SELECT count(*) FROM rows").fetchone()[0]
            return count, self._db.execute("SELECT coalesce(max(key), -1) FROM rows").fetchone()[0]

    def batches(self) -> Iterator[tuple[Sequence[int], Sequence[bytes]]]:
        """The keys and rows in key order, a few megabytes at a time."""
        with self._translated(), contextlib.closing(self._db.cursor()) as cursor:
            cursor.execute("SELECT key, row, crc FROM rows ORDER BY key")
            while batch := cursor.fetchmany(1):
                batch += cursor.fetchmany(min(_BATCH_ROWS, _BATCH_BYTES // len(batch[0][1]) + 1))
                keys, rows, _ = zip(*batch, strict=True)
                if any(zlib.crc32(row) ^ key != crc for key, row, crc in batch):
                    raise sqlite3.DatabaseError("a row does not match its checksum")
                yield keys, rows

    def close(self) -> None:
        """Release the lock. A journal that holds no recording is removed."""
        if self.settings is None:
            self.remove()
        self._db.close()
        self.settings = None

    def remove(self) -> None:
        """Delete the journal; where the system allows, while still holding its lock."""
        if os.name != "posix":
            self._db.close()
        if self.path is not None:
            for suffix in ("-wal", "-journal", ""):
                Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        self._db.close()
        self.settings = self.path = None

    def _stored_settings(self) -> dict[str, Any] | None:
        if not self._db.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]:
            return None
        text, crc = self._db.execute("SELECT json, crc FROM settings").fetchone()
        if zlib.crc32(text) != crc:
            raise sqlite3.DatabaseError("its settings do not match their checksum")
        settings: dict[str, Any] = json.loads(text)
        require_known_version(self.path, settings["format_version"])
        return settings

    @contextlib.contextmanager
    def _transaction(self) -> Iterator[None]:
        with self._translated(), self._db:
            self._execute("BEGIN")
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
            return BlockingIOError(
                errno.EAGAIN, "Another writer is using this recording; close it first", path
            )
        if name.startswith(("SQLITE_CANTOPEN", "SQLITE_READONLY", "SQLITE_PERM")):
            return PermissionError(errno.EACCES, "The journal cannot be opened for writing", path)
        if name.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            code = errno.ENOSPC if name == "SQLITE_FULL" else errno.EIO
            return OSError(code, f"The journal cannot grow ({error}); the earlier rows are safe", path)
        if isinstance(error, sqlite3.ProgrammingError):
            return LowDataError("The recording is closed; open another with mode='append'.")
        return LowDataError(f"{path} is damaged: {error}.")


def _release(db: sqlite3.Connection, owner: int) -> None:
    if os.getpid() == owner:  # a forked child must not checkpoint its parent's journal
        db.close()
