"""What an estimator returns."""

from dataclasses import dataclass, field
from numbers import Real

import numpy as np

from lowdata_gym.core.columns import Array
from lowdata_gym.core.errors import LowDataError

LEVEL = 0.9
"""The confidence level of an interval, unless another is asked for."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """An estimate of a policy's expected return; `float(estimate)` is the value.

    Attributes:
        value: The estimate.
        returns: A sample from the estimated distribution of returns, if the method gives one.
        interval: An interval for the expected return, if the method gives one.
        notes: Sentences on what was assumed, or on where the data gave out.
        level: The confidence level of the interval.

    Examples:
        >>> float(ld.Estimate(1.5, interval=(1.0, 2.0)))
        1.5
    """

    value: float
    returns: Array | None = field(default=None, repr=False)
    interval: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()
    level: float = LEVEL

    def __float__(self) -> float:
        return float(self.value)


def mean_of(returns: Array, level: float = LEVEL) -> Estimate:
    """The mean of independent returns, with Student's interval."""
    mean = float(returns.mean())
    if len(returns) < 2:
        return Estimate(mean, returns, level=as_level(level))
    margin = student_quantile(len(returns) - 1, as_level(level)) * standard_error(returns)
    return Estimate(mean, returns, (mean - margin, mean + margin), level=level)


def as_level(level: float) -> float:
    """`level`, if it is a confidence level."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise LowDataError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    return float(level)


def student_quantile(freedom: float, level: float = LEVEL) -> float:
    """How many standard errors an interval reaches to each side."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def standard_error(returns: Array) -> float:
    """The standard error of the mean of independent returns."""
    return float(returns.std(ddof=1) / np.sqrt(len(returns)))
