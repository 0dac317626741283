"""How far the truth may be from an estimate, and the interval that follows."""

from typing import NamedTuple

import numpy as np

from lowdata_gym.core.estimate import student_quantile


class Uncertainty(NamedTuple):
    """What is known of an estimate's error.

    Attributes:
        variance: That of its random part.
        freedom: The degrees of freedom of that variance.
        skew: How much the variance rises with the true value, as it does for a rare event.
        unsupported: How far down and up the value could be for what happens where the data has no rows.
        unseen: How far down and up one more subject could move it. Events that never happened are still possible.
    """

    variance: float
    freedom: float = np.inf
    skew: float = 0.0
    unsupported: tuple[float, ...] = (0.0, 0.0)
    unseen: tuple[float, ...] = (0.0, 0.0)

    def plus(self, other: Uncertainty) -> Uncertainty:
        """That of the sum of two independent estimates."""
        larger = max(self, other, key=lambda part: part.variance)
        return larger._replace(
            variance=self.variance + other.variance,
            unsupported=tuple(np.hypot(self.unsupported, other.unsupported).tolist()),
            unseen=tuple(np.hypot(self.unseen, other.unseen).tolist()),
        )

    def interval(self, value: float, level: float, possible: tuple[float, float]) -> tuple[float, float]:
        """The values at a distance d for which d² ≤ q² (variance + skew × d), as in Wilson's interval; widened."""
        q = student_quantile(max(self.freedom, 1), level)
        shifts = q**2 * self.skew / 2 * np.array([-1, 1])
        margins = shifts + np.sqrt(shifts**2 + q**2 * self.variance)
        no_events = -np.log((1 - level) / 2)  # the expected count at which seeing none is still plausible
        below, above = np.hypot(np.maximum(margins, no_events * np.array(self.unseen)), self.unsupported).tolist()
        return max(value - below, possible[0]), min(value + above, possible[1])
