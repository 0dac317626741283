"""Bayesian linear regression, with a prior variance for each group of features that the data chooses."""

from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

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
    """

    def __init__(self, features: Array, groups: Array, shares: Array, targets: Array) -> None:
        count, offset = len(targets), targets.mean()
        centred = targets - offset
        unit = float(centred.var()) or 1e-20 * (offset**2 or 1)
        varies = np.einsum("ij,ij->j", features, features) > 1e-12
        sizes = np.maximum(np.bincount(groups, varies, len(shares)), 1)
        free = shares == FREE
        expected = unit * np.where(free, _FREE_VARIANCE, shares / sizes)
        variances, noise = expected[groups], unit / 2
        typical = expected
        self._features = features
        self._form = (_Dual if 2 * count < len(groups) else _Primal)(features, centred)
        for _ in range(_ITERATIONS):
            self.prior_variances, self.noise = variances, noise
            coefficients, determined = self._form.solve(variances, noise)
            self.residuals = centred - features @ coefficients
            squares = np.bincount(groups, coefficients**2 / variances, len(shares)) * typical
            counts = np.bincount(groups, determined, len(shares))
            typical = (squares + _HYPERPRIOR_WEIGHT * expected) / (counts + _HYPERPRIOR_WEIGHT)
            typical = np.where(free, expected, typical)
            own = (coefficients**2 + _FREEDOM * typical[groups]) / (determined + _FREEDOM)
            tuned = np.where(free[groups], expected[groups], own)
            freedom = max(count - determined.sum(), 0.5)
            tuned_noise = max(self.residuals @ self.residuals / freedom, _LEAST_NOISE * unit)
            if np.abs(np.log([*(tuned / variances), tuned_noise / noise])).max() < _SETTLED:
                break
            variances, noise = tuned, tuned_noise
        coefficients[0] += offset  # the first feature is 1
        self.coefficients = coefficients

    @cached_property
    def one_less_leverage(self) -> Array:
        """1 - each row's weight in its own fitted value."""
        return np.asarray(np.clip(1 - self._form.leverages(), 0.02, 1))

    @property
    def held_out_residuals(self) -> Array:
        """Each row's residual in a fit to the others."""
        return np.asarray(self.residuals / self.one_less_leverage)

    @cached_property
    def covariance(self) -> Array:
        """That of β's posterior: σ² (XᵀX + σ² / τ²)⁻¹."""
        root = _inverse_root(self._features.T @ self._features, self.noise / self.prior_variances)
        return np.asarray(self.noise * root.T @ root)

    def weights(self, wanted: Array) -> tuple[Array, Array]:
        """The ω for which wanted · β = ω · y; and what is left unbalanced, wanted - Xᵀ ω."""
        weights = self._form.weights(wanted)
        return weights, wanted - weights @ self._features


class _Primal:
    """β = (XᵀX + σ² / τ²)⁻¹ Xᵀ y, at a cost that is cubic in the features."""

    def __init__(self, features: Array, targets: Array) -> None:
        self._features = features
        self._gram = features.T @ features
        self._projected = features.T @ targets

    def solve(self, variances: Array, noise: float) -> tuple[Array, Array]:
        """β, and how far the data determines each coefficient, from 0 to 1. The other methods speak of this fit."""
        self._root = root = _inverse_root(self._gram, noise / variances)
        return root.T @ (root @ self._projected), 1 - noise * _squares(root) / variances

    def leverages(self) -> Array:
        return _squares(blas.dtrmm(1, self._root, self._features.T, lower=True))

    def weights(self, wanted: Array) -> Array:
        return np.asarray(self._features @ (self._root.T @ (self._root @ wanted)))


class _Dual:
    """The same β as τ² Xᵀ (X τ² Xᵀ + σ²)⁻¹ y, at a cost that is cubic in the rows."""

    def __init__(self, features: Array, targets: Array) -> None:
        self._features, self._targets = features, targets

    def solve(self, variances: Array, noise: float) -> tuple[Array, Array]:
        scaled = self._features * np.sqrt(variances)
        self._root = root = _inverse_root(scaled @ scaled.T, noise)
        self._variances, self._noise = variances, noise
        whitened = root @ self._features
        return variances * (root @ self._targets @ whitened), variances * _squares(whitened)

    def leverages(self) -> Array:
        return 1 - self._noise * _squares(self._root)

    def weights(self, wanted: Array) -> Array:
        return np.asarray(self._root.T @ (self._root @ (self._features @ (self._variances * wanted))))


def _inverse_root(gram: Array, diagonal: Array | float) -> Array:
    """The lower triangle R for which RᵀR is the inverse of `gram` with more on its diagonal."""
    matrix = gram.copy()
    np.fill_diagonal(matrix, (gram.diagonal() + diagonal) * (1 + 1e-12))  # rounding must not cost it its factor
    factor = lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])


def _squares(matrix: Array) -> Array:
    """The sum of the squares in each column."""
    return np.asarray(np.einsum("ij,ij->j", matrix, matrix))
