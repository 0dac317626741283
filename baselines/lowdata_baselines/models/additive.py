"""Sums with a term for each discrete feature's level."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from lowdata_gym.core import Array

_PENALTY = 0.01  # in rows; it only settles what the rows leave open
_MOST_ROWS = 20_000  # past these, a row's own part in its fit is taken to be nothing


def flags_of(features: Sequence[Array], levels: Sequence[int]) -> Any:
    """A sparse matrix with a line for each row, and a column of 0 and 1 for each level of each feature."""
    places = np.transpose(features) + np.cumsum([0, *levels[:-1]])
    starts = np.arange(len(places) + 1) * places.shape[1]
    return csr_array((np.ones(places.size), places.ravel(), starts), (len(places), sum(levels)))


class Index:
    """The additive prediction of a number, in even steps, as one more feature.

    A reward that counts symptoms, or a death from enough of them, is then learnt from all rows with that count.

    Attributes:
        levels: The number of steps.
        held_out: Each row's step, from a fit to the others.
    """

    def __init__(self, features: Sequence[Array], levels: Sequence[int], numbers: Array, steps: int) -> None:
        flags, self._mean = flags_of(features, levels), numbers.mean()
        inverse = np.linalg.inv((flags.T @ flags).toarray() + _PENALTY * np.eye(sum(levels)))
        terms = inverse @ (flags.T @ (numbers - self._mean))
        self._terms = np.split(terms, np.cumsum(levels[:-1]))
        fitted = self._mean + flags @ terms
        leverages = ((flags @ inverse) * flags).sum(axis=1) if len(numbers) <= _MOST_ROWS else 0
        self.levels = steps
        self._low, self._span = fitted.min(), np.ptp(fitted) or 1
        self.held_out = self._step(numbers - (numbers - fitted) / (1 - leverages))

    def __call__(self, features: Sequence[Array]) -> Array:
        added = [terms[each] for terms, each in zip(self._terms, features, strict=False)]
        return self._step(self._mean + np.sum(added, axis=0))

    def _step(self, predicted: Array) -> Array:
        return np.asarray(np.rint(((predicted - self._low) / self._span).clip(0, 1) * (self.levels - 1)), np.int64)
