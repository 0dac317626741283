"""How far the truth may be from the value of some rollouts."""

from statistics import NormalDist

import numpy as np

from lowdata_baselines.models.rollouts import Rollouts
from lowdata_baselines.models.worlds import WORLDS
from lowdata_gym.core import Array
from lowdata_gym.core.estimate import LEVEL

_WHOLLY_LOST = 0.1
"""A model that generalises gets the benefit of the doubt until this share of trajectories has left the data."""


def among_worlds(others: Rollouts) -> float:
    """The variance of the value over the worlds, less what their few trajectories add by chance."""
    table = others.returns.reshape(WORLDS, -1)
    by_world = table.mean(axis=1)
    chance = (table - by_world[:, None] - table.mean(axis=0) + table.mean()).var() / (table.shape[1] - 1)
    return float(max(by_world.var() - chance, chance / np.sqrt(WORLDS)))  # the subtraction is no surer than that


def by_start(best: Rollouts) -> tuple[Array, float]:
    """The mean return from each start that was used, and the variance that chance leaves in the overall mean."""
    _, which, counts = np.unique(best.starts, return_inverse=True, return_counts=True)
    means = np.bincount(which, best.returns) / counts
    free = len(which) - len(means)
    spread = ((best.returns - means[which]) ** 2).sum() / free if free else best.returns.var()
    return means, float(spread / len(which))


def margins(variance: float, best: Rollouts, rewards: Array, generalises: bool) -> tuple[float, float]:
    """How far below and above the value the interval reaches.

    Off the data a step may earn nothing, or any reward seen; or, as more trajectories leave, as much again
    beyond either end.
    """
    margin, lost = NormalDist().inv_cdf((1 + LEVEL) / 2) * np.sqrt(variance), best.lostness.mean()
    low, high = rewards.min(), rewards.max()
    beyond, steps, earned = (
        (high - low or abs(high) or 1) * lost,
        best.doubtful_steps.mean(),
        best.doubtful_return.mean(),
    )
    doubts = np.array([earned - steps * min(low - beyond, 0), steps * max(high + beyond, 0) - earned]).clip(0)
    below, above = np.hypot(margin, doubts * (min(lost / _WHOLLY_LOST, 1) if generalises else 1)).tolist()
    return below, above
