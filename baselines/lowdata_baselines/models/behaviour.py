"""With what probability each logged action was taken, and each subject stayed, where the log does not say."""

import warnings
from collections.abc import Iterator

import numpy as np

from lowdata_baselines.models.history import CURVES, TAILORING, Design, History
from lowdata_baselines.models.ridge import Ridge
from lowdata_baselines.models.subjects import Subjects
from lowdata_baselines.neighbours.distance import Distance, distinct, spread
from lowdata_baselines.neighbours.tree import Tree, ungrouped
from lowdata_gym.core import Array, Column, Policy, Problem, Transitions, batched, columns, features_of, split

_MOST_FITTED = 20_000  # rows, which bounds the cost
_MOST_STAGES = 12  # later ones count as one
_SCREENED_Z = 3.0  # features that tell the classes apart no better than this are not worth a fit
_STRENGTH = 0.5  # logistic regression's C, on standardised features
_IMITATED = 8  # the nearest states whose actions an imitation draws from
_LEAVES = (2, 3, 4, 6, 10)  # the sizes of tree that are tried
_LEAF = 20  # the fewest rows in one
_PAST = ("past states", "past rewards")


def action_probabilities(data: Transitions, distance: Distance, subjects: Subjects, history: History) -> Array:
    """The estimated mass or density of each logged action, given its stage and history."""
    probabilities = np.ones(len(data))
    if len(distance.choices) > 1:
        states = features_of(distance.problem.observation_space, data.observations)
        probabilities *= _class_probabilities(
            distance.rows.groups, subjects.stages, states, history, np.arange(len(data)), False
        )
    for amounts in split(distance.problem.action_space, data.actions)[0].T:
        residuals = Ridge(*history.design(history.before, None), amounts).held_out_residuals
        deviation = max(residuals.std(), 1e-12)
        probabilities *= np.exp(-((residuals / deviation) ** 2) / 2) / (deviation * np.sqrt(2 * np.pi))
    return probabilities


def staying_probabilities(data: Transitions, subjects: Subjects, history: History, horizon: int) -> Array:
    """For each row that was followed by a further stage, the estimated probability that the subject stayed for it."""
    rows = np.flatnonzero(~data.terminations & (subjects.stages < min(horizon, subjects.longest) - 1))
    stayed = np.append(subjects.stages[1:] == subjects.stages[:-1] + 1, False)[rows]
    probabilities = np.ones(len(data))
    if not stayed.all():
        probabilities[rows] = _class_probabilities(stayed.astype(int), subjects.stages[rows], None, history, rows, True)
    return probabilities


def imitation(data: Transitions, problem: Problem) -> Policy:
    """A policy that takes the logged action of a random row in the same state, or else in a nearby one."""
    logged = features_of(problem.observation_space, data.observations)
    scales = np.array([spread(column) for column in logged.T])
    states, which = distinct(logged[:_MOST_FITTED] / scales)
    tree, rows, counts = Tree(ungrouped(states)), np.argsort(which, kind="stable"), np.bincount(which)
    last_rows = counts.cumsum() - 1
    choices = 1 if 2 * len(states) < len(which) else min(_IMITATED, len(states))

    def act(seen: Column, rng: np.random.Generator) -> Column:
        queries = features_of(problem.observation_space, seen) / scales
        neighbours = tree.nearest(ungrouped(queries), choices)[0]
        state = neighbours[np.arange(len(queries)), rng.integers(choices, size=len(queries))]
        return columns.take(data.actions, rows[last_rows[state] - rng.integers(counts[state])])

    return batched(act)


def _class_probabilities(
    classes: Array, stages: Array, states: Array | None, history: History, rows: Array, after: bool
) -> Array:
    """That of each row's own class, under the candidate with the best AIC."""
    stages = np.minimum(stages, _MOST_STAGES)
    candidates = [_by_counts(classes, np.zeros_like(stages)), _by_counts(classes, stages)]
    if states is not None and 2 * len(distinct(states[:_MOST_FITTED])[0]) < min(len(states), _MOST_FITTED):
        candidates += [_by_counts(classes, distinct(lines)[1]) for lines in (states, np.column_stack([states, stages]))]
    if history.is_whole:
        past = (history.after if after else history.before).take(rows)
        designs = history.design(past, None, TAILORING), history.design(past, None, CURVES + TAILORING + _PAST)
        some = slice(None, None, len(classes) // _MOST_FITTED + 1)
        if _tells_apart(designs[0].features[some], classes[some], stages[some]):
            candidates += _logistic(classes, stages, some, *designs)
            candidates += _thresholds(classes, np.column_stack([stages, past.now, past.actions]), some)
    scores = [np.log(probabilities).sum() - parameters for probabilities, parameters in candidates]
    return candidates[int(np.argmax(scores))][0]


def _by_counts(classes: Array, cells: Array) -> tuple[Array, float]:
    """The share of each row's class in its cell, and the number of such shares that are free."""
    pairs = distinct(np.column_stack([cells, classes]))[1]
    in_cell = np.bincount(cells)
    parameters = np.minimum(in_cell[in_cell > 0], classes.max()).sum() + np.count_nonzero(in_cell) / 2
    return np.bincount(pairs)[pairs] / in_cell[cells], float(parameters)


def _thresholds(classes: Array, features: Array, some: slice) -> Iterator[tuple[Array, float]]:
    """Counts in the leaves of small trees, since people often treat by cut-offs."""
    from sklearn.tree import DecisionTreeClassifier

    for leaves in _LEAVES:
        tree = DecisionTreeClassifier(
            criterion="entropy", max_leaf_nodes=leaves, min_samples_leaf=_LEAF, random_state=0
        )
        probabilities, parameters = _by_counts(classes, tree.fit(features[some], classes[some]).apply(features))
        yield probabilities, parameters + (leaves - 1) * np.log(len(classes) * features.shape[1]) / 2  # for the search


def _logistic(classes: Array, stages: Array, some: slice, *designs: Design) -> Iterator[tuple[Array, float]]:
    """Multinomial logistic regressions on the stage and each design, fitted to `some` rows."""
    flags = (stages[:, None] == np.unique(stages)) * 10.0  # so large that they are hardly shrunk
    from sklearn.linear_model import LogisticRegression

    for design in designs:
        features = np.hstack([flags, design.features[:, 1:]])
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # a fit that has not converged loses the comparison
            fit = LogisticRegression(C=_STRENGTH, max_iter=60).fit(features[some], classes[some])
        every = np.full((len(classes), classes.max() + 1), 1 / len(classes))
        every[:, fit.classes_] = fit.predict_proba(features)
        # A direction of the features counts as a parameter as far as the data, and not the penalty, settles it.
        information = np.linalg.eigvalsh(features[some].T @ features[some]) * np.mean(every * (1 - every))
        parameters = (information / (information + 1 / _STRENGTH)).sum() * (len(fit.classes_) - 1)
        yield np.maximum(every[np.arange(len(classes)), classes], 1e-12), float(parameters)


def _tells_apart(features: Array, classes: Array, stages: Array) -> bool:
    """Whether some feature is correlated with some class, within the stages, beyond chance."""
    in_stage = stages[:, None] == np.unique(stages)
    both = (features, classes[:, None] == np.unique(classes))
    x, y = (part - in_stage @ ((in_stage.T * 1.0) @ part / in_stage.sum(axis=0)[:, None]) for part in both)
    z = (x.T @ y) / np.sqrt((x**2).T @ y**2 + 1e-12)
    return bool(np.abs(z).max() > _SCREENED_Z)
