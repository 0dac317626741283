"""Results of several benchmarks as one, unless they are of different things."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from lowdata_gym.benchmarking.reports import ledger
from lowdata_gym.core import LowDataError

Part = tuple[Any, dict[str, Any]]
"""Runs, and their settings."""
_BY_ALGORITHM = ("algorithms", "hyperparameters", "libraries")


def joined(parts: Sequence[Part]) -> Part:
    """All the runs. Their seed, and each shared task's version, data and truth, must agree."""
    if len({settings["seed"] for _, settings in parts}) > 1:
        raise LowDataError("The results have different seeds, so their algorithms saw different datasets.")
    known: dict[str, Any] = {}
    for name, task in (pair for _, settings in parts for pair in settings["tasks"].items()):
        _require_same_task(name, known.setdefault(name, task), task)
        known[name] = _merged_task(known[name], task)  # so that a later part meets every earlier algorithm
    runs = pd.concat([runs.assign(part=place) for place, (runs, _) in enumerate(parts)], ignore_index=True)
    for name, own in runs.groupby("task"):
        if own["part"].nunique() > 1:
            _require_same_runs(name, own)
    return merged(parts)


def merged(parts: Sequence[Part]) -> Part:
    """All the runs, unchecked. Where two have the same, the first counts."""
    tasks: dict[str, Any] = {}
    versions: dict[str, dict[str, None]] = {}
    for _, settings in parts:
        for name, task in settings["tasks"].items():
            tasks[name] = _merged_task(tasks.get(name, task), task)
        for name, version in settings["versions"].items():
            versions.setdefault(name, {}).update(dict.fromkeys(version.split(" and ")))
    runs = pd.concat([runs for runs, _ in parts]).drop_duplicates(list(ledger.KEY), ignore_index=True)
    return runs, parts[0][1] | {
        "tasks": tasks,
        "versions": {name: " and ".join(all_) for name, all_ in versions.items()},
    }


def _merged_task(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    task = first | {"sizes": sorted({*first["sizes"], *second["sizes"]}), "seeds": max(first["seeds"], second["seeds"])}
    return task | {key: second.get(key, {}) | first.get(key, {}) for key in _BY_ALGORITHM}


def _require_same_task(name: str, first: dict[str, Any], second: dict[str, Any]) -> None:
    if any(first[key] != second[key] for key in ("version", "measure")) or ("data" in first) != ("data" in second):
        raise LowDataError(f"The results are for different versions of the task {name}; run the older ones again.")
    if first.get("data") != second.get("data"):
        raise LowDataError(f"The results have different data for tasks called {name}; give each a name of its own.")
    if first.get("truths") != second.get("truths"):
        raise LowDataError(f"The results have different candidates for tasks called {name}; give each its own name.")
    if first["goal"] != second["goal"]:
        raise LowDataError(f"The results have different goals for {name}; give each task a name of its own.")
    for algorithm in first["algorithms"].keys() & second["algorithms"].keys():
        if first["algorithms"][algorithm] != second["algorithms"][algorithm]:
            raise LowDataError(f"The results have different algorithms called {algorithm!r}; rename one.")


def _require_same_runs(name: str, runs: Any) -> None:
    for own, column in ((runs, "reference"), *((some, "floor") for _, some in runs.groupby("size"))):
        if not np.allclose(own[column], own[column].iloc[0], rtol=1e-6, atol=0, equal_nan=True):
            raise LowDataError(f"The results are for different versions of the task {name}: its {column} differs.")
    if (runs.groupby(["size", "seed"])["digest"].nunique() > 1).any():
        raise LowDataError(f"The results have different datasets for one seed of {name}; give each task its own name.")
