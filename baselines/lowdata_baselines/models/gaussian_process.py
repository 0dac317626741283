"""Gaussian-process regression at a cost linear in the rows, with functions drawn from its posterior."""

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from lowdata_baselines.models.covariance import Prior, broad, tuned
from lowdata_baselines.models.worlds import paired_normals
from lowdata_gym.core import Array

_MOST_ANCHORS = 300
_CANDIDATES = 2000
_CHUNK = 2000
_REFITS = 5
_NOISE_FREE = 0.01**2
_SHOCKING = 6.0**2


class GaussianProcess:
    """One output as a function of the inputs, in the sparse form known as FITC.

    The function is a weighted sum of features: the correlations with some anchor rows, whitened, and the inputs
    themselves. What the anchors cannot express counts as noise in the fit, and as doubt in the draws.

    Args:
        inputs: Standardised inputs, shape (n, d).
        variables: The variable of each input column; the columns of one label share a length scale.
        targets: The output, shape (n,).
        preference: All rows, those that matter most first. The prior and the anchors are chosen on its head.
        rng: For the draws.

    Attributes:
        residuals: Each row's noise: its miss, enlarged by what the fit absorbed of it.
        patches: For a row of a noise-free output that the fit had to give up on, its miss; 0 for the others.
        surprises: The square of each row's leave-one-out miss, over the variance expected of it.
        error: The mean square of the leave-one-out misses.
        is_intricate: Whether the function has more detail than is cheap to fit everywhere.
    """

    def __init__(
        self, inputs: Array, variables: Array, targets: Array, preference: Array, rng: np.random.Generator
    ) -> None:
        self._offset, self._unit = float(targets.mean()), float(targets.std()) if np.ptp(targets) else 0.0
        inputs, targets = rounded(inputs), rounded((targets - self._offset) / (self._unit or 1))
        head = preference[: min(120 + 40 * (variables.max() + 1), 360)]
        self.prior = tuned(inputs[head], targets[head], variables) if self._unit else broad(variables, 100.0)
        self._anchors, self._whitening = anchors(self.prior, inputs[preference[:_CANDIDATES]], len(targets))
        self.is_intricate = len(self._anchors) > _MOST_ANCHORS // 2
        excuses = np.zeros(len(targets))
        for _ in range(_REFITS):
            root, misses, kept, noise = self._fit(inputs, targets, excuses)
            # Where a noise-free function has a kink that the prior cannot follow, let those rows go.
            surprises = misses**2 / kept / noise
            if self.prior.variances[2] > _NOISE_FREE or surprises.max() < _SHOCKING:
                break
            excuses = np.maximum(
                excuses, np.where(surprises > max(_SHOCKING, surprises.max() / 300), misses**2 / kept, 0)
            )
        if self.prior.variances[2] > _NOISE_FREE:
            # The prior flattens peaks, and a return adds that bias up step after step; so undo half of its pull.
            self._weights += 0.5 * root.T @ (root @ self._weights)
        self.patches = self._unit * np.where(excuses > 0, misses, 0)
        self.residuals = self._unit * np.where(excuses > 0, 0, misses / np.sqrt(kept))
        self.surprises = np.where(excuses > 0, _SHOCKING, surprises)
        self.error = float(np.mean((self._unit * misses / kept) ** 2))
        # The posterior takes the tuned prior as known, which flatters it when there are few rows to a hyperparameter.
        widening = np.sqrt(1 + min(10 * len(self.prior.logs) / len(targets), 1))
        self._draws, self._beyond = (widening * paired_normals(rng, len(root)) @ root, paired_normals(rng, 1)[:, 0])

    def _fit(self, inputs: Array, targets: Array, excuses: Array) -> tuple[Array, Array, Array, Array]:
        """Fit with `excuses` added to the rows' noise.

        Gives a root of the weights' covariance, and for each row its miss, 1 - its leverage, and its noise.
        """
        chunks = [slice(start, start + _CHUNK) for start in range(0, len(targets), _CHUNK)]
        size, noise = len(self._anchors) + inputs.shape[1] + 1, np.empty(len(targets))
        precision, pulled = np.eye(size), np.zeros(size)
        for rows in chunks:
            features, unexplained = self._features(inputs[rows])
            noise[rows] = self.prior.variances[2] + unexplained + excuses[rows]
            weighted = features / np.sqrt(noise[rows, None])
            precision += weighted.T @ weighted
            pulled += features.T @ (targets[rows] / noise[rows])
        precision.flat[:: size + 1] *= 1 + 1e-13
        factor = cholesky(precision, lower=True)
        self._weights, root = (cho_solve((factor, True), pulled), solve_triangular(factor, np.eye(size), lower=True))
        misses, kept = np.empty((2, len(targets)))
        for rows in chunks:
            features = self._features(inputs[rows])[0] if len(chunks) > 1 else features
            misses[rows] = targets[rows] - features @ self._weights
            kept[rows] = np.clip(1 - ((features @ root.T) ** 2).sum(axis=1) / noise[rows], 1e-9, 1)
        return root, misses, kept, noise

    def _features(self, inputs: Array) -> tuple[Array, Array]:
        signal, linear, _ = self.prior.variances
        whitened = self.prior.correlation(inputs, self._anchors) @ self._whitening
        unexplained = signal * np.maximum(1 - np.einsum("ij,ij->i", whitened, whitened), 0)
        return np.hstack([np.sqrt(signal) * whitened, np.sqrt(linear) * inputs, np.ones((len(inputs), 1))]), unexplained

    def predict(self, inputs: Array, worlds: Array | None = None, doubt: Array | float = 1.0) -> Array:
        """The posterior mean; or the function drawn for each input's world, `doubt` times as far from the mean."""
        if worlds is None:
            (signal, linear, _), count = self.prior.variances, len(self._anchors)
            weights = np.sqrt(signal) * self._whitening @ self._weights[:count]
            curved = [
                self.prior.correlation(inputs[i : i + _CHUNK], self._anchors) @ weights
                for i in range(0, len(inputs), _CHUNK)
            ]
            values = np.concatenate(curved) + np.sqrt(linear) * inputs @ self._weights[count:-1] + self._weights[-1]
        else:
            features, unexplained = self._features(inputs)
            away = np.einsum("ij,ij->i", features, self._draws[worlds]) + np.sqrt(unexplained) * self._beyond[worlds]
            values = features @ self._weights + doubt * away
        return np.asarray(self._offset + self._unit * values)


def rounded(standardised: Array) -> Array:
    """Numbers cut to float32's digits. They are then the same, and so is a fit to them, whatever their units."""
    return standardised.astype(np.float32).astype(np.float64)


def anchors(prior: Prior, candidates: Array, rows: int, most: int = _MOST_ANCHORS) -> tuple[Array, Array]:
    """Rows chosen by pivoted Cholesky until what they leave is far below the noise, and the inverse factor."""
    signal, _, noise = prior.variances
    enough = max(noise / signal * min(0.01, 5 / rows), 1e-12)
    factor, left = np.zeros((min(most, len(candidates)), len(candidates))), np.ones(len(candidates))
    chosen: list[int] = []
    while len(chosen) < len(factor) and (not chosen or left.max() > enough):
        pivot, done = int(left.argmax()), len(chosen)
        column = prior.correlation(candidates[pivot : pivot + 1], candidates)[0] - factor[:done, pivot] @ factor[:done]
        factor[done] = column / np.sqrt(left[pivot])
        left -= factor[done] ** 2
        chosen.append(pivot)
    return candidates[chosen], solve_triangular(factor[: len(chosen), chosen], np.eye(len(chosen)))
