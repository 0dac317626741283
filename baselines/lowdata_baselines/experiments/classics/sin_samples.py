"""The sin system's samples and box plots, which several figures share."""

from collections.abc import Mapping, Sequence
from typing import Any

import gymnasium as gym
import numpy as np

import lowdata_gym as ld

SAMPLES = 50


def sin_system(**arguments: Any) -> gym.Env[Any, Any]:
    """The environment."""
    return gym.make("LowData/SinSystem-v0", **arguments)


def published_grid(env: gym.Env[Any, Any], rows: int, seed: int) -> ld.Transitions:
    """The grid of the MFMC paper: -1 + 2j/m for j = 0 … m - 1, on both axes."""
    side = round(rows**0.5)
    states, actions = -1 + 2 * np.indices((side, side)).reshape(2, -1) / side
    return ld.sample_at(env, states, actions, seed)


def box_plot(axes: Any, values: Mapping[Any, Sequence[float]], truth: float, colour: str = "#9CC7E4") -> None:
    """A box for each key, and a line at the truth."""
    boxes = {"patch_artist": True, "boxprops": {"facecolor": colour}, "medianprops": {"color": "black"}}
    axes.boxplot(list(values.values()), tick_labels=list(map(str, values)), flierprops={"markersize": 3}, **boxes)
    axes.axhline(truth, color="#D55E00", linewidth=1, label="truth")
