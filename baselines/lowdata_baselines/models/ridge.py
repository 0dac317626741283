"""Bayesian linear regression, with a prior variance for each group of features that the data chooses."""

import numpy as np
from scipy.linalg import lapack

from lowdata_gym.core import Array

FREE = np.inf
"""The share of a group that is not shrunk."""

_FREE_VARIANCE = 25.0  # of the targets'. It only keeps a coefficient that no row informs within reach.
_HYPERPRIOR_WEIGHT = 1.0  # in coefficients. It stops a group's variance from collapsing to 0 on weak evidence.
_FREEDOM = 2.0
_ITERATIONS, _SETTLED = 10, 0.1
_LEAST_NOISE = 1e-9  # of the targets' variance, so that an exact fit has a Cholesky factor


class Ridge:
    """y = X β + noise, with β_j ~ N(0, τ²_g) in group g. MacKay's updates find τ² and the noise σ².

    Args:
        features: X, shape (n, p).
        groups: The group of each feature.
        shares: For each group, the share of the targets' variance that it is expected to explain.
        targets: y.

    Attributes:
        coefficients: The posterior mean of β.
        prior_variances: τ², for each feature.
        noise: σ².
        residuals: y - X β.
        one_less_leverage: 1 - each row's weight in its own fitted value.
    """

    def __init__(self, features: Array, groups: Array, shares: Array, targets: Array) -> None:
        count, offset = len(targets), targets.mean()
        centred = targets - offset
        unit = float(centred.var()) or 1e-20 * (offset**2 or 1)
        gram, projected = features.T @ features, features.T @ centred
        varies = gram.diagonal() > 1e-12
        sizes = np.maximum(np.bincount(groups, varies, len(shares)), 1)
        free = shares == FREE
        expected = unit * np.where(free, _FREE_VARIANCE, shares / sizes)
        variances, noise = expected[groups], unit / 2
        typical = expected
        for _ in range(_ITERATIONS):
            self.prior_variances, self.noise = variances, noise
            self._inverse = _inverse(gram + np.diag(noise / variances))
            coefficients = self._inverse @ projected
            determined = 1 - noise * self._inverse.diagonal() / variances
            squares = np.bincount(groups, coefficients**2 / variances, len(shares)) * typical
            counts = np.bincount(groups, determined, len(shares))
            typical = np.where(
                free, expected, (squares + _HYPERPRIOR_WEIGHT * expected) / (counts + _HYPERPRIOR_WEIGHT)
            )
            own = (coefficients**2 + _FREEDOM * typical[groups]) / (determined + _FREEDOM)
            tuned = np.where(free[groups], expected[groups], own)
            unexplained = centred @ centred - coefficients @ (2 * projected - gram @ coefficients)
            tuned_noise = max(unexplained / max(count - determined.sum(), 0.5), _LEAST_NOISE * unit)
            if np.abs(np.log([*(tuned / variances), tuned_noise / noise])).max() < _SETTLED:
                break
            variances, noise = tuned, tuned_noise
        self._features = features
        self.residuals = centred - features @ coefficients
        coefficients[0] += offset  # the first feature is 1
        self.coefficients = coefficients
        self.one_less_leverage = np.clip(1 - np.einsum("ij,ij->i", features @ self._inverse, features), 0.02, 1)

    @property
    def held_out_residuals(self) -> Array:
        """Each row's residual in a fit to the others."""
        return np.asarray(self.residuals / self.one_less_leverage)

    @property
    def covariance(self) -> Array:
        """That of β's posterior."""
        return np.asarray(self.noise * self._inverse)

    def weights(self, wanted: Array) -> tuple[Array, Array]:
        """The ω for which wanted · β = ω · y; and what is left unbalanced, wanted - Xᵀ ω."""
        weights = self._features @ (self._inverse @ wanted)
        return weights, wanted - weights @ self._features


def _inverse(matrix: Array) -> Array:
    matrix.flat[:: len(matrix) + 1] *= 1 + 1e-12
    triangle = lapack.dpotri(lapack.dpotrf(matrix, lower=True)[0], lower=True)[0]
    return np.asarray(triangle + np.tril(triangle, -1).T)
