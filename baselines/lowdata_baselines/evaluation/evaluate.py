"""The recommended estimator: a policy's value, or the difference of two, with an interval and the evidence for it."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from lowdata_baselines.evaluation.analysis import Analysis, Check
from lowdata_baselines.evaluation.log import Log
from lowdata_gym.core import Estimate, Policy, Problem, Transitions
from lowdata_gym.core.estimate import LEVEL, as_level


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation(Estimate):
    """The estimate of `evaluate`, with its evidence.

    Attributes:
        description: What was fitted.
        check: The model's value of the logged policy (`model`), beside the subjects' own mean return (`subjects`)
            and its `standard_error`; None for isolated transitions. If it `failed`, the interval is widened.
        effective_subjects: How many subjects followed the policy, in effect; None for isolated transitions, and for
            a policy with continuous actions and no density.
        unsupported: The share of trajectories that went where the data has no rows. It widens the interval.
    """

    description: str
    check: Check | None
    effective_subjects: float | None
    unsupported: float


@dataclass(frozen=True, eq=False, kw_only=True)
class Comparison(Estimate):
    """The estimate of `compare`: the value of `first` minus that of `second`, which are those policies' own."""

    first: Evaluation
    second: Evaluation

    @property
    def differs(self) -> bool:
        """Whether the interval leaves out 0."""
        assert self.interval is not None
        return not self.interval[0] <= 0 <= self.interval[1]


def evaluate(
    data: Transitions, problem: Problem, policy: Policy, *, level: float = LEVEL, rng: np.random.Generator | None = None
) -> Evaluation:
    """A policy's value, an interval for it and a sample of its returns, with no tuning.

    On a trial or a noisy log, each stage's outcome is regressed on the subject's history, and corrected by importance
    weights. Where a model of the present state predicts far better, as on a physical system, the policy is run in
    that model instead. It assumes that the logged actions, and any dropping out, depended only on what was recorded.

    Args:
        data: The rows. Their `probabilities` are used if they have any.
        problem: The starts, horizon and discount.
        policy: The policy; or "logged", for whatever chose the logged actions.
        level: The confidence level of the interval.
        rng: For the model and a random policy. Without it, the answer repeats.

    Examples:
        >>> data = ld.load("sin-system/uniform-2500-v0")
        >>> round(lb.evaluate(data, ld.Problem.of(data), lambda state: -state / 2).value, 1)
        2.3
    """
    return Evaluations(data, problem, [policy], level, rng).evaluation(0)


def compare(
    data: Transitions,
    problem: Problem,
    first: Policy,
    second: Policy,
    *,
    level: float = LEVEL,
    rng: np.random.Generator | None = None,
) -> Comparison:
    """The value of `first` minus that of `second`, with an interval on the difference.

    Both rest on one fit, so the errors that they share cancel. The assumptions are `evaluate`'s.

    Args:
        data: The rows.
        problem: The starts, horizon and discount.
        first: A policy.
        second: Another; or "logged", for whatever chose the logged actions.
        level: The confidence level of the intervals.
        rng: For the model and a random policy. Without it, the answer repeats.

    Examples:
        >>> data = ld.load("bandit/three-arms-v0")
        >>> lb.compare(data, ld.Problem.of(data, horizon=1), [1], [0]).differs
        True
    """
    return Evaluations(data, problem, [first, second], level, rng).difference(0, 1)


class Evaluations:
    """The answers about some policies, by their numbers, from one fit. `Analysis` explains `rough` and `by_table`."""

    def __init__(
        self,
        data: Transitions,
        problem: Problem,
        policies: Sequence[Policy],
        level: float,
        rng: np.random.Generator | None,
        rough: int = 0,
        by_table: bool = False,
    ) -> None:
        self._level, self._log = as_level(level), Log(data, problem, in_stretches=True)
        with threadpool_limits(1, "blas"):  # its matrices are small, and results must not depend on the cores
            self._analysis = Analysis(
                self._log, policies, np.random.default_rng(0 if rng is None else rng), rough, by_table
            )
        self.values = list(map(self._analysis.value, range(len(policies))))
        self.evaluation = functools.cache(self._evaluation)

    def _evaluation(self, policy: int) -> Evaluation:
        analysis, value = self._analysis, self.values[policy]
        with threadpool_limits(1, "blas"):
            check, samples = analysis.check, [part.returns for _, part in analysis.terms[policy]]
        return Evaluation(
            value,
            np.concatenate([np.resize(sample, max(map(len, samples))) for sample in samples]),
            analysis.uncertainty({policy: 1}).interval(value, self._level, self._log.return_range),
            analysis.notes([policy]),
            self._level,
            description=analysis.description(policy),
            check=check,
            effective_subjects=analysis.effective_subjects[policy],
            unsupported=analysis.unsupported(policy),
        )

    def difference(self, first: int, second: int) -> Comparison:
        analysis, (low, high) = self._analysis, self._log.return_range
        both = self.evaluation(first), self.evaluation(second)
        value = both[0].value - both[1].value
        interval = analysis.uncertainty({first: 1, second: -1}).interval(value, self._level, (low - high, high - low))
        notes = analysis.notes([first, second])
        return Comparison(value, None, interval, notes, self._level, first=both[0], second=both[1])
