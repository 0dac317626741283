"""A Gaussian process's kernel, and its choice by marginal likelihood.

    k(x, x') = signal² ρ(‖(x - x') / lengths‖) + linear² x·x' + 1        plus noise² on the diagonal

Inputs and targets are standardised. ρ is the squared exponential, or the Matérn 3/2 where the data prefers it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from lowdata_gym.core import Array

_JITTER = 1e-11  # of the variance, so that a noise-free covariance has a Cholesky factor
_MANY_COLUMNS = 24
_FARTHEST = 200  # exp(-200) is as good as 0, and underflow is slow
_CLEARLY_BETTER = 2.0  # the gain in log likelihood for which the Matérn is preferred
_LOG_MATERN_LENGTHS = 0.7  # a Matérn needs about twice the lengths to fit the same function

# The hyperprior is log-normal, and centred on a smooth function with some trend and some noise.
_LENGTH, _SIGNAL, _LINEAR, _NOISE = 1.5, 1.0, 0.3, 0.3
_LOG_DEVIATION = 1.5  # of the lengths and the signal. The noise is left free.
_LOG_DEVIATION_OF_LINEAR = 3
# The search runs from "varies between neighbours" to "does not matter", and from absent to dominant.
_LENGTH_BOUNDS = (0.02, 1e4)
_SIZE_BOUNDS = [(1e-4, 300), (1e-4, 100), (1e-5, 2)]  # of the signal, the linear part and the noise
_SEARCH = {"maxfun": 60, "ftol": 2e-4}  # a fraction of a unit of log likelihood changes no prediction
_SHORT_LENGTH = 0.25  # a second start, as from the first a wiggly function looks like noise
_INFEASIBLE = 1e10


@dataclass(frozen=True)
class Kernel:
    """The hyperparameters.

    Attributes:
        logs: The logarithms of the length scales, and then of the signal, linear and noise deviations.
        variables: Which length scale each input column uses, in rising order.
        matern: Whether ρ is the Matérn 3/2.
    """

    logs: Array
    variables: Array
    matern: bool

    @property
    def lengths(self) -> Array:
        return np.exp(self.logs[self.variables])

    @property
    def variances(self) -> tuple[float, float, float]:
        """Those of the signal, the linear part and the noise."""
        signal, linear, noise = np.exp(2 * self.logs[-3:]).tolist()
        return signal, linear, noise + _JITTER * (signal + linear + 1)

    def correlation(self, first: Array, second: Array) -> Array:
        """ρ between every line of one matrix and every line of another: (1 + √3 r) exp(-√3 r), or exp(-r² / 2)."""
        apart = self.squared_distances(first, second, 3 if self.matern else 0.5)
        if self.matern:
            np.minimum(np.sqrt(apart, out=apart), _FARTHEST, out=apart)
            decay = np.negative(apart)
            apart += 1
            return np.asarray(np.multiply(apart, np.exp(decay, out=decay), out=apart))
        np.minimum(apart, _FARTHEST, out=apart)
        return np.asarray(np.exp(np.negative(apart, out=apart), out=apart))

    def squared_distances(self, first: Array, second: Array, factor: float) -> Array:
        """factor × r². For the many flags of one label, a product of matrices is exact, and far faster."""
        scales = np.sqrt(factor) / self.lengths
        narrow, wide = self._columns
        squares = cdist(first[:, narrow] * scales[narrow], second[:, narrow] * scales[narrow], "sqeuclidean")
        for columns in wide:
            one, other = first[:, columns], second[:, columns]
            own = np.vecdot(one, one)[:, None] + np.vecdot(other, other) - 2 * (one @ other.T)
            squares += scales[columns.start] ** 2 * own.clip(0)
        return np.asarray(squares)

    @cached_property
    def _columns(self) -> tuple[Array | slice, list[slice]]:
        """The columns of the variables that have few, and those of each that has many."""
        counts = np.bincount(self.variables)
        if not (is_wide := counts >= _MANY_COLUMNS).any():
            return slice(None), []
        ends = counts.cumsum()
        return ~is_wide[self.variables], [slice(ends[j] - counts[j], ends[j]) for j in np.flatnonzero(is_wide)]


def default_kernel(variables: Array, length: float = _LENGTH, noise: float = _NOISE) -> Kernel:
    """A smooth kernel that has seen no data. Its length scales grow with the root of the number of variables."""
    count = variables.max() + 1
    lengths = [length * np.sqrt(count)] * count
    return Kernel(np.log([*lengths, _SIGNAL, _LINEAR, noise]), variables, matern=False)


def tuned_kernel(inputs: Array, targets: Array, variables: Array) -> Kernel:
    """The most probable hyperparameters."""
    centre = default_kernel(variables).logs
    smooth, smooth_cost = _optimised(default_kernel(variables), centre, inputs, targets)
    wiggly = default_kernel(variables, _SHORT_LENGTH)
    if negative_log_posterior(wiggly, centre, inputs, targets)[0] < smooth_cost:
        smooth, smooth_cost = _optimised(wiggly, centre, inputs, targets)
    start = np.append(smooth.logs[:-3] + _LOG_MATERN_LENGTHS, smooth.logs[-3:])
    matern = Kernel(start, variables, matern=True)
    hopeless = negative_log_posterior(matern, centre, inputs, targets)[0] > smooth_cost + len(targets)
    if hopeless:  # worse by a factor of e on every row
        return smooth
    matern, matern_cost = _optimised(matern, centre, inputs, targets)
    return matern if matern_cost < smooth_cost - _CLEARLY_BETTER else smooth


def _optimised(start: Kernel, centre: Array, inputs: Array, targets: Array) -> tuple[Kernel, float]:
    scale = len(targets) / 10  # so that the first step, which is the gradient itself, is of a sensible size

    def cost(logs: Array) -> tuple[float, Array]:
        value, gradient = negative_log_posterior(Kernel(logs, start.variables, start.matern), centre, inputs, targets)
        return value / scale, gradient / scale

    bounds = np.log([_LENGTH_BOUNDS] * (len(centre) - 3) + _SIZE_BOUNDS)
    found = minimize(cost, start.logs, jac=True, method="L-BFGS-B", bounds=bounds, options=_SEARCH)
    return Kernel(found.x, start.variables, start.matern), float(found.fun * scale)


def negative_log_posterior(kernel: Kernel, centre: Array, inputs: Array, targets: Array) -> tuple[float, Array]:
    """y·K⁻¹y / 2 + log |K| / 2, less the log of the hyperprior around `centre`; and its gradient in the logs."""
    signal, linear, noise = kernel.variances
    diagonal = np.s_[:: len(targets) + 1]
    correlation = kernel.correlation(inputs, inputs)
    covariance = signal * correlation + linear * (inputs @ inputs.T) + 1
    covariance.flat[diagonal] += noise
    factor, failed = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if failed:
        return _INFEASIBLE, np.zeros_like(centre)
    weights = lapack.dpotrs(factor, targets, lower=True)[0]
    value = targets @ weights / 2 + np.log(factor.diagonal()).sum()

    # Twice the value's derivative in K is K⁻¹ - K⁻¹y y'K⁻¹. LAPACK gives one triangle of K⁻¹.
    triangle = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    by_covariance = triangle + triangle.T - np.outer(weights, weights)
    by_covariance.flat[diagonal] -= triangle.diagonal()
    scaled = inputs / kernel.lengths
    slope = correlation  # -ρ'(r) / r
    if kernel.matern:
        slope = 3 * correlation / (1 + np.sqrt(kernel.squared_distances(inputs, inputs, 3)))
    by_distance = by_covariance * slope
    by_length = signal * (by_distance.sum(axis=1) @ scaled**2 - (scaled * (by_distance @ scaled)).sum(axis=0))
    by_term = np.array([np.vdot(by_covariance, correlation), np.vdot(inputs, by_covariance @ inputs), 0])
    by_diagonal = by_covariance.trace() * np.array([_JITTER, _JITTER, 1])
    by_size = np.exp(2 * kernel.logs[-3:]) * (by_term + by_diagonal)
    gradient = np.append(np.bincount(kernel.variables, by_length), by_size)

    precisions = np.append(np.full(len(centre) - 2, 1 / _LOG_DEVIATION**2), [1 / _LOG_DEVIATION_OF_LINEAR**2, 0])
    offset = kernel.logs - centre
    return float(value + precisions @ offset**2 / 2), gradient + precisions * offset
