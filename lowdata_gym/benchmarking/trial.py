"""One run of one algorithm on one dataset, as a worker performs it."""

import functools
import inspect
import math
import pickle
import random
import sys
import time
import traceback
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from lowdata_gym.benchmarking.tasks.task import Task
from lowdata_gym.core.seeds import draw_seed

_OURS = ("lowdata_gym", "lowdata_baselines", "site-packages")


class Job(NamedTuple):
    """A run. The task and the algorithm are pickled, so each run gets copies that nothing else has touched."""

    task: bytes
    algorithm: bytes
    size: int
    seed: int
    base_seed: int


def perform(job: Job, begin: Callable[[], None]) -> dict[str, Any]:
    """The run's value, interval and seconds, or its error. `begin` is called once only the algorithm is left."""
    clock = _Clock()
    try:
        task: Task = pickle.loads(job.task)
        clock.algorithm = pickle.loads(job.algorithm)
        inputs = pickle.loads(_inputs(job.task, job.size, job.seed, job.base_seed))
        rng = _stream(task, job.size, job.seed, job.base_seed, purpose=1)
        _seed_globals(draw_seed(rng))
        begin()
        began = time.perf_counter()
        outcome = task.attempt(clock, inputs, rng)
        seconds = time.perf_counter() - began if task.role == "strategy" else clock.seconds
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        return {"seconds": clock.seconds, "error": _reason(error)}
    if math.isnan(outcome.value) or (math.isinf(outcome.value) and task.role != "sampler"):
        return {"seconds": seconds, "error": f"returned {'NaN' if math.isnan(outcome.value) else outcome.value}"}
    return {**outcome._asdict(), "seconds": seconds}


class _Clock:
    """An algorithm that keeps its own time, and is given `rng` only if it takes one."""

    algorithm: Callable[..., Any]
    seconds = 0.0

    def __call__(self, *arguments: Any, rng: np.random.Generator, **keywords: Any) -> Any:
        if self._takes_rng:
            keywords["rng"] = rng
        began = time.perf_counter()
        try:
            return self.algorithm(*arguments, **keywords)
        finally:
            self.seconds += time.perf_counter() - began

    @functools.cached_property
    def _takes_rng(self) -> bool:
        return any(
            p.name == "rng" or p.kind is p.VAR_KEYWORD for p in inspect.signature(self.algorithm).parameters.values()
        )


@functools.lru_cache(maxsize=2)
def _inputs(pickled: bytes, size: int, seed: int, base_seed: int) -> bytes:
    task: Task = pickle.loads(pickled)
    data_seed = draw_seed(_stream(task, size, seed, base_seed, purpose=0))
    _seed_globals(data_seed)
    return bytes(cloudpickle.dumps(task.inputs(size, data_seed)))


def _stream(task: Task, size: int, seed: int, base_seed: int, purpose: int) -> np.random.Generator:
    return np.random.default_rng([base_seed, zlib.crc32(task.name.encode()), size, seed, purpose])


def _seed_globals(seed: int) -> None:
    """Code that draws from a global generator must not depend on what the worker ran before."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if "torch" in sys.modules:
        sys.modules["torch"].manual_seed(seed)


def _reason(error: BaseException) -> str:
    """One line on an exception, with the place in the user's own code."""
    frames = [
        f
        for f in traceback.extract_tb(error.__traceback__)
        if not any(part in Path(f.filename).parts for part in _OURS)
    ]
    where = f" (in {frames[-1].name}, line {frames[-1].lineno})" if frames else ""
    hint = " The data is read-only; change a copy." if "read-only" in str(error) else ""
    return " ".join(f"{type(error).__name__}: {str(error)[:500]}{where}{hint}".split())
