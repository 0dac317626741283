"""Q-learning on a trial: `evaluate`'s regression, stage by stage from the last, with each stage's policy improved.

A policy sees only the stage and the state, so gains are those of a subject whose further history is typical.
"""

import numpy as np

from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.evaluation.sequential import Regression, Stage
from lowdata_baselines.learning.behaviour import NEVER, Behaviour
from lowdata_baselines.learning.caution import Options
from lowdata_baselines.learning.induction import Lesson
from lowdata_baselines.learning.menu import Menu, grid
from lowdata_baselines.learning.states import around
from lowdata_baselines.models.history import History
from lowdata_gym.core import Array, Column, columns

_STATES_IN_ALL, _FEWEST_STATES, _MOST_STATES = 9000, 300, 1500
_REACH = 1.75  # amounts are tried so many deviations from the behaviour's, which spans a uniform draw


def regressed(log: Log, menu: Menu, behaviour: Behaviour, rng: np.random.Generator) -> list[Lesson]:
    """The improved behaviour at each stage."""
    history = log.history

    def decide(t: int, stage: Stage, states: Column) -> Array:
        logged = behaviour(t, states)
        if menu.choices is None:
            moves = np.vstack([grid(-_REACH * behaviour.deviations, _REACH * behaviour.deviations), 0 * logged[0]])
            options = Options(logged, (logged[:, None] + moves).clip(*menu.limits_at(t)))
        else:
            options = Options(logged)
        tried = np.tile(menu.tried(), (len(logged), 1, 1)) if options.amounts is None else options.amounts
        codes = np.array([history.coded(menu.actions(lines)) for lines in tried.swapaxes(0, 1)])
        gains, errors = _gains(history, stage, states, codes, options.behaviour)
        errors *= max(behaviour.wariness, 1)
        return menu.allowed(t, options.improved(gains, errors, logged > NEVER / len(codes))[0], states)

    def chosen(t: int, stage: Stage, states: Column) -> Array:
        decisions = decide(t, stage, states)
        if menu.choices is None:
            return history.coded(menu.actions(decisions))
        return np.asarray(decisions @ history.coded(menu.actions(menu.choices)))

    stages, lessons = Regression(log, chosen).stages, []
    count = int(np.clip(_STATES_IN_ALL // len(stages), _FEWEST_STATES, _MOST_STATES))
    for t, stage in enumerate(stages):
        states = around(log.problem.observation_space, columns.take(log.data.observations, stage.rows), count, rng)
        lessons.append((t, states, decide(t, stage, states)))
    return lessons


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
