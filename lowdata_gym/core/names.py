"""What a dataset's numbers are called, and the way between those names and the numbers."""

import math
import unicodedata
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core.columns import Array, Column, Space, as_lines, line_width, members
from lowdata_gym.core.errors import LowDataError, unknown_name

MISSING = " missing"
"""What ends the name of the column that is 1 where a covariate has no value."""

Reader = Callable[[Array], Any]


def label_key(label: str) -> str:
    """What two spellings of one label share: they may differ in letter case, Unicode form or a final full stop."""
    return unicodedata.normalize("NFKC", label).strip().rstrip(".").casefold()


@dataclass(frozen=True)
class Names:
    """The names in a dataset or a system.

    Attributes:
        observations: That of each number of a state. A labelled covariate beside others has a column of 0 and 1 for
            each label, as "sex=female".
        actions: The label of each discrete action, from the first.
        values: For each covariate with labels, the number of each.
        first_stages: For each covariate that does not exist from the start, the step from which it does.
        repeated_actions: For each step with no decision: the covariates that hold the action to go on with; and the
            one that marks the subjects who have none, or None for all.
        action_parts: The name of each number of an action that has several.
    """

    observations: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    values: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    first_stages: Mapping[str, int] = field(default_factory=dict)
    repeated_actions: Mapping[int, tuple[list[str], str | None]] = field(default_factory=dict)
    action_parts: tuple[str, ...] = ()

    @staticmethod
    def of(data: Any) -> Names | None:
        """Those of some `Transitions`, if they have any."""
        metadata, parts = data.metadata, action_parts(data)
        if not (data.observation_names or data.action_labels or parts):
            return None
        numbered = {
            name: {label: number for number, label in enumerate(labels)}
            for name, labels in metadata.get("observation_labels", {}).items()
        }
        return Names(
            data.observation_names or (),
            data.action_labels or (),
            numbered | metadata.get("observation_values", {}),
            metadata.get("first_stages", {}),
            {int(t): (variables, flag) for t, variables, flag in metadata.get("repeated_actions", ())},
            parts,
        )

    def clashes(self, other: Names) -> list[str]:
        """The columns that both have, but at other places or with other labels."""
        own, theirs = self._places, other._places
        moved = [name for name, place in own.items() if theirs.get(name, place) != place]
        return moved + [name for name, labels in self.values.items() if other.values.get(name, labels) != labels]

    @cached_property
    def _places(self) -> dict[str, int]:
        return {name: place for names in (self.action_parts, self.observations) for place, name in enumerate(names)}

    def action(self, label: str) -> int:
        """The place of an action's label among all."""
        if (place := self._action_places.get(label_key(label))) is None:
            raise unknown_name("action called", label, self.actions)
        return place

    def amount(self, label: str) -> float:
        """The number that an action's label is, for data whose actions have no labels."""
        if not self.doses:
            raise LowDataError(f"The actions here are numbers, and {label!r} is none; load them with labels.")
        return float(label)

    def label_of(self, action: Any) -> Any:
        """Where every label is a number, the label that a number equals. Anything else is returned as it came."""
        if not self.doses or not isinstance(action, Real):
            return action
        if float(action) not in self.doses:
            raise LowDataError(f"There is no action {action}; the actions are {', '.join(self.actions[:20])}.")
        return self.doses[float(action)]

    @cached_property
    def doses(self) -> dict[float, str]:
        """The label of each amount, if every action's label is a number."""
        try:
            return {float(label): label for label in self.actions}
        except ValueError:
            return {}

    @cached_property
    def _action_places(self) -> dict[str, int]:
        return {label_key(label): place for place, label in enumerate(self.actions)}

    def undecided(self, t: int, states: Array) -> tuple[Array, Array]:
        """At a step of `repeated_actions`: the states that have no decision, and each state's last action."""
        variables, flag = self.repeated_actions[t]
        mask = np.ones(len(states), bool) if flag is None else states[:, self.observations.index(flag)] > 0.5
        if not self.actions:
            places = [i for i, name in enumerate(self.observations) if name.partition("[")[0] in variables]
            return mask, states[:, places]
        labels = list(self.values[variables[0]])
        flags = states[:, [self.observations.index(f"{variables[0]}={label}") for label in labels]]
        return mask, np.array(list(map(self.action, labels)))[flags.argmax(axis=1)]

    def variable(self, name: str) -> str:
        """The covariate that a number of the state belongs to: "sex", for "sex=female" and "sex missing"."""
        if name.endswith(MISSING) and (bare := name.removesuffix(MISSING)) in (*self.observations, *self.values):
            return bare
        return next((known for known in self.values if name.startswith(f"{known}=")), name)

    def table(self, t: int, states: Column) -> dict[str, list[Any]]:
        """Some states at step t, with a list of numbers or plain labels for each covariate."""
        rows = [self.row(t, line) for line in as_lines(states)]
        return {name: [_plain(row[name]) for row in rows] for name in self.readers}

    def row(self, t: int, state: Array) -> Row:
        """A flat state at step t, by name."""
        return Row(self, t, state)

    @cached_property
    def readers(self) -> dict[str, Reader]:
        """For each covariate, the function that reads it off a flat state."""
        places = {name: place for place, name in enumerate(self.observations)}
        readers: dict[str, Reader] = {}
        for name, place in places.items():
            variable = self.variable(name)
            if name == variable + MISSING:
                continue
            if variable not in self.values:
                readers[variable] = partial(_number, place)
            elif variable == name:
                readers[variable] = partial(_coded, place, variable, self.values[variable])
            elif variable not in readers:
                flags = [places[f"{variable}={label}"] for label in self.values[variable]]
                readers[variable] = partial(_flagged, flags, variable, self.values[variable])
        return readers


def action_parts(data: Any) -> tuple[str, ...]:
    """The names of the columns that the actions of some `Transitions` were read from, if there were several."""
    names = data.metadata.get("action_names")
    return tuple(names) if isinstance(names, list | tuple) and (len(names),) == data.action_space.shape else ()


def order_of_parts(own: Sequence[str], wanted: Sequence[str]) -> list[int] | slice:
    """The index that puts an action's numbers in the order of other names. With none in common, they go by place."""
    keys, others = list(map(label_key, own)), list(map(label_key, wanted))
    if keys == others or not set(keys) & set(others):
        return slice(None)
    if set(keys) != set(others):
        raise LowDataError(f"One action is made of {', '.join(own)}, and the other of {', '.join(wanted)}.")
    return list(map(keys.index, others))


def state_names(space: Space, names: Names | None) -> tuple[str, ...]:
    """The name of each number of a state: as given, or else by its key or its place."""
    if names and names.observations:
        return names.observations
    parts = members(space) if isinstance(space, spaces.Dict) else {"state": space}
    widths = {str(key): line_width(part) for key, part in parts.items()}
    return tuple(key if width == 1 else f"{key}[{i}]" for key, width in widths.items() for i in range(width))


class Row(Mapping[str, Any]):
    """One state by name: a number, or a `Label`. What is missing, or does not exist yet, is NaN."""

    def __init__(self, names: Names, t: int, state: Array) -> None:
        self._names, self._t, self._state = names, t, state

    def __getitem__(self, name: str) -> Any:
        names = self._names
        if name not in names.readers:
            alike = [known for known in names.readers if label_key(known) == label_key(str(name))]
            if len(alike) != 1:
                raise unknown_name("column of the state called", str(name), names.readers)
            name = alike[0]
        marker = name + MISSING
        is_missing = marker in names.observations and self._state[names.observations.index(marker)] > 0.5
        return math.nan if is_missing or self._t < names.first_stages.get(name, 0) else names.readers[name](self._state)

    def __contains__(self, name: object) -> bool:
        return name in self._names.readers

    def __iter__(self) -> Iterator[str]:
        return iter(self._names.readers)

    def __len__(self) -> int:
        return len(self._names.readers)


class Label(str):
    """A covariate's label. It equals any spelling of itself, and its number. One that does not exist is an error."""

    _variable: str
    _values: Mapping[str, float]

    @staticmethod
    def of(text: str, variable: str, values: Mapping[str, float]) -> Label:
        label = Label(text)
        label._variable, label._values = variable, values
        return label

    def _number_of(self, other: object) -> Any:
        if not isinstance(other, str):
            return other
        for label, number in self._values.items():
            if label_key(label) == label_key(other):
                return number
        raise LowDataError(f"{self._variable!r} has no label {other!r}; it has {', '.join(list(self._values)[:20])}.")

    def __float__(self) -> float:
        return float(self._values[str.__str__(self)])

    def __bool__(self) -> bool:
        raise LowDataError(f"{self._variable!r} holds labels, such as {str(self)!r}; compare it with one.")

    def __eq__(self, other: object) -> bool:
        return bool(float(self) == self._number_of(other))

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __lt__(self, other: object) -> bool:
        return bool(float(self) < self._number_of(other))

    def __le__(self, other: object) -> bool:
        return bool(float(self) <= self._number_of(other))

    def __gt__(self, other: object) -> bool:
        return bool(float(self) > self._number_of(other))

    def __ge__(self, other: object) -> bool:
        return bool(float(self) >= self._number_of(other))

    __hash__ = str.__hash__


def _plain(cell: Any) -> Any:
    return str.__str__(cell) if isinstance(cell, Label) else cell


def _number(place: int, state: Array) -> float:
    return float(state[place])


def _coded(place: int, variable: str, values: Mapping[str, float], state: Array) -> Label:
    return Label.of(min(values, key=lambda label: abs(values[label] - state[place])), variable, values)


def _flagged(places: list[int], variable: str, values: Mapping[str, float], state: Array) -> Label:
    return Label.of(list(values)[int(np.argmax(state[places]))], variable, values)
