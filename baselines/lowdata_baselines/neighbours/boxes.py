"""Boxes of states and actions, and grids in them."""

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Transitions


def action_range(data: Transitions, space: spaces.Box) -> tuple[Array, Array]:
    """The flat corners of the continuous actions: their bounds, or where there are none, the data's range."""
    taken, low, high = data.actions.reshape(len(data), -1), space.low.ravel(), space.high.ravel()
    return np.where(np.isinf(low), taken.min(axis=0), low), np.where(np.isinf(high), taken.max(axis=0), high)


def lattice(low: Array, high: Array, count: int) -> Array:
    """`count` points on each axis of a box, edges included; its centre for a count of 1."""
    ticks = np.linspace(0, 1, count) if count > 1 else np.array([0.5])
    places = np.arange(count ** len(low))[:, None] // count ** np.arange(len(low))[::-1] % count
    return np.asarray(low + ticks[places] * (high - low), np.float64)
