"""The model for measured states: Gaussian processes for numbers, and classifiers for choices."""

import numpy as np

from lowdata_baselines.models.classifier import Classifier
from lowdata_baselines.models.limits import Limits
from lowdata_baselines.models.regimes import Chance, Regimes, Setting
from lowdata_baselines.models.worlds import Outcome
from lowdata_baselines.neighbours.distance import Distance, distinct
from lowdata_baselines.neighbours.one_hot import OneHot
from lowdata_baselines.neighbours.tree import Points
from lowdata_gym.core import Array, Column, Transitions, columns, split
from lowdata_gym.core.features import with_measurements

_FEW_REWARDS = 8


class Smooth:
    """Predicts the next state's measurements, then its labels and termination, then the reward.

    Noise is the residuals of one nearby row for all outputs together, which keeps its shape, its local size and
    the ties among outputs.
    """

    description = "The system is modelled by Gaussian processes, with the noise of nearby rows."
    budget = 30_000
    generalises = True

    def __init__(self, data: Transitions, distance: Distance, setting: Setting) -> None:
        self._distance, self._around, self._encode = distance, setting.around, OneHot(distance)
        self._space = space = distance.problem.observation_space
        self._successors = columns.as_column("next_observations", data.next_observations, space)
        (states, _), (reached, labels) = split(space, data.observations), split(space, self._successors)
        self._centre, self._scales = states.mean(axis=0), distance.scales[: states.shape[1]]
        self._limits, inputs, variables = (Limits(states, reached), self._inputs(distance.rows), self._encode.variables)
        variables = np.append(variables, np.full(inputs.shape[1] - len(variables), variables.max() + 1))
        # Some formats keep no final state, and repeat the one before.
        ended = data.terminations
        unknown = ended & bool(not ended.all() and (states == reached)[ended].all())
        self._dynamics = Regimes(inputs, variables, reached, states, ~unknown, setting) if states.size else None
        if unknown.any():
            reached = np.where(unknown[:, None], self._moved(states, inputs, None), reached)
        seen, kinds = self._standardised(reached), distinct(labels)[1]
        self._examples = np.unique(kinds, return_index=True)[1]
        self._labels = Classifier(inputs, seen, kinds, setting.rng)
        self._ending = Classifier(inputs, seen, ended.astype(int), setting.rng)
        self._reward = _Reward(inputs, variables, seen, data, setting)
        self.is_intricate = any(getattr(part, "is_intricate", False) for part in (self._dynamics, self._reward.fit))

    def _inputs(self, points: Points) -> Array:
        actions = points.groups[:, None] == np.arange(len(self._distance.choices))
        return np.hstack([self._encode(points), actions]) if actions.shape[1] > 1 else self._encode(points)

    def _standardised(self, states: Array) -> Array:
        return (states - self._centre) / self._scales if states.shape[1] else np.zeros((len(states), 1))

    def _moved(self, states: Array, inputs: Array, chance: Chance | None) -> Array:
        return states if self._dynamics is None else self._limits(self._dynamics(inputs, states, chance))

    def step(self, states: Column, actions: Column, dice: Array, worlds: Array | None) -> Outcome:
        points = self._distance.known_points(states, actions)
        nearest, strangeness = self._around.locate(points)
        lender = nearest
        if worlds is not None:  # the same dice give the same noise in every world, so that only the worlds differ
            _, first, same = np.unique(dice[:, 0], return_index=True, return_inverse=True)
            lender = nearest[first[same]]
        chance = Chance(nearest, lender, self._around.donors(lender, dice[:, 0]), dice[:, 1], worlds)
        inputs = self._inputs(points)
        reached = self._moved(split(self._space, states)[0], inputs, chance)
        seen = self._standardised(reached)
        labelled = columns.take(self._successors, self._examples[self._labels.draw(inputs, seen, dice[:, 2], worlds)])
        ended = self._ending.draw(inputs, seen, dice[:, 3], worlds)
        rewards = self._reward(inputs, seen, ended, chance._replace(dice=dice[:, 4]))
        return Outcome(with_measurements(self._space, labelled, reached), rewards, ended > 0, strangeness)


class _Reward:
    """The best of: a choice among few values, a function of the state and action, and one of the state reached."""

    def __init__(self, inputs: Array, variables: Array, seen: Array, data: Transitions, setting: Setting) -> None:
        rewards, ended = data.rewards, data.terminations
        self._sees_ending, self._sees_reached = bool(ended.any()), False
        self.fit: Regimes | Classifier
        error, exact = np.inf, 1e-4 * rewards.var()
        if len(np.unique(rewards)) <= min(_FEW_REWARDS, len(data) // 5):
            self.fit = Classifier(self._with(inputs, ended), self._with(seen, ended), rewards, setting.rng)
            error = self.fit.error
        for sees_reached, features, names in ((False, inputs, variables), (True, seen, np.arange(seen.shape[1]))):
            if error <= exact or (sees_reached and not setting.around.explains(seen, rewards)):
                break
            names = np.append(names, [names.max() + 1] * self._sees_ending).astype(int)
            fit = Regimes(
                self._with(features, ended), names, rewards[:, None], np.zeros((len(data), 1)), ended | True, setting
            )
            if fit.error < 0.8 * error:
                self.fit, self._sees_reached, error = fit, sees_reached, fit.error

    def _with(self, features: Array, ended: Array) -> Array:
        return np.column_stack([features, ended]) if self._sees_ending else features

    def __call__(self, inputs: Array, seen: Array, ended: Array, chance: Chance) -> Array:
        if isinstance(self.fit, Classifier):
            return self.fit.draw(self._with(inputs, ended), self._with(seen, ended), chance.dice, chance.worlds)
        features = self._with(seen if self._sees_reached else inputs, ended)
        return self.fit(features, np.zeros((len(features), 1)), chance)[:, 0]
