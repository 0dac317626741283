"""A Gaussian process's prior, and its choice by marginal likelihood.

    k(x, x') = signal² ρ(‖(x - x') / lengths‖) + linear² x·x' + 1        plus noise² on the diagonal

Inputs and targets are standardised. ρ is Gaussian, or the rough Matérn 3/2 where the data prefers it.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from lowdata_gym.core import Array

_JITTER = 1e-11
_CLEARLY_BETTER = 2.0
"""The gain in log likelihood for which the rough correlation is preferred."""


@dataclass(frozen=True)
class Prior:
    """The hyperparameters. `variables` says which length scale each input column uses."""

    logs: Array
    variables: Array
    rough: bool

    @property
    def lengths(self) -> Array:
        return np.exp(self.logs[self.variables])

    @property
    def variances(self) -> tuple[float, float, float]:
        """Those of the signal, the linear part and the noise."""
        signal, linear, noise = np.exp(2 * self.logs[-3:]).tolist()
        return signal, linear, noise + _JITTER * (signal + linear + 1)

    def correlation(self, first: Array, second: Array) -> Array:
        """ρ between every line of one matrix and every line of another."""
        scale = np.sqrt(3 if self.rough else 0.5) / self.lengths
        apart: Array = cdist(first * scale, second * scale, "euclidean" if self.rough else "sqeuclidean")
        np.minimum(apart, 200, out=apart)  # underflow is slow
        return (1 + apart) * np.exp(-apart) if self.rough else np.exp(np.negative(apart, out=apart), out=apart)


def broad(variables: Array, length: float = 1.5, noise: float = 0.3) -> Prior:
    """A smooth prior that has seen no data. Its length scales grow with the root of the number of variables."""
    count = variables.max() + 1
    return Prior(np.log([*[length * np.sqrt(count)] * count, 1.0, 0.3, noise]), variables, False)


def tuned(inputs: Array, targets: Array, variables: Array) -> Prior:
    """The most probable hyperparameters."""
    centre = broad(variables).logs
    smooth, smooth_cost = _optimised(broad(variables), centre, inputs, targets)
    start = np.append(smooth.logs[:-3] + 0.7, smooth.logs[-3:])
    rough = Prior(start, variables, True)
    if _cost(rough, centre, inputs, targets)[0] > smooth_cost + len(targets):  # far too smooth to be worth a search
        return smooth
    rough, rough_cost = _optimised(rough, centre, inputs, targets)
    return rough if rough_cost < smooth_cost - _CLEARLY_BETTER else smooth


def _optimised(prior: Prior, centre: Array, inputs: Array, targets: Array) -> tuple[Prior, float]:
    def cost(logs: Array) -> tuple[float, Array]:
        value, gradient = _cost(Prior(logs, prior.variables, prior.rough), centre, inputs, targets)
        return value / scale, gradient / scale

    scale = len(targets) / 10  # so that the first step, which is the gradient itself, is of a sensible size
    bounds = np.log([(0.02, 1e4)] * (len(centre) - 3) + [(1e-4, 300), (1e-4, 100), (1e-5, 2)])
    found = minimize(cost, prior.logs, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxfun": 60, "ftol": 2e-4})
    return Prior(found.x, prior.variables, prior.rough), float(found.fun * scale)


def _cost(prior: Prior, centre: Array, inputs: Array, targets: Array) -> tuple[float, Array]:
    """Minus the log of likelihood × a broad log-normal prior, and its gradient in the logs."""
    signal, linear, noise = prior.variances
    scaled = inputs / prior.lengths
    correlation = slope = prior.correlation(inputs, inputs)
    if prior.rough:
        slope = 3 * correlation / (1 + np.sqrt(3) * cdist(scaled, scaled))
    covariance = signal * correlation + linear * (inputs @ inputs.T) + 1
    covariance.flat[:: len(targets) + 1] += noise
    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        return 1e10, np.zeros_like(centre)
    weights = lapack.dpotrs(factor, targets, lower=True)[0]
    value = targets @ weights / 2 + np.log(factor.diagonal()).sum()
    half = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    pull = half + half.T - np.outer(weights, weights)  # twice the cost's derivative in the covariance
    pull.flat[:: len(targets) + 1] -= half.diagonal()
    bent, trace = pull * slope, pull.trace()
    by_length = signal * (bent.sum(axis=1) @ scaled**2 - (scaled * (bent @ scaled)).sum(axis=0))
    by_size = np.exp(2 * prior.logs[-3:]) * (
        np.array([np.vdot(pull, correlation), np.vdot(inputs, pull @ inputs), 0])
        + trace * np.array([_JITTER, _JITTER, 1])
    )
    gradient = np.append(np.bincount(prior.variables, by_length), by_size)
    firmness = np.append(np.full(len(centre) - 3, 1 / 1.5**2), [1 / 1.5**2, 1 / 3**2, 0])
    offset = prior.logs - centre
    return float(value + firmness @ offset**2 / 2), gradient + firmness * offset
