"""A policy's value by regression on the history, corrected by importance weights as far as they show a bias."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from lowdata_baselines.evaluation import returns
from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.evaluation.sequential import Regression
from lowdata_baselines.evaluation.uncertainty import Uncertainty
from lowdata_baselines.evaluation.weights import Weights
from lowdata_gym.core import Actor, Array, columns

# For a randomised log and for any other: the regression's expected bias, in its standard errors; and the squared
# z-score beyond which the correction counts as evidence of more. Confounding turns a wrong form into a bias.
_DOUBT = {True: (0.0, 6.0), False: (0.7, 2.0)}
_LEAST_FOLLOWED = 0.25  # weights are scaled to a mean of 1, but by no more than this explains
_REGRESSED = "Each stage's outcome is regressed on the subject's history"
_MISFIT = 0.025  # the expected bias of one stage's fit, as a share of its noise; those of all stages add up
_LASTING = 0.8  # the part of a coefficient's error that all stages share
_SUBJECT_PARAMETERS = 3  # about how many coefficients rest on differences between subjects
_COMPOUNDING = 10  # stages
_ANY_OUTCOME = 2.5  # standard deviations


class Regressed:
    """The value of a policy, or with None of the logged behaviour.

    Its error is a sum of independent terms: each subject's noise under the weights ω, and the unknown coefficient of
    each feature that ω leaves unbalanced.

    Attributes:
        value: The estimate.
        unsupported: The share of trajectories that come to an action which the log does not take there.
    """

    def __init__(self, log: Log, actor: Actor | None, weights: Weights | None, rng: np.random.Generator) -> None:
        self._log, self._weights, self._rng = log, weights, rng
        self._regression = regression = Regression.of(log, actor)
        subjects, stages = log.subjects, regression.stages
        is_corrected = weights is not None and actor is not None
        self.description = _REGRESSED + (", and corrected by importance weights." if is_corrected else ".")
        self._balances = list(regression.balances())
        self.value = float(regression.start_values.mean())

        by_subject, absorbed = np.zeros(subjects.count), np.zeros(len(log.data))
        for stage, balance in zip(stages, self._balances, strict=True):
            by_subject += subjects.totals(stage.rows, balance.weights * stage.noise)
            # A row that alone decides its own fit leaves no residual, so its noise is taken to be the usual.
            absorbed[stage.rows] += (
                balance.weights * (1 - stage.fits[-1].one_less_leverage) * np.sqrt(stage.fits[-1].noise)
            )
        if any(len(stage.fits) > 1 for stage in stages):  # a fit to all of a subject's rows absorbs their common noise
            by_subject *= subjects.count / max(subjects.count - _SUBJECT_PARAMETERS, subjects.count / 2)
        by_start = (regression.start_values - self.value) / max(len(regression.start_values) - 1, 1)
        if log.starts_are_the_subjects:
            by_subject += subjects.totals(subjects.at(0), by_start)
        unbalanced = np.array([balance.unbalanced for balance in self._balances])
        self._errors = {
            "subjects": by_subject,
            "absorbed": absorbed,
            "starts": by_start * (log.problem.starts_are_drawn and not log.starts_are_the_subjects),
            f"features of {actor is None}": unbalanced.ravel(),
            f"lasting features of {actor is None}": unbalanced[:, -1].sum(axis=0) * _LASTING * (len(stages) > 1),
        }
        shares = np.zeros(0)
        spreads = np.array([log.problem.discount**t * stage.spread for t, stage in enumerate(stages)])
        if weights is not None and actor is not None:
            self._correct(weights)
            shares = weights.unsupported_shares()
        elif actor is not None:
            self._errors["form"] = np.array([self._form_error()])
            shares = _off_the_habit(log, actor)
            # An amount that nobody got may lead to any outcome, and to states that nobody was in.
            spreads = _ANY_OUTCOME * spreads[::-1].cumsum()[::-1]
        self.unsupported = float(1 - np.prod(1 - shares))
        self._unsupported_spread = float(shares @ spreads[: len(shares)])
        self._keep_plausible()

    def _keep_plausible(self) -> None:
        """Over many stages a fit to few subjects can compound its errors, beyond any sum of the rewards seen."""
        log = self._log
        steps = np.sum(log.problem.discount ** np.arange(log.lasting))
        ends = np.outer([1, steps], log.reward_range)
        if log.lasting > _COMPOUNDING:
            self.value = float(np.clip(self.value, ends.min(), ends.max()))

    def _correct(self, weights: Weights) -> None:
        """Add the doubly robust term Σ_t γ^t w_t · residual_t, shrunk by how much of it may be its own noise."""
        subjects, discount = self._log.subjects, self._log.problem.discount
        correction, disagreement, expected = 0.0, np.zeros(subjects.count), 0.0
        for t in range(weights.horizon):
            stage, balance = self._regression.stages[t], self._balances[t]
            column, own = weights.by_stage[:, t], stage.rows[: stage.own]
            if not 0 < column.sum() < np.inf:
                break
            importance = discount**t * column[subjects.of_row[own]] / max(column.sum(), _LEAST_FOLLOWED * len(column))
            correction += float(importance @ stage.fits[0].residuals[: stage.own])
            difference = -balance.weights * min(column.mean() / _LEAST_FOLLOWED, 1)
            difference[: stage.own] += importance
            disagreement += subjects.totals(stage.rows, difference * stage.noise)
            expected += float(difference @ difference) * stage.fits[0].noise
        # With few followers their own residuals may be small by luck, so the noise is at least the expected one.
        noise = max(float(disagreement @ disagreement), expected)
        if not noise:
            return
        variance = sum(errors @ errors for errors in self._errors.values())
        expected_bias, significant = _DOUBT[self._log.is_randomised]
        bias = expected_bias**2 * variance + self._form_error() ** 2 + max(correction**2 - significant * noise, 0)
        trusted = bias / (bias + noise) if self._log.history.is_whole else 1.0
        self.value += float(trusted * correction)
        if trusted == 1:
            self._errors["subjects"] += disagreement
        else:
            self._errors["correction"] = disagreement * np.sqrt(trusted * noise) / (np.linalg.norm(disagreement) or 1)

    def _form_error(self) -> float:
        """What the features' missing terms may add up to. More subjects do not shrink it; only followers can."""
        stages = zip(self._regression.stages, self._balances, strict=True)
        return float(
            _MISFIT * sum(np.sqrt(stage.fits[0].noise) * max(balance.weights.sum(), 0) for stage, balance in stages)
        )

    @staticmethod
    def uncertainty(terms: Sequence[tuple[float, Regressed]]) -> Uncertainty:
        """That of Σ coefficient × value. Errors that the values share cancel or add up."""
        errors: dict[str, Array] = {}
        for coefficient, part in terms:
            for name, each in part._errors.items():
                errors[name] = errors.get(name, 0) + coefficient * each
        variance = float(sum(each @ each for each in errors.values()))
        by_subject = errors["subjects"]
        fourth = float(np.sum(by_subject**4))
        unsupported = float(np.linalg.norm([c * part._unsupported_spread for c, part in terms]))
        reaches = np.array([np.abs(c) * part._unseen[:: 1 if c > 0 else -1] for c, part in terms])
        return Uncertainty(
            variance,
            freedom=min(3 * variance**2 / fourth, len(by_subject) - 1) if fourth else np.inf,
            skew=float(np.sum(by_subject**3) / variance) if variance else 0.0,
            unsupported=(unsupported, unsupported),
            unseen=tuple(np.linalg.norm(reaches, axis=0).tolist()),
        )

    @cached_property
    def _unseen(self) -> Array:
        """How far down and up one more subject could move the value, by the least or the most reward."""
        log = self._log
        if log.problem.deterministic or not log.has_few_rewards:
            return np.zeros(2)
        stages = self._regression.stages
        rewards = [log.data.rewards[stage.rows[: stage.own or None]] for stage in stages]
        # A stage at which all earned the same is taken to pay just that, unless that is so of every stage.
        doubted = np.flatnonzero(list(map(np.ptp, rewards))).tolist() or [int(np.argmax([abs(r[0]) for r in rewards]))]
        reach = np.zeros(2)
        for t in doubted:
            weights = self._balances[t].weights
            if (reached := weights.sum()) > 0:
                mean = np.clip(weights @ log.data.rewards[stages[t].rows] / reached, rewards[t].min(), rewards[t].max())
                followers = (self._weights and self._weights.followers(t)) or len(rewards[t])
                reach = np.maximum(reach, reached * np.abs(np.array(log.reward_range) - mean) / followers)
        return reach

    @cached_property
    def returns(self) -> Array:
        """A sample whose mean is the value."""
        sample = None if self._weights is None else returns.of_followers(self._log, self._weights, self.value)
        if sample is None:
            sample = returns.from_residuals(self._regression, self._balances, self.value, self._rng)
        return np.asarray(np.clip(sample, *self._log.return_range))


def _off_the_habit(log: Log, actor: Actor) -> Array:
    """For each stage, the share of the logged states in which a policy's amount is far from the one that all got."""
    shares = np.zeros(min(log.lasting, log.subjects.longest) if log.habit.exists else 0)
    for t in range(len(shares)):
        if (rows := log.subjects.at(t)).size:
            states = columns.take(log.data.observations, rows)
            shares[t] = log.habit.novelty(log.distance.points(states, actor(t, states))).mean()
    return shares
