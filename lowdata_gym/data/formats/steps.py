"""From logged steps to transitions, with an account of all that was guessed or dropped."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Column, LowDataError, Space, Transitions, columns
from lowdata_gym.core.actions import as_actions

type ColumnNames = str | re.Pattern[str] | Sequence[str] | None

NO_NEXT_STATE = "the last row of an episode that did not terminate has no next state"


class Account:
    """The metadata of an import: "notes" in sentences, and "dropped" as counts by reason."""

    def __init__(self, source: str) -> None:
        self.metadata: dict[str, Any] = {"source": source, "notes": [], "dropped": {}}
        self._repeated: dict[str, int] = {}

    def note(self, sentence: str) -> None:
        if sentence not in self.metadata["notes"][-100:]:
            self.metadata["notes"].append(sentence)

    def drop(self, rows: Array, reason: str, advice: str = "") -> None:
        """Count the rows of a mask as dropped."""
        self._count(self.metadata["dropped"], reason, rows, lambda n: f"Dropped {_rows(n)}: {reason}{advice}.")

    def repeated_states(self, rows: Array) -> None:
        """Say that the rows of a mask carry their own state as the next."""
        said = "had no next state. It is never used, so they repeat their state."
        self._count(self._repeated, said, rows, lambda n: f"{n:,} terminated rows {said}")

    def _count(self, totals: dict[str, int], key: str, rows: Array, sentence: Callable[[int], str]) -> None:
        """Add to a total, which has one note."""
        if count := int(rows.sum()):
            if key in totals:
                self.metadata["notes"].remove(sentence(totals[key]))
            totals[key] = totals.get(key, 0) + count
            self.note(sentence(totals[key]))

    def aligned(self, infos: Mapping[str, Any], count: int, prefix: str = "") -> dict[str, Any]:
        """The infos that have `count` rows. The others are named."""
        kept = {}
        for key, value in infos.items():
            if isinstance(value, Mapping):
                kept[key] = self.aligned(value, count, f"{prefix}{key}/")
            elif np.shape(value)[:1] == (count,):
                kept[key] = value
            elif prefix + key not in self.metadata.setdefault("unstored_infos", []):
                self.metadata["unstored_infos"].append(prefix + key)
                self.note(f"The info {prefix + key!r} does not line up with the steps, and is left out where so.")
        return kept


def _rows(count: int) -> str:
    return "1 row" if count == 1 else f"{count:,} rows"


def positions(begins: Array) -> Array:
    """Each row's place in its episode, from 0, given the rows that begin one."""
    firsts = np.append(0, np.flatnonzero(begins))
    return np.asarray(np.arange(len(begins)) - firsts.repeat(np.diff(firsts, append=len(begins))))


def paired(steps: dict[str, Any], ends: Array, account: Account) -> dict[str, Any]:
    """Steps with no next observations, given them from the row after. `ends` marks the episodes' last rows."""
    terminations, rows = steps["terminations"], np.arange(len(ends))
    for name, column in steps.items():
        for array in columns.leaves(column):
            if len(array) != len(ends):
                raise LowDataError(f"The columns differ in length: {name} has {len(array)} rows, not {len(ends)}.")
    ends = ends | terminations | (rows == len(ends) - 1)
    account.drop(ends & ~terminations, NO_NEXT_STATE)
    account.repeated_states(terminations)
    kept = np.flatnonzero(~ends | terminations)
    return {
        "timesteps": positions(np.roll(ends, 1))[kept],
        **columns.take(steps, kept),
        "next_observations": columns.take(steps["observations"], kept + ~terminations[kept]),
    }


def flags(values: Array) -> Array:
    """A stored column of end flags, of any numeric type and shape (n,) or (n, 1)."""
    return np.asarray(values.reshape(len(values)) != 0)


def transitions(
    made: dict[str, Any], account: Account, observation_space: Space | None, action_space: Space | None
) -> Transitions:
    """The imported columns as `Transitions`, with a guessed action set reported and a declared one checked."""
    actions: Column = made["actions"]
    if action_space is None and isinstance(actions, np.ndarray):
        if actions.dtype.kind in "iu" and actions.shape[1:] == (1,):
            made["actions"] = actions = actions[:, 0]
        action_space = columns.space_of(actions)
        account.note(f"The action space is guessed to be {action_space}; declare it with action_space=.")
    elif isinstance(action_space, spaces.Discrete):
        made["actions"] = as_actions(action_space, actions, (len(actions),))
    elif isinstance(action_space, spaces.Box) and actions.dtype.kind != "f":
        made["actions"] = actions.astype(action_space.dtype)
    return Transitions(
        **made, observation_space=observation_space, action_space=action_space, metadata=account.metadata
    )
