"""Points as inputs for a regressor."""

import numpy as np

from lowdata_baselines.neighbours.distance import Distance
from lowdata_baselines.neighbours.tree import Points
from lowdata_gym.core import Array, LowDataError

_MOST_ENTRIES = 500_000_000


class OneHot:
    """Centres the measurements of points, and gives each label seen in the data a column of its own.

    Attributes:
        variables: For each column, the coordinate that it came from.
    """

    def __init__(self, distance: Distance) -> None:
        rows = distance.rows.coordinates
        self._labels = [np.unique(column) for column in rows.T[: rows.shape[1] - len(distance.scales)]]
        self._centre = rows[:, len(self._labels) :].mean(axis=0)
        self.variables = np.repeat(np.arange(rows.shape[1]), [*map(len, self._labels), *[1] * len(self._centre)])
        if len(rows) * len(self.variables) > _MOST_ENTRIES:
            raise LowDataError(
                f"{len(rows):,} rows of {len(self.variables):,} inputs pass the limit of {_MOST_ENTRIES:,} numbers."
            )

    def __call__(self, points: Points) -> Array:
        flags = [points.coordinates[:, [j]] == labels for j, labels in enumerate(self._labels)]
        return np.hstack([*flags, points.coordinates[:, len(flags) :] - self._centre])
