"""The journal's newest rows, in a plain file that each step appends to.

One system call makes a row safe from a crash. An SQLite commit would take six times as long, which is more
than a step of most environments.
"""

import os
import struct
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lowdata_gym.core import LowDataError

_HEAD = struct.Struct("<qIII")  # the key, the row's size twice, and its CRC-32 seeded with the key


class Tail:
    """Keyed rows, in `rows` and in the file at `path` if there is one. `size` counts their bytes."""

    def __init__(self, path: Path | None, sync: bool) -> None:
        self._path, self._sync = path, sync
        self._file: Any = None
        self.rows: dict[int, bytes] = {}
        self.size = 0
        if path is not None and path.exists():
            self._parse(path.read_bytes())

    def _parse(self, content: bytes) -> None:
        """Take the whole rows. A crash can cut the last one short, and a power cut can leave zeros for it."""
        end = len(content.rstrip(b"\0"))
        while self.size + _HEAD.size <= end:
            key, size, again, crc = _HEAD.unpack_from(content, self.size)
            stop = self.size + _HEAD.size + size
            row = content[self.size + _HEAD.size : stop]
            if size != again or checksum(key, row) != crc:
                if size == again and stop > end:
                    return
                raise LowDataError(f"{self._path} is damaged: a row does not match its checksum.")
            self.rows[key], self.size = row, stop

    def add(self, rows: Sequence[tuple[int, bytes]]) -> None:
        """Append rows, all or none."""
        content = b"".join([_HEAD.pack(key, len(row), len(row), checksum(key, row)) + row for key, row in rows])
        if self._file is not None:
            try:
                done = self._file.write(content)
                while done < len(content):
                    done += self._file.write(content[done:])
                if self._sync:
                    os.fsync(self._file.fileno())
            except BaseException:
                self._file.truncate(self.size)
                raise
        self.size += len(content)
        self.rows.update(rows)

    def clear(self) -> None:
        """Start again with no rows."""
        if self._path is not None:
            self._file = self._file or self._path.open("ab", buffering=0)
            self._file.truncate(0)
        self.rows, self.size = {}, 0

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


def checksum(key: int, content: bytes) -> int:
    """The CRC-32 of some bytes and the key that they are stored under."""
    return zlib.crc32(content, key & 0xFFFFFFFF ^ key >> 32)
