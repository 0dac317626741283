"""The model for discrete states of several parts, where too few rows share a state and action for a table."""

import numpy as np

from lowdata_baselines.models.additive import Index
from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES, UNIFORMS, Outcome
from lowdata_baselines.models.smoothed_counts import MOST_CELLS, SmoothedCounts
from lowdata_baselines.neighbours.distance import Distance, distinct
from lowdata_baselines.neighbours.tree import Points
from lowdata_gym.core import Array, Column, Transitions, columns, split

_MOST_PARTS, _MOST_LEVELS = 18, 40
_INDEX_STEPS = (21, 41)  # the fewest and the most; about four for each reward
_DOUBT = 1.5  # the additive effects are shrunk, and their form is a guess, so they may be off by more than they add
_FEWEST_ROWS = 0.2  # a step on which fewer weigh in is novel
_DIGITS = 1021  # a uniform's later digits serve as further uniforms


class Factored:
    """Draws each part of the next state in turn, and then the reward with the termination, given all that came before.

    Each rests mainly on the few features that predict it, so rows of different states inform one another.
    """

    description = "Each part of the next state is modelled by the rows that agree in the parts that predict it."
    budget = 300_000
    generalises = True

    @staticmethod
    def suits(data: Transitions, distance: Distance) -> bool:
        """Whether nothing is measured, and states have a few parts with few levels, and rewards a few values."""
        leaves = columns.leaf_spaces(distance.problem.observation_space)
        if len(distance.scales) or not all(isinstance(leaf, columns.FINITE) for leaf in leaves):
            return False
        labels = _labels(data, distance)
        if not 2 <= labels.shape[1] <= _MOST_PARTS:
            return False
        most = max(np.ptp(labels, axis=0).max() + 1, len(np.unique(data.rewards)))
        return bool(most <= _MOST_LEVELS and len(distance.choices) * 2 * most**2 <= MOST_CELLS)

    def __init__(self, data: Transitions, distance: Distance, rng: np.random.Generator) -> None:
        self._distance, self._space = distance, distance.problem.observation_space
        labels = _labels(data, distance)
        self._lowest, self._highest = labels.min(axis=0), labels.max(axis=0)
        states, reached = np.split(labels - self._lowest, 2)
        self._results, results = distinct(np.column_stack([data.rewards, data.terminations]))
        parts = (self._highest - self._lowest + 1).tolist()
        features, levels = [distance.rows.groups, *states.T], [len(distance.choices), *parts]
        outcomes, kinds = [*reached.T, results], [*parts, len(self._results)]

        # What is surest comes first, as a record of the last treatment does: it may be all of the action that matters.
        scores = [SmoothedCounts(features[:1], levels[:1], outcomes[k], kinds[k]).score for k in range(len(parts))]
        self._order, ending = np.argsort(scores, kind="stable").tolist(), len(parts)
        lacks_next_state = data.terminations.any() and (states == reached)[data.terminations].all()
        self._order.insert(0 if lacks_next_state else ending, ending)
        strengths = rng.normal(1, _DOUBT, POSTERIOR_SAMPLES)
        self._samplers = []
        for k in self._order:
            indices = []
            if k == ending:
                steps = int(np.clip(4 * len(self._results) - 3, *_INDEX_STEPS))
                numbers = [each for each in (data.rewards, 1.0 * data.terminations) if np.ptp(each)]
                indices = [Index(features, levels, each, steps) for each in numbers]
            further, sizes = [index.held_out for index in indices], [index.levels for index in indices]
            fit = SmoothedCounts([*features, *further], [*levels, *sizes], outcomes[k], kinds[k])
            self._samplers.append((fit.sampler(strengths, rng), indices))
            features, levels = [*features, outcomes[k]], [*levels, kinds[k]]

    def step(self, states: Column, actions: Column, uniforms: Array, samples: Array | None) -> Outcome:
        labels, groups = split(self._space, states)[1], self._distance.known_groups(actions)
        (*parts, results), rows = self._drawn(labels, groups, uniforms, samples)
        rewards, ended = self._results[results].T
        reached = columns.from_lines(self._space, np.column_stack(parts) + self._lowest)
        return Outcome(reached, rewards, ended > 0, _novelty(rows))

    def novelty(self, points: Points) -> Array:
        uniforms = np.full((len(points.groups), UNIFORMS), 0.5)
        return _novelty(self._drawn(points.coordinates, points.groups, uniforms, None)[1])

    def evidence(self, states: Column, actions: Column, uniforms: Array) -> Array:
        """The rows that the least known part of each step rests on."""
        return self._drawn(split(self._space, states)[1], self._distance.known_groups(actions), uniforms, None)[1]

    def _drawn(self, labels: Array, groups: Array, uniforms: Array, samples: Array | None) -> tuple[list[Array], Array]:
        """The outcomes in their own order, and the fewest rows that any of them rests on."""
        known = labels.clip(self._lowest, self._highest).astype(np.int64)
        features = [groups, *(known - self._lowest).T]
        fewest = np.where((known != labels).any(axis=1), 0, np.inf)
        for turn, (sampler, indices) in enumerate(self._samplers):
            again, column = divmod(turn, UNIFORMS)
            extended = [*features, *(index(features) for index in indices)]
            outcomes, rows = sampler.draw(extended, uniforms[:, column] * _DIGITS**again % 1, samples)
            features.append(outcomes)
            fewest = np.minimum(fewest, rows)
        drawn = features[-len(self._order) :]
        return [drawn[turn] for turn in np.argsort(self._order)], fewest


def _novelty(rows: Array) -> Array:
    return np.asarray(np.clip(1 - rows / _FEWEST_ROWS, 0, 1))


def _labels(data: Transitions, distance: Distance) -> Array:
    """The parts of every state, and then of every next state."""
    space = distance.problem.observation_space
    return np.vstack([split(space, states)[1] for states in (data.observations, data.next_observations)])
