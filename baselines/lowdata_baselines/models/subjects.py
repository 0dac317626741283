"""A log as subjects, who are the independent units, each seen at some stages."""

from functools import cached_property

import numpy as np

from lowdata_gym.core import Array, Transitions


class Subjects:
    """Who each row belongs to. A new subject begins where the step does not rise, so a missing row begins none.

    Attributes:
        count: The number of subjects.
        of_row: Each row's subject.
        stages: Each row's stage.
        firsts: Each subject's first row.
        longest: The number of stages.
        lasts: Each subject's last row.
    """

    def __init__(self, data: Transitions) -> None:
        self._data = data
        self.stages = data.timesteps
        begins = np.append(True, self.stages[1:] <= self.stages[:-1])
        self.firsts = np.flatnonzero(begins)
        self.lasts = np.append(self.firsts[1:], len(data)) - 1
        self.count = len(self.firsts)
        self.longest = int(self.stages.max()) + 1

    @cached_property
    def of_row(self) -> Array:
        return np.arange(self.count).repeat(self.lasts - self.firsts + 1)

    @cached_property
    def _by_stage(self) -> list[Array]:
        order = np.argsort(self.stages, kind="stable")
        return np.split(order, np.bincount(self.stages).cumsum()[:-1])

    def at(self, t: int) -> Array:
        """The rows of a stage."""
        return self._by_stage[t] if t < self.longest else np.zeros(0, np.int64)

    def totals(self, rows: Array, values: Array) -> Array:
        """For each subject, the sum of the values of its rows among `rows`."""
        return np.bincount(self.of_row[rows], values, self.count)

    def mean_return(self, horizon: int, discount: float) -> tuple[float, float]:
        """Σ_t γ^t P(not ended before t) × the mean reward of those seen at t, and its standard error."""
        data, alive, value = self._data, 1.0, 0.0
        for t in range(min(horizon, self.longest)):
            if (rows := self.at(t)).size:
                value += discount**t * alive * data.rewards[rows].mean()
                alive *= 1 - data.terminations[rows].mean()
        counted = np.flatnonzero(self.stages < horizon)
        returns = self.totals(counted, discount ** self.stages[counted] * data.rewards[counted])
        return float(value), float(returns.std(ddof=1) / np.sqrt(self.count))
