"""A bandit with rewards in [0, 1]."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, LowDataError, Problem, columns
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems.system import non_negative


class Bandit:
    """`LowData/Bandit-v0`: one constant state, and an action for each arm.

    Args:
        means: Each arm's expected reward.
        distribution: "uniform", centred on the mean, or "bernoulli".
        width: The width of the uniform distribution.
        horizon: The number of rounds in an episode.
    """

    steps_singly = True

    def __init__(
        self,
        means: Sequence[float] = (0.3, 0.5, 0.4),
        distribution: str = "uniform",
        width: float = 0.3,
        horizon: int = 1000,
    ) -> None:
        if distribution not in ("uniform", "bernoulli"):
            raise LowDataError(f"distribution must be 'uniform' or 'bernoulli', not {distribution!r}.")
        self.means: Array = columns.as_column("means", means, None).astype(np.float64)
        if self.means.ndim != 1 or not self.means.size:
            raise LowDataError(f"means must be a list with one number for each arm, not {means!r}.")
        self.bernoulli = distribution == "bernoulli"
        self.width = 0.0 if self.bernoulli else non_negative("width", width)
        if (outside := self.means[~(np.abs(self.means - 0.5) <= (1 - self.width) / 2 + 1e-12)]).size:
            raise LowDataError(
                f"An arm with mean {outside[0]} would pay outside [0, 1]; keep {distribution} means from "
                f"{self.width / 2:g} to {1 - self.width / 2:g}" + ("." if self.bernoulli else ", or lower width.")
            )
        self.problem = Problem(
            spaces.Discrete(1),
            spaces.Discrete(len(self.means)),
            np.zeros(1, np.int64),
            horizon,
            deterministic=not self.bernoulli and self.width == 0,
        )

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return rng.random(batch)

    def step(self, states: Array, actions: Array, disturbances: Array) -> Step:
        means = self.means[actions]
        if self.bernoulli:
            return states.copy(), (disturbances < means).astype(np.float64), False
        rewards = means + self.width * (disturbances - 0.5)
        return states.copy(), np.minimum(np.maximum(rewards, 0.0), 1.0), False  # only rounding is clipped

    def draw(self, axes: Any, trail: Trail) -> None:
        arms = np.arange(len(self.means))
        axes.bar(arms, self.means, color="#CFE3F0", edgecolor="#0072B2", label="mean")
        across = np.linspace(-0.35, 0.35, len(trail.actions))
        axes.plot(trail.actions + across, trail.rewards, ".", color="#D55E00", label="rewards, in order")
        if len(arms) <= 10:
            pulls = np.bincount(trail.actions.astype(int), minlength=len(arms))
            axes.set_xticks(arms, [f"{arm}\n{count} pulls" for arm, count in enumerate(pulls)])
        axes.set(xlabel="arm", ylabel="reward", ylim=(-0.03, 1.15))
        axes.legend(loc="upper left", ncols=2, frameon=False)
