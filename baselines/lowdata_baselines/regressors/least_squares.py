"""A linear Q."""

import numpy as np

from lowdata_gym.core import Array

_PENALTY = 1.0  # in rows, on standardised inputs


class LeastSquares:
    """Ridge regression, whose predictions stay within its targets, so that iterating it cannot diverge.

    scikit-learn's spends ten times as long on checks as on a small fit, and fitted Q iteration makes thousands.
    """

    def fit(self, inputs: Array, targets: Array) -> LeastSquares:
        self._centre, self._mean, self._range = inputs.mean(axis=0), targets.mean(), (targets.min(), targets.max())
        centred = inputs - self._centre
        gram = centred.T @ centred + _PENALTY * np.eye(inputs.shape[1])
        self._weights = np.linalg.solve(gram, centred.T @ targets)
        return self

    def predict(self, inputs: Array) -> Array:
        return np.asarray(np.clip(self._mean + (inputs - self._centre) @ self._weights, *self._range))
