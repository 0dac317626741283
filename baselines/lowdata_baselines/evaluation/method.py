"""Which method a log calls for: regression on the history, or a model of the present state."""

import numpy as np

from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.models import screening
from lowdata_baselines.neighbours.distance import distinct

FEWEST_SUBJECTS = 4
_LONGEST_REGRESSION = 200  # stages
WELL_FOLLOWED = 25  # effective subjects, from which importance weights can correct a regression that is wrong
FOLLOWED = 10  # and from which a regression is preferred to a model that lacks the past
_SHORT = 3  # stages, up to which a regression on discrete states is as good as their table
_NOISE_FREE = 0.02  # the share of every outcome's variance that a fit may leave
_NEARLY_NOISE_FREE = 0.1  # the same, where too few followed the policy to check a regression
_QUIET, _EXACT = 0.25, 1e-8  # the shares of an outcome's variance that are left with little noise, and with none
_CURVED, _SLIGHTLY_CURVED = 0.6, 0.9  # the shares of a linear fit's error that a curved one must come under
_RECURRING, _PEEKED = 0.1, 2000  # states recur if so few of some rows' are different


def can_regress(log: Log) -> bool:
    """Whether there are subjects enough, and stages few enough."""
    return log.has_subjects and log.subjects.count >= FEWEST_SUBJECTS and log.lasting <= _LONGEST_REGRESSION


def is_worth_simulating(log: Log, followed: float) -> bool:
    """Whether a regression's wrong form would matter more than the noise, with so many followers to correct it."""
    if screening.stage_matters(log.data, log.problem):
        return False
    if log.problem.deterministic:
        return True
    if not len(log.distance.scales):
        return log.lasting > _SHORT or (not log.history.is_whole and followed < WELL_FOLLOWED)
    if log.lasting <= _SHORT and followed >= WELL_FOLLOWED and log.starts_are_the_subjects:
        return False
    linear, curved = screening.shape_of(log.data, log.problem, log.subjects, log.history)
    if curved.size and (curved < (_NOISE_FREE if followed >= FOLLOWED else _NEARLY_NOISE_FREE)).all():
        return True
    # The less noise there is, the less of a curve it takes to outweigh it.
    bends = (curved < np.where(curved < _QUIET, _SLIGHTLY_CURVED, _CURVED) * linear) & (linear > _EXACT)
    states_recur = len(distinct(log.history.before.now[:_PEEKED])[0]) < _RECURRING * min(len(log.data), _PEEKED)
    return followed < WELL_FOLLOWED and bool(bends.any() or (states_recur and log.lasting > _SHORT))
