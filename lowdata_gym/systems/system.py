"""The pieces that systems share."""

import math
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lowdata_gym.core import Array, LowDataError
from lowdata_gym.core.figures import COLOURS
from lowdata_gym.core.policy import KnownPolicy

BLUE, RED, GREEN = COLOURS[:3]
MOST_DEVIATIONS = 5.0
"""Normal covariates are clipped here, so that their space has bounds."""


class Behaviours(NamedTuple):
    """A system's named policies: a plausible rule with some noise, and the best one known with little."""

    medium: KnownPolicy
    expert: KnownPolicy


def box(low: ArrayLike, high: ArrayLike) -> spaces.Box:
    """A float64 Box."""
    return spaces.Box(np.array(low, np.float64), np.array(high, np.float64), dtype=np.float64)


def widened(region: spaces.Box, reach: float) -> spaces.Box:
    """The states within `reach` of a region along each axis, with room for rounding."""
    return box(region.low - 1.001 * reach, region.high + 1.001 * reach)


def non_negative(name: str, value: float, most: float = math.inf) -> float:
    """`value`, if it is a finite number from 0 to `most`."""
    if not isinstance(value, Real) or not 0 <= value < math.inf:
        raise LowDataError(f"{name} must be a finite number of at least 0, not {value!r}.")
    if value > most:
        raise LowDataError(f"{name} must be at most {most}, not {value!r}.")
    return float(value)


def flag(name: str, value: bool) -> bool:
    """`value`, if it is true or false."""
    if value not in (True, False):
        raise LowDataError(f"{name} must be True or False, not {value!r}.")
    return bool(value)


def normals(rng: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Standard normal draws, within `MOST_DEVIATIONS`."""
    return np.minimum(np.maximum(rng.standard_normal(shape), -MOST_DEVIATIONS), MOST_DEVIATIONS)


def draw_walk(axes: Any, states: Array) -> None:
    """A path in the plane, from a white square to a red disc."""
    axes.plot(*states.T, ".-", color="black", linewidth=1.2, markersize=4)
    axes.plot(*states[0], "s", color="white", markeredgecolor="black")
    axes.plot(*states[-1], "o", color=RED, markeredgecolor="black", markersize=8)
    axes.set(xlabel="x", ylabel="y", aspect="equal")
