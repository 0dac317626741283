"""Sequential regression on the history, which is also called the g-formula.

    Q_t(h, a) is fitted to  y = r + γ V_{t+1}(h'),    V_t(h) = Q_t(h, π(t, s)),    value = the mean of V_0 at the starts

Each fit is linear in y, so the value is Σ_t ω_t · r for some weights ω.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.models.history import Design, Past
from lowdata_baselines.models.ridge import FREE, Ridge
from lowdata_gym.core import Actor, Array, Column, columns

_ENOUGH_ALONE = 400  # rows; a stage with so many gains little from the others
_FEWEST_ALONE = 4
_MOST_POOLED = 1500
_DEVIATION = 0.03  # of its usual share, what a group of features is expected to differ by from stage to stage
_ACTION_DEVIATION = 0.005  # the same for the action, as a share of the variance
_UNLIKE = 10  # a stage whose rewards vary so many times as much, as a final outcome does, has nothing to borrow
_CLEARLY_WORSE = 1.5  # the z-score from which pooling is taken to predict worse


class Stage(NamedTuple):
    """Q_t: a fit to the stage's own rows; on top of one to other stages' rows too, unless that predicts worse.

    Attributes:
        rows: The rows that it rests on, its own first.
        own: The number of those.
        fits: The fit to its own rows, and then any to all of `rows`.
        coefficients: Their sum.
        successors: For each row, γ × the features at the next stage; 0 after a termination. None at the last stage.
        spread: The standard deviation of y.
    """

    rows: Array
    own: int
    fits: list[Ridge]
    coefficients: Array
    successors: Array | None
    spread: float

    @property
    def noise(self) -> Array:
        """Each row's residual, enlarged by what the fits absorbed of it."""
        noise, kept = self.fits[-1].residuals.copy(), self.fits[-1].one_less_leverage.copy()
        if len(self.fits) == 2:
            noise[: self.own] = self.fits[0].residuals
            kept[: self.own] *= self.fits[0].one_less_leverage
        return np.asarray(noise / kept**0.75)


class Balance(NamedTuple):
    """ω_t on a stage's rows; and for each fit, what it leaves unbalanced in each feature, times the prior's deviation.

    The last line of `unbalanced` is that of the main fit, whose coefficients are much the same at every stage.
    """

    weights: Array
    unbalanced: Array


type Chosen = Callable[[int, Stage, Column], Array]
"""A policy as the mean code of its action at a stage in some states. A learner's depends on that stage's fit."""


class Regression:
    """The value of a policy, or with None of the logged behaviour, fitted to the `subjects` of a mask or to all.

    Attributes:
        stages: Q_t, for each t.
        start_values: V_0 at the problem's starts.
    """

    def __init__(self, log: Log, chosen: Chosen | None, subjects: Array | None = None) -> None:
        self._log, self._policy = log, chosen
        self._usable = np.ones(len(log.data), bool) if subjects is None else subjects[log.subjects.of_row]
        self.stages: list[Stage] = []
        for t in reversed(range(log.lasting)):
            self.stages.insert(0, self._fitted(t, self.stages[0] if self.stages else None))
        starts = log.problem.starts
        self._start_features = self._chosen(0, self.stages[0], log.history.at_start(starts), starts)
        self.start_values = self._start_features @ self.stages[0].coefficients

    @staticmethod
    def of(log: Log, actor: Actor | None, subjects: Array | None = None) -> Regression:
        """That of a given policy."""
        if actor is None:
            return Regression(log, None, subjects)
        return Regression(log, lambda t, _, states: log.history.chosen(actor, t, states), subjects)

    def q(self, t: int, rows: Array) -> Array:
        """Q_t at some rows' own actions."""
        return np.asarray(self._logged(rows).features @ self.stages[t].coefficients)

    def v(self, t: int, rows: Array) -> Array:
        """V_t at some rows' states."""
        past, states = self._log.history.before.take(rows), columns.take(self._log.data.observations, rows)
        return np.asarray(self._chosen(t, self.stages[t], past, states) @ self.stages[t].coefficients)

    def following(self, t: int, rows: Array) -> Array:
        """γ V_{t+1} at some rows' next states."""
        if t + 1 == len(self.stages):
            return np.zeros(len(rows))
        return np.asarray(self._successors(t, rows, self.stages[t + 1]) @ self.stages[t + 1].coefficients)

    def balances(self) -> Iterator[Balance]:
        """ω_t for each t: the weights on the stage's rows that stand for where the policy is by then."""
        wanted = self._start_features.mean(axis=0)
        for stage in self.stages:
            weights, unbalanced = np.zeros(len(stage.rows)), np.zeros((2, len(wanted)))
            for k, fit in enumerate(stage.fits, 2 - len(stage.fits)):
                found, wanted = fit.weights(wanted)
                weights[: len(found)] += found
                unbalanced[k] = wanted * np.sqrt(fit.prior_variances)
            yield Balance(weights, unbalanced)
            if stage.successors is not None:
                wanted = weights @ stage.successors

    def _fitted(self, t: int, following: Stage | None) -> Stage:
        own, others = self._rows(t)
        rows, mine = np.append(own, others), slice(len(own))
        features, groups, shares = self._logged(rows)
        targets, successors = self._log.data.rewards[rows], None
        if following is not None:
            successors = self._successors(t, rows, following)
            targets = targets + successors @ following.coefficients
        fits = [Ridge(features, groups, shares, targets)]
        if others.size and len(own) >= _FEWEST_ALONE:
            alone, (pooled,) = Ridge(features[mine], groups, shares, targets[mine]), fits
            smaller = np.array([FREE, _ACTION_DEVIATION, *(_DEVIATION * shares[2:])])
            deviation = Ridge(features[mine], groups, smaller, pooled.residuals[mine])
            losses = (deviation.held_out_residuals / pooled.one_less_leverage[mine]) ** 2 - alone.held_out_residuals**2
            if np.ptp(targets[mine]) and losses.sum() < _CLEARLY_WORSE * np.linalg.norm(losses - losses.mean()):
                fits = [deviation, pooled]
            else:
                fits, rows, successors = [alone], own, None if successors is None else successors[mine]
        coefficients = np.sum([fit.coefficients for fit in fits], axis=0)
        return Stage(rows, len(own), fits, coefficients, successors, float(targets[: len(own) or None].std()))

    def _rows(self, t: int) -> tuple[Array, Array]:
        """A stage's own rows, and those of the nearest other stages that it may borrow from."""
        log, stages = self._log, self._log.subjects.stages
        own = log.subjects.at(t)[self._usable[log.subjects.at(t)]]
        if len(own) >= _ENOUGH_ALONE or (own.size and log.stages_differ):
            return own, own[:0]
        last = log.subjects.at(log.subjects.longest - 1)
        may = self._usable & (stages != t)
        if own.size and log.data.terminations[last].all():  # the last visit ends all, and shows nothing of what follows
            may[last] = False
        others = np.flatnonzero(may)
        if own.size and others.size and log.data.rewards[own].var() > _UNLIKE * log.data.rewards[others].var():
            return own, own[:0]
        return own, others[np.argsort(np.abs(stages[others] - t), kind="stable")[:_MOST_POOLED]]

    def _logged(self, rows: Array) -> Design:
        history = self._log.history
        return history.design(history.before.take(rows), None if self._policy is None else history.codes[rows])

    def _chosen(self, t: int, stage: Stage, past: Past, states: Column) -> Array:
        return self._log.history.design(past, None if self._policy is None else self._policy(t, stage, states)).features

    def _successors(self, t: int, rows: Array, following: Stage) -> Array:
        log, going_on = self._log, ~self._log.data.terminations[rows]
        features = np.zeros((len(rows), len(following.coefficients)))
        if going_on.any():
            states = columns.take(log.data.next_observations, rows[going_on])
            features[going_on] = self._chosen(t + 1, following, log.history.after.take(rows[going_on]), states)
        return log.problem.discount * features
