"""95% intervals over seeds, which hold from two seeds on normal errors and from ten on real runs."""

import math

import numpy as np
from scipy.special import chdtri, ndtri

from lowdata_gym.core import Array
from lowdata_gym.core.estimate import standard_error, student_quantile

LEVEL = 0.95
Interval = tuple[float, float]
NONE: Interval = (math.nan, math.nan)
_UNSEEN_LOG_RATIO = 3.0  # one more pair of errors could well differ 20-fold,
_RANGES = 3  # unless the pairs that were seen are steadier than that by far
_SPREAD = 1.5  # normal errors' squares have a variance of 2 × their mean squared, and a small sample understates it
_Z = float(ndtri((1 + LEVEL) / 2))


def of_mean(values: Array, unseen: float) -> Interval:
    """Student's interval, lengthened on the side that the values are skewed to, and for a run unlike those seen.

    As in Wilson's interval, the variance is taken to rise by κ for each unit that the mean moves, where κ is the third
    cumulant over n times the second. `unseen` is how far from the mean one more run could well be.
    """
    count = len(values)
    if count < 2 or not np.isfinite(values).all():
        return NONE
    mean, deviations = values.mean(), values - values.mean()
    rise = (deviations**3).mean() / (count * values.var()) if np.ptp(values) > 1e-100 else 0.0
    shifts = _Z**2 / 2 * np.maximum([-rise, rise], 0)
    margins = shifts + np.hypot(shifts, student_quantile(count - 1, LEVEL) * standard_error(values))
    below, above = np.hypot(margins, unseen / (count + 1))
    return float(mean - below), float(mean + above)


def of_rmse(squares: Array) -> Interval:
    """The χ² interval, with fewer degrees of freedom where the squares vary more than normal ones (Satterthwaite)."""
    count = len(squares)
    if count < 2 or not np.isfinite(squares).all():
        return NONE
    mean, variance = squares.mean(), squares.var(ddof=1)
    freedom = count if variance <= _SPREAD * mean**2 else count * _SPREAD * mean**2 / variance
    low, high = np.sqrt(mean * freedom / chdtri(freedom, [(1 - LEVEL) / 2, (1 + LEVEL) / 2]))
    return float(low), float(high)


def of_rmse_difference(first: Array, second: Array) -> Interval:
    """That of a - b, for the RMSEs of paired squared errors, as (a + b) × (a - b) / (a + b).

    The second factor, which decides the sign, has the jackknife's interval for log(a / b), and allows for a run unlike
    those seen.
    """
    count, both = len(first), np.array([first, second])
    if count < 2 or not np.isfinite(both).all():
        return NONE
    if not both.any():
        return 0.0, 0.0
    tiny, totals = 1e-24 * both.max(), both.sum(axis=1, keepdims=True)
    log_ratio = np.subtract(*np.log(totals + tiny)).item() / 2
    left_out = np.subtract(*np.log((totals - both).clip(0) + tiny)) / 2
    margin = student_quantile(count - 1, LEVEL) * (count - 1) * standard_error(left_out)
    unseen = min(_UNSEEN_LOG_RATIO, _RANGES * np.ptp(np.subtract(*np.log(both + tiny))) / 2)
    margin = np.hypot(margin, unseen / (count + 1))
    gaps = np.tanh(np.array([log_ratio - margin, log_ratio + margin]) / 2)
    products = np.outer(gaps, np.add(of_rmse(first), of_rmse(second)))
    return float(products.min()), float(products.max())


def of_share(share: Array | float, count: float) -> tuple[Array, Array]:
    """Wilson's interval for a share of so many independent trials, with the correction for continuity."""
    ends = []
    for side in (-1, 1):
        moved = np.clip(share + side / (2 * count), 0, 1)
        margin = _Z * np.sqrt(moved * (1 - moved) / count + (_Z / (2 * count)) ** 2)
        ends.append(np.clip((moved + _Z**2 / (2 * count) + side * margin) / (1 + _Z**2 / count), 0, 1))
    return ends[0], ends[1]


def of_bootstrap(estimate: float, draws: Array, seeds: int) -> Interval:
    """The percentile interval, or Student's on the draws' spread where that reaches further, as with few seeds."""
    if seeds < 2:
        return NONE
    margin = student_quantile(seeds - 1, LEVEL) * draws.std() * math.sqrt(seeds / (seeds - 1))
    low, high = np.quantile(draws, [(1 - LEVEL) / 2, (1 + LEVEL) / 2])
    return float(min(low, estimate - margin)), float(max(high, estimate + margin))
