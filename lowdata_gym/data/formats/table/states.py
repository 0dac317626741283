"""A table of further subjects as states, by the names and labels that an earlier one was read with."""

import re
from typing import Any

import numpy as np
import pandas as pd
from gymnasium import spaces

from lowdata_gym.core import Array, Column, LowDataError, Problem, columns
from lowdata_gym.core.names import MISSING, Names, label_key, state_names
from lowdata_gym.data.formats.table.cells import Cells


def as_frame(subjects: Any) -> Any:
    """A DataFrame, of anything that makes one or of one subject by name."""
    is_named = hasattr(subjects, "items") and not hasattr(subjects, "columns")
    try:
        return pd.DataFrame([subjects] if is_named and not any(np.ndim(v) for _, v in subjects.items()) else subjects)
    except (ValueError, TypeError) as error:
        raise LowDataError(f"The subjects do not make a table: {error}.") from None


def states_of(frame: Any, problem: Problem, t: int) -> Column:
    """The states at step t of a DataFrame's rows. A covariate that is marked as missing is 0."""
    space, names = problem.observation_space, problem.names or Names()
    width = columns.line_width(space)
    if not len(frame) or space == spaces.Discrete(1):
        return columns.from_lines(space, np.zeros((len(frame), width)))
    frame = frame.reset_index(drop=True).rename(columns=str)
    if not names.observations and not isinstance(space, spaces.Dict):
        if frame.shape[1] != width:
            raise LowDataError(
                f"A state is {width} unnamed number{'s' * (width > 1)}, and the table has {frame.shape[1]} columns; "
                "give just the state's, in order."
            )
        frame.columns = state_names(space, names)
    reader = _Reader(frame, names, state_names(space, names), t)
    return columns.from_lines(space, np.column_stack(list(map(reader.numbers, state_names(space, names)))))


class _Reader:
    def __init__(self, frame: Any, names: Names, every: tuple[str, ...], t: int) -> None:
        self._frame, self._names = frame, names
        self._marks = {flag for _, flag in names.repeated_actions.values()}  # of those who have no decision
        variables = dict.fromkeys(map(names.variable, every))
        self._needed = [variable for variable in variables if names.first_stages.get(variable, 0) <= t]

    def numbers(self, name: str) -> Array:
        """One number of each state."""
        names = self._names
        variable = names.variable(name)
        if variable not in self._needed or (variable in self._marks and not self._places(variable)):
            return np.zeros(len(self._frame))
        found = self._covariate(variable)
        gaps = np.isnan(found)
        if gaps.any() and variable + MISSING not in names.observations:
            raise LowDataError(
                f"{variable!r} is blank for {gaps.sum():,} of {len(gaps):,} subjects, first in row {gaps.argmax()}, "
                "and it never was in the data that the policy was learnt from; fill it in, or leave those subjects out."
            )
        if name == variable + MISSING:
            return gaps.astype(float)
        if name != variable:
            return np.asarray(found == names.values[variable][name[len(variable) + 1 :]], float)
        return np.where(gaps, 0, found)

    def _places(self, variable: str) -> list[int]:
        headers = list(enumerate(self._frame.columns))
        exact = [place for place, header in headers if header == variable]
        return exact or [place for place, header in headers if label_key(header) == label_key(variable)]

    def _covariate(self, variable: str) -> Array:
        """Its numbers, or those of its labels; NaN where it is blank. "v[1]" may be an entry of the vectors in "v"."""
        entry = None if self._places(variable) else re.fullmatch(r"(.+)\[(\d+)\]", variable)
        if len(places := self._places(entry[1] if entry else variable)) != 1:
            needed = ", ".join(name for name in self._needed if name not in self._marks)
            raise LowDataError(f"The table has {len(places) or 'no'} columns called {variable!r}; it needs {needed}.")
        cells = Cells(self._frame.iloc[:, places].set_axis([variable], axis=1), None, {})
        if known := self._names.values.get(variable):
            codes = cells.labels(variable, list(known))[0]
            return np.append(list(known.values()), np.nan).take(np.nan_to_num(codes, nan=-1).astype(int))
        block, place = cells.numbers(variable), int(entry[2]) if entry else 0
        if place >= block.shape[1] or (not entry and block.shape[1] > 1):
            raise LowDataError(f"The column of {variable!r} holds {block.shape[1]} numbers a row.")
        return block[:, place]
