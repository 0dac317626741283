"""What an estimator returns."""

from dataclasses import dataclass, field

import numpy as np

from lowdata_gym.core.columns import Array

LEVEL = 0.9
"""The confidence level of every interval in an `Estimate`."""


@dataclass(frozen=True, eq=False)
class Estimate:
    """An estimate of a policy's expected return; `float(estimate)` is the value.

    Attributes:
        value: The estimate.
        returns: A sample from the estimated distribution of returns, if the method gives one.
        interval: A 90% interval for the expected return, if the method gives one.
        notes: Sentences on what was assumed, or on where the data gave out.
    """

    value: float
    returns: Array | None = field(default=None, repr=False)
    interval: tuple[float, float] | None = None
    notes: tuple[str, ...] = ()

    def __float__(self) -> float:
        return float(self.value)


def mean_of(returns: Array) -> Estimate:
    """The mean of independent returns, with Student's interval."""
    mean = float(returns.mean())
    if len(returns) < 2:
        return Estimate(mean, returns)
    margin = student_quantile(len(returns) - 1) * standard_error(returns)
    return Estimate(mean, returns, (mean - margin, mean + margin))


def student_quantile(freedom: float, level: float = LEVEL) -> float:
    """How many standard errors an interval reaches to each side."""
    from scipy.special import stdtrit

    return float(stdtrit(freedom, (1 + level) / 2))


def standard_error(returns: Array) -> float:
    """The standard error of the mean of independent returns."""
    return float(returns.std(ddof=1) / np.sqrt(len(returns)))
