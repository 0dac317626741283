"""The distribution of one discrete outcome given discrete features, by kernel-smoothed counts (Li and Racine, 2003).

    P(y | x) ∝ Σ_rows Π_j K_j(x_j, x_j of the row) [the row's y is y]

K is λ where two levels differ, or λ^|difference|. With λ near 0 this is the table of counts, and with λ = 1 a feature
is left out. The features and their λ are those with the least leave-one-out Brier score.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, cholesky, solve_triangular

from lowdata_baselines.models.additive import flags_of
from lowdata_baselines.models.interactions import interacting
from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES, concentration
from lowdata_gym.core import Array
from lowdata_gym.core.distributions import Categorical

MOST_CELLS = 30_000  # combinations of the features and the outcome; each has a number in every posterior sample
_WEIGHTS = (0.001, 0.03, 0.1, 0.25, 0.5)
_WORTHWHILE = 0.003  # the share of the score that one more feature must save
_NOTHING = 1e-11  # rows, spread as the outcome is overall, so that no cell is empty
_UNDERSMOOTHING = 0.2  # of the best λ for prediction: a value averages the cells' noise away, and adds up their bias
_EFFECT = 0.2  # the prior deviation of what a feature's level adds to a log probability
_PRIOR_ROWS = 0.1  # spread evenly over the outcomes; where few rows weigh in, a posterior sample may take any


class Kernel(NamedTuple):
    """λ, and whether the levels are in order."""

    weight: float
    ordered: bool = False

    def sharpened(self) -> Kernel:
        return self._replace(weight=self.weight * _UNDERSMOOTHING) if self.weight < 1 else self

    def matrix(self, levels: int) -> Array:
        gaps = np.abs(np.subtract.outer(np.arange(levels), np.arange(levels)))
        return np.asarray(self.weight ** (gaps if self.ordered else np.minimum(gaps, 1)))


class SmoothedCounts:
    """The fit for one outcome.

    Args:
        features: Each feature's level in each row, from 0. The first is the action.
        levels: The number of levels of each.
        outcomes: Each row's outcome, from 0.
        kinds: The number of outcomes.

    Attributes:
        score: The mean leave-one-out Brier score.
    """

    def __init__(self, features: Sequence[Array], levels: Sequence[int], outcomes: Array, kinds: int) -> None:
        self._features, self._levels, self._outcomes, self._kinds = features, levels, outcomes, kinds
        self._overall = np.bincount(outcomes, minlength=kinds) / len(outcomes)
        self._kernels, self.score = self._tuned({0: Kernel(1.0)})
        while not self._is_sure and (self._took(self._widened()) or self._took(self._with_interaction())):
            pass

    def _took(self, wider: list[dict[int, Kernel]]) -> bool:
        """Take the best of some kernels, if that is worthwhile."""
        if not wider:
            return False
        kernels, score = self._tuned(min(wider, key=lambda each: self._brier(self._counts(each), each)))
        if is_worthwhile := score < (1 - _WORTHWHILE) * self.score:
            self._kernels, self.score = kernels, score
        return is_worthwhile

    def _with_interaction(self) -> list[dict[int, Kernel]]:
        """The kernels with some features that predict together, if there are any and there is room."""
        by_cell = self._smoothed(self._counts(self._kernels), self._kernels)
        smoothed = by_cell[self._cells(self._features, self._kernels)]
        residuals = np.eye(self._kinds)[self._outcomes] - smoothed / smoothed.sum(axis=1, keepdims=True)
        members = interacting(self._features, self._levels, residuals)
        kernels = self._kernels | dict.fromkeys(members, Kernel(_WEIGHTS[1]))
        has_room = self._kinds * np.prod([self._levels[j] for j in kernels]) <= MOST_CELLS
        return [kernels] if members and has_room else []

    @property
    def _is_sure(self) -> bool:
        """Whether no row is a surprise. One would add 2 to the sum of the scores."""
        return self.score * len(self._outcomes) < 0.5

    def _widened(self) -> list[dict[int, Kernel]]:
        """The kernels with each further feature that there is room for."""
        cells = self._kinds * np.prod([self._levels[j] for j in self._kernels])
        unused = [
            j for j, levels in enumerate(self._levels) if j not in self._kernels and 1 < levels <= MOST_CELLS / cells
        ]
        return [self._kernels | {j: Kernel(_WEIGHTS[1], ordered=True)} for j in unused]

    def _tuned(self, kernels: dict[int, Kernel]) -> tuple[dict[int, Kernel], float]:
        """The best kernel for each feature in turn, the newest first; and the score."""
        counts, score = self._counts(kernels), np.inf
        for j in reversed(kernels):
            options = [Kernel(1.0), *map(Kernel, _WEIGHTS)]
            options += [Kernel(weight, ordered=True) for weight in _WEIGHTS if self._levels[j] > 2]
            scores = [self._brier(counts, kernels | {j: option}) for option in options]
            kernels, score = kernels | {j: options[int(np.argmin(scores))]}, min(scores)
        return kernels, score

    def _cells(self, features: Sequence[Array], kernels: Mapping[int, Kernel]) -> Array:
        return np.asarray(np.ravel_multi_index([features[j] for j in kernels], [self._levels[j] for j in kernels]))

    def _counts(self, kernels: Mapping[int, Kernel]) -> Array:
        """The rows with each outcome, by cell."""
        size = self._kinds * int(np.prod([self._levels[j] for j in kernels]))
        cells = self._cells(self._features, kernels)
        return np.bincount(cells * self._kinds + self._outcomes, minlength=size).reshape(-1, self._kinds)

    def _smoothed(self, counts: Array, kernels: Mapping[int, Kernel]) -> Array:
        """The kernel is a product, so it is applied to one feature's axis at a time."""
        smoothed, before = counts, 1
        for j, kernel in kernels.items():
            smoothed = kernel.matrix(self._levels[j]) @ smoothed.reshape(before, self._levels[j], -1)
            before *= self._levels[j]
        return smoothed.reshape(counts.shape)

    def _brier(self, counts: Array, kernels: Mapping[int, Kernel]) -> float:
        cells, outcomes = np.nonzero(counts)
        happened = np.eye(self._kinds)[outcomes]
        others = self._smoothed(counts, kernels)[cells] - happened + _NOTHING * self._overall
        errors = ((others / others.sum(axis=1, keepdims=True) - happened) ** 2).sum(axis=1)
        return float(np.average(errors, weights=counts[cells, outcomes]))

    def sampler(self, strengths: Array, rng: np.random.Generator) -> Sampler:
        """The fit, and its samples under a Bayesian bootstrap. `strengths` scale the additive effects in each."""
        counts = self._counts(self._kernels)
        rows = self._smoothed(counts, self._kernels).sum(axis=1)
        sharper = {j: kernel.sharpened() for j, kernel in self._kernels.items()}
        seen = np.nonzero(counts)
        weights = np.zeros((*counts.shape, 1 + POSTERIOR_SAMPLES))
        each = concentration(self._smoothed(counts, sharper).sum(axis=1)[seen[0], None])
        weights[seen] = rng.gamma(counts[seen][:, None] * each, 1 / each, (len(each), 1 + POSTERIOR_SAMPLES))
        weights[..., 0] = counts
        masses = np.moveaxis(self._smoothed(weights, sharper), 2, 0) + _NOTHING * self._overall
        if not self._is_sure:
            masses[1:] += rng.standard_gamma(_PRIOR_ROWS * (self._overall > 0) / self._kinds, masses[1:].shape)
        probabilities = masses / masses.sum(axis=2, keepdims=True)
        fitted = probabilities[0, self._cells(self._features, self._kernels)]
        effects = [] if self._is_sure else self._effects(fitted, strengths, rng)
        shape = [self._levels[j] for j in self._kernels]
        return Sampler(list(self._kernels), shape, probabilities.astype(np.float32), effects, rows)

    def _effects(self, fitted: Array, strengths: Array, rng: np.random.Generator) -> list[Array]:
        """For each feature, what each level adds to each outcome's log probability, in the fit and in its samples.

        Features that are each too weak to be chosen can matter together. This is one Newton step of a Poisson
        regression on all of them, from the `fitted` probabilities, with its normal posterior.
        """
        edges, flags = np.cumsum([0, *self._levels]), flags_of(self._features, self._levels)
        effects = np.zeros((1 + POSTERIOR_SAMPLES, edges[-1], self._kinds), np.float32)
        for kind, p in enumerate(fitted.T):
            information = (flags.T @ (flags * p[:, None])).toarray()
            factor = cholesky(information + np.eye(edges[-1]) / _EFFECT**2)
            effects[..., kind] = cho_solve((factor, False), flags.T @ ((self._outcomes == kind) - p))
            effects[1:, :, kind] *= strengths[:, None]
            spread = np.sqrt(p @ (1 - p) / (p.sum() or 1))  # a yes or no varies less than a count
            normals = rng.standard_normal((edges[-1], POSTERIOR_SAMPLES))
            effects[1:, :, kind] += spread * solve_triangular(factor, normals).T
        return list(map(np.ascontiguousarray, np.split(effects, edges[1:-1], axis=1)))


class Sampler(NamedTuple):
    """A fit and its posterior samples, which are the first axis of `probabilities` and of each of the `effects`.

    Attributes:
        features: Those that make the cells.
        shape: Their numbers of levels.
        probabilities: Those of each outcome in each cell.
        effects: For every feature, what each level adds to their logarithms.
        rows: How many weigh in on each cell.
    """

    features: list[int]
    shape: list[int]
    probabilities: Array
    effects: list[Array]
    rows: Array

    def draw(self, features: Sequence[Array], uniforms: Array, samples: Array | None) -> tuple[Array, Array]:
        """An outcome for each line of features, under the fit or under its posterior sample; and its cell's rows."""
        fits = 0 if samples is None else 1 + samples
        cells = np.ravel_multi_index([features[j] for j in self.features], self.shape)
        shifts = sum(_looked_up(each, fits, levels) for each, levels in zip(self.effects, features, strict=False))
        masses = _looked_up(self.probabilities, fits, cells) * np.exp(shifts)
        return Categorical(masses, 0).quantiles(uniforms), self.rows[cells]


def _looked_up(table: Array, fits: Array | int, places: Array) -> Array:
    """`table[fits, places]`, several times faster."""
    return np.asarray(table.reshape(-1, table.shape[2]).take(fits * table.shape[1] + places, axis=0))
