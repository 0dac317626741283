"""The rows that the published estimators draw on at each step: all, or where the stage matters that stage's own."""

from typing import NamedTuple

import numpy as np

from lowdata_baselines.models.screening import stage_matters
from lowdata_baselines.neighbours.distance import Distance
from lowdata_gym.core import Array, Column, LowDataError, Problem, Transitions, columns


class Pool(NamedTuple):
    """Some rows: their numbers in the whole dataset, themselves, their next states, and distances to them."""

    rows: Array
    data: Transitions
    successors: Column
    distance: Distance


class Stages:
    """A `Pool` for each step.

    Attributes:
        notes: The problem's, and a sentence if each stage is kept apart.
    """

    def __init__(self, data: Transitions, problem: Problem, raw: bool | None = None) -> None:
        self._data, self._problem, self._raw = data, problem, raw
        self._apart = stage_matters(data, problem)
        self._pools: dict[int, Pool] = {}
        self.notes = problem.notes
        if self._apart:
            self.notes += ("What follows depends on the stage, so each step uses the rows of its own.",)

    def has(self, t: int) -> bool:
        """Whether an episode can come to step t. It cannot if all have ended for good before."""
        steps = self._data.timesteps
        return not self._apart or t <= steps.max() or not self._data.terminations[steps == steps.max()].all()

    def at(self, t: int) -> Pool:
        key = t if self._apart else 0
        if key not in self._pools:
            rows = np.flatnonzero(self._data.timesteps == t) if self._apart else np.arange(len(self._data))
            if not rows.size:
                raise LowDataError(
                    f"What follows depends on the stage, and no row is of step {t}; shorten the horizon."
                )
            data = self._data[rows] if self._apart else self._data
            successors = columns.as_column("next_observations", data.next_observations, self._problem.observation_space)
            self._pools[key] = Pool(rows, data, successors, Distance(data, self._problem, self._raw))
        return self._pools[key]
