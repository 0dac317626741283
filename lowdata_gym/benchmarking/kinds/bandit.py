"""Pull a bandit's arms."""

from dataclasses import dataclass
from typing import Any

import gymnasium as gym
import numpy as np

from lowdata_gym.benchmarking.bandit_runs import run_bandit
from lowdata_gym.benchmarking.task import Call, Outcome, Reference, Task, Trial
from lowdata_gym.core import Array


@dataclass(frozen=True)
class Regret:
    """A size is a number of rounds, and a run's value its regret. The score is 0 for uniform play and 1 for no regret.

    The arms move round by one place with each seed, so holding any one of them is worth what uniform play is.
    """

    name = "bandit"
    role = "strategy"

    def reference(self, task: Task) -> Reference:
        means = _means(task)
        return Reference("normalised", 0.0, floor=float(means.max() - means.mean()))

    def attempt(self, task: Task, trial: Trial, algorithm: Call, rng: np.random.Generator) -> Outcome:
        means = _means(task)
        turns, turn = divmod(trial.seed, len(means))
        shuffled = np.random.default_rng(turns).permutation(means)
        env = gym.make(task.domain.source, **{**task.domain.arguments, "means": np.roll(shuffled, turn)})
        return Outcome(float(run_bandit(algorithm, env, trial.size, 1, trial.seed).regret[-1]))


def _means(task: Task) -> Array:
    env: Any = task.domain.make()
    return np.asarray(env.unwrapped.system.means)
