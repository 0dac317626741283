"""A quadratic in the inputs. On few noisy rows, its mean with a Gaussian process is better than either."""

import numpy as np
from scipy.special import expit

from lowdata_baselines.models.ridge import FREE, Ridge
from lowdata_gym.core import Array

_MOST_INPUTS, _MOST_ROWS = 8, 1000  # with more rows, the process needs no help
_SHARES = np.array([FREE, 1.0, 1.0])  # of the constant, the linear and the quadratic terms
_TEMPERING = 0.25  # held-out likelihoods are too noisy to be taken at face value
_LARGEST_WEIGHT = 0.6  # the process also gives the posterior, so it keeps a say


class Quadratic:
    """The fit, and its `weight` beside a rival whose held-out mean square error is `rival_error`."""

    def __init__(self, inputs: Array, targets: Array, rival_error: float) -> None:
        self.weight = 0.0
        count, width = inputs.shape
        if width > _MOST_INPUTS or count > _MOST_ROWS or not rival_error:
            return
        features = _features(inputs)
        groups = np.repeat([0, 1, 2], [1, width, features.shape[1] - width - 1])
        self._ridge = Ridge(features, groups, _SHARES, targets)
        gain = count / 2 * np.log(rival_error / max(np.mean(self._ridge.held_out_residuals**2), 1e-300))
        weight = min(float(expit(_TEMPERING * gain)), _LARGEST_WEIGHT)
        self.weight = weight if weight > 0.01 else 0.0

    def __call__(self, inputs: Array) -> Array:
        return np.asarray(_features(inputs) @ self._ridge.coefficients)


def _features(inputs: Array) -> Array:
    first, second = np.triu_indices(inputs.shape[1])
    return np.column_stack([np.ones(len(inputs)), inputs, inputs[:, first] * inputs[:, second]])
