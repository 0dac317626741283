"""A process that performs runs, so that an algorithm that hangs or dies takes nothing else with it.

Jobs arrive on its standard input and answers leave on its standard output.
"""

import contextlib
import os
import pickle
import select
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from lowdata_gym.benchmarking.execution.trial import Job, perform

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")}
_ONE_THREAD |= {"VECLIB_MAXIMUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}
"""However many workers there are, since sums can round differently on more threads. The user's own settings win."""
_SERVE = f"import sys; sys.path[:] = sys.argv[1:]; import {__name__} as worker; worker.serve()"


class Session(NamedTuple):
    """What the workers of one benchmark share."""

    name: str
    folder: str
    search_path: tuple[str, ...]
    time_limit: float | None


class Worker:
    """The parent's end of one process."""

    def __init__(self, session: Session) -> None:
        self.session, self._overran = session, False
        self.process: Any = subprocess.Popen(
            [sys.executable, "-c", _SERVE, *dict.fromkeys([*session.search_path, *sys.path])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ONE_THREAD | dict(os.environ),
            cwd=session.folder if Path(session.folder).is_dir() else None,
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )

    def perform(self, job: Job) -> dict[str, Any]:
        """What is known of the run, however it ends."""
        time_limit, found = self.session.time_limit, {}
        limit = threading.Timer(time_limit or 0, self._overrun)
        try:
            pickle.dump(job, self.process.stdin)
            self.process.stdin.flush()
            while True:
                is_last, message = pickle.load(self.process.stdout)
                found.update(message)
                if is_last:
                    return found
                if time_limit is not None:
                    limit.start()
        except EOFError, OSError, ValueError, pickle.UnpicklingError:
            self.stop()
            if self._overran:
                return found | {"seconds": time_limit, "error": f"overran the time limit of {time_limit:g} s"}
            code = self.process.returncode
            cause = signal.strsignal(-code) if code < 0 else f"exit code {code}"
            return found | {"error": f"killed its worker ({cause})"}
        finally:
            limit.cancel()

    def _overrun(self) -> None:
        self._overran = True
        self.kill()

    def kill(self) -> None:
        """End the process and any that it started."""
        if self.process.returncode is None:
            with contextlib.suppress(psutil.Error):
                for child in psutil.Process(self.process.pid).children(recursive=True):
                    with contextlib.suppress(psutil.Error):
                        child.kill()
        self.process.kill()

    def stop(self) -> None:
        """End the process, and release what it held."""
        with contextlib.suppress(OSError):
            self.process.stdin.close()
        self.kill()
        self.process.wait()
        self.process.stdout.close()


def serve() -> None:
    """The worker's end. It answers when a job's algorithm begins, and again with the result."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what an algorithm prints must not mix with the answers
    if hasattr(os, "fork"):
        # A forked helper that kept the answers open would hide this process's death.
        os.register_at_fork(after_in_child=lambda: os.dup2(0, answers.fileno(), inheritable=False))
        _guard(requests.fileno())

    def answer(message: dict[str, Any], is_last: bool = False) -> None:
        sys.stdout.flush()
        pickle.dump((is_last, message), answers)
        answers.flush()

    with contextlib.suppress(EOFError):
        while True:
            answer(perform(pickle.load(requests), answer), is_last=True)


def _guard(requests: int) -> None:
    """Start a process that ends this one's whole group once the parent hangs up, even in the middle of a long call."""
    if child := os.fork():
        os.waitpid(child, 0)
        return
    if not os.fork():  # no child of the worker's, so it outlives what kills those
        hang_up = select.poll()
        hang_up.register(requests, select.POLLHUP)
        hang_up.poll()
        os.killpg(0, signal.SIGKILL)
    os._exit(0)
