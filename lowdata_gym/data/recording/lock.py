"""A lock that only its holder's release, or the end of its process, gives up.

It is `flock`, which belongs to one open file. POSIX record locks, such as SQLite's, are dropped when the process
closes any copy of the file, as a backup of the folder does.
"""

import errno
import os
import sys
import weakref
from pathlib import Path

from lowdata_gym.data.replacing import OWNER_ONLY

_held: weakref.WeakSet[Lock] = weakref.WeakSet()


class Lock:
    """Holds the file at `path`, which exists for that alone. With no path it only notices a fork.

    Attributes:
        inherited: Whether this process is a forked child of the holder. It then holds nothing.
    """

    def __init__(self, path: Path | None) -> None:
        self._path, self.inherited = path, False
        self._descriptor = None if path is None else _acquire(path)
        _held.add(self)

    def release(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is None or self._path is None:
            return
        if sys.platform == "win32":  # which cannot delete an open file
            os.close(descriptor)
            self._path.unlink(missing_ok=True)
            return
        try:
            self._path.unlink(missing_ok=True)
        finally:
            os.close(descriptor)

    def _leave_to_parent(self) -> None:
        """A child's copy of the descriptor would keep the lock after the parent's death."""
        descriptor, self._descriptor, self.inherited = self._descriptor, None, True
        if descriptor is not None:
            os.close(descriptor)


def _acquire(path: Path) -> int:
    while True:
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT, OWNER_ONLY)
        try:
            _lock(descriptor)
            if os.fstat(descriptor).st_nlink:  # else its last holder deleted it after we had opened it
                return descriptor
        except BaseException as error:
            os.close(descriptor)
            raise busy(path) if isinstance(error, BlockingIOError | PermissionError) else error from None
        os.close(descriptor)


def busy(path: object) -> OSError:
    """The refusal of a second user."""
    return BlockingIOError(errno.EAGAIN, "Another writer is using this recording; close it first", str(path))


if sys.platform == "win32":
    import msvcrt

    def _lock(descriptor: int) -> None:
        msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)

else:
    import fcntl

    def _lock(descriptor: int) -> None:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)

    def _after_fork() -> None:
        for lock in list(_held):
            lock._leave_to_parent()

    os.register_at_fork(after_in_child=_after_fork)
