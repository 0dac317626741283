"""The distribution of one discrete outcome given discrete features, by kernel-smoothed counts (Li and Racine, 2003).

    P(y | x) ∝ Σ_rows Π_j K_j(x_j, x_j of the row) [the row's y is y]

K is λ where two levels differ, or λ^|difference|. With λ near 0 this is the table of counts, and with λ = 1 a feature
is left out. The features and their λ are those with the least leave-one-out Brier score.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES
from lowdata_gym.core import Array

MOST_CELLS = 30_000  # combinations of the features and the outcome; each has a number in every posterior sample
_WEIGHTS = (0.001, 0.03, 0.1, 0.25, 0.5)
_WORTHWHILE = 0.003  # the share of the score that one more feature must save
_NOTHING = 1e-11  # rows, spread as the outcome is overall, so that no cell is empty
_UNDERSMOOTHING = 0.2  # of the best λ for prediction: a value averages the cells' noise away, and adds up their bias
_MOST_ACTION_WEIGHT = 0.1  # posterior samples never leave the action out, so a small effect of it stays in the interval
_PRIOR_ROWS = 0.1  # spread evenly over the outcomes; where few rows weigh in, a posterior sample may take any
_FEWEST_ROWS = 0.2  # a cell on which fewer weigh in is novel


class Kernel(NamedTuple):
    """λ, and whether the levels are in order."""

    weight: float
    ordered: bool = False

    def sharpened(self) -> "Kernel":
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
        while not self._is_sure and (wider := self._widened()):
            kernels, score = self._tuned(min(wider, key=lambda each: self._brier(self._counts(each), each)))
            if score > (1 - _WORTHWHILE) * self.score:
                break
            self._kernels, self.score = kernels, score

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

    def sampler(self, rng: np.random.Generator) -> "Sampler":
        """The fit, and its samples under a Bayesian bootstrap."""
        counts = self._counts(self._kernels)
        novelty = np.clip(1 - self._smoothed(counts, self._kernels).sum(axis=1) / _FEWEST_ROWS, 0, 1)
        sharper = {j: kernel.sharpened() for j, kernel in self._kernels.items()}
        fitted = self._smoothed(counts, sharper) + _NOTHING * self._overall
        sharper[0] = sharper[0]._replace(weight=min(sharper[0].weight, _MOST_ACTION_WEIGHT))
        seen = np.nonzero(counts)
        weights = np.zeros((*counts.shape, POSTERIOR_SAMPLES))
        weights[seen] = rng.standard_gamma(counts[seen][:, None], (len(seen[0]), POSTERIOR_SAMPLES))
        sampled = self._smoothed(weights, sharper) + _NOTHING * self._overall[:, None]
        if not self._is_sure:
            sampled += rng.standard_gamma(_PRIOR_ROWS * (self._overall[:, None] > 0) / self._kinds, sampled.shape)
        cumulative = np.concatenate([fitted[None], np.moveaxis(sampled, 2, 0)]).cumsum(axis=2)
        shape = [self._levels[j] for j in self._kernels]
        shares = (cumulative[..., :-1] / cumulative[..., -1:]).astype(np.float32)
        return Sampler(list(self._kernels), shape, shares, novelty)


class Sampler(NamedTuple):
    """The features that matter, their levels, each fit's cumulative probabilities by cell, and each cell's novelty."""

    features: list[int]
    shape: list[int]
    cumulative: Array
    novelty: Array

    def draw(self, features: Sequence[Array], uniforms: Array, samples: Array | None) -> tuple[Array, Array]:
        """An outcome for each line of features, under the fit or under its posterior sample; and its novelty."""
        cells = np.ravel_multi_index([features[j] for j in self.features], self.shape)
        cumulative = self.cumulative[0 if samples is None else 1 + samples, cells]
        return sum((each <= uniforms for each in cumulative.T), np.zeros(len(cells), np.int64)), self.novelty[cells]
