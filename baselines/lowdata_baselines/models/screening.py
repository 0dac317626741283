"""What predicts a step's outcomes on held-out rows: curves of the state, the history, or the stage."""

from typing import NamedTuple

import numpy as np

from lowdata_baselines.models.history import CURVES, TAILORING, History, commonest_first
from lowdata_baselines.models.posterior import UNIFORMS, Dynamics
from lowdata_baselines.models.subjects import Subjects
from lowdata_baselines.neighbours.distance import Distance, distinct
from lowdata_baselines.neighbours.tree import Points, Tree
from lowdata_gym.core import Array, Column, Problem, Transitions, columns, split

_ROWS = 1500
_PENALTIES = 10.0 ** np.arange(-6, 6)
_MOST_LABELS = 20  # of a next state's, that are predicted
_DRAWS = 8
_OUTLYING = 5.0  # a residual, in root mean squares
_NEIGHBOURS = 5
_SIGNIFICANT = 4.0  # a z-score that chance hardly gives, among some tens of outcomes
_WIDESPREAD = 0.25  # of the rows must gain from an exact next state; a few do whenever episodes start alike
_MATERIAL = 0.1  # the share of an error that a better prediction must save
_NEGLIGIBLE = 0.005  # of an outcome's variance


class Shape(NamedTuple):
    """For each outcome of a step, the share of its variance that is left by a linear fit, and by a curved one."""

    linear: Array
    curved: Array


def shape_of(data: Transitions, problem: Problem, subjects: Subjects, history: History) -> Shape:
    """How well the stage, the history and the action predict the reward and the change of state."""
    rows = _some(len(data))
    outcomes = _outcomes(data, problem, rows)
    past, codes, stages = history.before.take(rows), history.codes[rows], _stage_flags(subjects.stages[rows])
    ended = data.terminations[rows]
    shares = []
    for without in (CURVES + TAILORING, TAILORING):
        design = np.column_stack([stages, 5.0 * ended, history.design(past, codes, without).features])
        shares.append(np.append(_left(design, outcomes[:, :1]), _left(design[~ended], outcomes[~ended, 2:])))
    return Shape(shares[0], np.min(shares, axis=0))


def _left(features: Array, outcomes: Array) -> Array:
    """For each outcome that varies, the share of its variance that is left on held-out rows.

    So that a few rows at a wall do not hide an exact law, it is judged by absolute errors, and they are not fitted.
    """
    if len(outcomes) < 2:
        return np.zeros(0)
    outcomes = outcomes[:, np.ptp(outcomes, axis=0) > 0]
    errors, spreads = np.abs(_held_out_residuals(features, outcomes)), np.abs(outcomes - outcomes.mean(axis=0))
    usual = (errors <= _OUTLYING * np.sqrt(np.mean(errors**2, axis=0))).all(axis=1)
    if usual.mean() > 0.5 and not usual.all():
        errors[usual] = np.abs(_held_out_residuals(features[usual], outcomes[usual]))
    return np.asarray((errors.mean(axis=0) / spreads.mean(axis=0)) ** 2)


def past_matters(
    data: Transitions,
    problem: Problem,
    subjects: Subjects,
    history: History,
    dynamics: Dynamics,
    rng: np.random.Generator,
) -> bool:
    """Whether the stage and the history predict what a model of the present state gets wrong."""
    rows = _some(len(data))
    again = np.tile(rows, _DRAWS)
    states, actions = columns.take((data.observations, data.actions), again)
    step = dynamics.step(states, actions, rng.random((len(again), UNIFORMS)), None)
    outcomes = _outcomes(data, problem, rows)
    simulated = _described(data, problem, states, step.states, step.rewards, step.terminations)
    residuals = outcomes - simulated.reshape(_DRAWS, len(rows), -1).mean(axis=0)
    past = history.before.take(rows)
    now = np.hstack([np.ones((len(rows), 1)), past.now, history.codes[rows]])
    everything = np.hstack([now, _stage_flags(subjects.stages[rows]), past.states, past.actions, past.rewards])
    return _predicts_better(_held_out_residuals(everything, residuals), _held_out_residuals(now, residuals), outcomes)


def stages_differ(problem: Problem) -> bool:
    """Whether each stage has covariates of its own."""
    return bool(problem.names and problem.names.first_stages)


def stage_matters(data: Transitions, problem: Problem) -> bool:
    """Whether rows of the same stage predict a row's outcomes better than the nearest of all stages do."""
    if stages_differ(problem):
        return True
    if data.timesteps.min() < 0 or not data.timesteps.any():
        return False
    data = data[: 2 * _ROWS] if len(data) > 2 * _ROWS else data
    order = np.random.default_rng(0).permutation(len(data))  # so that ties among neighbours favour no stage
    distance = Distance(data, problem, raw=False)
    outcomes, points = _outcomes(data, problem, order), distance.rows.take(order)
    by_stage = Points(points.coordinates, distinct(np.column_stack([points.groups, data.timesteps[order]]))[1])
    residuals, counts = [], []
    for rows in (by_stage, points):
        found = Tree(rows, distance.cut, distance.caps).nearest(rows, _NEIGHBOURS + 1)[0]
        others = (found >= 0) & (found != np.arange(len(found))[:, None])
        counts.append(others.sum(axis=1))
        residuals.append(
            outcomes - (outcomes[found] * others[..., None]).sum(axis=1) / np.maximum(counts[-1], 1)[:, None]
        )
    compared = counts[0] > 0
    return _predicts_better(residuals[0][compared], residuals[1][compared], outcomes)


def _predicts_better(residuals: Array, others: Array, outcomes: Array) -> bool:
    if len(residuals) < 2:
        return False
    gains = others**2 - residuals**2
    gain, error = gains.mean(axis=0), (others**2).mean(axis=0)
    is_exact = gain > 0.99 * error
    is_exact[2:] &= (gains[:, 2:] > 0).mean(axis=0) >= _WIDESPREAD
    clear = (gain > _SIGNIFICANT * gains.std(axis=0) / np.sqrt(len(gains))) | is_exact
    return bool((clear & (gain > _MATERIAL * error) & (gain > _NEGLIGIBLE * outcomes.var(axis=0) + 1e-300)).any())


def _some(count: int) -> Array:
    return np.arange(count) if count <= _ROWS else np.sort(np.random.default_rng(0).choice(count, _ROWS, replace=False))


def _stage_flags(stages: Array) -> Array:
    """A column for each of up to 30 stages, or runs of them."""
    runs = stages * 30 // max(stages.max() + 1, 30)
    return np.asarray(5.0 * (runs[:, None] == np.unique(runs)))


def _outcomes(data: Transitions, problem: Problem, rows: Array) -> Array:
    states, reached = columns.take((data.observations, data.next_observations), rows)
    return _described(data, problem, states, reached, data.rewards[rows], data.terminations[rows])


def _described(
    data: Transitions, problem: Problem, states: Column, reached: Column, rewards: Array, ended: Array
) -> Array:
    """The reward, the termination, each measurement's change, and whether each label is one of the commonest."""
    space = problem.observation_space
    (before, _), (after, labels) = split(space, states), split(space, reached)
    logged = split(space, columns.take(data.next_observations, slice(_ROWS)))[1]
    commonest = [commonest_first(column)[:_MOST_LABELS] for column in logged.T]
    flags = [column[:, None] == known for column, known in zip(labels.T, commonest, strict=True)]
    following = np.hstack([after - before, *flags]) * ~ended[:, None]
    return np.column_stack([rewards, ended, following])


def _held_out_residuals(features: Array, outcomes: Array) -> Array:
    """Leave-one-out residuals of ridge regression, with the best penalty for each outcome."""
    strengths, directions = np.linalg.eigh(features.T @ features)
    rotated, centred = features @ directions, outcomes - outcomes.mean(axis=0)
    projected, squares, best = rotated.T @ centred, rotated**2, centred.copy()
    for penalty in _PENALTIES:
        shrunk = 1 / (strengths.clip(0) + penalty)
        one_less_leverage = np.maximum(1 - squares @ shrunk, 1e-9)
        residuals = (centred - rotated @ (shrunk[:, None] * projected)) / one_less_leverage[:, None]
        better = (residuals**2).sum(axis=0) < (best**2).sum(axis=0)
        best[:, better] = residuals[:, better]
    return np.asarray(best)
