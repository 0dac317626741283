"""One number of a step, simulated: a Gaussian process for its mean, and a residual bootstrap for its noise."""

from typing import NamedTuple

import numpy as np

from lowdata_baselines.models.gaussian_process import GaussianProcess, unit_free
from lowdata_baselines.models.habit import Habit
from lowdata_baselines.models.neighbourhoods import Neighbourhoods
from lowdata_baselines.models.quadratic import Quadratic
from lowdata_baselines.neighbours.distance import Distance
from lowdata_gym.core import Array

_EXACT = 1e-3**2


class Fitting(NamedTuple):
    """What every fit to one dataset shares: neighbourhoods, habit, the rows that matter most first, a generator."""

    neighbourhoods: Neighbourhoods
    habit: Habit
    priority: Array
    rng: np.random.Generator

    @staticmethod
    def of(distance: Distance, rng: np.random.Generator) -> Fitting:
        """With the rows in a random order."""
        return Fitting(Neighbourhoods(distance), Habit(distance), rng.permutation(len(distance.rows.groups)), rng)


class Draws(NamedTuple):
    """What decides each simulated step.

    Attributes:
        nearest: The row nearest to it.
        centres: The row whose neighbourhood its residual is drawn from.
        neighbours: The row whose residual it takes.
        uniforms: A uniform draw, for its regime.
        samples: Its posterior sample, or None for the posterior mean.
    """

    nearest: Array
    centres: Array
    neighbours: Array
    uniforms: Array
    samples: Array | None

    def take(self, steps: Array) -> Draws:
        samples = None if self.samples is None else self.samples[steps]
        return Draws(self.nearest[steps], self.centres[steps], self.neighbours[steps], self.uniforms[steps], samples)


class Output:
    """One number's fit to the `rows` of a mask, as it is or as a change from `base`.

    Attributes:
        error: The mean square of its leave-one-out residuals.
        is_intricate: Whether it has more detail than is cheap to fit everywhere.
        is_exact: Whether each row follows from the others, to three digits.
    """

    def __init__(
        self, inputs: Array, variables: Array, targets: Array, base: Array, rows: Array, fitting: Fitting
    ) -> None:
        self._is_change = is_change(targets[rows], base[rows])
        modelled = targets - base if self._is_change else targets
        place_among_rows = rows.cumsum() - 1
        priority = place_among_rows[fitting.priority[rows[fitting.priority]]]
        self._process = process = GaussianProcess(inputs[rows], variables, modelled[rows], priority, fitting.rng)
        self._quadratic = Quadratic(unit_free(inputs[rows]), modelled[rows], process.error if process.is_noisy else 0)
        self.error = process.error
        self.is_intricate = process.is_intricate
        self.is_exact = process.error <= _EXACT * modelled[rows].var()
        self._residuals = _on_every_row(process.residuals, rows, 0)
        self._outlier_residuals = _on_every_row(process.outlier_residuals, rows, 0)
        # Residuals are centred locally, or the bootstrap would replace the fit by a mean of neighbours.
        self._local_means = fitting.neighbourhoods.local_mean(self._residuals)
        # The posterior assumes one noise everywhere, so it is rescaled to the z-scores nearby.
        squared_z_scores = _on_every_row(process.squared_z_scores, rows, 1)
        self._local_scales = np.sqrt(fitting.neighbourhoods.local_mean(squared_z_scores))

    def __call__(self, inputs: Array, base: Array, draws: Draws | None) -> Array:
        """A simulated value for each step, or with no `draws` the posterior mean."""
        if draws is None or draws.samples is None:
            values = self._process.mean(inputs)
        else:
            values = self._process.sampled(inputs, draws.samples, self._local_scales[draws.nearest])
        if self._quadratic.weight:
            values += self._quadratic.weight * (self._quadratic(inputs) - self._process.mean(inputs))
        if draws is None:
            return values + base if self._is_change else values
        values += self._outlier_residuals[draws.nearest]
        if self._is_change:
            values += base
        return np.asarray(values + self._residuals[draws.neighbours] - self._local_means[draws.centres])


def is_change(targets: Array, base: Array) -> bool:
    """Whether the change from `base` varies no more than the targets do, and so is the easier to fit."""
    return bool((targets - base).var() <= targets.var())


def _on_every_row(values: Array, rows: Array, elsewhere: float) -> Array:
    spread = np.full(len(rows), float(elsewhere))
    spread[rows] = values
    return spread
