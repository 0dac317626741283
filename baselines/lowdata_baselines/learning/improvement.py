"""The behaviour of a log, improved by whichever method the log calls for."""

import math

import numpy as np
from gymnasium import spaces
from threadpoolctl import threadpool_limits

from lowdata_baselines.evaluation import method
from lowdata_baselines.evaluation.log import Log
from lowdata_baselines.learning import outcomes
from lowdata_baselines.learning.behaviour import Behaviour
from lowdata_baselines.learning.exploration import explored
from lowdata_baselines.learning.finite_planning import planned
from lowdata_baselines.learning.induction import Lesson
from lowdata_baselines.learning.menu import MOST_DOSES, Menu
from lowdata_baselines.learning.policy import LearntPolicy
from lowdata_baselines.learning.q_learning import regressed
from lowdata_baselines.learning.states import different
from lowdata_baselines.models import screening
from lowdata_baselines.models.choice import FEWEST_ROWS, chosen_dynamics, require_few_measurements, smooth_dynamics
from lowdata_baselines.models.factored import Factored
from lowdata_baselines.models.smooth import Smooth
from lowdata_gym.core import LowDataError, Problem, Transitions, columns, split

_SHORT = 3  # stages, up to which a trial with noise is always regressed
_MOST_AXES = 8  # of a state, for a model to be preferred where the actions are continuous
_LONGEST = 64  # stages, beyond which the errors of a regression for each would compound
_SEEN_TO_THE_END = 0.2  # the share of the subjects that the last stage's regression needs,
_FEWEST_AT_THE_END = 12  # and their number
_FEW_STATES, _ROWS_A_PAIR = 100, 10  # with so few states, or so many rows, a table needs no model's help


def improved(data: Transitions, problem: Problem, rng: np.random.Generator) -> LearntPolicy:
    """The policy that `learn` gives, without its assessment."""
    log = Log(data, problem)
    require_few_measurements(log.distance)
    if len(data) < FEWEST_ROWS:
        raise LowDataError(f"The data has {len(data)} rows, and learning takes at least {FEWEST_ROWS}.")
    with threadpool_limits(1, "blas"):  # its matrices are small, and results must not depend on the cores
        is_trial = _is_trial(log)
        menu = Menu.of(log.data, log.problem, by_stage=is_trial)
        if is_trial:
            _require_few_arms(data, menu)
        behaviour = Behaviour(log.data, menu, rng, may_use_time=is_trial or menu.choices is not None)
        lessons = regressed(log, menu, behaviour, rng) if is_trial else _in_a_model(log, menu, behaviour, rng)
        return LearntPolicy.distilled(data, menu, lessons, rng)


def _require_few_arms(data: Transitions, menu: Menu) -> None:
    """Whole numbers in a log are taken for choices, and many of them are more likely to be doses."""
    is_guessed = data.problem is None and not data.action_labels and isinstance(data.action_space, spaces.Discrete)
    if is_guessed and (count := len(menu.tried())) > MOST_DOSES:
        raise LowDataError(
            f"The actions are {count} different whole numbers. If they are amounts, such as doses, load or convert "
            "the table with the action space 'continuous'; if they are separate choices, with a list of them."
        )


def _is_trial(log: Log) -> bool:
    """Whether a regression for each stage suits the log better than one model of the state."""
    if not method.can_regress(log):
        return False
    if screening.stage_matters(log.data, log.problem):
        return True
    distance, subjects = log.distance, log.subjects
    if log.lasting > _SHORT:
        is_seen_out = len(subjects.at(log.lasting - 1)) >= max(_SEEN_TO_THE_END * subjects.count, _FEWEST_AT_THE_END)
        is_steered = distance.amounts > 0 and len(distance.scales) - distance.amounts <= _MOST_AXES
        if is_steered or not is_seen_out or log.lasting > _LONGEST:
            return False
    return not method.is_worth_simulating(log, subjects.count / 2**log.lasting)


def _in_a_model(log: Log, menu: Menu, behaviour: Behaviour, rng: np.random.Generator) -> list[Lesson]:
    data, distance = log.data, log.distance
    if menu.choices is None:
        return explored(log, smooth_dynamics(data, distance, [], rng), menu, behaviour, rng)
    dynamics = None if fits_a_table(log) else chosen_dynamics(data, distance, [], rng)
    if isinstance(dynamics, Smooth):
        return explored(log, dynamics, menu, behaviour, rng)
    if isinstance(dynamics, Factored):
        return planned(outcomes.drawn(data, menu, dynamics, rng), menu, behaviour, is_table=False)
    return planned(outcomes.counted(data, menu), menu, behaviour, is_table=True)


def fits_a_table(log: Log) -> bool:
    """Whether the actions are discrete, and the states few for the rows."""
    space, states, distance = log.problem.observation_space, log.data.observations, log.distance
    if distance.amounts:
        return False
    if len(distance.scales):
        return columns.length(different(space, states)[0]) * _ROWS_A_PAIR <= len(log.data)
    count = math.prod(len(np.unique(part)) for part in split(space, states)[1].T)
    return count <= _FEW_STATES or count * len(distance.choices) * _ROWS_A_PAIR <= len(log.data)
