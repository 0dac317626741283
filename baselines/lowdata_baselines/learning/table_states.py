"""A table of subjects, by the names and labels of the data that a policy was learnt from, as states."""

from typing import Any

import numpy as np
import pandas as pd

from lowdata_gym.core import Array, Column, LowDataError, Problem, columns
from lowdata_gym.core.names import MISSING, Names, label_key
from lowdata_gym.core.problem import as_states


def states_of(table: Any, problem: Problem, t: int, fills: dict[str, float]) -> Column:
    """The states at step t of a DataFrame's rows. `fills` has what stands for each covariate where it is missing."""
    space, names = problem.observation_space, problem.names
    width = columns.line_width(space)
    if names and names.observations:
        reader = _Reader(table, names, t, fills)
        lines = np.column_stack([reader.numbers(name) for name in names.observations])
    elif table.shape[1] == width:
        lines = np.column_stack([_filled(name, _numbers(name, cells), None) for name, cells in table.items()])
    else:
        raise LowDataError(
            f"The policy's states are {width} numbers with no names, and the table has {table.shape[1]} columns; "
            "give just those numbers, in order."
        )
    states = columns.from_lines(space, lines)
    return as_states("A state", space, states) if len(lines) and isinstance(space, columns.FIXED_SHAPE) else states


class _Reader:
    def __init__(self, table: Any, names: Names, t: int, fills: dict[str, float]) -> None:
        self._table, self._names, self._t, self._fills = table, names, t, fills
        self._undecided = {flag for _, flag in names.repeated_actions.values()}

    def numbers(self, name: str) -> Array:
        """One number of each state."""
        names = self._names
        variable = names.variable(name)
        if self._t < names.first_stages.get(variable, 0):
            return np.zeros(len(self._table))
        if variable in self._undecided and not self._matches(variable):
            return np.zeros(len(self._table))
        found = self._covariate(variable)
        if name == variable + MISSING:
            return np.isnan(found).astype(float)
        if name != variable:
            found = np.where(np.isnan(found), np.nan, found == names.values[variable][name[len(variable) + 1 :]])
        may_be_missing = variable + MISSING in names.observations
        return _filled(variable, found, self._fills.get(name, 0.0) if may_be_missing else None)

    def _matches(self, variable: str) -> list[int]:
        headers = list(map(str, self._table.columns))
        exact = [place for place, header in enumerate(headers) if header == variable]
        return exact or [place for place, header in enumerate(headers) if label_key(header) == label_key(variable)]

    def _covariate(self, variable: str) -> Array:
        """Its numbers, or those of its labels; NaN where it is blank."""
        if len(places := self._matches(variable)) != 1:
            needed = [name for name in self._names.readers if self._names.first_stages.get(name, 0) <= self._t]
            raise LowDataError(
                f"The table has {len(places) or 'no'} columns called {variable!r}; step {self._t} needs one each of "
                f"{', '.join(name for name in needed if name not in self._undecided)}."
            )
        cells = self._table.iloc[:, places[0]]
        if variable not in self._names.values:
            return _numbers(variable, cells)
        known = {label_key(label): number for label, number in self._names.values[variable].items()}
        keys = ["" if pd.isna(cell) else label_key(_as_text(cell)) for cell in cells]
        for key in sorted(set(keys) - {"", *known}):
            labels = ", ".join(list(self._names.values[variable])[:20])
            raise LowDataError(f"{variable!r} holds {key!r}, and the policy was learnt on {labels}.")
        return np.array([known.get(key, np.nan) for key in keys], float)


def _as_text(cell: object) -> str:
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def _numbers(name: object, cells: Any) -> Array:
    try:
        found = pd.to_numeric(cells.map(lambda cell: cell.strip() if isinstance(cell, str) else cell))
    except (ValueError, TypeError) as error:
        raise LowDataError(f"The column {name!r} must hold numbers: {error}.") from None
    numbers: Array = found.to_numpy(float, na_value=np.nan)
    if np.isinf(numbers).any():
        raise LowDataError(f"The column {name!r} is infinite in row {cells.index[np.isinf(numbers)][0]}.")
    return numbers


def _filled(name: object, numbers: Array, fill: float | None) -> Array:
    gaps = np.isnan(numbers)
    if fill is None and gaps.any():
        raise LowDataError(
            f"{name!r} is blank for {gaps.sum():,} of {len(gaps):,} subjects, first in place {gaps.argmax()}, and it "
            "never was in the data that the policy was learnt from; fill it in, or leave those subjects out."
        )
    return np.where(gaps, fill or 0.0, numbers)
