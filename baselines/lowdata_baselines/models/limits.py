"""Keeping simulated states as the data's are."""

import numpy as np

from lowdata_gym.core import Array

_ROWS_ON_A_WALL = 3  # a measurement does not repeat its extreme so often by chance
_ROWS_A_LEVEL = 4  # values that recur less are no sign of a lattice
_SAME, _ON_THE_LATTICE = 1e-6, 1e-3  # what rounding leaves, of the range and of a step


class Limits:
    """Moves states inside the walls that rows sit on, and onto their lattice if they have one.

    Where there is no wall, a state may go one range of the data beyond it, which stops a model from diverging.
    """

    def __init__(self, states: Array, reached: Array) -> None:
        both = np.vstack([states, reached])
        low, high = both.min(axis=0), both.max(axis=0)
        self._low = np.where((reached == low).sum(axis=0) >= _ROWS_ON_A_WALL, low, low - (high - low))
        self._high = np.where((reached == high).sum(axis=0) >= _ROWS_ON_A_WALL, high, high + (high - low))
        self._origin = low
        self._steps = np.array([_lattice_step(column) for column in both.T])

    def __call__(self, states: Array) -> Array:
        if (on_lattice := self._steps > 0).any():
            steps = np.where(on_lattice, self._steps, 1)
            nearest = self._origin + np.round((states - self._origin) / steps) * steps
            states = np.where(on_lattice, nearest, states)
        return np.asarray(np.clip(states, self._low, self._high))


def _lattice_step(values: Array) -> float:
    """The spacing of values that recur on an even lattice, such as counts; 0 for any others."""
    levels = np.unique(values)
    gaps = np.diff(levels)
    gaps = gaps[gaps > _SAME * np.ptp(levels)]
    if not gaps.size or _ROWS_A_LEVEL * len(gaps) > len(values):
        return 0.0
    multiples = gaps / gaps.min()
    return float(gaps.min()) if np.abs(multiples - multiples.round()).max() < _ON_THE_LATTICE else 0.0
