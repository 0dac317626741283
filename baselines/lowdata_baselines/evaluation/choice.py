"""Choosing among policies."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from lowdata_baselines.evaluation.evaluate import Evaluations
from lowdata_baselines.evaluation.risk import risk_sensitive_return
from lowdata_gym.core import Estimate, LowDataError, Policy, Problem, Transitions
from lowdata_gym.core.estimate import LEVEL


class _Pair(NamedTuple):
    best: Any
    scores: dict[Any, float]


class Choice(_Pair):
    """The outcome of `choose_policy`. It unpacks as `(best, scores)`.

    Attributes:
        best: The name of the best policy, or None if all are too risky.
        scores: Each one's value, or -inf if it is too risky.
        tied: The names of those that the data cannot tell from the best.
        notes: A sentence that says so, if there are any.
    """

    tied: tuple[Any, ...] = ()
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Choice(best={self.best!r}, scores={self.scores!r}, tied={self.tied!r}, notes={self.notes!r})"


def choose_policy(
    data: Transitions,
    problem: Problem,
    policies: Mapping[Any, Policy],
    threshold: float = -np.inf,
    probability: float = 0.05,
    *,
    level: float = LEVEL,
    estimator: Callable[..., Estimate] | None = None,
    rng: np.random.Generator | None = None,
) -> Choice:
    """Among named policies, the one of most value that is not too risky; and those that the data cannot tell from it.

    Args:
        data: The rows.
        problem: The starts, horizon and discount.
        policies: The policies by name. One may be "logged".
        threshold: A policy is too risky if more than `probability` of its returns are below this.
        probability: See `threshold`.
        level: The confidence with which the best must beat all the others.
        estimator: One to call for each policy, in place of `evaluate`, which is fitted once.
        rng: For the estimator.

    Examples:
        >>> data = ld.load("bandit/three-arms-v0")
        >>> lb.choose_policy(data, ld.Problem.of(data, horizon=1), {"first": 0, "second": 1}).best
        'second'
    """
    if not isinstance(policies, Mapping) or not policies:
        raise LowDataError("policies must be a dict from names to policies, with at least one.")
    names = list(policies)
    if estimator is None:
        # The best was picked from among the others, so each comparison gets a share of the error rate.
        fit = Evaluations(data, problem, list(policies.values()), 1 - (1 - level) / max(len(names) - 1, 1), rng)
        estimates: list[Estimate] = list(map(fit.evaluation, range(len(names))))
    else:
        estimates = [estimator(data, problem, policy, rng=rng) for policy in policies.values()]
    scores = [_score(estimate, threshold, probability) for estimate in estimates]
    best = int(np.argmax(scores))
    choice = Choice(names[best] if scores[best] > -np.inf else None, dict(zip(names, scores, strict=True)))
    rivals = [i for i, score in enumerate(scores) if i != best and score > -np.inf]
    if estimator is None:
        choice.tied = tuple(names[i] for i in rivals if not fit.difference(best, i).differs)
    else:
        choice.tied = tuple(names[i] for i in rivals if _overlap(estimates[best], estimates[i]))
    if choice.tied:
        choice.notes = (f"The data cannot separate {names[best]!r} from {', '.join(map(repr, choice.tied))}.",)
    return choice


def scores_of(
    data: Transitions, problem: Problem, policies: Sequence[Policy], *, rng: np.random.Generator | None = None
) -> list[float]:
    """`choose_policy` as a selector for the benchmark: each candidate's value, from one fit."""
    return list(choose_policy(data, problem, dict(enumerate(policies)), rng=rng).scores.values())


def _score(estimate: Estimate, threshold: float, probability: float) -> float:
    if threshold == -np.inf or risk_sensitive_return(estimate, threshold, probability) > -np.inf:
        return float(estimate)
    return -np.inf


def _overlap(best: Estimate, other: Estimate) -> bool:
    intervals = getattr(best, "interval", None), getattr(other, "interval", None)
    return intervals[0] is None or intervals[1] is None or intervals[0][0] <= intervals[1][1]
