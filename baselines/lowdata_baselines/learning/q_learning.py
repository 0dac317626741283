"""Q-learning on a trial: `evaluate`'s regression, stage by stage from the last, with each stage's policy improved.

A policy sees only the stage and the state, so gains are those of a subject whose further history is typical.
"""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.evaluation.sequential import Regression, Stage
from lowdata_baselines.learning.behaviour import Behaviour
from lowdata_baselines.learning.caution import Options
from lowdata_baselines.learning.induction import Lesson
from lowdata_baselines.learning.menu import Menu, grid
from lowdata_baselines.learning.states import around
from lowdata_baselines.models.history import History
from lowdata_gym.core import Array, Column, columns, split
from lowdata_gym.core.features import with_measurements

_STATES_IN_ALL, _FEWEST_STATES, _MOST_STATES = 9000, 300, 1500
_REACH = 1.75  # amounts are tried up to so many deviations from the behaviour's, which spans a uniform draw
_FEWEST_ROWS = 4  # of an action, for it to gain probability
_SKEWED = 2.0  # the skewness from which a covariate is replaced by its normal scores


def regressed(log: Log, menu: Menu, behaviour: Behaviour, rng: np.random.Generator) -> list[Lesson]:
    """The improved behaviour at each stage."""
    scores = _NormalScores(log)
    history, space = scores.log.history, log.problem.observation_space
    rows = np.bincount(menu.places(log.data.actions).clip(0), minlength=len(menu.tried()))
    # The best of many actions looks good by chance, as the largest of so many normal draws does.
    many = 1 if menu.choices is None else np.sqrt(np.log2(max(len(menu.choices), 2)))
    wariness = max(behaviour.wariness, 1) * many

    def decide(t: int, stage: Stage, states: Column) -> Array:
        options = Options(logged := behaviour(t, states))
        if menu.choices is None:
            least, most = behaviour.extremes.clip(-_REACH, _REACH)
            moves = np.vstack([grid(least, most), 0 * most]) * behaviour.deviations(t, states)[:, None]
            options = Options(logged, menu.amounts(t, logged[:, None] + moves))
        tried = np.tile(menu.tried(), (len(logged), 1, 1)) if options.amounts is None else options.amounts
        codes = np.array([history.coded(menu.actions(lines)) for lines in tried.swapaxes(0, 1)])
        gains, errors = _gains(history, stage, scores.of(states), codes, options.behaviour)
        may_gain = None if menu.choices is None else menu.offered(t, states) & (rows >= _FEWEST_ROWS)
        return menu.allowed(t, options.decisions(options.improved(gains, wariness * errors, may_gain)), states)

    def chosen(t: int, stage: Stage, scored: Column) -> Array:
        decisions = decide(t, stage, scores.undone(scored))
        if menu.choices is None:
            return history.coded(menu.actions(decisions))
        return np.asarray(decisions @ history.coded(menu.actions(menu.choices)))

    stages, lessons = Regression(scores.log, chosen).stages, []
    count = int(np.clip(_STATES_IN_ALL // len(stages), _FEWEST_STATES, _MOST_STATES))
    for t, stage in enumerate(stages):
        states = scores.undone(around(space, columns.take(scores.log.data.observations, stage.rows), count, rng))
        lessons.append((t, states, decide(t, stage, states)))
    return lessons


class _NormalScores:
    """A log whose very skewed covariates are made normal. A few huge values would otherwise decide their slopes."""

    def __init__(self, log: Log) -> None:
        self._space, data = log.problem.observation_space, log.data
        self._maps = {}
        for j, column in enumerate(split(self._space, data.observations)[0].T):
            values, counts = np.unique(column, return_counts=True)
            if len(values) > 2 and abs(np.mean((column - column.mean()) ** 3)) > _SKEWED * column.std() ** 3:
                self._maps[j] = values, ndtri((counts.cumsum() - counts / 2) / len(column))
        self.log = log
        if self._maps:
            data = data.replace(
                observations=self.of(data.observations), next_observations=self.of(data.next_observations)
            )
            self.log = Log(data, replace(log.problem, known_starts=self.of(log.problem.starts)))

    def of(self, states: Column, way: int = 1) -> Column:
        measured = split(self._space, states)[0].copy()
        for j, ends in self._maps.items():
            given, wanted = ends[::way]
            measured[:, j] = np.interp(measured[:, j], given, wanted)
        return with_measurements(self._space, states, measured)

    def undone(self, scored: Column) -> Column:
        return self.of(scored, -1)


def _gains(history: History, stage: Stage, states: Column, codes: Array, behaviour: Array) -> tuple[Array, Array]:
    """Q(s, a) - Σ b Q for each state and option, and its posterior deviation."""
    past = history.at_start(states)
    usual = history.design(past, np.einsum("sa,asc->sc", behaviour, codes)).features
    covariance = np.sum([fit.covariance for fit in stage.fits], axis=0)
    gains, variances = np.empty((2, *behaviour.shape))
    for option, code in enumerate(codes):
        contrast = history.design(past, code).features - usual
        used = contrast.any(axis=0)
        contrast = contrast[:, used]
        gains[:, option] = contrast @ stage.coefficients[used]
        variances[:, option] = np.einsum("ij,ij->i", contrast @ covariance[np.ix_(used, used)], contrast)
    return gains, np.sqrt(variances.clip(0))
