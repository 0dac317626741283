"""Strategies that explore by adding chance to the means."""

import math
from collections.abc import Hashable, Sequence

import numpy as np

from lowdata_baselines.bandits.strategy import Strategy, parameter
from lowdata_gym.core import Array


class EpsilonGreedy(Strategy):
    """A random arm with probability ε, and otherwise the best mean. By default ε = min(1, √(K / t)).

    Examples:
        >>> runs = ld.run_bandit(lb.EpsilonGreedy, gym.make("LowData/Bandit-v0"), rounds=300, runs=20, seed=0)
        >>> int(runs.pulls.sum(axis=0).argmax())  # the means are 0.3, 0.5 and 0.4
        1
    """

    def __init__(
        self,
        arms: int | Sequence[Hashable],
        epsilon: float | None = None,
        *,
        reward_range: tuple[float, float] = (0.0, 1.0),
        rng: np.random.Generator | None = None,
    ) -> None:
        super().__init__(arms, reward_range=reward_range, rng=rng)
        self.epsilon = None if epsilon is None else parameter("epsilon", epsilon, most=1)

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        epsilon = math.sqrt(len(self.arms) / t) if self.epsilon is None else self.epsilon
        return np.where(rng.random((len(means), 1)) < epsilon, 1.0, means)  # to explore, make every arm tie


class Softmax(Strategy):
    """An arm with probability proportional to exp(mean / temperature). By default the temperature is (K / t)^½.

    Examples:
        >>> runs = ld.run_bandit(lb.Softmax, gym.make("LowData/Bandit-v0"), rounds=300, runs=20, seed=0)
        >>> int(runs.pulls.sum(axis=0).argmax())  # the means are 0.3, 0.5 and 0.4
        1
    """

    def __init__(
        self,
        arms: int | Sequence[Hashable],
        temperature: float | None = None,
        *,
        reward_range: tuple[float, float] = (0.0, 1.0),
        rng: np.random.Generator | None = None,
    ) -> None:
        super().__init__(arms, reward_range=reward_range, rng=rng)
        self.temperature = None if temperature is None else parameter("temperature", temperature)

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        temperature = math.sqrt(len(self.arms) / t) if self.temperature is None else self.temperature
        gumbel = -np.log(rng.standard_exponential(means.shape))  # the largest of these has that probability
        return means + temperature * gumbel


class PerturbedLeader(Strategy):
    """index = mean + scale × Z / √pulls, with Z standard normal. A reward in [0, 1] deviates by at most 1/2.

    Examples:
        >>> runs = ld.run_bandit(lb.PerturbedLeader, gym.make("LowData/Bandit-v0"), rounds=300, runs=20, seed=0)
        >>> int(runs.pulls.sum(axis=0).argmax())  # the means are 0.3, 0.5 and 0.4
        1
    """

    def __init__(
        self,
        arms: int | Sequence[Hashable],
        scale: float = 0.5,
        *,
        reward_range: tuple[float, float] = (0.0, 1.0),
        rng: np.random.Generator | None = None,
    ) -> None:
        super().__init__(arms, reward_range=reward_range, rng=rng)
        self.scale = parameter("scale", scale)

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        return means + self.scale * rng.standard_normal(means.shape) / np.sqrt(pulls)
