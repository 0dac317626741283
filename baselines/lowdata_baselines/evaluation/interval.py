"""How far the truth may be from the value of some rollouts."""

from statistics import NormalDist

import numpy as np

from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES
from lowdata_baselines.models.rollouts import Rollouts
from lowdata_gym.core import Array
from lowdata_gym.core.estimate import LEVEL

_WHOLLY_UNSUPPORTED = 0.1
"""A model that generalises gets the benefit of the doubt until this share of trajectories has left the data."""


def posterior_variance(rollouts: Rollouts) -> float:
    """The variance of the value over the posterior samples, less what their few trajectories add by chance."""
    returns = rollouts.returns.reshape(POSTERIOR_SAMPLES, -1)
    values = returns.mean(axis=1)
    interactions = returns - values[:, None] - returns.mean(axis=0) + returns.mean()
    chance = interactions.var() / (returns.shape[1] - 1)
    resolution = chance / np.sqrt(POSTERIOR_SAMPLES)  # the subtraction is no surer than that
    return float(max(values.var() - chance, resolution))


def by_start(rollouts: Rollouts) -> tuple[Array, float]:
    """The mean return from each start that was used, and the Monte Carlo variance of the overall mean."""
    _, which, counts = np.unique(rollouts.starts, return_inverse=True, return_counts=True)
    means = np.bincount(which, rollouts.returns) / counts
    freedom = len(which) - len(means)
    within = ((rollouts.returns - means[which]) ** 2).sum() / freedom if freedom else rollouts.returns.var()
    return means, float(within / len(which))


def margins(variance: float, rollouts: Rollouts, rewards: Array, generalises: bool) -> tuple[float, float]:
    """How far below and above the value the interval reaches.

    Out of the data's support a step may earn nothing, or any reward seen; or, as more trajectories leave, as much
    again beyond either end.
    """
    margin = NormalDist().inv_cdf((1 + LEVEL) / 2) * np.sqrt(variance)
    share = rollouts.unsupported.mean()
    steps = rollouts.unsupported_steps.mean()
    earned = rollouts.unsupported_return.mean()
    low, high = rewards.min(), rewards.max()
    beyond = (high - low or abs(high) or 1) * share
    least = steps * min(low - beyond, 0)
    most = steps * max(high + beyond, 0)
    unsupported = np.array([earned - least, most - earned]).clip(0)
    if generalises:
        unsupported *= min(share / _WHOLLY_UNSUPPORTED, 1)
    below, above = np.hypot(margin, unsupported).tolist()
    return below, above
