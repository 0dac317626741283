"""Thompson sampling for any reward in [0, 1] (Agrawal and Goyal, 2012)."""

from functools import cached_property

import numpy as np

from lowdata_baselines.bandits.strategy import Strategy
from lowdata_baselines.compiled import kernel
from lowdata_gym.core import Array


class Thompson(Strategy):
    """index ~ Beta(1 + successes, 1 + failures), where a reward r counts as a success with probability r.

    Examples:
        >>> runs = ld.run_bandit(lb.Thompson, gym.make("LowData/Bandit-v0"), rounds=300, runs=20, seed=0)
        >>> int(runs.pulls.sum(axis=0).argmax())  # the means are 0.3, 0.5 and 0.4
        1
    """

    @cached_property
    def _shapes(self) -> Array:
        """1 + the successes, and 1 + the failures; by run and arm."""
        return np.ones((2, *self._tallies.shape[1:]))

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        gammas = rng.standard_gamma(self._shapes)  # `rng.beta` spends far longer on checking its two arguments
        return np.asarray(gammas[0] / (gammas[0] + gammas[1]))

    def _learn(self, arms: Array, rewards: Array) -> None:
        super()._learn(arms, rewards)
        _count(self._shapes, arms, rewards, self._rng.random(len(arms)))

    def _widen(self, runs: int) -> None:
        self._shapes = self._shapes.repeat(runs, axis=1)
        super()._widen(runs)


@kernel
def _count(shapes: Array, arms: Array, rewards: Array, draws: Array) -> None:
    for run, arm in enumerate(arms):
        is_failure = draws[run] >= rewards[run]
        shapes[int(is_failure), run, arm] += 1
