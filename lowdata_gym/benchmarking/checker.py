"""Telling an author what is wrong with their algorithm."""

from typing import Any

import numpy as np

from lowdata_gym.benchmarking.execution.runner import benchmark
from lowdata_gym.benchmarking.registry import Algorithm, as_algorithms, as_tasks
from lowdata_gym.benchmarking.roles import SIGNATURES, roles_of
from lowdata_gym.benchmarking.task import Call, Task
from lowdata_gym.core import LowDataError

_TRIED_ON = {
    "estimator": ("sin-evaluation", "two-stage-trial-random-evaluation", "wet-chicken-random-evaluation"),
    "learner": ("puddle-control", "sin-control", "wet-chicken-random-control"),
    "selector": ("two-stage-trial-medium-selection", "sin-system-medium-selection", "wet-chicken-mixed-selection"),
    "strategy": ("bandit-regret",),
    "sampler": ("toy-sampling",),
}
"""The first that an algorithm does not decline."""
_SIZE = 100


def check_algorithm(algorithm: Algorithm, task: str | Task | None = None, *, time_limit: float = 30) -> list[str]:
    """What is wrong with an algorithm, in sentences; an empty list if nothing is.

    It is run twice on each of two small datasets.

    Args:
        algorithm: A function, or `file.py:function`.
        task: The task to try it on; by default a quick one that it fits.
        time_limit: The seconds that one run may take.

    Examples:
        >>> ld.check_algorithm(lambda data: 0)[0][:26]
        'Its arguments fit no task:'
    """
    ((name, function),) = as_algorithms([algorithm]).items()
    roles = roles_of(function)
    if not roles:
        return ["Its arguments fit no task: " + "; ".join(f"{role} {form}" for role, form in SIGNATURES.items()) + "."]
    for chosen in as_tasks(_TRIED_ON[roles[0]] if task is None else task):
        size = min(*chosen.sizes, _SIZE) if task is None else min(chosen.sizes)
        try:
            runs = _twice(name, function, chosen, size, time_limit)
        except LowDataError as error:
            return [str(error)]
        if runs["declined"].isna().any():
            return _faults(runs, f"On {chosen.name}, with {size} transitions")
    return [f"It says that {chosen.name} is not for it ({runs['declined'].iloc[0]}); name another with task=."]


def _twice(name: str, function: Call, task: Task, size: int, time_limit: float) -> Any:
    return benchmark({name: function, "": function}, task, [size], 2, time_limit=time_limit, progress=False).runs


def _faults(runs: Any, where: str) -> list[str]:
    faults = [f"{where}: {reason}" for reason in runs["error"].dropna().unique()[:1]]
    if not faults and not np.allclose(runs["value"][::2], runs["value"][1::2], rtol=1e-9):
        faults.append("Two runs on the same data differed; draw all randomness from the argument rng.")
    if (runs["lower"] > runs["upper"]).any():
        faults.append("Its interval is reversed; give it as (lower, upper).")
    return faults
