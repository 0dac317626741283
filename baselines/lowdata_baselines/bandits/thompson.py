"""Thompson sampling for any reward in [0, 1] (Agrawal and Goyal, 2012)."""

import numpy as np

from lowdata_baselines.bandits.strategy import Strategy
from lowdata_gym.core import Array


class Thompson(Strategy):
    """index ~ Beta(1 + successes, 1 + failures), where a reward r counts as a success with probability r."""

    _successes: Array | None = None

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        successes = 0 if self._successes is None else self._successes
        return np.asarray(rng.beta(1 + successes, 1 + pulls - successes))

    def _learn(self, arms: Array, rewards: Array) -> None:
        super()._learn(arms, rewards)
        if self._successes is None:
            self._successes = np.zeros(self._tallies.shape[1:])
        self._successes[np.arange(len(arms)), arms] += self._rng.random(len(arms)) < rewards

    def _widen(self, runs: int) -> None:
        super()._widen(runs)
        self._successes = None if self._successes is None else self._successes.repeat(runs, axis=0)
