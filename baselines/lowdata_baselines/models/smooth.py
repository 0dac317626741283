"""The model for measured states: Gaussian processes for numbers, and classifiers for choices."""

import numpy as np

from lowdata_baselines.models.classifier import Classifier
from lowdata_baselines.models.limits import Limits
from lowdata_baselines.models.output import Draws, Fitting
from lowdata_baselines.models.posterior import Outcome
from lowdata_baselines.models.regimes import Regimes
from lowdata_baselines.models.reward import Reward
from lowdata_baselines.neighbours.distance import Distance, distinct
from lowdata_baselines.neighbours.one_hot import OneHot
from lowdata_baselines.neighbours.tree import Points
from lowdata_gym.core import Array, Column, Transitions, columns, split
from lowdata_gym.core.features import with_measurements

_NOVELTY_OF_AN_EXACT_LAW = 0.25  # at two spacings: one that predicts every row from the others is trusted further


class Smooth:
    """Predicts the next state's measurements, then its labels and termination, then the reward.

    Noise is the residuals of one nearby row for all outputs together, which keeps its shape, its local size and
    the ties among outputs.

    Attributes:
        is_intricate: Whether some output has more detail than is cheap to fit everywhere.
        habit: The logged amounts, where the state all but decided them.
    """

    description = "The system is modelled by Gaussian processes, with the noise of nearby rows."
    budget = 30_000
    generalises = True

    def __init__(self, data: Transitions, distance: Distance, fitting: Fitting) -> None:
        self._distance = distance
        self._neighbourhoods = fitting.neighbourhoods
        self._one_hot, self.habit = OneHot(distance), fitting.habit
        self._space = space = distance.problem.observation_space
        self._successors = columns.as_column("next_observations", data.next_observations, space)
        states = split(space, data.observations)[0]
        reached, labels = split(space, self._successors)
        self._centre = states.mean(axis=0)
        self._scales = distance.scales[: states.shape[1]]
        self._limits = Limits(states, reached)

        inputs = self.inputs(distance.rows)
        variables = self._one_hot.variables
        action_columns = inputs.shape[1] - len(variables)
        variables = np.append(variables, np.full(action_columns, variables.max() + 1))

        unknown = _lacks_next_state(states, reached, data.terminations)
        self._motion = Regimes(inputs, variables, reached, states, ~unknown, fitting) if states.size else None
        if unknown.any():
            reached = np.where(unknown[:, None], self._moved(states, inputs, None), reached)
        reached = self._standardised(reached)

        kinds = distinct(labels)[1]
        self._row_of_kind = np.unique(kinds, return_index=True)[1]
        self._labels = Classifier(inputs, reached, kinds, fitting.rng)
        self._ending = Classifier(inputs, reached, data.terminations.astype(int), fitting.rng)
        self._reward = Reward(inputs, variables, reached, data, fitting)
        self.is_intricate = self._reward.is_intricate or (self._motion is not None and self._motion.is_intricate)
        is_exact = self._motion is not None and self._motion.is_exact and self._reward.is_exact
        has_choices = data.terminations.any() or len(self._row_of_kind) > 1
        self._novelty_at_two = _NOVELTY_OF_AN_EXACT_LAW if is_exact and not has_choices else 1

    def inputs(self, points: Points) -> Array:
        """What its fits take: the standardised measurements, and a flag for each label and discrete action."""
        actions = points.groups[:, None] == np.arange(len(self._distance.choices))
        return np.hstack([self._one_hot(points), actions]) if actions.shape[1] > 1 else self._one_hot(points)

    def _standardised(self, states: Array) -> Array:
        return (states - self._centre) / self._scales if states.shape[1] else np.zeros((len(states), 1))

    def _moved(self, states: Array, inputs: Array, draws: Draws | None) -> Array:
        return states if self._motion is None else self._limits(self._motion(inputs, states, draws))

    def novelty(self, points: Points) -> Array:
        return self._located(points)[1]

    def _located(self, points: Points) -> tuple[Array, Array]:
        """Each point's nearest row, and its novelty."""
        nearest, novelty = self._neighbourhoods.locate(points, self._novelty_at_two)
        return nearest, np.maximum(novelty, self.habit.novelty(points))

    def step(
        self, states: Column, actions: Column, uniforms: Array, samples: Array | None, in_common: bool = False
    ) -> Outcome:
        """With `in_common`, or under posterior samples, steps with the same uniforms take the same residual."""
        for_residual, for_regime, for_labels, for_ending, for_reward = uniforms.T
        points = self._distance.known_points(states, actions)
        nearest, novelty = self._located(points)
        centres = _common_centres(nearest, for_residual) if in_common or samples is not None else nearest
        draws = Draws(nearest, centres, self._neighbourhoods.bootstrap(centres, for_residual), for_regime, samples)

        inputs = self.inputs(points)
        measurements = self._moved(split(self._space, states)[0], inputs, draws)
        reached = self._standardised(measurements)
        kinds = self._labels.draw(inputs, reached, for_labels, samples)
        labelled = columns.take(self._successors, self._row_of_kind[kinds])
        ended = self._ending.draw(inputs, reached, for_ending, samples)
        rewards = self._reward(inputs, reached, ended, draws._replace(uniforms=for_reward))
        return Outcome(with_measurements(self._space, labelled, measurements), rewards, ended > 0, novelty)


def _lacks_next_state(states: Array, reached: Array, ended: Array) -> Array:
    """The terminated rows, if all of them repeat their state, as in formats that keep no final one."""
    repeated = not ended.all() and (states == reached)[ended].all()
    return ended if repeated else np.zeros_like(ended)


def _common_centres(nearest: Array, uniforms: Array) -> Array:
    """Common random numbers: steps with one draw take one residual, so only their posterior samples differ."""
    _, first, same = np.unique(uniforms, return_index=True, return_inverse=True)
    return np.asarray(nearest[first[same]])
