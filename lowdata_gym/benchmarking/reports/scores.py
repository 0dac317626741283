"""From runs to statistics. A cell is one task, algorithm and size; its runs are its seeds."""

import math
from typing import Any

import numpy as np

from lowdata_gym.benchmarking.reports import intervals
from lowdata_gym.benchmarking.reports.intervals import Interval
from lowdata_gym.core import Array

WORST = -1.0
"""A scaled score counts as no less, so that one disaster does not swamp a mean."""
SCALED = ("normalised", "rank correlation")
"""The measures that are 0 at the floor and 1 at the reference."""
STATISTICS = (
    *("runs", "failed", "measure", "score", "low", "high", "value", "rmse", "bias", "coverage", "iqm", "worst_tenth"),
    *("seconds", "behaviour", "worse_than_behaviour", "regret_at_1", "regret_at_3"),
)
_UNSEEN = 0.4  # how far from the mean one more run's scaled score could well be, however alike the others are
_RANGES = 3  # the same for a paired difference, in ranges of those seen, so that a steady small one can be found
_ALIKE = 1e-6
_HIGHER_IS_BETTER = (*SCALED, "return")


def direction(measure: str) -> int:
    """1 where higher is better, and otherwise -1."""
    return 1 if measure in _HIGHER_IS_BETTER else -1


def terms(runs: Any, measure: str) -> Array:
    """What each run adds to its cell's score. A failed run counts as the worst that any could be."""
    value, reference = _column(runs, "value"), _column(runs, "reference")
    if measure in SCALED:
        return _scaled(value, runs)
    with np.errstate(over="ignore"):
        found = (value - reference) ** 2 if measure == "rmse" else value
    return np.where(np.isnan(value), -direction(measure) * np.inf, found)


def scaled(runs: Any, measure: str) -> Array | None:
    """Each run's score from -1, through 0 for what needs no data, to 1; None where the measure has no such scale.

    An estimator's is 1 - |error| / |the floor's error|, where the floor is the trivial answer nearest the truth.
    """
    if measure != "rmse":
        return terms(runs, measure) if measure in SCALED else None
    units = np.abs(np.nan_to_num(_column(runs, "floor")) - _column(runs, "reference"))
    return np.maximum(1 - np.sqrt(terms(runs, measure)) / units, WORST) if units.all() else None


def _scaled(values: Array, runs: Any) -> Array:
    floor = _column(runs, "floor")
    return np.asarray(np.fmax((values - floor) / (_column(runs, "reference") - floor), WORST))


def _column(runs: Any, name: str) -> Array:
    return np.asarray(runs[name], float)


def score(found: Array, measure: str) -> float:
    """The score of a cell's `terms`."""
    return float(np.sqrt(found.mean()) if measure == "rmse" else found.mean())


def interval(found: Array, measure: str) -> Interval:
    """The interval of that score."""
    if measure == "rmse":
        return intervals.of_rmse(found)
    if measure not in SCALED:
        return intervals.of_mean(found, unseen=_range(found))
    low, high = intervals.of_mean(found, unseen=_UNSEEN)
    return float(np.maximum(low, WORST)), float(np.minimum(high, 1)) if measure == "rank correlation" else high


def _range(found: Array) -> float:
    return float(np.ptp(found)) if np.isfinite(found).all() else math.nan


def difference(first: Array, second: Array, measure: str) -> tuple[float, float, float]:
    """The first score less the second, and its interval, from `terms` on the same datasets."""
    gap = score(first, measure) - score(second, measure)
    if not np.isfinite([first, second]).all():
        return gap, *intervals.NONE
    if measure == "rmse":
        return gap, *intervals.of_rmse_difference(first, second)
    spread = _range(first - second)
    if spread <= _ALIKE * abs(gap) and gap:  # scores that move in steps can differ alike by chance
        spread = _range(np.append(first, second))
    unseen = min(_UNSEEN, _RANGES * spread) if measure in SCALED else spread
    return gap, *intervals.of_mean(first - second, unseen)


def share_mean(values: Array, low: float, high: float, weights: Array | None = None) -> Array:
    """The mean of the sorted values between two shares, along the last axis. Those at the ends count in part."""
    order = np.argsort(values, axis=-1)
    reached = np.cumsum((np.ones(values.shape[-1]) if weights is None else weights)[order], axis=-1)
    shares = np.diff(np.clip(reached / reached[..., -1:], low, high), axis=-1, prepend=low)
    return np.asarray((shares * np.take_along_axis(values, order, axis=-1)).sum(axis=-1) / (high - low))


def cell(runs: Any, measure: str) -> dict[str, Any]:
    """The statistics of one cell. A failed run leaves no mean value and no bias, which it could only flatter."""
    found, value, reference = terms(runs, measure), _column(runs, "value"), _column(runs, "reference")
    lower, upper, behaviour = _column(runs, "lower"), _column(runs, "upper"), _column(runs, "behaviour")
    failed = np.isnan(value)
    low, high = interval(found, measure)
    row: dict[str, Any] = dict.fromkeys(STATISTICS, math.nan)
    row |= {"runs": len(runs), "failed": int(failed.sum()), "measure": measure}
    row |= {"score": score(found, measure), "low": low, "high": high, "value": value.mean()}
    if measure == "rmse":
        row |= {"rmse": row["score"], "bias": (value - reference).mean()}
    if (stated := ~np.isnan(lower)).any():
        row["coverage"] = np.mean(((lower <= reference) & (reference <= upper))[stated | failed])
    if measure in SCALED:
        row |= {"iqm": float(share_mean(found, 0.25, 0.75)), "worst_tenth": float(share_mean(found, 0, 0.1))}
    if not np.isnan(behaviour).any():
        row["behaviour"] = (_scaled(behaviour, runs) if measure in SCALED else behaviour).mean()
        row["worse_than_behaviour"] = np.mean(failed | (value < behaviour - 1e-6 * np.abs(behaviour)))
    if measure == "rank correlation":
        row |= {name: np.where(failed, 1, _column(runs, name)).mean() for name in ("regret_at_1", "regret_at_3")}
    return row | {"seconds": runs["seconds"].mean()}


def needed(sizes: Array, scores: Array, goal: float, measure: str) -> float:
    """The size from which the scores stay at the goal, interpolated in log size; ∞ if the last misses it."""
    with np.errstate(divide="ignore", invalid="ignore"):
        short = np.log(scores / goal) if measure == "rmse" else direction(measure) * (goal - scores)
    misses = np.flatnonzero(~(short <= 1e-12) & (scores != goal))
    if not misses.size:
        return float(sizes[0])
    if (last := misses[-1]) == len(sizes) - 1:
        return math.inf
    # A count or a gap falls in jumps, so nothing can be said between two sizes.
    is_gradual = (measure == "rmse" or measure in _HIGHER_IS_BETTER) and np.isfinite(short[last : last + 2]).all()
    share = short[last] / (short[last] - short[last + 1]) if is_gradual else 1
    return float(np.round(sizes[last] * (sizes[last + 1] / sizes[last]) ** share))


def headline(cells: Any, goal: float) -> dict[str, Any]:
    """The transitions that one algorithm needs on one task. A size with a failed run has not reached the goal.

    The interval is what the two ends of the scores' intervals need.
    """
    sizes, measure = _column(cells, "size"), cells["measure"].iloc[0]
    failed = _column(cells, "failed") > 0
    hopeful, wary = ("high", "low")[:: direction(measure)]
    transitions, low, high = (
        needed(sizes, np.where(failed, np.nan, cells[name].fillna(cells["score"])), goal, measure)
        for name in ("score", hopeful, wary)
    )
    if cells["runs"].max() < 2:
        low, high = intervals.NONE
    ends = {"smallest": sizes[0], "largest": sizes[-1]}
    return {"goal": goal, "transitions": transitions, "low": low, "high": high, **ends}
