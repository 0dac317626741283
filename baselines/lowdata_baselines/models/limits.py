"""Keeping simulated states as the data's are."""

import numpy as np

from lowdata_gym.core import Array


class Limits:
    """Moves states inside the walls that rows sit on, onto their lattice if they have one, and not too far off."""

    def __init__(self, states: Array, reached: Array) -> None:
        both = np.vstack([states, reached])
        low, high = both.min(axis=0), both.max(axis=0)
        self._low, self._high = (
            np.where((reached == end).sum(axis=0) >= 3, end, end + sign * (high - low))
            for end, sign in ((low, -1), (high, 1))
        )
        self._origin, self._steps = low, np.array([_lattice_step(column) for column in both.T])

    def __call__(self, states: Array) -> Array:
        if self._steps.any():
            steps = np.where(self._steps > 0, self._steps, 1)
            states = np.where(self._steps > 0, self._origin + np.round((states - self._origin) / steps) * steps, states)
        return np.asarray(np.clip(states, self._low, self._high))


def _lattice_step(values: Array) -> float:
    """The spacing of values that recur on an even lattice, such as counts; 0 for any others."""
    levels = np.unique(values)
    gaps = np.diff(levels)
    gaps = gaps[gaps > 1e-6 * np.ptp(levels)]
    if not gaps.size or 4 * len(gaps) > len(values):
        return 0.0
    multiples = gaps / gaps.min()
    return float(gaps.min()) if np.abs(multiples - multiples.round()).max() < 1e-3 else 0.0
