"""A Q function fitted by extremely randomised trees, nearest neighbours or any scikit-learn regressor."""

import copy
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from lowdata_baselines.neighbours.distance import Distance
from lowdata_baselines.neighbours.one_hot import OneHot
from lowdata_baselines.regressors.forest import TREES, Forest
from lowdata_baselines.regressors.neighbours import Neighbours
from lowdata_gym.core import Array, Column, LowDataError, Problem, Transitions
from lowdata_gym.core.seeds import draw_seed


class Nearest(NamedTuple):
    """As a regressor: the mean of the k nearest rows."""

    k: int


class Averager(Protocol):
    """A regressor that averages the rows' targets. Where it does so is the costly part, and serves any targets."""

    def places(self, inputs: Array, groups: Array) -> Array: ...

    def predict(self, targets: Array, places: Array) -> Array: ...


class Pairs:
    """States and actions as a regressor's inputs, in a group for each discrete action."""

    def __init__(self, inputs: Array, groups: Array) -> None:
        self.inputs, self.groups = inputs, groups
        self._averager: Averager | None = None

    def places(self, averager: Averager) -> Array:
        """What it averages for them, which is kept for as long as that is the one asked about."""
        if averager is not self._averager:
            self._averager, self._places = averager, averager.places(self.inputs, self.groups)
        return self._places


class QFunction(Protocol):
    """One fit."""

    def __call__(self, pairs: Pairs) -> Array: ...

    def refitted(self, targets: Array) -> QFunction:
        """A fit to other targets, as cheaply as may be: trees keep their cuts."""


class Regression:
    """Fits targets over the data's rows: on standardised measurements, with a regressor for each discrete action."""

    def __init__(
        self, data: Transitions, problem: Problem, regressor: Any, rng: np.random.Generator, trees: int = TREES
    ) -> None:
        is_regressor = not isinstance(regressor, type) and hasattr(regressor, "fit") and hasattr(regressor, "predict")
        if not (is_regressor or regressor is None or isinstance(regressor, Nearest)):
            raise LowDataError(f"regressor must be a scikit-learn regressor, such as Ridge(), not {regressor!r}.")
        self._regressor, self._rng, self._trees = regressor, rng, trees
        self._distance = Distance(data, problem, raw=False)
        self._encode = OneHot(self._distance)
        self._rows = Pairs(self._encode(self._distance.rows), self._distance.rows.groups)

    def pairs(self, states: Column, actions: Column) -> Pairs:
        """Something to ask a fit about. An action that the data never took is refused."""
        points = self._distance.known_points(states, actions)
        return Pairs(self._encode(points), points.groups)

    def fit(self, targets: Array) -> QFunction:
        if self._regressor is None:
            return _Averaged(Forest(self._rows.inputs, self._rows.groups, targets, self._rng, self._trees), targets)
        if isinstance(self._regressor, Nearest):
            return _Averaged(self._neighbours, targets)
        members = (self._rows.groups == group for group in range(len(self._distance.choices)))
        return _Regressors(self, [self._fitted(self._rows.inputs[rows], targets[rows]) for rows in members])

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self._rows.inputs, self._rows.groups, self._regressor.k)

    def _fitted(self, inputs: Array, targets: Array) -> Any:
        if hasattr(self._regressor, "get_params"):
            from sklearn.base import clone

            model = clone(self._regressor, safe=False)
            settings = model.get_params()
            if unseeded := [name for name in settings if name.endswith("random_state") and settings[name] is None]:
                model.set_params(**dict.fromkeys(unseeded, draw_seed(self._rng)))
        else:
            model = copy.deepcopy(self._regressor)
        try:
            model.fit(inputs, targets)
        except ValueError as error:
            raise LowDataError(f"The regressor could not be fitted to {len(targets):,} rows: {error}") from error
        return model


class _Averaged:
    def __init__(self, averager: Averager, targets: Array) -> None:
        self._averager, self._targets = averager, targets

    def __call__(self, pairs: Pairs) -> Array:
        return self._averager.predict(self._targets, pairs.places(self._averager))

    def refitted(self, targets: Array) -> QFunction:
        return _Averaged(self._averager, targets)


class _Regressors:
    def __init__(self, regression: Regression, models: list[Any]) -> None:
        self._regression, self._models = regression, models

    def __call__(self, pairs: Pairs) -> Array:
        values = np.empty(len(pairs.groups))
        for group in np.unique(pairs.groups):
            rows = pairs.groups == group
            values[rows] = np.ravel(self._models[group].predict(pairs.inputs[rows]))
        return values

    def refitted(self, targets: Array) -> QFunction:
        return self._regression.fit(targets)
