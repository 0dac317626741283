"""Replacing a file so that a crash leaves the old one or the new one."""

import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

OWNER_ONLY = 0o600


@contextlib.contextmanager
def replacing(path: Path, partial: Path) -> Iterator[Path]:
    """The temporary file `partial`, which replaces `path` once it is whole and on the disk, or else is removed."""
    try:
        partial.unlink(missing_ok=True)
        partial.touch(OWNER_ONLY if path.exists() else 0o666, exist_ok=False)
        yield partial
        _sync(partial, os.O_RDWR)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
        if os.name == "posix":
            _sync(path.parent, os.O_RDONLY)
    finally:
        partial.unlink(missing_ok=True)


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
