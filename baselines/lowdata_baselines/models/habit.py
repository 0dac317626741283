"""Continuous actions that the state all but decided.

Such a log cannot tell what the action does from what the state does, however well a model fits it.
"""

import numpy as np
from scipy.spatial import KDTree

from lowdata_baselines.models.gaussian_process import GaussianProcess
from lowdata_baselines.neighbours.distance import Distance
from lowdata_baselines.neighbours.one_hot import OneHot
from lowdata_baselines.neighbours.tree import Points
from lowdata_gym.core import Array

# Sizes are in standard deviations of the logged amounts.
_SCREENED = 0.6  # what a line or the nearest state may leave, for a proper fit to be tried
_NARROW = 0.15  # and what that fit may leave
_LEAST_DEVIATION = 0.02  # a policy may differ so much from an exact habit, as by rounding
_KNOWN, _UNKNOWN = 5, 8  # in deviations from the habit: how far the data reaches, and where it says nothing
_ROWS = 1000
_HANDFUL, _HANDFUL_SHARE = 6, 0.1


class Habit:
    """The logged amounts as functions of the state, on the axes where they nearly are.

    Attributes:
        reach: How far from the habit the data reaches on each axis, in the action's units; infinite if it explores.
    """

    def __init__(self, distance: Distance) -> None:
        self._fits: dict[int, tuple[GaussianProcess, float]] = {}
        self.reach = np.full(distance.amounts, np.inf)
        if not 0 < distance.amounts < distance.rows.coordinates.shape[1]:
            return
        rng, self._one_hot = np.random.default_rng(0), OneHot(distance)
        states, amounts = self._parts(distance.rows.take(rng.permutation(len(distance.rows.groups))[:_ROWS]))
        variables, scales = self._one_hot.variables[: states.shape[1]], distance.scales[-distance.amounts :]
        for axis, column in enumerate(amounts.T):
            if _roughly_left(states, column) < _SCREENED:
                fit = GaussianProcess(states, variables, column, np.arange(len(column)), rng)
                if (deviation := _usual_size(fit.held_out_residuals)) < _NARROW:
                    self._fits[axis] = fit, max(deviation, _LEAST_DEVIATION)
                    self.reach[axis] = _KNOWN * deviation * scales[axis]

    @property
    def exists(self) -> bool:
        return bool(self._fits)

    def novelty(self, points: Points) -> Array:
        """From 0 within reach of the habit, to 1 well beyond it."""
        departures = np.zeros(len(points.groups))
        for axis, (fit, deviation) in self._fits.items():
            states, amounts = self._parts(points)
            departures = np.maximum(departures, np.abs(amounts[:, axis] - fit.mean(states)) / deviation)
        return np.asarray(np.interp(departures, [_KNOWN, _UNKNOWN], [0, 1]))

    def _parts(self, points: Points) -> list[Array]:
        """The standardised states, and amounts."""
        return np.hsplit(self._one_hot(points), [-len(self.reach)])


def _usual_size(residuals: Array) -> float:
    """Their root mean square without the largest handful. Those are no exploration, and any step in a rule has them."""
    kept = len(residuals) - min(_HANDFUL, int(_HANDFUL_SHARE * len(residuals)))
    return float(np.sqrt(np.sort(residuals**2)[:kept].mean()))


def _roughly_left(states: Array, amounts: Array) -> float:
    """The deviation of the amounts from a line in the state, or from those at the nearest state if that is less."""
    lines = np.column_stack([np.ones(len(states)), states])
    of_a_line = amounts - lines @ np.linalg.lstsq(lines, amounts)[0]
    nearest = KDTree(states).query(states, 2)[1]
    return float(min(of_a_line.std(), np.ptp(amounts[nearest], axis=1).mean()))
