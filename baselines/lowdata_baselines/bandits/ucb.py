"""Upper confidence bounds (Auer, Cesa-Bianchi and Fischer, 2002), and the guarantees for c = 3/2."""

import math
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from lowdata_baselines.bandits.strategy import Strategy, parameter
from lowdata_gym.core import Array, LowDataError, counting_number

_CONSTANT = math.pi**2 / 3 + 1


class UCB(Strategy):
    """index = mean + √(c ln t / pulls). Auer's paper has c = 2.

    Examples:
        >>> agent = lb.UCB(["drug", "placebo"], reward_range=(0, 10))
        >>> agent.update("drug", 7)
        >>> agent.select()
        'placebo'
    """

    def __init__(
        self,
        arms: int | Sequence[Hashable],
        c: float = 1.5,
        *,
        reward_range: tuple[float, float] = (0.0, 1.0),
        rng: np.random.Generator | None = None,
    ) -> None:
        super().__init__(arms, reward_range=reward_range, rng=rng)
        self.c = parameter("c", c)

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        return means + np.sqrt(self.c * math.log(t) / pulls)


class UCBTuned(Strategy):
    """index = mean + √(ln t / pulls × min(1/4, variance + √(2 ln t / pulls))).

    Examples:
        >>> runs = ld.run_bandit(lb.UCBTuned, gym.make("LowData/Bandit-v0"), rounds=300, runs=20, seed=0)
        >>> int(runs.pulls.sum(axis=0).argmax())  # the means are 0.3, 0.5 and 0.4
        1
    """

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        share = math.log(t) / pulls
        return means + np.sqrt(share * np.minimum(0.25, squares - means**2 + np.sqrt(2 * share)))  # type: ignore[no-any-return]


def ucb_pulls_bound(means: ArrayLike, rounds: ArrayLike) -> Array:
    """E[pulls_k] <= 6 ln n / Δ_k² + π²/3 + 1, for each arm along the last axis; ∞ for a best arm.

    Args:
        means: The arms' expected rewards.
        rounds: n, or an array of them.

    Examples:
        >>> lb.ucb_pulls_bound([0.3, 0.5], 1000).round()
        array([1040.,   inf])
    """
    gaps = _gaps(means)
    return np.where(gaps > 0, 6 * _logs(rounds)[..., None] / np.where(gaps > 0, gaps, 1) ** 2 + _CONSTANT, np.inf)


def ucb_regret_bound(means: ArrayLike, rounds: ArrayLike) -> Any:
    """E[regret] <= 6 Σ_{Δ_k > 0} ln n / Δ_k + K (π²/3 + 1).

    Args:
        means: The arms' expected rewards.
        rounds: n, or an array of them.

    Examples:
        >>> round(float(lb.ucb_regret_bound([0.3, 0.5], 1000)))
        216
    """
    gaps = _gaps(means)
    return 6 * _logs(rounds) * (1 / gaps[gaps > 0]).sum() + len(gaps) * _CONSTANT


def ucb_worst_case_bound(arms: int, rounds: ArrayLike) -> Any:
    """E[regret] <= √(K n (6 ln n + π²/3 + 1)), whatever the means.

    Args:
        arms: K.
        rounds: n, or an array of them.

    Examples:
        >>> round(float(lb.ucb_worst_case_bound(2, 1000)))
        302
    """
    return np.sqrt(counting_number("arms", arms) * np.asarray(rounds, float) * (6 * _logs(rounds) + _CONSTANT))


def _gaps(means: ArrayLike) -> Array:
    array = np.asarray(means, float)
    if array.ndim != 1 or not array.size or not ((array >= 0) & (array <= 1)).all():
        raise LowDataError(f"means must be one number in [0, 1] for each arm, not {means!r}.")
    return np.asarray(array.max() - array)


def _logs(rounds: ArrayLike) -> Array:
    counts = np.asarray(rounds, float)
    if not (counts >= 1).all():
        raise LowDataError(f"rounds must be at least 1, not {counts.min():g}.")
    return np.asarray(np.log(counts))
