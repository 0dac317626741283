"""What a user can state about a table."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from lowdata_gym.core import LowDataError, Space

Names: TypeAlias = str | re.Pattern[str] | Sequence[str] | None

_CHOICES = {
    "action_row": (None, "same", "next"),
    "reward_row": (None, "same", "next"),
    "last_visit": ("truncated", "terminated"),
    "decimal": (None, ".", ","),
}


@dataclass(frozen=True)
class Options:
    """The keywords of `ld.load` for a table. Whatever is left out is found from the table, and reported.

    A column is named in any letter case, by a pattern such as "state_*", or by a compiled regular expression.
    An empty list says that there is no such column.

    Attributes:
        observations: The columns of the state.
        actions: The columns of the action.
        rewards: The column of the reward.
        next_observations: The columns of the next state, if each row is a whole transition.
        episode: The columns that identify an episode or subject.
        time: The column of numbers or dates that orders an episode's rows.
        terminations: The column that marks the end of an episode for good.
        truncations: The column that marks where an episode was cut.
        observation_space: A Gymnasium space, "continuous" or "discrete".
        action_space: The same, or the list of all action labels in the order to number them.
        action_row: "same" if an action stands on the row of the state it was taken in; "next" if on the
            row of the state it led to.
        reward_row: Likewise for the reward.
        last_visit: "terminated" if every episode ended for good at its last row.
        max_gap: Rows further apart in time than this (in days, for dates) are not joined.
        dayfirst: Whether 01/02/2024 is the first of February.
        decimal: The decimal mark, "." or ",".
        encoding: The encoding of a text file.
    """

    observations: Names = None
    actions: Names = None
    rewards: Names = None
    next_observations: Names = None
    episode: Names = None
    time: Names = None
    terminations: Names = None
    truncations: Names = None
    probabilities: Names = None
    observation_space: Space | str | None = None
    action_space: Space | str | Sequence[str] | None = None
    action_row: str | None = None
    reward_row: str | None = None
    last_visit: str = "truncated"
    max_gap: float | None = None
    dayfirst: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"

    def __post_init__(self) -> None:
        worded = {
            n: ("continuous", "discrete")
            for n in ("observation_space", "action_space")
            if isinstance(getattr(self, n), str)
        }
        for name, choices in (_CHOICES | worded).items():
            if (value := getattr(self, name)) not in choices:
                raise LowDataError(f"{name} must be {' or '.join(repr(c) for c in choices if c)}, not {value!r}.")
