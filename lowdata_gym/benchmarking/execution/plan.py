"""What a benchmark will run, and the settings that say so."""

import itertools
import math
import platform
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from typing import Any

from lowdata_gym.benchmarking.code import portable
from lowdata_gym.benchmarking.execution.fingerprint import Fingerprint, is_ours
from lowdata_gym.benchmarking.execution.hyperparameters import hyperparameters
from lowdata_gym.benchmarking.execution.trial import Job
from lowdata_gym.benchmarking.kinds.selection import Selection
from lowdata_gym.benchmarking.registry import Algorithms, known_tasks
from lowdata_gym.benchmarking.reports import ledger
from lowdata_gym.benchmarking.task import Task, as_sizes
from lowdata_gym.core import LowDataError, counting_number

MOST_RUNS = 1_000_000
"""Also how far apart the datasets' seeds of two benchmark seeds are."""
_LIBRARIES = ("lowdata-gym", "gymnasium", "numpy", "scipy", "scikit-learn", "numba")


class Plan:
    """The runs of a benchmark.

    Attributes:
        runs: Each one, with only its reference filled in, and its job.
        settings: What its folder keeps of how it was run.
    """

    def __init__(self, seed: int, time_limit: float | None) -> None:
        versions = {name: version(name) for name in _LIBRARIES} | {"python": platform.python_version()}
        self.settings: dict[str, Any] = {"seed": seed, "time_limit": time_limit, "tasks": {}, "versions": versions}
        self.runs: list[tuple[ledger.Run, Job]] = []

    def add(self, task: Task, algorithms: Algorithms, sizes: Sequence[int] | None, seeds: int | None) -> None:
        """Plan every algorithm on each of a task's datasets."""
        sizes = task.sizes if sizes is None else as_sizes(sizes)
        seeds = counting_number("seeds", task.seeds if seeds is None else seeds)
        counting_number("The number of runs", len(sizes) * seeds * len(algorithms), MOST_RUNS)
        first = self.settings["seed"] * MOST_RUNS
        seeds_by_size = {size: task.distinct_seeds(size, range(first, first + seeds)) for size in sizes}
        functions = {name: _pickled(name, algorithm) for name, algorithm in algorithms.items()}
        prints = {name: Fingerprint(algorithm) for name, algorithm in algorithms.items()}
        code = Fingerprint((task.domain, task.recipe, task.kind)).digest
        self.settings["tasks"][task.name] = described(task, sizes, seeds) | {
            "code": code,
            "algorithms": {name: found.digest for name, found in prints.items()},
            "hyperparameters": {name: hyperparameters(algorithm) for name, algorithm in algorithms.items()},
            "libraries": {name: found.libraries for name, found in prints.items()},
        }
        pickled = _pickled(f"The task {task.name}", task)  # with its problem and its reference, now that they are known
        owners = {name: "" if is_ours(algorithm) else name for name, algorithm in algorithms.items()}
        uses_torch = {name: "torch" in found.libraries for name, found in prints.items()}
        for size, chosen in seeds_by_size.items():
            blank = blank_run(task, size)
            for seed, name in itertools.product(chosen, algorithms):
                run = blank | {"algorithm": name, "seed": seed - first}
                self.runs.append((run, Job(pickled, functions[name], size, seed, owners[name], uses_torch[name])))

    def require_continuing(self, stored: Mapping[str, Any], folder: object) -> None:
        """Refuse to resume a benchmark that differs from this one in anything but having fewer seeds."""
        if any("data" not in task for task in stored["tasks"].values()):
            raise LowDataError(f"{folder} was run by an earlier release, on other datasets; use a new folder.")
        if difference := _difference(stored, self.settings):
            raise LowDataError(
                f"{folder} was run with other settings: {difference}. Resume with the same, or use a new folder."
            )


def described(task: Task, sizes: Sequence[int], seeds: int) -> dict[str, Any]:
    """What results keep of a task."""
    measure = task.reference().measure
    default_goal = 0.8 if measure in ("normalised", "rank correlation") else None
    return {
        "version": task.version,
        "kind": task.kind.name,
        "measure": measure,
        "goal": default_goal if task.goal is None else task.goal,
        "sizes": list(sizes),
        "seeds": seeds,
        "references": [_rounded(task.reference(size).value) for size in sizes],
        "data": task.digest,
        "shipped": known_tasks().get(task.name) is task,
    } | ({"truths": list(map(_rounded, task.kind.values))} if isinstance(task.kind, Selection) else {})


def blank_run(task: Task, size: int) -> ledger.Run:
    """A run of which only the task's part is known."""
    reference = task.reference(size)
    return ledger.BLANK | {
        "task": task.name,
        "size": size,
        "reference": reference.value,
        "reference_error": reference.error,
        "floor": reference.floor,
        "behaviour": reference.behaviour,
    }


def _rounded(value: float) -> float | None:
    return None if math.isnan(value) else float(f"{value:.9g}")


def _pickled(name: str, thing: object) -> bytes:
    try:
        return portable(thing)
    except Exception as error:
        raise LowDataError(
            f"{name} cannot be sent to a worker ({error}); open files and locks inside the function."
        ) from error


def _difference(stored: Any, wanted: Any, path: tuple[str, ...] = ()) -> str:
    """The first setting that differs, in words."""
    where = " ".join(path)
    is_task_setting = len(path) == 3
    if stored == wanted or (is_task_setting and path[-1] == "seeds" and wanted > stored):
        return ""
    if not isinstance(stored, dict) or not isinstance(wanted, dict):
        is_digest = path[2:3] in (("code",), ("data",), ("algorithms",))
        return f"{where} has changed" if is_digest else f"{where} was {stored}, and is now {wanted}"
    if stored.keys() != wanted.keys():
        return f"{where} were {list(stored)}, and are now {list(wanted)}"
    return next(filter(None, (_difference(stored[key], wanted[key], (*path, key)) for key in stored)), "")
