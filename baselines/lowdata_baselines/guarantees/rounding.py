"""The error in each stored number of a dataset: as the problem states it, or else as its digits show."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from lowdata_baselines.guarantees.digits import EPSILON, Reading, compare_columns, type_errors
from lowdata_baselines.guarantees.mixed_digits import digits_grow, errors_by_length, shorter_rows
from lowdata_gym.core import Array, Column, Precision, Problem, Space, Transitions, columns, split

ARITHMETIC = 32 * EPSILON  # what a few float64 operations, or 15 printed digits, lose
_FLOAT_NOISE = 1e-12  # relative errors below this are those of float64, not of a measurement


class RowErrors(NamedTuple):
    """For each row, the most that its state and action (in Δ), its reward and its next state are off."""

    inputs: Array
    rewards: Array
    successors: Array


class Rounding:
    """A dataset's measurements and their errors, with a line for each coordinate and a column for each row.

    Attributes:
        values: The state, the continuous action, the next state and the reward, one after another.
        errors: The most that each can differ from the truth.
        states: The lines of the state; and likewise `actions`, `successors` and `rewards`.
    """

    def __init__(self, data: Transitions, problem: Problem) -> None:
        stated = problem.precision or Precision()
        parts = [
            _Part(problem.observation_space, data.observations, stated.states),
            _Part(problem.action_space, data.actions, stated.actions),
            _Part(problem.observation_space, data.next_observations, stated.states),
            _Part(None, data.rewards, stated.rewards),
        ]
        ends = np.cumsum([len(part.values) for part in parts]).tolist()
        self.states, self.actions, self.successors, self.rewards = map(slice, [0, *ends[:-1]], ends, strict=True)
        self.values = np.concatenate([part.values for part in parts])
        self.errors = np.zeros(self.values.shape)
        self._stated = np.concatenate([part.stated for part in parts])
        self._round = np.zeros(len(self.values), bool)
        dtypes = [dtype for part in parts for dtype in part.dtypes]

        start = split(problem.observation_space, problem.starts)[0][0]
        readings = {}
        for line, (values, dtype, error) in enumerate(zip(self.values, dtypes, self._stated, strict=True)):
            at_stated_start = line < len(start) and (values == start[line]).all() and not (data.timesteps == 0).any()
            if not np.isnan(error):
                self.errors[line] = error + (type_errors(values, dtype) if dtype in (np.float16, np.float32) else 0)
            elif not at_stated_start:
                readings[line] = Reading(values, dtype)
        for state, successor in enumerate(range(self.successors.start, self.successors.stop)):
            if (reading := readings.get(successor)) is None:
                continue
            if reading.is_round:
                reading.doubt_tenths(self._inputs(data.actions, problem.action_space))
            if reading.digits is None and state in readings and readings[state].digits is not None:
                readings[state].trust_copies(np.append(reading.values, start[state]))
        compare_columns(readings.values())
        for line, reading in readings.items():
            self.errors[line], self._round[line] = reading.errors(), reading.is_round
        self._allow_for_shorter_rows(readings)

    def _allow_for_shorter_rows(self, readings: dict[int, Reading]) -> None:
        """Read alone the rows that were written with fewer digits than the others."""
        inputs = [reading for line, reading in readings.items() if line < self.actions.stop]
        outcomes = [reading for line, reading in readings.items() if line >= self.actions.stop]
        groups = shorter_rows(inputs, outcomes)
        if not groups or any(map(digits_grow, self.values[self.states], self.values[self.successors], strict=True)):
            return
        for rows in groups:
            alone = {line: reading.of(rows) for line, reading in readings.items() if not reading.is_round}
            compare_columns(alone.values())
            for line, reading in alone.items():
                self.errors[line, rows] = np.maximum(self.errors[line, rows], errors_by_length(reading))

    def _inputs(self, actions: Column, space: Any) -> Array:
        """For each row, its state and action, with a number for each discrete action."""
        choices = np.ravel(actions) if isinstance(space, spaces.Discrete) else np.zeros(self.values.shape[1])
        return np.column_stack([*self.values[: self.actions.stop], choices[:, None] == np.unique(choices)])

    @cached_property
    def by_row(self) -> RowErrors:
        states, actions, successors = (
            np.sqrt(np.einsum("ji,ji->i", self.errors[part], self.errors[part]))
            for part in (self.states, self.actions, self.successors)
        )
        return RowErrors(states + actions, self.errors[self.rewards][0], successors)

    @cached_property
    def sizes(self) -> Array:
        """The largest number of each line."""
        return np.asarray(np.abs(self.values).max(axis=1))

    def excused(self) -> Array:
        """The errors that may explain why two rows differ. A coordinate that never changes explains nothing."""
        excused = self.errors + ARITHMETIC * self.sizes[:, None]
        first = self.values[self.states, :1]
        constant = (self.values[self.states] == first).all(axis=1) & (self.values[self.successors] == first).all(axis=1)
        excused[self.states][constant & np.isnan(self._stated[self.states])] = 0
        return excused

    def is_rounded(self, rows: tuple[int, ...]) -> bool:
        """Whether the states or actions of some rows are less exact than float64."""
        inputs = slice(self.actions.stop)
        return bool((self.errors[inputs, list(rows)] > _FLOAT_NOISE * self.sizes[inputs, None]).any())

    def notes(self) -> list[str]:
        """Sentences on what was read from the digits."""
        largest = self.errors.max(axis=1)
        read = np.isnan(self._stated) & (largest > _FLOAT_NOISE * self.sizes)
        named = {
            "states": self.states,
            "actions": self.actions,
            "next states": self.successors,
            "rewards": self.rewards,
        }
        rounded = [f"{name} by {_listed(largest[part])}" for name, part in named.items() if read[part].any()]
        exact = [name for name, part in named.items() if self._round[part].any()]
        notes = []
        if rounded:
            notes.append(
                f"The result allows for rounding, which by their digits can move the {', '.join(rounded)}. "
                "To say otherwise, give precision=."
            )
        if exact:
            notes.append(
                f"Round numbers in the {', '.join(exact)} are taken as exact. To say otherwise, give precision=."
            )
        return notes


class _Part:
    """The measurements of one column: their lines, the type that each was stored in, and its stated error or NaN."""

    def __init__(self, space: Space | None, column: Column, stated: float | tuple[float, ...] | None) -> None:
        self.values = column[None] if space is None else split(space, column)[0].T
        kinds = {array.dtype.type for array in columns.leaves(column)}
        self.dtypes = [kinds.pop() if len(kinds) == 1 else np.float64] * len(self.values)
        self.stated = np.full(len(self.values), np.nan if stated is None else stated, np.float64)


def _listed(errors: Array) -> str:
    shown = [f"{error:.2g}" for error in errors]
    if len(set(shown)) == 1:
        return shown[0]
    return f"({', '.join(shown)})" if len(shown) <= 8 else f"up to {errors.max():.2g}"
