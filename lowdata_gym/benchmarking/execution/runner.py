"""`benchmark`: every algorithm on the same datasets, as the data shrinks."""

import contextlib
import os
import sys
import uuid
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lowdata_gym.benchmarking.execution import pool
from lowdata_gym.benchmarking.execution.plan import Plan
from lowdata_gym.benchmarking.execution.worker import Session
from lowdata_gym.benchmarking.registry import Algorithm, Tasks, pairings
from lowdata_gym.benchmarking.reports import ledger
from lowdata_gym.core import LowDataError, counting_number
from lowdata_gym.core.progress import progress_bar
from lowdata_gym.core.seeds import streams

if TYPE_CHECKING:
    from lowdata_gym.benchmarking.reports.results import Results

_QUICK_SEEDS = 5
_STARTED_AHEAD = 4


def benchmark(
    algorithms: Algorithm | Iterable[Algorithm] | Mapping[str, Algorithm] | None = None,
    tasks: Tasks | None = None,
    sizes: Sequence[int] | None = None,
    seeds: int | None = None,
    *,
    seed: int = 0,
    jobs: int | None = None,
    executor: Executor | None = None,
    time_limit: float | None = None,
    path: str | os.PathLike[str] | None = None,
    resume: bool = False,
    leaderboard: bool = False,
    progress: bool | None = None,
) -> "Results":
    """Score algorithms against the truth, on datasets of several sizes.

    Every run has a process apart from this one. A run that raises, returns NaN, overruns or dies is recorded
    as failed, with the reason in `runs.error`. Results depend on neither the workers nor the other algorithms.

    Args:
        algorithms: A dict by name, or a list, of functions, baselines' names and `file.py:function`. Each runs on
            the tasks that its arguments fit. By default, each task's baselines.
        tasks: Names from `lowdata list`, "core" for the core suite, or `Task` objects. By default, one of each kind.
        sizes: The numbers of transitions. By default, each task's own.
        seeds: The number of datasets of each size. By default, each task's own; 5 if nothing at all is named.
        seed: Changes all the datasets: run i then has that of the seed i + 1,000,000 × `seed`.
        jobs: The number of workers; all cores by default.
        executor: Any `concurrent.futures.Executor` to run on instead, such as a Dask client's `get_executor()`.
        time_limit: The seconds that one run may take.
        path: A new folder, in which each run is saved as it ends, and at the end the tables and curves.
        resume: Continue the benchmark in `path`, which must have had the same settings, or fewer seeds.
        leaderboard: Whether the tables and curves in `path` show the leaderboard's baselines too.
        progress: Whether to show progress; by default, on a terminal.

    Examples:
        >>> results = ld.benchmark({"two": lambda data, problem, policy: 2.0}, "sin-evaluation", [100], seeds=2)
        >>> results.summary()["rmse"].round(2).tolist()
        [0.32]
    """
    streams(seed)
    if time_limit is not None and not 0 < time_limit < 1e6:
        raise LowDataError(f"time_limit must be a positive number of seconds, not {time_limit!r}.")
    if resume and path is None:
        raise LowDataError("Resuming needs the folder of the interrupted benchmark.")
    seeds = _QUICK_SEEDS if seeds is None and tasks is None and algorithms is None else seeds
    cores = os.process_cpu_count() or 1
    jobs = cores if jobs in (None, -1) else counting_number("jobs", jobs, 1024)
    paired, folder = pairings(tasks, algorithms), None if path is None else Path(path).expanduser().resolve()
    session = Session(uuid.uuid4().hex, str(Path.cwd()), tuple(sys.path), time_limit)
    with contextlib.ExitStack() as stack:
        if executor is None:
            executor = stack.enter_context(ThreadPoolExecutor(jobs))
            pool.start(session, min(jobs, _STARTED_AHEAD))
        stack.callback(pool.shut_down, session)
        plan = Plan(int(seed or 0), time_limit)
        for task, named in paired:
            plan.add(task, named, sizes, seeds)
        done = _earlier_runs(folder, plan, resume)
        missing = [(run, job) for run, job in plan.runs if ledger.key(run) not in done]
        missing.sort(key=lambda pair: pair[1].owner)  # so that a worker serves one algorithm for long
        pending = {executor.submit(pool.perform_isolated, session, job): run for run, job in missing}
        stack.callback(lambda: [future.cancel() for future in pending])
        from lowdata_gym.benchmarking.reports.results import Results  # pandas loads while the workers are busy

        with progress_bar("Benchmark", len(plan.runs), progress, done=len(done)) as advance:
            for future in as_completed(pending):
                run = done[ledger.key(pending[future])] = pending[future] | future.result()
                if folder is not None:
                    ledger.append(folder, run)
                advance(run["task"])
    runs = [done[ledger.key(run)] for run, _ in plan.runs]
    results = Results.of(runs, plan.settings)
    if folder is not None:
        ledger.rewrite(folder, runs)
        results.write_report(folder, leaderboard)
    return results


def _earlier_runs(folder: Path | None, plan: Plan, resume: bool) -> dict[tuple[Any, ...], ledger.Run]:
    if folder is None:
        return {}
    if not resume:
        ledger.create(folder, plan.settings)
        return {}
    stored, runs = ledger.read(folder)
    plan.require_continuing(stored, folder)
    ledger.write_settings(folder, plan.settings)
    ledger.rewrite(folder, runs)
    return {ledger.key(run): run for run in runs}
