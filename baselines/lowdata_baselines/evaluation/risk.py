"""The risk in a sample of returns."""

import math
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from lowdata_gym.core import Array, Estimate, LowDataError, columns


def risk_sensitive_return(returns: ArrayLike | Estimate, threshold: float, probability: float) -> float:
    """The mean return, or -inf if the share of returns below `threshold` is above `probability`.

    Args:
        returns: A sample of returns, or an estimate that has one.
        threshold: A return below this is a bad one.
        probability: The share of bad returns that is allowed.

    Examples:
        >>> lb.risk_sensitive_return([-9, 2, 3, 4], 0, 0.1), lb.risk_sensitive_return([1, 2, 3, 4], 0, 0.1)
        (-inf, 2.5)
    """
    sample = _as_returns(returns)
    if not isinstance(threshold, Real) or math.isnan(threshold):
        raise LowDataError(f"threshold must be a number, not {threshold!r}.")
    too_risky = np.mean(sample < threshold) > _as_level("probability", probability, below_one=True)
    return -np.inf if too_risky else float(sample.mean())


def value_at_risk(returns: ArrayLike | Estimate, level: float) -> float:
    """The largest b with at most a share `level` of the returns below it: x_j for j = floor(level × p).

    Args:
        returns: A sample of returns, or an estimate that has one.
        level: The share, such as 0.05.

    Examples:
        >>> lb.value_at_risk([1, 2, 3, 4], 0.5)
        3.0
    """
    sample = np.sort(_as_returns(returns))
    shares = np.arange(len(sample)) / len(sample)  # compared as above, since 0.29 × 100 rounds below 29
    return float(sample[shares <= _as_level("level", level, below_one=True)][-1])


def conditional_value_at_risk(returns: ArrayLike | Estimate, level: float) -> float:
    """The mean of the lowest share `level` of the returns; x_j weighs level × p - j.

    Args:
        returns: A sample of returns, or an estimate that has one.
        level: The share, such as 0.05.

    Examples:
        >>> lb.conditional_value_at_risk([1, 2, 3, 4], 0.5)
        1.5
    """
    sample = np.sort(_as_returns(returns))
    weights = np.clip(_as_level("level", level, below_one=False) * len(sample) - np.arange(len(sample)), 0, 1)
    return float(np.average(sample, weights=weights))


def _as_returns(returns: ArrayLike | Estimate) -> Array:
    sample: Array = columns.as_column("returns", returns.returns if isinstance(returns, Estimate) else returns, None)
    if not sample.size or sample.size != len(sample):
        raise LowDataError(f"returns must be a non-empty list of numbers, not one of shape {sample.shape}.")
    if wrong := int((~np.isfinite(sample)).sum()):
        raise LowDataError(f"{wrong} of the {len(sample)} returns are NaN or infinite.")
    return sample.ravel().astype(np.float64)


def _as_level(name: str, level: float, below_one: bool) -> float:
    if not isinstance(level, Real) or not (0 <= level < 1 if below_one else 0 < level <= 1):
        raise LowDataError(f"{name} must be in {'[0, 1)' if below_one else '(0, 1]'}, such as 0.05, not {level!r}.")
    return float(level)
