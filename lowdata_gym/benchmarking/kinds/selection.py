"""Rank some policies, whose true values are known."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lowdata_gym.benchmarking.kinds.evaluation import as_number
from lowdata_gym.benchmarking.kinds.given_policy import GivenPolicy
from lowdata_gym.benchmarking.roles import roles_of
from lowdata_gym.benchmarking.task import Call, Outcome, Reference, Task, Trial
from lowdata_gym.core import Array, LowDataError, Policy


@dataclass(frozen=True, eq=False)
class Selection:
    """A selector is `f(data, problem, policies, rng)`, and gives a score for each. An estimator is asked about each.

    The measure is Spearman's correlation of the scores with the true values. Each seed has its own order of policies.

    Attributes:
        policies: A function that gives the candidates.
        values: Their true values.
    """

    policies: Callable[[], Sequence[Policy]]
    values: tuple[float, ...]
    name = "selection"
    role = "selector"

    def reference(self, task: Task) -> Reference:
        return Reference("rank correlation", 1.0, floor=0.0)

    def given_policies(self, task: Task, seed: int, rng: np.random.Generator) -> list[GivenPolicy]:
        policies, streams = self.policies(), rng.spawn(len(self.values))
        return [GivenPolicy(policies[i], task.problem, streams[i]) for i in self._order(seed)]

    def attempt(self, task: Task, trial: Trial, algorithm: Call, rng: np.random.Generator) -> Outcome:
        policies = self.given_policies(task, trial.seed, rng)
        if "selector" in roles_of(algorithm):
            answer = algorithm(trial.data, task.problem, list(policies), rng=rng)
        else:
            answer = [algorithm(trial.data, task.problem, policy, rng=rng) for policy in policies]
        scores, values = _as_scores(answer, len(policies)), np.take(self.values, self._order(trial.seed))
        if np.isnan(scores).any():
            return Outcome(np.nan)
        regrets = regret(scores, values, 1), regret(scores, values, 3)
        return Outcome(rank_correlation(scores, values), regret_at_1=regrets[0], regret_at_3=regrets[1])

    def _order(self, seed: int) -> Array:
        return np.random.default_rng([len(self.values), seed]).permutation(len(self.values))


def rank_correlation(scores: Array, values: Array) -> float:
    """Spearman's; 0 where all the scores are equal."""
    from scipy.stats import spearmanr

    return float(spearmanr(scores, values).statistic) if (scores != scores[0]).any() else 0.0


def regret(scores: Array, values: Array, k: int) -> float:
    """(max value - max value among the k of highest score) / the range of values. Ties go by the seed's order."""
    chosen = np.argsort(-scores, kind="stable")[:k]
    return float((values.max() - values[chosen].max()) / np.ptp(values))


def _as_scores(answer: Any, count: int) -> Array:
    if isinstance(answer, Mapping | str) or not np.iterable(answer) or len(scores := list(answer)) != count:
        raise LowDataError(f"A selector must return a list with a score for each of {count} policies, not {answer!r}.")
    return np.array([as_number(score) for score in scores])
