"""A Q function fitted by any scikit-learn regressor."""

from typing import Any

import numpy as np

from lowdata_baselines.compiled import cores, in_parallel
from lowdata_baselines.neighbours.distance import Distance
from lowdata_baselines.neighbours.one_hot import OneHot
from lowdata_gym.core import Array, Column, LowDataError, Problem, Transitions
from lowdata_gym.core.seeds import draw_seed


class Regression:
    """Fits targets over the data's rows: on standardised measurements, with a regressor for each discrete action."""

    def __init__(self, data: Transitions, problem: Problem, regressor: Any, rng: np.random.Generator) -> None:
        self.is_default = regressor is None
        if regressor is None:
            from sklearn.ensemble import ExtraTreesRegressor

            # Whole trees take 150 bytes a row each, so large samples get fewer.
            trees, threads = int(np.clip(100_000 // len(data), 4, 30)), cores() if len(data) > 20_000 else 1
            regressor = ExtraTreesRegressor(trees, n_jobs=threads)
        elif isinstance(regressor, type) or not (hasattr(regressor, "fit") and hasattr(regressor, "predict")):
            raise LowDataError(f"regressor must be a scikit-learn regressor, such as Ridge(), not {regressor!r}.")
        self._regressor, self._rng = regressor, rng
        self.distance = Distance(data, problem, raw=False)
        self.encode = OneHot(self.distance)
        inputs, groups = self.encode(self.distance.rows), self.distance.rows.groups
        self._members = [np.flatnonzero(groups == group) for group in range(len(self.distance.choices))]
        self._inputs = [inputs[rows] for rows in self._members]

    def fit(self, targets: Array) -> "QFunction":
        from sklearn.base import clone

        models = []
        for inputs, rows in zip(self._inputs, self._members, strict=True):
            model = clone(self._regressor, safe=False)
            settings = model.get_params() if hasattr(model, "get_params") else {}
            if unseeded := [
                name for name, value in settings.items() if name.endswith("random_state") and value is None
            ]:
                model.set_params(**dict.fromkeys(unseeded, draw_seed(self._rng)))
            try:
                model.fit(inputs, targets[rows])
            except ValueError as error:
                raise LowDataError(f"The regressor could not be fitted to {len(rows):,} rows: {error}") from error
            # Threads would add up the trees in no fixed order, so `QFunction` shares out the rows instead.
            models.append(model.set_params(n_jobs=1) if self.is_default else model)
        return QFunction(self, models)


class QFunction:
    """One fit: `q(states, actions)` gives a value for each pair."""

    def __init__(self, regression: Regression, models: list[Any]) -> None:
        self._distance, self._encode, self._models = regression.distance, regression.encode, models
        self._is_shared_out = regression.is_default

    def __call__(self, states: Column, actions: Column) -> Array:
        points = self._distance.known_points(states, actions)
        inputs, values = self._encode(points), np.empty(len(points.groups))

        def predict(start: int, stop: int) -> None:
            for group in np.unique(points.groups[start:stop]):
                rows = start + np.flatnonzero(points.groups[start:stop] == group)
                values[rows] = np.ravel(self._models[group].predict(inputs[rows]))

        in_parallel(predict, len(values), cost=self._is_shared_out and len(values) > 100_000)
        return values
