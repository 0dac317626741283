"""The workers on one machine. Any executor, local or not, only calls `perform_isolated`, which borrows one."""

import threading
from dataclasses import dataclass
from typing import Any

from lowdata_gym.benchmarking.execution.trial import Job
from lowdata_gym.benchmarking.execution.worker import Session, Worker

_IDLE_SECONDS = 20  # on another machine, nobody says that the benchmark is over
_MOST_IDLE = 2  # those of other algorithms, whose turn may come again


@dataclass(eq=False)
class _Member:
    """A worker, and the owner of the jobs that it has had; None before its first."""

    worker: Worker
    owner: str | None = None
    is_free: bool = True
    retirement: threading.Timer | None = None

    def take(self) -> None:
        self.is_free = False
        if self.retirement is not None:
            self.retirement.cancel()


_members: list[_Member] = []
_lock = threading.Lock()


def start(session: Session, count: int) -> None:
    """Start workers ahead of their first job."""
    with _lock:
        _members.extend(_Member(Worker(session)) for _ in range(count))


def shut_down(session: Session) -> None:
    """End a benchmark's workers on this machine, busy or not."""
    with _lock:
        for member in [member for member in _members if member.worker.session == session]:
            if member.is_free:
                _remove(member)
            else:
                member.worker.kill()


def perform_isolated(session: Session, job: Job) -> dict[str, Any]:
    """Perform a job in a free worker that no other algorithm has used, or in a new one."""
    with _lock:
        member = _free_member(session, job.owner)
        member.owner = job.owner
        member.take()
    answer = member.worker.perform(job)
    with _lock:
        member.is_free, member.retirement = True, threading.Timer(_IDLE_SECONDS, _retire, [member])
        member.retirement.daemon = True
        member.retirement.start()
    return answer


def _free_member(session: Session, owner: str) -> _Member:
    for member in [member for member in _members if member.is_free and member.worker.process.poll() is not None]:
        _remove(member)
    free = [member for member in _members if member.worker.session == session and member.is_free]
    for wanted in (owner, None):
        for member in free:
            if member.owner == wanted:
                return member
    if len(free) >= _MOST_IDLE:
        _remove(free[0])
    _members.append(_Member(Worker(session)))
    return _members[-1]


def _remove(member: _Member) -> None:
    member.take()
    member.worker.stop()
    _members.remove(member)


def _retire(member: _Member) -> None:
    with _lock:
        if member.is_free:
            _remove(member)
