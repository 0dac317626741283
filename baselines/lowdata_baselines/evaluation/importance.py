"""Importance sampling (Precup, Sutton and Singh, 2000) and the doubly robust estimator (Jiang and Li, 2016)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from lowdata_baselines.evaluation.log import ESTIMATED, Log, is_logged
from lowdata_baselines.evaluation.sequential import Regression
from lowdata_baselines.evaluation.uncertainty import Uncertainty
from lowdata_baselines.evaluation.weights import Weights, weighted_terms
from lowdata_gym.core import (
    Actor,
    Array,
    Column,
    Estimate,
    LowDataError,
    NotApplicable,
    Policy,
    Problem,
    Transitions,
    columns,
)
from lowdata_gym.core.estimate import LEVEL, as_level

_FOLDS = 5
_LEAST_MEAN_WEIGHT = 0.25
_FEWEST_FOLLOWERS = 5  # effective subjects; the spread of fewer is no measure of the error
_DRAWS = 50  # of a random policy's action, to average a given Q over


@dataclass(frozen=True, eq=False, kw_only=True)
class WeightedEstimate(Estimate):
    """An estimate from importance weights. It has no interval if under 5 subjects followed the policy, in effect.

    Attributes:
        effective_subjects: (Σ w)² / Σ w² at the last stage.
    """

    effective_subjects: float


def importance_sampling(
    data: Transitions,
    problem: Problem,
    policy: Policy,
    weighted: bool = True,
    per_decision: bool = True,
    *,
    level: float = LEVEL,
    rng: np.random.Generator | None = None,
) -> WeightedEstimate:
    """The subjects' rewards, under the weights w_t = Π_{k ≤ t} π(a_k | s_k) / b(a_k | s_k).

        plain: the mean of w_{T-1} Σ_t γ^t r_t        per decision: the mean of Σ_t γ^t w_t r_t

    An ended episode keeps its last weight. Those who stay stand in for dropouts like them. The starts are the
    subjects' own.

    Args:
        data: Episodes from their start. Without `probabilities`, b is estimated, and the notes say so.
        problem: The horizon and discount.
        policy: π. With continuous actions it needs a density, as `ld.gaussian` has.
        weighted: Divide by the sum of the weights, in place of the number of subjects.
        per_decision: Weight each reward only by the actions up to it.
        level: The confidence level of the interval.
        rng: For a random policy that does not know its probabilities.

    Examples:
        >>> data = ld.record(gym.make("LowData/AdditiveToy-v0"), 3000, seed=0)
        >>> round(lb.importance_sampling(data, ld.Problem.of(data), [4, 4, 4]).value, 2)
        -0.75
    """
    log = Log(data, problem)
    weights = _weights(log, _actor(log, policy, rng))
    w = weights.by_stage if per_decision else weights.by_stage[:, -1:]
    rewards = weights.discounted_rewards
    rewards = rewards if per_decision else rewards.sum(axis=1, keepdims=True)
    terms = weighted_terms(w, rewards) if weighted else np.einsum("it,it->i", w, rewards)
    return _estimate(log, weights, terms, level)


def doubly_robust(
    data: Transitions,
    problem: Problem,
    policy: Policy,
    q: Callable[[int, Column, Column], Array] | None = None,
    *,
    level: float = LEVEL,
    rng: np.random.Generator | None = None,
) -> WeightedEstimate:
    """The mean over subjects of V_0(s_0) + Σ_t γ^t w_t (r_t + γ V_{t+1}(s_{t+1}) - Q_t(s_t, a_t)).

    It is right if either the weights or Q are.

    Args:
        data: Episodes from their start. Without `probabilities`, those are estimated.
        problem: The horizon and discount.
        policy: The policy. With continuous actions it needs a density.
        q: Q as `q(t, states, actions)`. By default it is regressed on the history, each fifth of the subjects'
            on the others.
        level: The confidence level of the interval.
        rng: For a random policy that does not know its probabilities.

    Examples:
        >>> data = ld.record(gym.make("LowData/AdditiveToy-v0"), 600, seed=0)
        >>> round(lb.doubly_robust(data, ld.Problem.of(data), [4, 4, 4]).value, 2)
        -0.75
    """
    log = Log(data, problem)
    actor = _actor(log, policy, rng)
    weights, subjects = _weights(log, actor), log.subjects
    if q is None and subjects.count < _FOLDS:
        raise LowDataError(f"Fitting Q on other subjects takes {_FOLDS} of them, and the data has {subjects.count}.")
    now, following, starts = np.zeros((3, len(data)))
    with threadpool_limits(1, "blas"):
        for fold in range(_FOLDS if q is None else 1):
            held_out = (np.arange(subjects.count) % _FOLDS == fold) | (q is not None)
            values = Regression.of(log, actor, ~held_out) if q is None else _Given(log, actor, q)
            for t in range(weights.horizon):
                if (rows := subjects.at(t)[held_out[subjects.of_row[subjects.at(t)]]]).size:
                    now[rows], following[rows] = values.q(t, rows), values.following(t, rows)
                    starts[rows] = 0 if t else values.v(0, rows)
    errors = weights.arranged(data.rewards + following - now) * log.problem.discount ** np.arange(weights.horizon)
    seen_from_the_start = subjects.stages[subjects.firsts] == 0
    terms = starts[subjects.firsts] + (weights.by_stage * errors).sum(axis=1)
    return _estimate(log, weights, terms[seen_from_the_start], level)


class _Given:
    """A user's Q, with the V that follows from it."""

    def __init__(self, log: Log, actor: Actor | None, q: Callable[[int, Column, Column], Array]) -> None:
        if actor is None:
            raise LowDataError("With q=, give the policy itself.")
        self._log, self._actor, self._q = log, actor, q

    def q(self, t: int, rows: Array) -> Array:
        states, actions = columns.take((self._log.data.observations, self._log.data.actions), rows)
        return np.ravel(self._q(t, states, actions))

    def v(self, t: int, rows: Array) -> Array:
        return self._mean(t, columns.take(self._log.data.observations, rows))

    def following(self, t: int, rows: Array) -> Array:
        log, values = self._log, np.zeros(len(rows))
        if t + 1 < log.problem.horizon and (going_on := ~log.data.terminations[rows]).any():
            values[going_on] = self._mean(t + 1, columns.take(log.data.next_observations, rows[going_on]))
        return log.problem.discount * values

    def _mean(self, t: int, states: Column) -> Array:
        distance, count = self._log.distance, columns.length(states)
        if not distance.amounts and (chances := distance.chances(self._actor, t, states)) is not None:
            actions = (columns.take(distance.examples, np.full(count, g)) for g in range(chances.shape[1]))
            return np.asarray(sum(p * np.ravel(self._q(t, states, a)) for p, a in zip(chances.T, actions, strict=True)))
        draws = range(_DRAWS if self._actor.is_random(t, states) else 1)
        return np.asarray(np.mean([np.ravel(self._q(t, states, self._actor(t, states))) for _ in draws], axis=0))


def _actor(log: Log, policy: Policy, rng: np.random.Generator | None) -> Actor | None:
    if is_logged(policy):
        return None
    return Actor.of(policy, log.problem, np.random.default_rng(0 if rng is None else rng))


def _weights(log: Log, actor: Actor | None) -> Weights:
    if log.lasting > log.subjects.longest:
        raise LowDataError(
            f"The horizon is {log.problem.horizon:,}, and no episode goes on for more than {log.subjects.longest:,} "
            "steps; give a shorter horizon=, or use lb.evaluate."
        )
    if actor is not None and not Weights.exist(log, actor):
        raise NotApplicable("With continuous actions, the policy needs a density; see ld.gaussian, or use lb.evaluate.")
    return Weights(log, actor)


def _against_an_interval(weights: Weights) -> str | None:
    """Why the subjects' spread says nothing of the error, if it does not."""
    if (followed := weights.effective_subjects) < _FEWEST_FOLLOWERS:
        return f"In effect {followed:.1f} subjects followed the policy, too few for an interval."
    if (mean := weights.by_stage[:, -1].mean()) < _LEAST_MEAN_WEIGHT:
        return f"The weights average {mean:.2g} where 1 is expected, so most of what the policy does is not in the log."
    return None


def _estimate(log: Log, weights: Weights, terms: Array, level: float) -> WeightedEstimate:
    """The mean of a term for each subject."""
    value, followed, level = float(terms.mean()), weights.effective_subjects, as_level(level)
    notes = [*log.problem.notes, *([ESTIMATED] if log.data.probabilities is None else [])]
    if doubt := _against_an_interval(weights):
        notes.append(doubt)
        return WeightedEstimate(value, None, None, tuple(notes), level, effective_subjects=followed)
    errors = (terms - value) / np.sqrt(len(terms) * (len(terms) - 1))
    variance = float(errors @ errors)
    unseen = np.zeros(2)
    if log.has_few_rewards and not log.problem.deterministic:
        unseen = np.abs(np.array(log.reward_range) - np.clip(value, *log.reward_range)) / followed
    skew = float(errors**2 @ errors / variance) if variance else 0
    low, high = log.return_range
    interval = Uncertainty(variance, followed - 1, skew, unseen=tuple(unseen)).interval(
        value, level, (min(low, value), max(high, value))
    )
    return WeightedEstimate(value, None, interval, tuple(notes), level, effective_subjects=followed)
