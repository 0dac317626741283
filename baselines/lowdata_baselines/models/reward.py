"""The reward of a model with measured states."""

import numpy as np

from lowdata_baselines.models.classifier import Classifier
from lowdata_baselines.models.output import Draws, Fitting
from lowdata_baselines.models.regimes import Regimes
from lowdata_gym.core import Array, Transitions

_FEW_VALUES, _ROWS_A_VALUE = 8, 5  # rewards with so few values are tried as classes
_EXACT = 1e-4  # a model that leaves this share of the variance needs no rival
_CLEARLY_BETTER = 0.8  # the share of the error that a later model must come under


class Reward:
    """The best of: a choice among few values, a function of the state and action, and one of the state reached.

    Each also sees whether the step ended the episode.
    """

    def __init__(self, inputs: Array, variables: Array, reached: Array, data: Transitions, fitting: Fitting) -> None:
        rewards, ended = data.rewards, data.terminations
        self._sees_ending = bool(ended.any())
        self._sees_reached = False
        self._fit: Regimes | Classifier
        error = np.inf
        if len(np.unique(rewards)) <= min(_FEW_VALUES, len(data) // _ROWS_A_VALUE):
            self._fit = Classifier(self._with(inputs, ended), self._with(reached, ended), rewards, fitting.rng)
            error = self._fit.error

        def regression(features: Array, variables: Array) -> Regimes:
            if self._sees_ending:
                variables = np.append(variables, variables.max() + 1)
            no_base, every_row = np.zeros((len(data), 1)), np.ones(len(data), bool)
            return Regimes(self._with(features, ended), variables, rewards[:, None], no_base, every_row, fitting)

        exact = _EXACT * rewards.var()
        if error > exact and (fit := regression(inputs, variables)).error < _CLEARLY_BETTER * error:
            self._fit, error = fit, fit.error
        if error > exact and fitting.neighbourhoods.explains(reached, rewards):
            fit = regression(reached, np.arange(reached.shape[1]))
            if fit.error < _CLEARLY_BETTER * error:
                self._fit, self._sees_reached = fit, True

    @property
    def is_intricate(self) -> bool:
        return isinstance(self._fit, Regimes) and self._fit.is_intricate

    @property
    def is_exact(self) -> bool:
        return isinstance(self._fit, Regimes) and self._fit.is_exact

    def _with(self, features: Array, ended: Array) -> Array:
        return np.column_stack([features, ended]) if self._sees_ending else features

    def __call__(self, inputs: Array, reached: Array, ended: Array, draws: Draws) -> Array:
        if isinstance(self._fit, Classifier):
            return self._fit.draw(self._with(inputs, ended), self._with(reached, ended), draws.uniforms, draws.samples)
        features = self._with(reached if self._sees_reached else inputs, ended)
        return self._fit(features, np.zeros((len(features), 1)), draws)[:, 0]
