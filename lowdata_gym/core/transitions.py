"""The one data type: one-step transitions with an explicit next observation."""

import copy
import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import columns
from lowdata_gym.core.columns import Array, Column, Space
from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.infos import as_infos
from lowdata_gym.core.problem import Problem

COLUMNS = ("observations", "actions", "rewards", "next_observations", "terminations", "truncations", "timesteps")
PROBABILITY = "probability"
"""The info that holds the probabilities."""


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Transitions:
    """Read-only columns with one row a transition.

    Row i + 1 continues row i unless row i is terminated or truncated. The constructor and every selection
    mark a row truncated where the next does not continue it, so pairing neighbours never invents a
    transition. Index it with a slice, a mask or row numbers.

    Attributes:
        observations: The state s of each row. Dict and Tuple spaces give a dict or tuple of arrays.
        actions: The action a.
        rewards: The reward r, float64 of shape (n,).
        next_observations: The state that followed.
        terminations: Whether the row ended its episode for good.
        truncations: Whether the episode was cut after the row.
        timesteps: The step within the episode; -1 where unknown. Left out, rows are numbered from 0 in
            each episode if at least two in three unflagged rows lead on to the next, or if
            every row is terminated, and are -1 otherwise.
        infos: Further columns by name, nested as they came; masked arrays where rows lack a value.
        metadata: Where the data came from. Its "notes" say what a reader guessed or dropped.
        observation_space: As declared. Undeclared, one integer a row is Discrete and the rest a Box.
        action_space: Likewise.
        problem: The `Problem` stored with the data, or None.
        probabilities: The mass or density with which each action was chosen; None unless every row has one. They
            are `infos["probability"]`.
        observation_names: The name of each number of a state, or None.
        action_labels: The label of each discrete action, or None.

    Examples:
        >>> data = ld.Transitions([0.0, 0.5, 0.7], [1, 0, 1], [1.0, 0.0, 2.0], [0.5, 0.7, 0.9])
        >>> len(data.episodes()), len(data[data.rewards > 0])
        (1, 2)
    """

    observations: Column
    actions: Column
    rewards: Array
    next_observations: Column
    _: KW_ONLY
    terminations: Array
    truncations: Array
    timesteps: Array
    infos: dict[str, Any]
    metadata: dict[str, Any]
    observation_space: Space
    action_space: Space
    problem: Problem | None

    def __init__(
        self,
        observations: Any,
        actions: Any,
        rewards: Any,
        next_observations: Any,
        *,
        terminations: Any = None,
        truncations: Any = None,
        timesteps: Any = None,
        infos: Mapping[str, Any] | None = None,
        metadata: Mapping[str, Any] | None = None,
        observation_space: Space | None = None,
        action_space: Space | None = None,
        problem: Problem | None = None,
        probabilities: Any = None,
        observation_names: Sequence[str] | None = None,
        action_labels: Sequence[str] | None = None,
    ) -> None:
        if problem is not None:
            observation_space = problem.observation_space if observation_space is None else observation_space
            action_space = problem.action_space if action_space is None else action_space
        states = columns.as_column("observations", observations, observation_space)
        successors = columns.as_column("next_observations", next_observations, observation_space)
        if observation_space is None:
            _require_one_layout(states, successors)
            observation_space = columns.space_of(states, successors)
        if (rewards := _scalars("rewards", rewards)).dtype.kind == "c":
            raise LowDataError("rewards must be real numbers, not complex ones.")
        rewards = rewards.astype(np.float64, copy=False)
        count = len(rewards)
        made = {
            "observations": states,
            "actions": columns.as_column("actions", actions, action_space),
            "rewards": rewards,
            "next_observations": successors,
            "terminations": _flags("terminations", terminations, count),
            "truncations": _flags("truncations", truncations, count),
            "timesteps": np.full(count, -1) if timesteps is None else _steps(timesteps),
        }
        _require_equal_lengths(made)
        made["truncations"], made["timesteps"] = _episode_marks(made, numbered=timesteps is not None)
        if action_space is None:
            action_space = columns.space_of(made["actions"])
            if action_labels and isinstance(action_space, spaces.Discrete) and action_space.n < len(action_labels):
                action_space = spaces.Discrete(len(action_labels), start=action_space.start)
        infos = dict(infos or {})
        if probabilities is not None:
            infos[PROBABILITY] = _probabilities(probabilities, count, action_space)
        vars(self).update(
            columns.frozen(made),
            infos=columns.frozen(as_infos(infos, count)),
            metadata=copy.deepcopy(dict(metadata or {})),
            observation_space=observation_space,
            action_space=action_space,
            problem=problem,
        )
        for key, names in (("observation_names", observation_names), ("action_labels", action_labels)):
            if names is not None:
                self.metadata[key] = _names(key, names, self._count_of(key))

    @cached_property
    def probabilities(self) -> Array | None:
        try:
            return _probabilities(self.infos[PROBABILITY], len(self), self.action_space)
        except KeyError, LowDataError:
            return None

    @property
    def observation_names(self) -> tuple[str, ...] | None:
        return self._named("observation_names")

    @property
    def action_labels(self) -> tuple[str, ...] | None:
        return self._named("action_labels")

    def _named(self, key: str) -> tuple[str, ...] | None:
        names = self.metadata.get(key)
        return tuple(names) if isinstance(names, list | tuple) and len(names) == self._count_of(key) else None

    def _count_of(self, key: str) -> int:
        """How many names or labels there are to give."""
        if key == "action_labels":
            return int(self.action_space.n) if isinstance(self.action_space, spaces.Discrete) else 0
        return sum(math.prod(array.shape[1:]) for array in columns.leaves(self.observations))

    def __len__(self) -> int:
        return len(self.rewards)

    def __getitem__(self, index: Any) -> Transitions:
        if isinstance(index, slice):
            rows = np.arange(*index.indices(len(self)))
        else:
            index = np.atleast_1d(index)
            index = rows = np.arange(len(self))[index if index.size else index.astype(int)]
        picked = columns.take({name: getattr(self, name) for name in (*COLUMNS, "infos")}, index)
        skipped = np.append(np.diff(rows) != 1, True)[: len(rows)]
        picked["truncations"] = picked["truncations"] | (skipped & ~picked["terminations"])
        return self.replace(**picked)

    def __eq__(self, other: object) -> bool:
        """Equal transitions and episode marks. Infos, metadata and the problem are not compared."""
        return isinstance(other, Transitions) and all(
            columns.same_value(*(columns.apply(_listed, getattr(data, name)) for data in (self, other)))
            for name in COLUMNS
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(Transitions, **{field.name: getattr(self, field.name) for field in fields(self)}), ()

    def __repr__(self) -> str:
        episodes = int((self.terminations | self.truncations).sum())
        return (
            f"Transitions({len(self):,} rows in {episodes:,} episodes, "
            f"observations {self.observation_space}, actions {self.action_space})"
        )

    def episodes(self) -> list[Transitions]:
        """The episodes in order. An isolated transition is an episode of one row."""
        return [self[rows] for rows in self.episode_slices()]

    def episode_slices(self) -> list[slice]:
        """The rows of each episode."""
        ends = np.flatnonzero(self.terminations | self.truncations) + 1
        return [slice(start, end) for start, end in pairwise([0, *ends.tolist()])]

    def replace(self, **changes: Any) -> Transitions:
        """A copy with some of the constructor's arguments changed.

        New infos or metadata leave the probabilities, names and labels as they are; None removes those.
        """
        metadata = dict(changes.get("metadata", self.metadata) or {})
        for key in ("observation_names", "action_labels"):
            if key in changes:
                metadata.pop(key, None)
            elif key in self.metadata:
                metadata.setdefault(key, self.metadata[key])
        infos = dict(changes.get("infos", self.infos) or {})
        if "probabilities" in changes:
            infos.pop(PROBABILITY, None)
        elif self.probabilities is not None and len(changes.get("rewards", self.rewards)) == len(self):
            infos.setdefault(PROBABILITY, self.infos[PROBABILITY])
        changes |= {"metadata": metadata, "infos": infos}
        return replace(self, **changes)


def _listed(array: Array) -> Any:
    return list(array) if array.dtype == object else array


def _scalars(name: str, values: Any) -> Array:
    array: Array = columns.as_column(name, values, None)
    if array.size != len(array):
        raise LowDataError(f"{name} must have one number a row, not shape {array.shape[1:]}.")
    return array.reshape(len(array))


def _probabilities(values: Any, count: int, action_space: Space) -> Array:
    array = _scalars("probabilities", values)
    if len(array) != count:
        raise LowDataError(f"There are {len(array)} probabilities and {count} rewards; give one a row.")
    most = 1 + 1e-6 if isinstance(action_space, columns.FINITE) else np.finfo(np.float64).max
    if (wrong := np.flatnonzero(~((array > 0) & (array <= most)))).size:
        raise LowDataError(
            f"A logged action's probability must be above 0, and for a discrete one at most 1; row {wrong[0]} has "
            f"{array[wrong[0]]}."
        )
    return array.astype(np.float64, copy=False)


def _names(key: str, given: Sequence[str], count: int) -> list[str]:
    if isinstance(given, Mapping | set):
        raise LowDataError(f"{key} must be a list in order, not {given!r}.")
    names = [given] if isinstance(given, str) else list(map(str, given))
    if len(set(names)) != count or len(names) != count:
        what = "discrete actions" if key == "action_labels" else "numbers in a state"
        raise LowDataError(f"{key} must be {count} different names, as there are so many {what}; got {names}.")
    return names


def _flags(name: str, values: Any, count: int) -> Array:
    if values is None:
        return np.zeros(count, bool)
    array = _scalars(name, values)
    if array.dtype != bool and (wrong := array[(array != 0) & (array != 1)]).size:
        raise LowDataError(f"{name} must be true or false, not {wrong[0]}.")
    return array.astype(bool, copy=False)


def _steps(values: Any) -> Array:
    array = _scalars("timesteps", values)
    if (wrong := array[(array < -1) | (array != np.floor(array))]).size:
        raise LowDataError(f"timesteps must be whole numbers from 0, or -1 where unknown, not {wrong[0]}.")
    return array.astype(np.int64, copy=False)


def _require_one_layout(states: Column, successors: Column) -> None:
    first, second = (columns.apply(lambda array: array.shape[1:], column) for column in (states, successors))
    if first != second:
        raise LowDataError(f"observations have shape {first} a row, and next_observations {second}.")


def _require_equal_lengths(made: Mapping[str, Column]) -> None:
    count = len(made["rewards"])
    for name, column in made.items():
        for array in columns.leaves(column):
            if len(array) != count:
                raise LowDataError(
                    f"The columns differ in length: {name} has {len(array)} rows and rewards has {count}."
                )


def _episode_marks(made: Mapping[str, Column], numbered: bool) -> tuple[Array, Array]:
    """The truncations and timesteps under which every unmarked row leads on to the next."""
    terminations, truncations, steps = made["terminations"], made["truncations"], made["timesteps"]
    unflagged = ~(terminations | truncations)
    leads_on = np.zeros(len(steps), bool)
    if unflagged[:-1].any():
        leads_on[:-1] = columns.equal_rows(
            columns.take(made["next_observations"], slice(-1)), columns.take(made["observations"], slice(1, None))
        )
        leads_on[:-1] &= steps[1:] == np.where(steps[:-1] < 0, -1, steps[:-1] + 1)
        leads_on &= unflagged
    if not numbered and len(steps) > 1 and terminations.all():
        steps = np.zeros(len(steps), np.int64)
    elif not numbered and leads_on.any() and 3 * leads_on.sum() >= 2 * unflagged[:-1].sum():
        rows = np.arange(len(steps))
        steps = rows - np.maximum.accumulate(np.where(np.roll(leads_on, 1), 0, rows))
    return truncations | (unflagged & ~leads_on), steps
