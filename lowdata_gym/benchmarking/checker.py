"""Telling an author what is wrong with their algorithm."""

from typing import Any

import numpy as np

from lowdata_gym.benchmarking.registry import SIGNATURES, as_algorithms, as_tasks, roles_of
from lowdata_gym.benchmarking.runner import benchmark
from lowdata_gym.core import LowDataError

_TRIED_ON = {
    "estimator": ("sin-evaluation", 100),
    "learner": ("puddle-control", 100),
    "strategy": ("bandit-regret", 50),
    "sampler": ("toy-sampling", 3),
}


def check_algorithm(algorithm: Any, task: Any = None, *, time_limit: float = 30) -> list[str]:
    """What is wrong with an algorithm, in sentences; an empty list if nothing is.

    It is run twice on each of two small datasets, of `task` or of a quick one that its arguments fit.
    """
    ((name, function),) = as_algorithms([algorithm]).items()
    roles = roles_of(function)
    if not roles:
        return ["Its arguments fit no task: " + "; ".join(f"{role} {form}" for role, form in SIGNATURES.items()) + "."]
    (chosen,) = as_tasks(_TRIED_ON[roles[0]][0] if task is None else task)
    size = _TRIED_ON[roles[0]][1] if task is None else min(chosen.sizes)
    try:
        runs = benchmark({name: function, "": function}, chosen, [size], 2, time_limit=time_limit, progress=False).runs
    except LowDataError as error:
        return [str(error)]
    faults = [f"On {chosen.name}, with {size} transitions: {reason}" for reason in runs["error"].dropna().unique()[:1]]
    if not faults and not np.allclose(runs["value"][::2], runs["value"][1::2], rtol=1e-9):
        faults.append("Two runs on the same data differed; draw all randomness from the argument rng.")
    if (runs["lower"] > runs["upper"]).any():
        faults.append("Its interval is reversed; give it as (lower, upper).")
    return faults
