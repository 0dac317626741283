"""The journal's newest rows, in a plain file that each step appends to.

One system call makes a row safe from a crash. An SQLite commit would take six times as long, which is more
than a step of most environments. The first record is a token, which the journal names.
"""

import os
import struct
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from lowdata_gym.data.replacing import OWNER_ONLY

_HEAD = struct.Struct("<qIII")  # the key, the row's size twice, and its CRC-32 seeded with the key
_TOKEN_KEY = 2**63 - 1


class Tail:
    """Keyed rows, in `rows` and in the file at `path` if there is one.

    Attributes:
        token: What ties it to one state of one journal. It is empty in version 1.
        size: The bytes of the token and the rows.
        fault: "is missing" or "is damaged", if the file that was opened is.
    """

    def __init__(self, path: Path | None, sync: bool) -> None:
        self.path, self._sync = path, sync
        self._file: Any = None
        self.rows: dict[int, bytes] = {}
        self.size = 0
        self.fault: str | None = "is missing"
        if path is not None and path.exists():
            self.fault = None if self._parse(path.read_bytes()) else "is damaged: a row does not match its checksum"
        self.token = self.rows.pop(_TOKEN_KEY, b"").decode()

    def _parse(self, content: bytes) -> bool:
        """Take the whole rows. A crash can cut the last one short, and a power cut can leave zeros for it."""
        end = len(content.rstrip(b"\0"))
        while self.size + _HEAD.size <= end:
            key, size, again, crc = _HEAD.unpack_from(content, self.size)
            stop = self.size + _HEAD.size + size
            row = content[self.size + _HEAD.size : stop]
            if size != again or checksum(key, row) != crc:
                return bool(size == again and stop > end)
            self.rows[key], self.size = row, stop
        return True

    def add(self, rows: Mapping[int, bytes]) -> None:
        """Append rows, all or none."""
        content = b"".join([_record(key, row) for key, row in rows.items()])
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
        self.rows |= rows

    def restart(self, token: str) -> None:
        """Drop the rows, and take a new token. The old one stays until then, so the file is never without one."""
        record = _record(_TOKEN_KEY, token.encode())
        if self.path is not None:
            self.path.touch(OWNER_ONLY)
            with self.path.open("r+b") as file:
                file.truncate(len(record) if self.token else 0)
                file.write(record)
                file.flush()
                os.fsync(file.fileno())
            self._file = self._file or self.path.open("ab", buffering=0)
        self.token, self.rows, self.size, self.fault = token, {}, len(record), None

    def close(self) -> None:
        if self._file is not None:
            self._file.close()
        self._file = None


def _record(key: int, row: bytes) -> bytes:
    size = len(row)
    return _HEAD.pack(key, size, size, checksum(key, row)) + row


def checksum(key: int, content: bytes) -> int:
    """The CRC-32 of some bytes and the key that they are stored under."""
    return zlib.crc32(content, key & 0xFFFFFFFF ^ key >> 32)
