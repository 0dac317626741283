"""`benchmark`: every algorithm on the same datasets, as the data shrinks."""

import contextlib
import functools
import hashlib
import inspect
import math
import os
import platform
import re
import sys
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lowdata_gym.benchmarking import ledger, worker
from lowdata_gym.benchmarking.code import portable
from lowdata_gym.benchmarking.registry import pairings
from lowdata_gym.benchmarking.tasks.task import Task
from lowdata_gym.benchmarking.trial import Job
from lowdata_gym.core import LowDataError, counting_number
from lowdata_gym.core.progress import progress_bar
from lowdata_gym.core.seeds import streams

if TYPE_CHECKING:
    from lowdata_gym.benchmarking.results import Results

MOST_RUNS = 1_000_000
_QUICK_SEEDS = 5
_LIBRARIES = ("lowdata-gym", "gymnasium", "numpy", "scipy", "scikit-learn", "numba")


def benchmark(
    algorithms: Any = None,
    tasks: Any = None,
    sizes: Sequence[int] | None = None,
    seeds: int | None = None,
    *,
    seed: int = 0,
    jobs: int | None = None,
    executor: Executor | None = None,
    time_limit: float | None = None,
    path: str | os.PathLike[str] | None = None,
    resume: bool = False,
    progress: bool | None = None,
) -> "Results":
    """Score algorithms against the truth, on datasets of several sizes.

    Every run has a process apart from this one. A run that raises, returns NaN, overruns or dies is recorded
    as failed, with the reason in `runs.error`. Results depend on neither the workers nor the other algorithms.

    Args:
        algorithms: A dict by name, or a list, of functions, baselines' names and `file.py:function`. Each runs on
            the tasks that its arguments fit. By default, each task's baselines.
        tasks: Names from `lowdata list`, or `Task` objects. By default, one of each kind.
        sizes: The numbers of transitions. By default, each task's own.
        seeds: The number of datasets of each size. By default, each task's own; 5 if nothing at all is named.
        seed: Changes all the datasets.
        jobs: The number of workers; all cores by default.
        executor: Any `concurrent.futures.Executor` to run on instead, such as a Dask client's `get_executor()`.
        time_limit: The seconds that one run may take.
        path: A new folder, in which each run is saved as it ends, and at the end the tables and curves.
        resume: Continue the benchmark in `path`, which must have had the same settings.
        progress: Whether to show progress; by default, on a terminal.
    """
    streams(seed)
    if time_limit is not None and not 0 < time_limit < 1e6:
        raise LowDataError(f"time_limit must be a positive number of seconds, not {time_limit!r}.")
    if resume and path is None:
        raise LowDataError("Resuming needs the folder of the interrupted benchmark.")
    seeds = _QUICK_SEEDS if seeds is None and tasks is None and algorithms is None else seeds
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    jobs = cores if jobs in (None, -1) else counting_number("jobs", jobs, 1024)
    paired, folder = pairings(tasks, algorithms), None if path is None else Path(path).expanduser().resolve()
    crew = worker.Crew(uuid.uuid4().hex, str(Path.cwd()), tuple(sys.path), time_limit)
    with contextlib.ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(jobs))
            worker.hire(crew, min(jobs, 4))
        stack.callback(worker.dismiss, crew)
        settings: dict[str, Any] = {"seed": int(seed), "time_limit": time_limit, "tasks": {}, "versions": _versions()}
        plan = [run for task, named in paired for run in _planned(task, named, sizes, seeds, settings)]
        done = _earlier_runs(folder, settings, resume)
        pending = {
            executor.submit(worker.perform_isolated, crew, job): run for run, job in plan if _key(run) not in done
        }
        stack.callback(lambda: [future.cancel() for future in pending])
        from lowdata_gym.benchmarking.results import Results  # pandas loads while the workers are busy

        with progress_bar("Benchmark", len(plan), progress, done=len(done)) as advance:
            for future in as_completed(pending):
                run = done[_key(pending[future])] = pending[future] | future.result()
                if folder is not None:
                    ledger.append(folder, run)
                advance(run["task"])
    runs = [done[_key(run)] for run, _ in plan]
    results = Results.of(runs, settings)
    if folder is not None:
        ledger.rewrite(folder, runs)
        results.write_report(folder)
    return results


def _planned(
    task: Task,
    named: dict[str, Callable[..., Any]],
    sizes: Sequence[int] | None,
    seeds: int | None,
    settings: dict[str, Any],
) -> Iterator[tuple[ledger.Run, Job]]:
    """A task's runs, each with its job. The task's own settings are added to `settings`."""
    given = task.sizes if sizes is None else [sizes] if isinstance(sizes, int) else sizes
    sizes = sorted({counting_number("a size", size, 100_000_000) for size in given})
    seeds = counting_number("seeds", task.seeds if seeds is None else seeds)
    counting_number("The number of runs", len(sizes) * seeds * len(named), MOST_RUNS)
    references = {size: task.reference(size) for size in sizes}
    settings["tasks"][task.name] = {
        **{name: getattr(task, name) for name in ("version", "kind", "measure", "goal")},
        "sizes": sizes,
        "seeds": seeds,
        "references": [float(f"{reference.value:.9g}") for reference in references.values()],
        "algorithms": {name: _fingerprint(algorithm) for name, algorithm in named.items()},
    }
    pickled, functions = (
        _pickled(f"The task {task.name}", task),
        {name: _pickled(name, f) for name, f in named.items()},
    )
    for size, (value, error, floor) in references.items():
        blank: ledger.Run = dict.fromkeys(ledger.COLUMNS, math.nan)
        blank |= {"error": None, "reference": value, "reference_error": error}
        blank |= {"task": task.name, "size": size, "floor": math.nan if floor is None else floor}
        for seed in range(seeds):
            for name, function in functions.items():
                yield (blank | {"algorithm": name, "seed": seed}, Job(pickled, function, size, seed, settings["seed"]))


def _earlier_runs(folder: Path | None, settings: dict[str, Any], resume: bool) -> dict[tuple[Any, ...], ledger.Run]:
    if folder is None:
        return {}
    if not resume:
        ledger.create(folder, settings)
        return {}
    stored, runs = ledger.read(folder)
    if difference := _difference(stored, settings):
        raise LowDataError(
            f"{folder} was run with other settings: {difference}. Resume with the same, or use a new folder."
        )
    ledger.rewrite(folder, runs)
    return {_key(run): run for run in runs}


def _difference(stored: Any, wanted: Any, where: str = "") -> str:
    if stored == wanted:
        return ""
    if not isinstance(stored, dict) or not isinstance(wanted, dict):
        return (
            f"{where} has changed"
            if "algorithms" in where and stored and wanted
            else f"{where} was {stored}, and is now {wanted}"
        )
    if stored.keys() != wanted.keys():
        return _difference(list(stored), list(wanted), where.replace("algorithms", "the list"))
    return next(filter(None, (_difference(stored[key], wanted[key], f"{where} {key}".strip()) for key in stored)))


def _key(run: ledger.Run) -> tuple[Any, ...]:
    return tuple(run[name] for name in ledger.KEY)


def _pickled(name: str, thing: object) -> bytes:
    try:
        return portable(thing)
    except Exception as error:
        raise LowDataError(
            f"{name} cannot be sent to a worker ({error}); open files and locks inside the function."
        ) from error


def _fingerprint(algorithm: Any) -> str:
    """A digest of an algorithm's code and parameters, so that a changed one is not resumed."""
    return hashlib.sha256(re.sub(r" at 0x\w+", "", _described(algorithm)).encode()).hexdigest()[:16]


def _described(thing: Any) -> str:
    if isinstance(thing, functools.partial):
        return _described(thing.func) + repr((thing.args, thing.keywords))
    if inspect.iscode(thing):
        return repr(
            (thing.co_code, thing.co_names, [_described(c) for c in thing.co_consts if not isinstance(c, frozenset)])
        )
    if inspect.isfunction(thing):
        enclosed = [cell.cell_contents for cell in thing.__closure__ or ()]
        return repr((thing.__module__, _described(thing.__code__), thing.__defaults__, thing.__kwdefaults__, enclosed))
    return repr(thing) if inspect.isclass(thing) else repr((thing, getattr(thing, "__dict__", None)))


def _versions() -> dict[str, str]:
    return {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
