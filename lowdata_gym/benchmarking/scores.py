"""From runs to statistics. A cell is one task, algorithm and size; its runs are its seeds."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from lowdata_gym.core import Array

RESAMPLES = 2000
BOOTSTRAP_LEVEL = 0.95


def terms(runs: Any, measure: str) -> Array:
    """What each run adds to its cell's score. A failed run counts as the cell's worst, and no better than the floor."""
    value, reference, floor = (runs[name].to_numpy(float) for name in ("value", "reference", "floor"))
    if measure == "normalised":
        found = (value - floor) / (reference - floor)
        worst = np.fmin.reduce(found, initial=0)
    else:
        found = (value - reference) ** 2 if measure == "rmse" else value
        worst = np.fmax.reduce(np.append(found, floor if measure != "rmse" else np.nan))
    return np.where(np.isnan(value), np.nan if np.isnan(value).all() else worst, found)


def score(found: Array, measure: str) -> Any:
    """The score of `terms`, along the last axis."""
    return np.sqrt(found.mean(axis=-1)) if measure == "rmse" else found.mean(axis=-1)


def resampled(count: int) -> Array:
    """Bootstrap draws of `count` seeds; the same each time, so that a table can be made again."""
    return np.random.default_rng(count).integers(count, size=(min(RESAMPLES, 20_000_000 // count), count))


def interval(draws: Array, count: int) -> tuple[float, float]:
    """The percentile interval of bootstrap draws; NaN for a single seed."""
    tail = (1 - BOOTSTRAP_LEVEL) / 2
    low, high = np.quantile(draws, [tail, 1 - tail], method="nearest").tolist()
    return (low, high) if count > 1 else (math.nan, math.nan)


def share_mean(values: Array, low: float, high: float) -> float:
    """The mean of the sorted values between two shares, with those at the ends counted in part."""
    weights = np.diff(np.clip(np.arange(len(values) + 1) / len(values), low, high))
    return float(np.average(np.sort(values), weights=weights))


def cell(runs: Any, measure: str) -> dict[str, Any]:
    """The statistics of one cell."""
    found, good = terms(runs, measure), runs[runs["value"].notna()]
    low, high = interval(score(found[resampled(len(found))], measure), len(found))
    stated = good[good["lower"].notna()]
    covered = (stated["lower"] <= stated["reference"]) & (stated["reference"] <= stated["upper"])
    estimates, normalised = measure == "rmse", measure == "normalised"
    return {
        "runs": len(runs),
        "failed": len(runs) - len(good),
        "measure": measure,
        "score": float(score(found, measure)),
        "low": low,
        "high": high,
        "value": good["value"].mean(),
        "rmse": float(score(found, measure)) if estimates else math.nan,
        "bias": (good["value"] - good["reference"]).mean() if estimates else math.nan,
        "coverage": covered.sum() / (len(stated) + len(runs) - len(good)) if len(stated) else math.nan,
        "iqm": share_mean(found, 0.25, 0.75) if normalised else math.nan,
        "worst_tenth": share_mean(found, 0, 0.1) if normalised else math.nan,
        "seconds": runs["seconds"].mean(),
    }


def needed(sizes: Array, scores: Array, goal: float, measure: str) -> Array:
    """The size from which each line of scores stays at the goal, interpolated in log size; ∞ if the last misses it."""
    scores = np.atleast_2d(scores)
    with np.errstate(divide="ignore", invalid="ignore"):
        short = goal - scores if measure == "normalised" else np.log(np.maximum(scores, 1e-300) / goal)
        misses = ~(short <= 1e-12)
        first = np.where(misses.any(axis=1), len(sizes) - misses[:, ::-1].argmax(axis=1), 0)
        before, after, lines = (np.maximum(first - 1, 0), np.minimum(first, len(sizes) - 1), np.arange(len(scores)))
        share = short[lines, before] / (short[lines, before] - short[lines, after])
    # A count or a gap falls in jumps, so nothing can be said between two sizes.
    share = np.nan_to_num(share, nan=1, posinf=1, neginf=1).clip(0, 1) if measure in ("rmse", "normalised") else 1
    return np.where(first == len(sizes), np.inf, np.round(sizes[before] * (sizes[after] / sizes[before]) ** share))


def headline(runs: Any, task: Mapping[str, Any], goal: float) -> dict[str, Any]:
    """The transitions that one algorithm needs on one task. A size with a failed run has not reached the goal."""
    measure, scores, draws = task["measure"], [], []
    for _, some in runs.groupby("size"):
        found = terms(some, measure) + (math.nan if some["value"].isna().any() else 0)
        scores.append(score(found, measure))
        draws.append(
            score(found[np.random.default_rng(len(scores)).integers(len(found), size=(500, len(found)))], measure)
        )
    sizes = np.unique(runs["size"]).astype(float)
    low, high = interval(needed(sizes, np.array(draws).T, goal, measure), runs["seed"].nunique())
    transitions = needed(sizes, np.array(scores), goal, measure).item()
    return {
        "goal": goal,
        "transitions": transitions,
        "low": low,
        "high": high,
        "smallest": sizes[0],
        "largest": sizes[-1],
    }
