"""A process that performs runs, so that an algorithm that hangs or dies takes nothing else with it.

Jobs arrive on its standard input and answers leave on its standard output. Any executor, local or not, only
calls `perform_isolated`, which borrows such a process on its own machine.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from lowdata_gym.benchmarking.trial import Job, perform

_ONE_THREAD = {f"{name}_NUM_THREADS": "1" for name in ("OMP", "OPENBLAS", "MKL", "BLIS", "NUMBA", "NUMEXPR")}
_ONE_THREAD |= {"VECLIB_MAXIMUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}
"""However many workers there are, since sums can round differently on more threads. The user's own settings win."""
_IDLE_SECONDS = 20
_SERVE = "import sys; sys.path[:] = sys.argv[1:]; import lowdata_gym.benchmarking.worker as w; w.serve()"


class Crew(NamedTuple):
    """What the workers of one benchmark share."""

    name: str
    folder: str
    search_path: tuple[str, ...]
    time_limit: float | None


class Worker:
    """The parent's end of one process."""

    def __init__(self, crew: Crew) -> None:
        self.crew, self.is_free, self._overran = crew, True, False
        self.process: Any = subprocess.Popen(
            [sys.executable, "-c", _SERVE, *dict.fromkeys([*crew.search_path, *sys.path])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=_ONE_THREAD | dict(os.environ),
            cwd=crew.folder if Path(crew.folder).is_dir() else None,
            start_new_session=True,  # Ctrl-C is for the parent to handle
        )
        self.idle = threading.Timer(_IDLE_SECONDS, _retire, [self])

    def perform(self, job: Job) -> dict[str, Any]:
        limit = threading.Timer(self.crew.time_limit or 0, self._overrun)
        try:
            pickle.dump(job, self.process.stdin)
            self.process.stdin.flush()
            while (answer := pickle.load(self.process.stdout)) is None:
                if self.crew.time_limit is not None:
                    limit.start()
            return dict(answer)
        except (EOFError, OSError, ValueError, pickle.UnpicklingError):
            self.stop()
            if self._overran:
                return {
                    "seconds": self.crew.time_limit,
                    "error": f"overran the time limit of {self.crew.time_limit:g} s",
                }
            code = self.process.returncode
            return {"error": f"killed its worker ({signal.strsignal(-code) if code < 0 else f'exit code {code}'})"}
        finally:
            limit.cancel()

    def _overrun(self) -> None:
        self._overran = True
        self.kill()

    def kill(self) -> None:
        """End the process and any that it started."""
        with contextlib.suppress(psutil.Error):
            for child in psutil.Process(self.process.pid).children(recursive=True):
                child.kill()
        self.process.kill()

    def stop(self) -> None:
        """End the process, and release what it held."""
        self.idle.cancel()
        self.kill()
        self.process.wait()
        for pipe in (self.process.stdin, self.process.stdout):
            with contextlib.suppress(OSError):
                pipe.close()


_workers: list[Worker] = []
_lock = threading.Lock()


def hire(crew: Crew, count: int) -> None:
    """Start workers ahead of their first job."""
    with _lock:
        _workers.extend(Worker(crew) for _ in range(count))


def dismiss(crew: Crew) -> None:
    """End a benchmark's workers on this machine, busy or not."""
    with _lock:
        leaving = [worker for worker in _workers if worker.crew == crew]
        _workers[:] = [worker for worker in _workers if worker.crew != crew]
    for worker in leaving:
        (worker.stop if worker.is_free else worker.kill)()


def perform_isolated(crew: Crew, job: Job) -> dict[str, Any]:
    """Perform a job in a free worker, or in a new one."""
    with _lock:
        _workers[:] = [worker for worker in _workers if worker.process.poll() is None]
        worker = next((worker for worker in _workers if worker.crew == crew and worker.is_free), None)
        if worker is None:
            _workers.append(worker := Worker(crew))
        worker.is_free = False
        worker.idle.cancel()
    answer = worker.perform(job)
    with _lock:
        worker.is_free, worker.idle = True, threading.Timer(_IDLE_SECONDS, _retire, [worker])
        worker.idle.daemon = True
        worker.idle.start()
    return answer


def _retire(worker: Worker) -> None:
    """On another machine, nobody says that the benchmark is over."""
    with _lock:
        if worker.is_free:
            worker.stop()


def serve() -> None:
    """The worker's end. It answers None when a job's algorithm begins, and then the result."""
    requests, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what an algorithm prints must not mix with the answers
    jobs: queue.SimpleQueue[Job] = queue.SimpleQueue()

    def listen() -> None:
        with contextlib.suppress(EOFError, OSError, pickle.UnpicklingError):
            while True:
                jobs.put(pickle.load(requests))
        os._exit(0)  # the parent has gone, perhaps in the middle of a run

    def answer(message: object) -> None:
        sys.stdout.flush()
        pickle.dump(message, answers)
        answers.flush()

    threading.Thread(target=listen, daemon=True).start()
    while True:
        answer(perform(jobs.get(), lambda: answer(None)))
