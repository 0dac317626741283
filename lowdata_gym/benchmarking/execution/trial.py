"""One run of one algorithm on one dataset, as a worker performs it."""

import contextlib
import functools
import importlib
import math
import os
import pickle
import time
import traceback
import warnings
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cloudpickle
import numpy as np

from lowdata_gym.benchmarking.recipes import digest
from lowdata_gym.benchmarking.roles import roles_of
from lowdata_gym.benchmarking.task import Call, Task, Trial
from lowdata_gym.core import NotApplicable
from lowdata_gym.core.seeds import seeded_globals
from lowdata_gym.core.signatures import signature_of

_NOT_THE_USERS = ("lowdata_gym", "lowdata_baselines", "site-packages")
_LONGEST_REASON = 500


class Job(NamedTuple):
    """A run. The task and the algorithm are pickled, so each run gets copies that nothing else has touched.

    Attributes:
        seed: That of the dataset.
        owner: Jobs of different owners never share a process.
        uses_torch: Whether the algorithm names PyTorch, which must then be loaded before it can be seeded.
    """

    task: bytes
    algorithm: bytes
    size: int
    seed: int
    owner: str
    uses_torch: bool


def perform(job: Job, begin: Callable[[dict[str, Any]], None]) -> dict[str, Any]:
    """The run's outcome and seconds, or its error. `begin` gets the data's digest once only the algorithm is left."""
    clock = _Clock()
    try:
        if job.uses_torch:
            importlib.import_module("torch")
        task: Task = pickle.loads(job.task)
        algorithm = clock.timed(pickle.loads(job.algorithm))
        pickled, found = _dataset(job.task, job.size, job.seed)
        trial = Trial(pickle.loads(pickled), job.size, job.seed)
        rng = np.random.default_rng([zlib.crc32(task.name.encode()), job.size, job.seed])
        begin({"digest": found})
        with seeded_globals(rng), _settings_restored():
            began = time.perf_counter()
            outcome = task.kind.attempt(task, trial, algorithm, rng)
            seconds = time.perf_counter() - began if task.kind.role == "strategy" else clock.seconds
    except NotApplicable as refusal:
        return {"declined": " ".join(str(refusal).split())[:_LONGEST_REASON] or "no reason given"}
    except BaseException as error:
        return {"seconds": clock.seconds, "error": _reason(error)}
    if math.isnan(outcome.value) or (math.isinf(outcome.value) and task.kind.role != "sampler"):
        return {"seconds": seconds, "error": f"returned {'NaN' if math.isnan(outcome.value) else outcome.value}"}
    return {**outcome._asdict(), "seconds": seconds}


class _Clock:
    """The time spent inside an algorithm."""

    seconds = 0.0

    def timed(self, algorithm: Call) -> Call:
        """The algorithm, which is now given `rng` only if it takes one."""
        parameters = signature_of(algorithm).parameters.values()
        takes_rng = any(p.name == "rng" or p.kind is p.VAR_KEYWORD for p in parameters)

        def call(*arguments: Any, rng: np.random.Generator, **keywords: Any) -> Any:
            if takes_rng:
                keywords["rng"] = rng
            began = time.perf_counter()
            try:
                return algorithm(*arguments, **keywords)
            finally:
                self.seconds += time.perf_counter() - began

        vars(call)["role"] = next(iter(roles_of(algorithm)), None)
        return call


@functools.lru_cache(maxsize=2)
def _dataset(pickled: bytes, size: int, seed: int) -> tuple[bytes, str | None]:
    task: Task = pickle.loads(pickled)
    data = None if task.recipe is None else task.dataset(size, seed)
    return cloudpickle.dumps(data), None if data is None else digest(data)


@contextlib.contextmanager
def _settings_restored() -> Iterator[None]:
    """What a run changes of NumPy's errors, the warnings, the folder and the environment ends with it."""
    environment = os.environ.copy()
    try:
        with np.errstate(**np.geterr()), warnings.catch_warnings(), contextlib.chdir("."):
            yield
    finally:
        if os.environ != environment:
            os.environ.clear()
            os.environ.update(environment)


def _reason(error: BaseException) -> str:
    """One line on an exception, with the place in the user's own code."""
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if set(_NOT_THE_USERS).isdisjoint(Path(frame.filename).parts)]
    where = f" (in {own[-1].name}, line {own[-1].lineno})" if own else ""
    hint = " The data is read-only; change a copy." if "read-only" in str(error) else ""
    return " ".join(f"{type(error).__name__}: {str(error)[:_LONGEST_REASON]}{where}{hint}".split())
