"""What all strategies share: the tallies, and pulling the arm with the largest index.

A strategy's `rule` is written on arrays with a line for each run, so the same code serves one live experiment
and thousands of simulated ones.
"""

import copy
import math
from collections.abc import Hashable, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
from gymnasium import spaces

from lowdata_baselines.compiled import kernel
from lowdata_gym.core import Array, LowDataError, Transitions, counting_number

MOST_ARMS = 10_000_000


class Strategy:
    """Pulls each arm once, and then an arm with the largest index. Ties are broken at random.

    Args:
        arms: The number of arms, or a list of their names.
        reward_range: The least and the greatest reward. Rules see rewards scaled from it to [0, 1].
        rng: For ties and for random rules.

    Examples:
        >>> class Greedy(lb.Strategy):
        ...     def rule(self, t, pulls, means, squares, rng):
        ...         return means
        >>> Greedy(3).update_from(ld.load("bandit/three-arms-v0")).select()
        1
    """

    def __init__(
        self,
        arms: int | Sequence[Hashable],
        *,
        reward_range: tuple[float, float] = (0.0, 1.0),
        rng: np.random.Generator | None = None,
    ) -> None:
        named = isinstance(arms, list | tuple | np.ndarray)
        self.arms: Sequence[Any] = list(arms) if named else range(counting_number("arms", arms, MOST_ARMS))  # type: ignore[arg-type]
        self._numbers = {arm: number for number, arm in enumerate(self.arms)}
        if not self.arms or len(self._numbers) < len(self.arms):
            raise LowDataError(f"arms must be a number, or a list of different names, not {arms!r}.")
        if np.shape(reward_range) != (2,) or not -math.inf < reward_range[0] < reward_range[1] < math.inf:
            raise LowDataError(f"reward_range must be a finite (low, high) with low < high, not {reward_range!r}.")
        self._low, self._high = map(float, reward_range)
        self._rng = np.random.default_rng(rng)
        self._tallies = np.zeros((3, 1, len(self.arms)))  # pulls, mean and mean square; by run and arm
        self._untried = list(range(len(self.arms)))[::-1]
        self.rounds = 0

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        """Each arm's index at round t, from its pulls and the mean and mean square of its scaled rewards."""
        raise NotImplementedError

    def select(self) -> Any:
        """The arm to pull next."""
        return self.arms[self._select().item()]

    def update(self, arm: Any, reward: float) -> None:
        """Take in the reward that an arm paid."""
        try:
            number = self._numbers[arm]
        except KeyError, TypeError:
            raise LowDataError(f"There is no arm {arm!r}; the arms are {_listed(self.arms)}.") from None
        reward = reward.item() if isinstance(reward, np.ndarray | np.generic) and reward.size == 1 else reward
        if not isinstance(reward, float | Real) or not self._low <= reward <= self._high:
            raise self._out_of_range(reward)
        self._update(np.array([number]), np.array([reward], float))

    def update_from(self, data: Transitions) -> Self:
        """Take in a log of pulls, all of it or, if some row is refused, none."""
        trial, labels = copy.deepcopy(self), data.metadata.get("action_labels")
        by_name = labels is not None and not isinstance(self.arms, range)
        for arm, reward in zip(logged_arms(data).tolist(), data.rewards.tolist(), strict=True):
            trial.update(labels[arm] if labels and by_name else arm, reward)
        vars(self).update(vars(trial))
        return self

    @property
    def counts(self) -> Array:
        """How often each arm was pulled."""
        return np.array(self._tallies[0, 0], np.int64)

    @property
    def means(self) -> Array:
        """Each arm's mean reward; NaN before its first pull."""
        return np.where(self.counts > 0, self._low + (self._high - self._low) * self._tallies[1, 0], np.nan)

    @property
    def indices(self) -> Array:
        """What `select` compares unless it explores at random, in the rewards' units; ∞ before an arm's first pull."""
        pulls, means, squares = self._tallies
        scaled = self.rule(self.rounds + 1, np.maximum(pulls, 1), means, squares, copy.deepcopy(self._rng))[0]
        return np.where(pulls[0] > 0, self._low + (self._high - self._low) * scaled, np.inf)

    def many(self, runs: int) -> Runs | None:
        """Independent copies that `ld.run_bandit` steps as arrays; None if a subclass steps in its own way."""
        inherited = all(getattr(type(self), name) is getattr(Strategy, name) for name in ("select", "update"))
        return Runs(self, runs) if inherited and isinstance(self.arms, range) else None

    def _select(self) -> Array:
        tallies = self._tallies
        while self._untried and tallies[0, 0, self._untried[-1]]:
            self._untried.pop()
        if self._untried:
            return np.full(tallies.shape[1], self._untried[-1])
        indices = self.rule(self.rounds + 1, tallies[0], tallies[1], tallies[2], self._rng)
        return _largest(indices, self._rng.random(len(indices)))

    def _update(self, arms: Array, rewards: Array) -> None:
        scaled = rewards if (self._low, self._high) == (0, 1) else (rewards - self._low) / (self._high - self._low)
        self._learn(arms, scaled)
        self.rounds += 1

    def _learn(self, arms: Array, rewards: Array) -> None:
        _tally(self._tallies, arms, rewards)

    def _widen(self, runs: int) -> None:
        self._tallies = self._tallies.repeat(runs, axis=1)

    def _out_of_range(self, reward: object) -> LowDataError:
        shown = "NaN" if reward != reward else repr(reward)
        return LowDataError(
            f"The reward {shown} is outside [{self._low:g}, {self._high:g}]; "
            "state the true range with reward_range=(low, high)."
        )


class Runs:
    """Many runs of a strategy: `select` gives an arm for each, and `update` takes an arm and a reward for each."""

    def __init__(self, strategy: Strategy, runs: int) -> None:
        self._strategy = copy.deepcopy(strategy)
        self._strategy._widen(runs)
        self.select = self._strategy._select

    def update(self, arms: Array, rewards: Array) -> None:
        strategy = self._strategy
        for extreme in (rewards.min(), rewards.max()):
            if not strategy._low <= extreme <= strategy._high:
                raise strategy._out_of_range(float(extreme))
        strategy._update(arms, rewards)


def logged_arms(data: Transitions) -> Array:
    """The arm of each row of a bandit log."""
    if not isinstance(data, Transitions) or not isinstance(data.action_space, spaces.Discrete):
        raise LowDataError(f"A bandit log is Transitions with Discrete actions, not {data!r}.")
    return np.asarray(data.actions, np.int64)


def parameter(name: str, value: float, most: float = math.inf) -> float:
    """`value`, if it is a finite number from 0 to `most`."""
    if not isinstance(value, Real) or not 0 <= value <= most or value == math.inf:
        raise LowDataError(f"{name} must be a finite number in [0, {most:g}], not {value!r}.")
    return float(value)


def _listed(arms: Sequence[Any]) -> str:
    return f"0 to {len(arms) - 1}" if isinstance(arms, range) else ", ".join(map(repr, arms[:20]))


@kernel
def _largest(indices: Array, draws: Array) -> Array:
    """For each run, the arm with the largest index; its uniform draw picks among ties."""
    chosen = np.zeros(len(indices), np.int64)
    for run in range(len(indices)):
        best, ties = -np.inf, 0
        for arm in range(indices.shape[1]):
            best = max(best, indices[run, arm])
        for arm in range(indices.shape[1]):
            ties += indices[run, arm] == best
        skip = int(draws[run] * ties)
        for arm in range(indices.shape[1]):
            skip -= indices[run, arm] == best
            chosen[run] += skip >= 0
    return chosen


@kernel
def _tally(tallies: Array, arms: Array, rewards: Array) -> None:
    for run, arm in enumerate(arms):
        pulls, reward = tallies[0, run, arm] + 1, rewards[run]
        tallies[0, run, arm] = pulls
        tallies[1, run, arm] += (reward - tallies[1, run, arm]) / pulls
        tallies[2, run, arm] += (reward * reward - tallies[2, run, arm]) / pulls
