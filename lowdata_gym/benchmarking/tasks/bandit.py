"""Tasks that score a bandit strategy by its regret."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from lowdata_gym.benchmarking.bandit_runs import run_bandit
from lowdata_gym.benchmarking.tasks.task import Call, Outcome, Reference, Task


class BanditTask(Task):
    """A size is a number of rounds, and a run's value its regret. The score is 0 for uniform play and 1 for no regret.

    Args:
        name: The task's name.
        arguments: The arguments of `LowData/Bandit-v0`.
        **more: The fields of `Task`.
    """

    def __init__(self, name: str, arguments: Mapping[str, Any], **more: Any) -> None:
        baselines = ("ucb", "ucb-tuned", "kl-ucb", "thompson", "epsilon-greedy", "softmax", "perturbed-leader")
        defaults: dict[str, Any] = {
            "kind": "bandit",
            "role": "strategy",
            "measure": "normalised",
            "baselines": baselines,
            "sizes": (100, 400, 1600, 6400),
            "goal": 0.8,
        }
        super().__init__(name=name, **defaults | more)
        self._arguments = dict(arguments)

    def _environment(self) -> Any:
        return gym.make("LowData/Bandit-v0", **self._arguments)

    def reference(self, size: int) -> Reference:
        means = self._environment().unwrapped.system.means
        return Reference(0.0, floor=size * float(means.max() - means.mean()))

    def inputs(self, size: int, seed: int) -> tuple[int, int]:
        return size, seed

    def attempt(self, algorithm: Call, inputs: tuple[int, int], rng: np.random.Generator) -> Outcome:
        return Outcome(float(run_bandit(algorithm, self._environment(), inputs[0], 1, inputs[1]).regret[-1]))
