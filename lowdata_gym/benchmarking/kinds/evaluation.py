"""Estimate a policy's expected return."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdata_gym.benchmarking.kinds.given_policy import GivenPolicy
from lowdata_gym.benchmarking.task import Call, Outcome, Reference, Task, Trial
from lowdata_gym.core import LowDataError, Policy


@dataclass(frozen=True, eq=False)
class Evaluation:
    """An estimator is `f(data, problem, policy, rng)`, and its score is its RMSE.

    Attributes:
        policy: A function that gives the policy, so that listing tasks loads no system.
        stated: The truth, if it need not be measured.
    """

    policy: Callable[[], Policy]
    stated: Reference | None = None
    name = "evaluation"
    role = "estimator"

    def reference(self, task: Task) -> Reference:
        return self.stated or Reference("rmse", *task.domain.measured(self.policy()), floor=0.0)

    def given_policy(self, task: Task, rng: np.random.Generator) -> GivenPolicy:
        return GivenPolicy(self.policy(), task.problem, rng)

    def attempt(self, task: Task, trial: Trial, algorithm: Call, rng: np.random.Generator) -> Outcome:
        return self.outcome(algorithm(trial.data, task.problem, self.given_policy(task, rng.spawn(1)[0]), rng=rng))

    def outcome(self, estimate: Any) -> Outcome:
        value, interval = as_number(estimate), getattr(estimate, "interval", None)
        return Outcome(value) if interval is None else Outcome(value, *map(float, interval))


def as_number(estimate: Any) -> float:
    """The value of an estimator's answer."""
    try:
        return float(estimate.item() if isinstance(estimate, np.ndarray) else estimate)
    except TypeError, ValueError:
        raise LowDataError(f"An estimator must return a number or an ld.Estimate, not {estimate!r}.") from None
