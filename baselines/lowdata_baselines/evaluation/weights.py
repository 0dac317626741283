"""Importance weights: w_t = Π_{k ≤ t} π(a_k | s_k) / b(a_k | s_k), over the chance of having stayed so long."""

from functools import cached_property

import numpy as np

from lowdata_baselines.evaluation.log import Log
from lowdata_gym.core import Actor, Array, Column, LowDataError, columns
from lowdata_gym.core.distributions import Categorical

_DRAWS, _DRAWS_IN_ALL = 30, 50_000  # of a random policy with no probabilities: the fewest a row, and what is aimed at
_INVERTIBLE = 1e-100  # a long product of ratios can be too small to divide by
_MOST_WEIGHTS = 200_000_000
_SHORT_OF_ONE = 3.0  # the z-score from which a stage's ratios have a mean below 1
_FEWEST_RATIOS = 15  # for a stage to be judged alone


class Weights:
    """The weights of a log under a policy, or with None under its own.

    Attributes:
        horizon: The stages that count and have rows.
        by_stage: w, by subject and stage. An ended episode keeps its last weight, and a dropout has none.
    """

    def __init__(self, log: Log, actor: Actor | None) -> None:
        self._log = log
        data, subjects = log.data, log.subjects
        self.horizon = min(log.problem.horizon, subjects.longest)
        self._is_full = len(data) == subjects.count * subjects.longest
        if subjects.count * self.horizon > _MOST_WEIGHTS:
            raise LowDataError(
                f"{subjects.count:,} subjects × {self.horizon:,} stages pass the limit of {_MOST_WEIGHTS:,}."
            )
        self._ratios = ratios = np.ones(len(data)) if actor is None else self._chances(actor) / log.probabilities
        if log.staying is not None:
            ratios = ratios / np.where(subjects.stages > 0, np.roll(log.staying, 1), 1)
        by_stage = self.arranged(ratios)
        if not self._is_full:
            lasts = subjects.lasts
            ended = data.terminations[lasts, None] & (subjects.stages[lasts, None] < np.arange(self.horizon))
            by_stage[ended] = 1
        with np.errstate(over="ignore", invalid="ignore"):
            self.by_stage = by_stage.cumprod(axis=1)

    @staticmethod
    def exist(log: Log, actor: Actor) -> bool:
        """Whether a policy has weights. With continuous actions, it must have a density."""
        if isinstance(log.problem.action_space, columns.FINITE) or not log.distance.amounts:
            return True
        return actor.stochastic and actor.knows_probabilities and _has_density(log, actor)

    def _chances(self, actor: Actor) -> Array:
        """π(a | s) for each row."""
        data, subjects = self._log.data, self._log.subjects
        chances = np.zeros(len(data))
        for t in range(self.horizon):
            rows = slice(t, None, subjects.longest) if self._is_full else subjects.at(t)
            states, actions = columns.take((data.observations, data.actions), rows)
            if count := columns.length(actions):
                found = actor.distribution(t, states).probability(actions)
                chances[rows] = _by_asking(actor, t, states, actions, count) if found is None else found
        return chances

    def arranged(self, values: Array) -> Array:
        """The rows' values by subject and stage, with 0 where there is no row."""
        subjects = self._log.subjects
        if self._is_full:
            return values.reshape(subjects.count, -1)[:, : self.horizon]
        table, rows = np.zeros((subjects.count, self.horizon)), subjects.stages < self.horizon
        table[subjects.of_row[rows], subjects.stages[rows]] = values[rows]
        return table

    def unsupported_shares(self) -> Array:
        """For each stage, the share of states in which the log never takes the policy's action.

        The mean of π / b is the share in which it does. It is taken over those who followed the policy a step before.
        """
        subjects, shares = self._log.subjects, np.zeros(self.horizon)
        before = np.where(subjects.stages > 0, np.roll(self._ratios, 1), 1)
        for t in range(self.horizon):
            rows = subjects.at(t)
            if _effective(before[rows]) < _FEWEST_RATIOS:
                rows = np.flatnonzero(subjects.stages < self.horizon)
            if count := _effective(before[rows]):
                mean = np.average(self._ratios[rows], weights=before[rows])
                deviation = np.sqrt(np.average((self._ratios[rows] - mean) ** 2, weights=before[rows]))
                standard_error = max(deviation, 0.5) / np.sqrt(count)
                if 1 - mean > _SHORT_OF_ONE * standard_error:
                    shares[t] = 1 - mean
        return shares

    def followers(self, t: int) -> float:
        """How many subjects took the policy's action at a stage, in effect, whatever they did before."""
        return _effective(self._ratios[self._log.subjects.at(t)])

    @property
    def discounted_rewards(self) -> Array:
        """γ^t r_t, by subject and stage."""
        discounts = self._log.problem.discount ** np.arange(self.horizon)
        return np.asarray(self.arranged(self._log.data.rewards) * discounts)

    @cached_property
    def effective_subjects(self) -> float:
        """(Σ w)² / Σ w² at the last stage: how many subjects, in effect, followed the policy."""
        return _effective(self.by_stage[:, -1])


def weighted_terms(weights: Array, rewards: Array) -> Array:
    """Σ_t the weighted mean of column t, plus each subject's influence on that. Their mean is the sum itself."""
    totals = np.einsum("it->t", weights)
    if ((totals > 0) & (totals < _INVERTIBLE)).any():
        return weighted_terms(weights / np.where(totals > 0, totals, 1), rewards)
    scales = np.divide(1, totals, out=np.zeros(len(totals)), where=totals > 0)
    weighted_rewards = weights * rewards
    means = np.einsum("it->t", weighted_rewards) * scales
    return np.asarray(means.sum() + len(weights) * (weighted_rewards @ scales - weights @ (means * scales)))


def _effective(weights: Array) -> float:
    if not 0 < weights.max(initial=0) < np.inf:
        return 0.0
    weights = weights / weights.max()
    return float(weights.sum() ** 2 / (weights @ weights))


def _by_asking(actor: Actor, t: int, states: Column, actions: Column, count: int) -> Array:
    """The share of some draws that are the logged action."""
    draws = max(_DRAWS, (_DRAWS_IN_ALL if actor.batched else _DRAWS_IN_ALL // 10) // count)
    again = np.tile(np.arange(count), draws)
    same = columns.equal_rows(actor(t, columns.take(states, again)), columns.take(actions, again))
    return np.asarray(same.reshape(draws, count).mean(axis=0))


def _has_density(log: Log, actor: Actor) -> bool:
    """A choice among a few doses has probabilities, but they are no density."""
    states, actions = columns.take((log.data.observations, log.data.actions), slice(1))
    distribution = actor.distribution(0, states)
    return not isinstance(distribution, Categorical) and distribution.probability(actions) is not None
