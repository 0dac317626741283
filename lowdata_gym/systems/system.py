"""The pieces that systems share."""

import math
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lowdata_gym.core import Array, LowDataError


def box(low: ArrayLike, high: ArrayLike) -> spaces.Box:
    """A float64 Box."""
    return spaces.Box(np.array(low, np.float64), np.array(high, np.float64), dtype=np.float64)


def widened(region: spaces.Box, reach: float) -> spaces.Box:
    """The states within `reach` of a region along each axis, with room for rounding."""
    return box(region.low - 1.001 * reach, region.high + 1.001 * reach)


def non_negative(name: str, value: float) -> float:
    """`value`, if it is a finite number of at least 0."""
    if not isinstance(value, Real) or not 0 <= value < math.inf:
        raise LowDataError(f"{name} must be a finite number of at least 0, not {value!r}.")
    return float(value)


def draw_walk(axes: Any, states: Array) -> None:
    """A path in the plane, from a white square to a red disc."""
    axes.plot(*states.T, ".-", color="black", linewidth=1.2, markersize=4)
    axes.plot(*states[0], "s", color="white", markeredgecolor="black")
    axes.plot(*states[-1], "o", color="#D55E00", markeredgecolor="black", markersize=8)
    axes.set(xlabel="x", ylabel="y", aspect="equal")
