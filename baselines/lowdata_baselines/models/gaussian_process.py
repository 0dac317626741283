"""Gaussian-process regression at a cost linear in the rows, with functions drawn from its posterior."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from lowdata_baselines.models.kernel import Kernel, default_kernel, tuned_kernel
from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES
from lowdata_baselines.threads import mapped
from lowdata_gym.core import Array

# These bound the cost: tuning is cubic in its rows, and fitting is quadratic in the inducing points.
_TUNING_ROWS, _TUNING_ROWS_A_VARIABLE, _MOST_TUNING_ROWS = 120, 40, 360
_MOST_INDUCING_POINTS = 300
_MOST_EXACT_ROWS = 20_000  # with no noise to average away, more tell so few inducing points nothing
_CANDIDATES = 2000  # the rows that inducing points are chosen among
_CHUNK, _MOST_CHUNKS = 2000, 64  # the rows whose features are held at once, unless that makes more chunks

_ROUNDED_ZERO = 1e-11  # what rounding leaves of a standardised 0, which float32 would keep
_FLAT = 100.0  # the length scale of a constant
_NOISE_FREE = 0.01**2  # a noise variance below this share of the targets' is taken for none
_OUTLYING = 6.0**2  # the squared z-score from which a row of a noise-free output is an outlier
_WORST_FIRST = 300  # a refit lets go only rows within this factor of the worst, which drags its neighbours along
_REFITS = 5
_SHRINKAGE_UNDONE = 0.5
_ROWS_A_HYPERPARAMETER = 10  # with this few, the posterior's variance is doubled
_NEGLIGIBLE = 0.01  # the share of the noise that the inducing points may leave unexplained
_NEGLIGIBLE_ROWS = 5  # or that of this many rows' worth in all, on large data


class _Fit(NamedTuple):
    """A root of the weights' covariance; and for each row its residual, 1 - its leverage, and its noise variance."""

    root: Array
    residuals: Array
    one_less_leverage: Array
    noise: Array


class GaussianProcess:
    """One output as a function of the inputs, in the sparse form known as FITC.

    The function is a weighted sum of features: the correlations with some inducing points, whitened, and the inputs
    themselves. What the inducing points cannot express counts as noise in the fit, and as variance in the samples.

    Args:
        inputs: Standardised inputs, shape (n, d).
        variables: The variable of each input column; the columns of one label share a length scale.
        targets: The output, shape (n,).
        priority: All rows, those that matter most first. The kernel and inducing points are chosen on its head.
        rng: For the posterior samples.

    Attributes:
        residuals: Each row's noise: its residual, enlarged by what the fit absorbed of it.
        outlier_residuals: For a row of a noise-free output that the fit had to let go, its residual; otherwise 0.
        squared_z_scores: Each row's squared leave-one-out residual, over the variance expected of it.
        held_out_residuals: Each row's residual in a fit to the others.
        error: Their mean square.
        is_intricate: Whether the function has more detail than is cheap to fit everywhere.
        is_noisy: Whether the targets are more than a function of the inputs.
    """

    def __init__(
        self, inputs: Array, variables: Array, targets: Array, priority: Array, rng: np.random.Generator
    ) -> None:
        self._offset = float(targets.mean())
        self._unit = float(targets.std()) if np.ptp(targets) else 0.0
        inputs = unit_free(inputs)
        targets = unit_free((targets - self._offset) / (self._unit or 1))

        head = priority[: min(_TUNING_ROWS + _TUNING_ROWS_A_VARIABLE * (variables.max() + 1), _MOST_TUNING_ROWS)]
        if self._unit:
            self.kernel = tuned_kernel(inputs[head], targets[head], variables)
        else:
            self.kernel = default_kernel(variables, _FLAT)
        self._inducing, self._whitening = inducing_points(self.kernel, inputs[priority[:_CANDIDATES]], len(targets))
        self.is_intricate = len(self._inducing) > _MOST_INDUCING_POINTS // 2

        self.is_noisy = self.kernel.variances[2] > _NOISE_FREE
        if self.is_noisy or len(targets) <= _MOST_EXACT_ROWS:
            fit, outliers = self._robust_fit(inputs, targets)
        else:
            fit, outliers = self._fit_to_some(inputs, targets, priority[:_MOST_EXACT_ROWS])
        if self.is_noisy:
            # The prior flattens peaks, and a return adds that bias up step after step.
            self._weights += _SHRINKAGE_UNDONE * fit.root.T @ (fit.root @ self._weights)
        self.outlier_residuals = self._unit * np.where(outliers, fit.residuals, 0)
        self.residuals = self._unit * np.where(outliers, 0, fit.residuals / np.sqrt(fit.one_less_leverage))
        self.squared_z_scores = np.where(outliers, _OUTLYING, fit.residuals**2 / fit.one_less_leverage / fit.noise)
        self.held_out_residuals = self._unit * fit.residuals / fit.one_less_leverage
        self.error = float(np.mean(self.held_out_residuals**2))

        # The posterior takes the tuned kernel as known, which flatters it when there are few rows to a hyperparameter.
        widening = np.sqrt(1 + min(_ROWS_A_HYPERPARAMETER * len(self.kernel.logs) / len(targets), 1))
        self._weight_samples = widening * rng.standard_normal((POSTERIOR_SAMPLES, len(fit.root))) @ fit.root
        self._unexplained_samples = rng.standard_normal(POSTERIOR_SAMPLES)

    def _fit_to_some(self, inputs: Array, targets: Array, rows: Array) -> tuple[_Fit, Array]:
        """`_robust_fit` on some rows. The others have no leverage, and their residuals are held out as they are."""
        own, let_go = self._robust_fit(inputs[rows], targets[rows])
        residuals, noise = np.empty((2, len(targets)))

        def judge(some: slice) -> None:
            features, unexplained = self._features(inputs[some])
            residuals[some] = targets[some] - features @ self._weights
            noise[some] = self.kernel.variances[2] + unexplained

        mapped(judge, _chunks(len(targets)))
        outliers, one_less_leverage = residuals**2 > _OUTLYING * noise, np.ones(len(targets))
        outliers[rows], one_less_leverage[rows], noise[rows] = let_go, own.one_less_leverage, own.noise
        return _Fit(own.root, residuals, one_less_leverage, noise), outliers

    def _robust_fit(self, inputs: Array, targets: Array) -> tuple[_Fit, Array]:
        """The fit, and the rows that it let go: those at a kink of a noise-free function, which no kernel follows."""
        outlier_variances = np.zeros(len(targets))
        for _ in range(_REFITS):
            fit = self._fit(inputs, targets, outlier_variances)
            squares = fit.residuals**2 / fit.one_less_leverage
            squared_z_scores = squares / fit.noise
            if self.is_noisy or squared_z_scores.max() < _OUTLYING:
                break
            outlying = squared_z_scores > max(_OUTLYING, squared_z_scores.max() / _WORST_FIRST)
            outlier_variances = np.maximum(outlier_variances, np.where(outlying, squares, 0))
        return fit, outlier_variances > 0

    def _fit(self, inputs: Array, targets: Array, outlier_variances: Array) -> _Fit:
        """Bayesian linear regression on the features, with `outlier_variances` added to the rows' noise."""
        chunks = _chunks(len(targets))
        features_in = lru_cache(1)(lambda rows: self._features(inputs[rows]))
        noise, residuals, leverage = np.empty((3, len(targets)))

        def moments(rows: slice) -> tuple[Array, Array]:
            features, unexplained = features_in(rows)
            noise[rows] = self.kernel.variances[2] + unexplained + outlier_variances[rows]
            weighted = features / np.sqrt(noise[rows, None])
            return weighted.T @ weighted, features.T @ (targets[rows] / noise[rows])

        grams, projections = zip(*mapped(moments, chunks), strict=True)
        identity = np.eye(len(grams[0]))
        precision = sum(grams, identity)
        precision.flat[:: len(precision) + 1] *= 1 + 1e-13  # rounding must not cost it its Cholesky factor
        factor = cholesky(precision, lower=True)
        self._weights = cho_solve((factor, True), sum(projections))
        root = solve_triangular(factor, identity, lower=True)

        def judge(rows: slice) -> None:
            features = features_in(rows)[0]
            residuals[rows] = targets[rows] - features @ self._weights
            leverage[rows] = ((features @ root.T) ** 2).sum(axis=1) / noise[rows]

        mapped(judge, chunks)
        return _Fit(root, residuals, np.clip(1 - leverage, 1e-9, 1), noise)

    def _features(self, inputs: Array) -> tuple[Array, Array]:
        """The features, and the prior variance that they leave unexplained."""
        signal, linear, _ = self.kernel.variances
        whitened = self.kernel.correlation(inputs, self._inducing) @ self._whitening
        unexplained = signal * np.maximum(1 - np.einsum("ij,ij->i", whitened, whitened), 0)
        return np.hstack([np.sqrt(signal) * whitened, np.sqrt(linear) * inputs, np.ones((len(inputs), 1))]), unexplained

    def mean(self, inputs: Array) -> Array:
        """The posterior mean."""
        signal, linear, _ = self.kernel.variances
        count = len(self._inducing)
        weights = np.sqrt(signal) * self._whitening @ self._weights[:count]
        chunks = (inputs[start : start + _CHUNK] for start in range(0, len(inputs), _CHUNK))
        curved = np.concatenate([self.kernel.correlation(chunk, self._inducing) @ weights for chunk in chunks])
        values = curved + np.sqrt(linear) * inputs @ self._weights[count:-1] + self._weights[-1]
        return np.asarray(self._offset + self._unit * values)

    def sampled(self, inputs: Array, samples: Array, scales: Array) -> Array:
        """At each input, its posterior sample of the function, `scales` times as far from the mean."""
        features, unexplained = self._features(inputs)
        explained = np.einsum("ij,ij->i", features, self._weight_samples[samples])
        deviations = explained + np.sqrt(unexplained) * self._unexplained_samples[samples]
        values = features @ self._weights + scales * deviations
        return np.asarray(self._offset + self._unit * values)


def _chunks(count: int) -> list[slice]:
    length = max(_CHUNK, count // _MOST_CHUNKS)
    return [slice(start, start + length) for start in range(0, count, length)]


def unit_free(standardised: Array) -> Array:
    """Numbers cut to float32's digits. They are then the same, and so is a fit to them, whatever their units."""
    return np.where(np.abs(standardised) < _ROUNDED_ZERO, 0, standardised).astype(np.float32).astype(np.float64)


def inducing_points(
    kernel: Kernel, candidates: Array, rows: int, most: int = _MOST_INDUCING_POINTS
) -> tuple[Array, Array]:
    """Rows chosen by pivoted Cholesky until what they leave is far below the noise, and the inverse factor."""
    signal, _, noise = kernel.variances
    enough = max(noise / signal * min(_NEGLIGIBLE, _NEGLIGIBLE_ROWS / rows), 1e-12)
    factor = np.zeros((min(most, len(candidates)), len(candidates)))
    unexplained = np.ones(len(candidates))
    chosen: list[int] = []
    while len(chosen) < len(factor) and (not chosen or unexplained.max() > enough):
        pivot = int(unexplained.argmax())
        done = len(chosen)
        column = kernel.correlation(candidates[pivot : pivot + 1], candidates)[0] - factor[:done, pivot] @ factor[:done]
        factor[done] = column / np.sqrt(unexplained[pivot])
        unexplained -= factor[done] ** 2
        chosen.append(pivot)
    return candidates[chosen], solve_triangular(factor[: len(chosen), chosen], np.eye(len(chosen)))
