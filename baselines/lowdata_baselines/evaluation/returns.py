"""A sample from the distribution of a policy's returns, to go with a regression's value."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.evaluation.sequential import Balance, Regression
from lowdata_baselines.evaluation.weights import Weights
from lowdata_gym.core import Array

_RETURNS = 2000
_FOLLOWERS = 20  # from so many, their own returns give the distribution


def of_followers(log: Log, weights: Weights, value: float) -> Array | None:
    """The returns of the subjects who followed the policy, reweighted; None if they are too few to give `value`."""
    if weights.horizon < log.lasting or weights.effective_subjects < _FOLLOWERS:
        return None
    followers = weights.by_stage[:, -1] > 0
    own = weights.discounted_rewards[followers].sum(axis=1)
    return _tilted(own, weights.by_stage[followers, -1], value) if own.min() < value < own.max() else None


def from_residuals(
    regression: Regression, balances: Sequence[Balance], value: float, rng: np.random.Generator
) -> Array:
    """V_0 plus a residual from each stage, as a return is the sum of those."""
    returns = np.resize(rng.permutation(regression.start_values), _RETURNS)
    for stage, balance in zip(regression.stages, balances, strict=True):
        chances = balance.weights.clip(0)
        if chances.sum() > 0:
            reached = np.sqrt(np.clip(balance.weights.sum(), 0, 1))
            returns = returns + reached * rng.choice(stage.noise, _RETURNS, p=chances / chances.sum())
    return np.asarray(returns - returns.mean() + value)


def _tilted(returns: Array, weights: Array, mean: float) -> Array:
    """Evenly spaced quantiles of weighted returns, with the weights tilted exponentially until they give `mean`."""
    order = np.argsort(returns)
    returns, logs = returns[order], np.log(weights[order])
    excess = (returns - mean) / np.ptp(returns)

    def tilted(slope: float) -> Array:
        return np.asarray(softmax(logs + slope * excess))

    slope = brentq(lambda slope: tilted(slope) @ excess, -1e12, 1e12, maxiter=500)
    places = np.searchsorted(tilted(slope).cumsum(), (np.arange(_RETURNS) + 0.5) / _RETURNS)
    return np.asarray(returns[np.minimum(places, len(returns) - 1)])
