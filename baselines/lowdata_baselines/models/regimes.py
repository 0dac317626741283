"""Outputs that follow one exact law on most rows and another on the rest: at a wall, in a puddle, on a slip."""

import numpy as np

from lowdata_baselines.models.classifier import Classifier
from lowdata_baselines.models.gaussian_process import inducing_points, unit_free
from lowdata_baselines.models.kernel import default_kernel
from lowdata_baselines.models.output import Draws, Fitting, Output, is_change
from lowdata_gym.core import Array

_EXACT = 1e-3  # a residual below this share of the targets' deviation is none
_MOSTLY_WALLS = 0.9  # if walls stopped this share of the exceptions, no classifier is needed to tell them

# The screen for exceptions is a cheap robust fit. Its sizes are in standard deviations of the targets.
_FEWEST, _SCREENED = 40, 1500
_ROWS_A_FEATURE, _MOST_FEATURES = 5, 80  # so few that it cannot bend to the exceptions
_REWEIGHTINGS, _STALLED = 20, 0.95
_CHUNK = 5000
_NOISY = 0.01  # a median residual above this shows no exact law
_FAR, _SOMEWHAT_FAR = 300, 20  # in median residuals: some row must be the first, and exceptions are the second
_WORTH_A_REGIME = 0.02


class Regimes:
    """Several outputs, each as `base` + a Gaussian process; and if some rows are exceptions, a second set for them.

    Args:
        inputs: Standardised inputs, shape (n, d).
        variables: The variable of each input column.
        targets: The outputs, shape (n, k).
        bases: For each output, something that it may be modelled as a change from.
        rows: A mask of the rows to fit.
        fitting: What every fit shares.

    Attributes:
        error: The first output's mean square leave-one-out residual.
        is_intricate: Whether some output has more detail than is cheap to fit everywhere.
        is_exact: Whether one law gives every row from the others.
    """

    def __init__(
        self, inputs: Array, variables: Array, targets: Array, bases: Array, rows: Array, fitting: Fitting
    ) -> None:
        def fitted(bases: Array, rows: Array) -> list[Output]:
            return [Output(inputs, variables, *pair, rows, fitting) for pair in zip(targets.T, bases.T, strict=True)]

        exceptions = np.zeros(len(rows), bool)
        for target, base in zip(targets[rows].T, bases[rows].T, strict=True):
            modelled = target - base if is_change(target, base) else target
            exceptions[rows] |= _screened_exceptions(inputs[rows], variables, modelled, fitting.rng)
        if 2 * exceptions.sum() >= rows.sum():
            exceptions[:] = False
        self._usual = fitted(bases, rows & ~exceptions)
        self._exceptional: list[Output] = []
        self.error = self._usual[0].error
        self.is_intricate = any(output.is_intricate for output in self._usual)
        self.is_exact = not exceptions.any() and all(output.is_exact for output in self._usual)
        if not exceptions.any():
            return

        self._units = np.where(targets.std(axis=0) > 0, targets.std(axis=0), 1)
        expected = _values(self._usual, inputs, bases, None)
        off = np.abs(expected - targets) > _EXACT * self._units
        exceptions &= off.any(axis=1)  # the proper fit may explain rows that the screen doubted
        if not exceptions.any():
            return
        self._exceptional = fitted(expected, exceptions)
        self.error += exceptions[rows].mean() * self._exceptional[0].error

        low, high = targets[rows].min(axis=0), targets[rows].max(axis=0)
        stopped_below = exceptions[:, None] & off & (targets == low) & (expected < low)
        stopped_above = exceptions[:, None] & off & (targets == high) & (expected > high)
        self._walls = (
            np.where(stopped_below.any(axis=0), low, -np.inf),
            np.where(stopped_above.any(axis=0), high, np.inf),
        )
        self._switch = None
        if (stopped_below | stopped_above).any(axis=1).sum() < _MOSTLY_WALLS * exceptions.sum():
            regimes = exceptions[rows].astype(int)
            self._switch = Classifier(inputs[rows], (expected / self._units)[rows], regimes, fitting.rng)
            self.error += self._switch.error * np.mean((targets - expected)[exceptions, 0] ** 2)

    def __call__(self, inputs: Array, bases: Array, draws: Draws | None) -> Array:
        """Simulated outputs, or with no `draws` the usual regime's posterior mean."""
        values = _values(self._usual, inputs, bases, draws)
        if not self._exceptional or draws is None:
            return values
        if self._switch is None:
            exceptions = (values != np.clip(values, *self._walls)).any(axis=1)
        else:
            exceptions = self._switch.draw(inputs, values / self._units, draws.uniforms, draws.samples) > 0
        if exceptions.any():
            usual = values[exceptions]
            values[exceptions] = _values(self._exceptional, inputs[exceptions], usual, draws.take(exceptions))
        return np.asarray(np.clip(values, *self._walls))


def _values(outputs: list[Output], inputs: Array, bases: Array, draws: Draws | None) -> Array:
    return np.column_stack([output(inputs, base, draws) for output, base in zip(outputs, bases.T, strict=True)])


def _screened_exceptions(inputs: Array, variables: Array, targets: Array, rng: np.random.Generator) -> Array:
    """The rows far off a smooth function that most rows lie on almost exactly; none if there is no such function."""
    none = np.zeros(len(targets), bool)
    if len(targets) < _FEWEST or not np.ptp(targets):
        return none
    inputs = unit_free(inputs)
    targets = unit_free((targets - np.median(targets)) / targets.std())
    if (targets == 0).mean() > 0.5:  # the function is a constant
        return np.asarray(targets != 0)

    some = rng.permutation(len(targets))[:_SCREENED]
    kernel = default_kernel(variables, noise=1e-5)
    count = min(len(some) // _ROWS_A_FEATURE, _MOST_FEATURES)
    centres, whitening = inducing_points(kernel, inputs[some], len(some), count)

    def features_of(rows: Array) -> Array:
        return np.hstack([kernel.correlation(rows, centres) @ whitening, rows, np.ones((len(rows), 1))])

    weights, median = _cauchy_regression(features_of(inputs[some]), targets[some])
    chunks = np.array_split(inputs, len(inputs) // _CHUNK + 1)
    residuals = np.abs(targets - np.concatenate([features_of(chunk) @ weights for chunk in chunks]))
    if median > _NOISY or residuals.max() < max(_FAR * median, _WORTH_A_REGIME):
        return none
    return np.asarray(residuals > max(_SOMEWHAT_FAR * median, _EXACT))


def _cauchy_regression(features: Array, targets: Array) -> tuple[Array, float]:
    """Reweighted least squares, on a scale that follows the median residual down. Gives the weights and that median."""
    row_weights = np.ones(len(targets))
    ridge = 1e-10 * np.eye(features.shape[1])
    median = np.inf
    for _ in range(_REWEIGHTINGS):
        weighted = features * row_weights[:, None]
        weights = np.linalg.solve(weighted.T @ features + ridge, weighted.T @ targets)
        residuals = np.abs(targets - features @ weights)
        median, before = max(float(np.median(residuals)), 1e-6), median
        row_weights = 1 / (1 + (residuals / (2 * median)) ** 2)
        if median > _STALLED * before:
            break
    return weights, median
