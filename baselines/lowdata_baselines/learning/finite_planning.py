"""Planning on discrete states, with pessimism about what few rows have shown.

    Q_t(s, a) = mean(r + γ V_{t+1}(s')) - κ σ(s, a) / √n(s, a)

σ is the deviation of r + γ V_{t+1}(s'), shrunk towards that of all pairs.
"""

import numpy as np

from lowdata_baselines.learning.behaviour import Behaviour
from lowdata_baselines.learning.caution import Options
from lowdata_baselines.learning.induction import Lesson, induction
from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.learning.outcomes import Outcomes
from lowdata_gym.core import Array

_KAPPA_OF_A_TABLE, _KAPPA_OF_A_MODEL = 0.35, 1.0  # a model's rows are borrowed, and count for less
_PRIOR_ROWS = 3.0  # the weight of all pairs' variance in one pair's
_FEWEST_ROWS = 0.25
_TRUSTED_ERROR, _THIN = 0.2, 6.5  # see `_wariness`
_ROWS_OF_THE_FIT = 1.0  # the weight of the fitted behaviour beside a state's own rows


def planned(outcomes: Outcomes, menu: Menu, behaviour: Behaviour, is_table: bool) -> list[Lesson]:
    """The improved behaviour, in a table of counts or in a model that generalises."""
    states, counts = outcomes.states, outcomes.counts
    kappa = _KAPPA_OF_A_TABLE if is_table else _KAPPA_OF_A_MODEL
    wariness = _wariness(counts) if is_table else behaviour.wariness
    usual = behaviour.at_any_stage(states)
    if is_table:
        usual = (counts + _ROWS_OF_THE_FIT * usual) / (counts.sum(axis=1, keepdims=True) + _ROWS_OF_THE_FIT)

    def backup(t: int, values: Array) -> tuple[Array, Array]:
        logged = behaviour(t, states) if behaviour.uses_time else menu.allowed(t, usual, states)
        q, variances = _estimated(outcomes, values, is_table)
        of_gains = (logged**2 * variances).sum(axis=1, keepdims=True) + (1 - 2 * logged) * variances
        errors = wariness * np.sqrt(of_gains.clip(0))
        q -= kappa * np.sqrt(variances)
        policy = Options(logged).improved(q, errors, menu.offered(t, states))
        return policy, (policy * q).sum(axis=1)

    return induction(menu, states, backup)[0]


def _wariness(counts: Array) -> Array:
    """What a gain's error is multiplied by: far above 1 under four rows, which may all have missed a rare disaster.

    With many rows it falls below 1, as the penalty on Q has allowed for the error already.
    """
    return np.asarray(_TRUSTED_ERROR * (1 + (_THIN / np.maximum(counts, _FEWEST_ROWS)) ** 3))


def _estimated(outcomes: Outcomes, values: Array, is_table: bool) -> tuple[Array, Array]:
    """Each pair's mean of r + γ V(s'), and the variance of that. One with no outcomes could be like any other."""
    counts, returns = outcomes.counts, outcomes.returns(values)
    means = outcomes.mean(returns)
    squares = counts * outcomes.mean((returns - means.ravel()[outcomes.pairs]) ** 2)
    rows = outcomes.chances * counts.ravel()[outcomes.pairs] + 1e-12
    mean = np.average(returns, weights=rows)
    overall = np.average((returns - mean) ** 2, weights=rows)
    freedom = np.maximum(counts - is_table, 0)
    pooled = (squares.sum() + overall) / (freedom.sum() + 1)
    variances = (squares + _PRIOR_ROWS * pooled) / (freedom + _PRIOR_ROWS) / np.maximum(counts, _FEWEST_ROWS)
    unseen = is_table & (counts == 0)
    return np.where(unseen, mean, means), np.where(unseen, overall + pooled, variances)
