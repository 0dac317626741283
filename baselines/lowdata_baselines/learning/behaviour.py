"""What the log would do in any state: the best of some trees and a linear rule, on held-out rows."""

import warnings
from collections.abc import Callable
from functools import cached_property

import numpy as np

from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.learning.states import some_rows
from lowdata_baselines.learning.trees import Trees
from lowdata_baselines.models.history import commonest_first
from lowdata_baselines.neighbours.distance import spread
from lowdata_gym.core import Array, Column, Transitions, columns, features_of, split

type Fit = Callable[[Array], Array]

_NEIGHBOURHOOD = 80  # rows, for a local deviation
_OUTLYING = 0.03  # the share of the decisions, at either end, that may be so only by the fit's error
_FOLDS, _TREES_COMPARED = 3, 6
_MOST_COMPARED, _MOST_FITTED = 3000, 20_000  # rows, which bounds the cost
_SMALLEST_NODES = (np.inf, 400, 120, 40, 12, 2)  # the rows that a node needs for a cut, from the plainest fit on
_STRENGTHS = (1.0, 100.0)  # logistic regression's C, on standardised features
_MOST_FLAGS = 50  # for the labels of one part of the state
_CLEARLY_BETTER = 0.985  # the share of the error that a later, more flexible fit must come under
_STAGE_PAYS = 0.9  # and that one with the stage must
_LEAST_WARINESS, _MORE_WARINESS = 0.6, 3.0
_LONGEST_TIMED = 64  # stages


class Behaviour:
    """`behaviour(t, states)` is the mean logged decision.

    Attributes:
        uses_time: Whether it depends on the stage.
        narrowness: The share of the decisions' variance that it explains on held-out rows; 0 for random actions.
    """

    def __init__(self, data: Transitions, menu: Menu, rng: np.random.Generator, may_use_time: bool = True) -> None:
        self._menu, self._rng, self._space = menu, rng, menu.problem.observation_space
        rows = some_rows(len(data), _MOST_FITTED)
        states, self._decisions = columns.take(data.observations, rows), menu.decisions(data.actions[rows])
        self._labels = [commonest_first(column)[:_MOST_FLAGS] for column in split(self._space, states)[1].T]
        stages = data.timesteps[rows]
        may_use_time &= stages.min() >= 0 and 0 < stages.max() < min(_LONGEST_TIMED, len(rows) / _FOLDS)

        self.uses_time = False
        errors = self._held_out_errors(self._features(stages, states))
        if may_use_time:
            self.uses_time = True
            timed = self._held_out_errors(self._features(stages, states))
            self.uses_time = bool(timed.min() < _STAGE_PAYS * errors.min())
            errors = timed if self.uses_time else errors
        best = 0
        for place, error in enumerate(errors):
            if error < _CLEARLY_BETTER * errors[best]:
                best = place
        self._rows = self._features(stages, states)
        self._fit = self._fits(self._rows, self._decisions, only=best)[0]
        self.narrowness = float(1 - errors[best] / errors[0]) if errors[0] else 1.0

    def __call__(self, t: int, states: Column) -> Array:
        decisions = self._fit(self._features(np.full(columns.length(states), t), states))
        return self._menu.allowed(t, decisions, states)

    @property
    def wariness(self) -> float:
        """What the error of a gain is multiplied by. Chosen actions are likely to be good, and random ones are not."""
        return _LEAST_WARINESS + _MORE_WARINESS * self.narrowness

    def deviations(self, t: int, states: Column) -> Array:
        """How far logged decisions near each state are from the fitted ones, as a root mean square."""
        return self._deviations(self._features(np.full(columns.length(states), t), states))

    @cached_property
    def extremes(self) -> Array:
        """How far below and above the fitted decisions the logged ones go, in those deviations."""
        deviations = self._deviations(self._rows)
        z_scores = self._residuals / np.where(deviations, deviations, np.inf)
        return np.asarray(np.quantile(z_scores, [_OUTLYING, 1 - _OUTLYING], axis=0))

    def _deviations(self, features: Array) -> Array:
        return np.sqrt(self._squares.predict(features).clip(0))

    @cached_property
    def _residuals(self) -> Array:
        return np.asarray(self._decisions - self._fit(self._rows))

    @cached_property
    def _squares(self) -> Trees:
        return Trees.fitted(self._rows, self._residuals**2, self._rng, 2 * _TREES_COMPARED).pruned(_NEIGHBOURHOOD)

    def at_any_stage(self, states: Column) -> Array:
        """The decisions, whatever a stage offers. They are the first stage's, if that matters."""
        return self._fit(self._features(np.zeros(columns.length(states)), states))

    def _features(self, stages: Array, states: Column) -> Array:
        features = features_of(self._space, states)
        return np.column_stack([stages, features]) if self.uses_time else features

    def _held_out_errors(self, features: Array) -> Array:
        """The squared error of each fit. Folds are runs of rows, as neighbours in an episode are alike."""
        rows = some_rows(len(features), _MOST_COMPARED)
        if len(rows) < 2 * _FOLDS or not np.ptp(self._decisions, axis=0).any():
            return np.array([np.ptp(self._decisions, axis=0).sum()])
        errors = []
        for held in np.array_split(rows, _FOLDS):
            others = np.setdiff1d(rows, held)
            fits = self._fits(features[others], self._decisions[others])
            errors.append([np.sum((fit(features[held]) - self._decisions[held]) ** 2) for fit in fits])
        return np.asarray(np.sum(errors, axis=0))

    def _fits(self, features: Array, decisions: Array, only: int | None = None) -> list[Fit]:
        """The constant, the linear rules, and ever finer trees; or `only` one of them, with more trees."""
        grown = Trees.fitted(features, decisions, self._rng, _TREES_COMPARED * (1 if only is None else 4))
        constant, *trees = (grown.pruned(rows).predict for rows in _SMALLEST_NODES)
        strengths = _STRENGTHS if self._menu.choices is not None else _STRENGTHS[-1:]
        linear = [
            self._linear(features, decisions, strength) if only in (None, place) else constant
            for place, strength in enumerate(strengths, 1)
        ]
        fits: list[Fit] = [constant, *linear, *trees]
        return fits if only is None else [fits[only]]

    def _linear(self, features: Array, decisions: Array, strength: float) -> Fit:
        from sklearn.linear_model import LogisticRegression, Ridge

        centre, scales = features.mean(axis=0), np.array([spread(column) for column in features.T])

        def inputs(lines: Array) -> Array:
            labels = lines[:, lines.shape[1] - len(self._labels) :].T
            flags = [column[:, None] == known for column, known in zip(labels, self._labels, strict=True)]
            return np.hstack([(lines - centre) / scales, *flags])

        if self._menu.choices is None:
            ridge = Ridge(1 / strength).fit(inputs(features), decisions)
            return lambda lines: ridge.predict(inputs(lines)).reshape(len(lines), -1).clip(*self._menu.limits[-1])
        taken, each = decisions.argmax(axis=1), np.eye(decisions.shape[1])
        if not np.ptp(taken):
            return lambda lines: each[np.full(len(lines), taken[0])]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a fit that has not converged loses the comparison
            logistic = LogisticRegression(C=strength, max_iter=60).fit(inputs(features), taken)
        return lambda lines: logistic.predict_proba(inputs(lines)) @ each[logistic.classes_]
