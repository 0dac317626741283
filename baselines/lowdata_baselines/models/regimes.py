"""Outputs that follow one exact law on most rows and another on the rest: at a wall, in a puddle, on a slip."""

from typing import NamedTuple

import numpy as np

from lowdata_baselines.models.classifier import Classifier
from lowdata_baselines.models.covariance import broad
from lowdata_baselines.models.gaussian_process import GaussianProcess, anchors, rounded
from lowdata_baselines.models.surroundings import Surroundings
from lowdata_gym.core import Array

_SCREENED = 1500
_FEWEST = 40
_CONTRAST = 100
"""How many times closer than the exceptions the usual rows must lie to a smooth function."""


class Chance(NamedTuple):
    """What decides a simulated step: its nearest row, the row that lends its noise, a die and its world."""

    nearest: Array
    lender: Array
    donors: Array
    dice: Array
    worlds: Array | None


class Setting(NamedTuple):
    """What every fit shares: the rows' neighbourhoods, the rows that matter most first, and a generator."""

    around: Surroundings
    preference: Array
    rng: np.random.Generator


class Regimes:
    """Several outputs, each as `base` + a Gaussian process; and if some rows are exceptions, a second set for them.

    Args:
        inputs: Standardised inputs, shape (n, d).
        variables: The variable of each input column.
        targets: The outputs, shape (n, k).
        bases: For each output, something that it may be modelled as a change from.
        rows: A mask of the rows to fit.
        setting: What every fit shares.

    Attributes:
        error: The first output's leave-one-out mean square miss.
        is_intricate: Whether some output has more detail than is cheap to fit everywhere.
    """

    def __init__(
        self, inputs: Array, variables: Array, targets: Array, bases: Array, rows: Array, setting: Setting
    ) -> None:
        odd = np.zeros(len(rows), bool)
        for target, base in zip(targets[rows].T, bases[rows].T, strict=True):
            odd[rows] |= _exceptions(inputs[rows], variables, target - base * _is_change(target, base), setting.rng)
        odd &= 2 * odd.sum() < rows.sum()
        self._usual = [
            _Output(inputs, variables, *pair, rows & ~odd, setting) for pair in zip(targets.T, bases.T, strict=True)
        ]
        self.error, self.is_intricate = (self._usual[0].error, any(output.is_intricate for output in self._usual))
        self._units, self._odd = np.where(targets.std(axis=0) > 0, targets.std(axis=0), 1), list[_Output]()
        if not odd.any():
            return
        expected = self._of(self._usual, inputs, bases, None)
        off = np.abs(expected - targets) > 1e-3 * self._units
        if not (odd := odd & off.any(axis=1)).any():  # the proper fit explains the rows that the screen doubted
            return
        self._odd = [
            _Output(inputs, variables, *pair, odd, setting) for pair in zip(targets.T, expected.T, strict=True)
        ]
        self.error += odd[rows].mean() * self._odd[0].error
        low, high = targets[rows].min(axis=0), targets[rows].max(axis=0)
        under, over = (
            odd[:, None] & off & stopped
            for stopped in ((targets == low) & (expected < low), (targets == high) & (expected > high))
        )
        self._walls = np.where(under.any(axis=0), low, -np.inf), np.where(over.any(axis=0), high, np.inf)
        self._switch = None
        if (under | over).any(axis=1).sum() < 0.9 * odd.sum():  # walls do not account for the exceptions
            self._switch = Classifier(inputs[rows], (expected / self._units)[rows], odd[rows].astype(int), setting.rng)
            self.error += self._switch.error * np.mean((targets - expected)[odd, 0] ** 2)

    def __call__(self, inputs: Array, bases: Array, chance: Chance | None) -> Array:
        values = self._of(self._usual, inputs, bases, chance)
        if not self._odd or chance is None:
            return values
        if self._switch is None:
            odd = (values != np.clip(values, *self._walls)).any(axis=1)
        else:
            odd = self._switch.draw(inputs, values / self._units, chance.dice, chance.worlds) > 0
        if odd.any():
            some = Chance(*(part if part is None else part[odd] for part in chance))  # type: ignore[arg-type]
            values[odd] = self._of(self._odd, inputs[odd], values[odd], some)
        return np.asarray(np.clip(values, *self._walls))

    @staticmethod
    def _of(outputs: list["_Output"], inputs: Array, bases: Array, chance: Chance | None) -> Array:
        return np.column_stack([output(inputs, base, chance) for output, base in zip(outputs, bases.T, strict=True)])


class _Output:
    """One number's fit, with its noise and its doubt sized by the rows nearby."""

    def __init__(
        self, inputs: Array, variables: Array, targets: Array, base: Array, rows: Array, setting: Setting
    ) -> None:
        self._is_change = _is_change(targets[rows], base[rows])
        modelled = (targets - self._is_change * base)[rows]
        preference = (rows.cumsum() - 1)[setting.preference[rows[setting.preference]]]
        self._process = process = GaussianProcess(inputs[rows], variables, modelled, preference, setting.rng)
        self.error, self.is_intricate = process.error, process.is_intricate
        (self._residuals, self._patches), surprises = np.zeros((2, len(rows))), np.ones(len(rows))
        self._residuals[rows], self._patches[rows], surprises[rows] = (
            process.residuals,
            process.patches,
            process.surprises,
        )
        self._drift = setting.around.local_mean(self._residuals)
        self._doubt = np.sqrt(setting.around.local_mean(surprises))

    def __call__(self, inputs: Array, base: Array, chance: Chance | None) -> Array:
        if chance is None:
            return np.asarray(self._process.predict(inputs) + self._is_change * base)
        mean = self._process.predict(inputs, chance.worlds, self._doubt[chance.nearest]) + self._patches[chance.nearest]
        return np.asarray(mean + self._is_change * base + self._residuals[chance.donors] - self._drift[chance.lender])


def _is_change(targets: Array, base: Array) -> bool:
    """Whether the change from `base` varies no more than the targets do, and so is the easier to fit."""
    return bool((targets - base).var() <= targets.var())


def _exceptions(inputs: Array, variables: Array, targets: Array, rng: np.random.Generator) -> Array:
    """The rows far off a smooth function that most rows lie on almost exactly; none if there is no such function."""
    none = np.zeros(len(targets), bool)
    if len(targets) < _FEWEST or not np.ptp(targets):
        return none
    inputs, targets = rounded(inputs), rounded((targets - np.median(targets)) / targets.std())
    if (targets == 0).mean() > 0.5:
        return np.asarray(targets != 0)
    some, prior = rng.permutation(len(targets))[:_SCREENED], broad(variables, noise=1e-5)
    centres, whitening = anchors(prior, inputs[some], len(some), min(len(some) // 5, 80))

    def features_of(rows: Array) -> Array:
        return np.hstack([prior.correlation(rows, centres) @ whitening, rows, np.ones((len(rows), 1))])

    features, trust, scale = features_of(inputs[some]), np.ones(len(some)), np.inf
    for _ in range(20):  # least squares under Cauchy weights, whose scale follows the median miss down
        weighted = features * trust[:, None]
        weights = np.linalg.solve(weighted.T @ features + 1e-10 * np.eye(features.shape[1]), weighted.T @ targets[some])
        misses = np.abs(targets[some] - features @ weights)
        scale, before = max(float(np.median(misses)), 1e-6), scale
        trust = 1 / (1 + (misses / (2 * scale)) ** 2)
        if scale > 0.95 * before:
            break
    misses = np.abs(
        targets
        - np.concatenate([features_of(part) @ weights for part in np.array_split(inputs, len(inputs) // 5000 + 1)])
    )
    if scale > 0.01 or misses.max() < max(3 * _CONTRAST * scale, 0.02):
        return none
    return np.asarray(misses > max(_CONTRAST * scale / 5, 1e-3))
