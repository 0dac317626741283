"""Strategies that explore by adding chance to the means. Each also takes `reward_range` and `rng`."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from lowdata_baselines.bandits.strategy import Strategy, parameter
from lowdata_gym.core import Array


class EpsilonGreedy(Strategy):
    """A random arm with probability ε, and otherwise the best mean. By default ε = min(1, √(K / t))."""

    def __init__(self, arms: int | Sequence[Hashable], epsilon: float | None = None, **shared: Any) -> None:
        super().__init__(arms, **shared)
        self.epsilon = None if epsilon is None else parameter("epsilon", epsilon, most=1)

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        epsilon = math.sqrt(len(self.arms) / t) if self.epsilon is None else self.epsilon
        return np.where(rng.random((len(means), 1)) < epsilon, 1.0, means)  # to explore, make every arm tie


class Softmax(Strategy):
    """An arm with probability proportional to exp(mean / temperature). By default the temperature is (K / t)^½."""

    def __init__(self, arms: int | Sequence[Hashable], temperature: float | None = None, **shared: Any) -> None:
        super().__init__(arms, **shared)
        self.temperature = None if temperature is None else parameter("temperature", temperature)

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        temperature = math.sqrt(len(self.arms) / t) if self.temperature is None else self.temperature
        gumbel = -np.log(rng.standard_exponential(means.shape))  # the largest of these has that probability
        return means + temperature * gumbel


class PerturbedLeader(Strategy):
    """index = mean + scale × Z / √pulls, with Z standard normal. A reward in [0, 1] deviates by at most 1/2."""

    def __init__(self, arms: int | Sequence[Hashable], scale: float = 0.5, **shared: Any) -> None:
        super().__init__(arms, **shared)
        self.scale = parameter("scale", scale)

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        return means + self.scale * rng.standard_normal(means.shape) / np.sqrt(pulls)
