"""Replacing a file so that a crash leaves the old one or the new one."""

import contextlib
import os
import stat
from collections.abc import Iterator
from pathlib import Path

OWNER_ONLY, ANYONE = 0o600, 0o666


@contextlib.contextmanager
def replacing(path: Path, partial: Path, permissions: int = ANYONE) -> Iterator[Path]:
    """The temporary file `partial`, which replaces `path` once it is whole and on the disk, or else is removed.

    It takes the old file's access rights; a new file has `permissions`, less the umask.
    """
    try:
        partial.unlink(missing_ok=True)
        partial.touch(OWNER_ONLY if path.exists() else permissions, exist_ok=False)
        yield partial
        _sync(partial, os.O_RDWR)
        if path.exists():
            _copy_access(path, partial)
        partial.replace(path)
        if os.name == "posix":
            _sync(path.parent, os.O_RDONLY)
    finally:
        partial.unlink(missing_ok=True)


def _copy_access(old: Path, new: Path) -> None:
    """Give a file another's owner, group and mode. A group that is not the old one gets no rights."""
    before = old.stat()
    for owner, group in ((-1, before.st_gid), (before.st_uid, -1)) if os.name == "posix" else ():
        with contextlib.suppress(OSError):
            os.chown(new, owner, group)
    new.chmod(stat.S_IMODE(before.st_mode) & ~(0 if new.stat().st_gid == before.st_gid else stat.S_IRWXG))


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
