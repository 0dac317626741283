"""A strategy, run on a recorded bandit log."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_baselines.bandits.strategy import logged_arms
from lowdata_gym.core import Array, LowDataError, Transitions
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.strategies import started


@dataclass(frozen=True, eq=False)
class Replay:
    """What a strategy did on a log. Arms are counted from 0.

    Attributes:
        rounds: How many rounds the log supported.
        mean_reward: The mean reward over them; NaN if there were none.
        exhausted: The arm that was chosen when it had no reward left, which ended the run.
        pulls: The pulls of each arm.
        arms: The arm of each round.
        rewards: The reward of each round.
    """

    rounds: int
    mean_reward: float
    exhausted: int
    pulls: Array = field(repr=False)
    arms: Array = field(repr=False)
    rewards: Array = field(repr=False)


def replay(strategy: Callable[..., Any], data: Transitions, *, rng: np.random.Generator | None = None) -> Replay:
    """Give the i-th pull of each arm that arm's i-th logged reward, until the chosen arm has none left.

    It needs no logging probabilities, and assumes that each arm's rewards are independent draws.

    Args:
        strategy: A callable that takes `arms=` and `rng=`, as for `ld.run_bandit`.
        data: A bandit's log.
        rng: For the strategy.

    Examples:
        >>> replayed = lb.replay(lb.UCB, ld.load("bandit/three-arms-v0"))
        >>> int(np.bincount(replayed.arms).argmax())
        1
    """
    logged = logged_arms(data) - getattr(data.action_space, "start", 0)
    if (wrong := np.flatnonzero(~np.isfinite(data.rewards))).size or not len(data):
        raise LowDataError(f"The reward of row {wrong[0]} is NaN or infinite." if wrong.size else "The log has 0 rows.")
    count = int(getattr(data.action_space, "n", 0))
    agent, space = started(strategy, count, np.random.default_rng(rng)), spaces.Discrete(count)
    by_arm = np.split(
        data.rewards[np.argsort(logged, kind="stable")], np.bincount(logged, minlength=count).cumsum()[:-1]
    )
    left = [iter(rewards.tolist()) for rewards in by_arm]
    arms, rewards = [], []
    while (reward := next(left[arm := int(as_actions(space, agent.select()))], None)) is not None:
        agent.update(arm, reward)
        arms.append(arm)
        rewards.append(reward)
    pulled = np.array(arms, np.int64)
    mean = sum(rewards) / len(rewards) if rewards else np.nan
    return Replay(len(arms), mean, arm, np.bincount(pulled, minlength=count), pulled, np.array(rewards))
