"""What a user can state about a table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lowdata_gym.core import LowDataError, Space
from lowdata_gym.core.errors import unknown_name

type Names = str | re.Pattern[str] | Sequence[str] | None

STAGE_ROLES = ("observations", "actions", "rewards", "costs", "probabilities")
_CHOICES = {
    "action_row": (None, "same", "next"),
    "reward_row": (None, "same", "next", "end"),
    "last_visit": (None, "truncated", "terminated", "complete"),
    "missing": (None, "drop", "keep"),
    "blank_action": (None, "drop", "repeat", "no-decision"),
    "decimal": (None, ".", ","),
}
_OF_VISITS = (
    *("next_observations", "time", "terminations", "truncations", "dropouts", "constant"),
    *("action_row", "reward_row", "last_visit", "max_gap"),
)


@dataclass(frozen=True)
class Options:
    """The keywords of `ld.load` for a table. Whatever is left out is found from the table, and reported.

    A column is named in any letter case, by a pattern such as "state_*", or by a compiled regular expression.
    An empty list says that there is no such column.

    Attributes:
        observations: The columns of the state.
        actions: The columns of the action.
        rewards: The column of the reward.
        costs: In its place, a column where lower is better.
        probabilities: The column with the probability of the action that was taken.
        next_observations: The columns of the next state, if each row is a whole transition.
        episode: The columns that identify an episode or subject.
        time: The column of numbers or dates that orders an episode's rows.
        terminations: The column that marks the end of an episode for good.
        truncations: The column that marks where an episode was cut.
        dropouts: The column that is true on some row of each subject who left early.
        constant: The columns that are given once for each subject.
        one_step: Whether each row is a subject with one decision.
        stages: If each row is a subject with several: for each stage, a dict of its columns by role.
        values: For columns of labels, the labels in order, or a dict with each one's number.
        missing: "keep" marks a missing covariate, and "drop" drops the rows that need it.
        blank_action: "drop" if a blank action is unknown, "repeat" if the last went on, or "no-decision" if the
            stage had no decision for that subject.
        observation_space: A Gymnasium space, "continuous" or "discrete".
        action_space: The same, or the list of all action labels in the order to number them.
        action_row: "same" if an action stands on the row of the state it was taken in; "next" if on the
            row of the state it led to.
        reward_row: Likewise for the reward; or "end" if each subject has one outcome, after the last decision.
        last_visit: "terminated" if every episode ended for good at its last row; "complete" if only the longest did.
        max_gap: Rows further apart in time than this (in days, for dates) are not joined.
        dayfirst: Whether 01/02/2024 is the first of February.
        decimal: The decimal mark, "." or ",".
        encoding: The encoding of a text file.
        sheet: The name of the sheet of a workbook.
    """

    observations: Names = None
    actions: Names = None
    rewards: Names = None
    costs: Names = None
    probabilities: Names = None
    next_observations: Names = None
    episode: Names = None
    time: Names = None
    terminations: Names = None
    truncations: Names = None
    dropouts: Names = None
    constant: Names = None
    one_step: bool = False
    stages: Sequence[Mapping[str, Names]] | None = None
    values: Mapping[str, Any] | None = None
    missing: str | None = None
    blank_action: str | None = None
    observation_space: Space | str | None = None
    action_space: Space | str | Sequence[str] | None = None
    action_row: str | None = None
    reward_row: str | None = None
    last_visit: str | None = None
    max_gap: float | None = None
    dayfirst: bool | None = None
    decimal: str | None = None
    encoding: str = "utf-8-sig"
    sheet: str | None = None

    def __post_init__(self) -> None:
        choices: dict[str, tuple[str | None, ...]] = dict(_CHOICES)
        for name in ("observation_space", "action_space"):
            if isinstance(getattr(self, name), str):
                choices[name] = ("continuous", "discrete")
        for name, allowed in choices.items():
            if (value := getattr(self, name)) not in allowed:
                raise LowDataError(f"{name} must be {' or '.join(repr(c) for c in allowed if c)}, not {value!r}.")
        if self.rewards and self.costs:
            raise LowDataError("Give rewards= or costs=, not both.")
        if not isinstance(self.values, Mapping | None):
            raise LowDataError(f"values must be a dict such as {{'status': ['poor', 'good']}}, not {self.values!r}.")
        if self.stages is not None:
            self._check_stages()
            self._refuse("stages=", *STAGE_ROLES, "one_step", *_OF_VISITS)
        elif self.one_step:
            self._refuse("one_step=True", *_OF_VISITS)
        elif self.blank_action == "no-decision":
            raise LowDataError("blank_action='no-decision' goes with stages=; for visits, give 'repeat' or 'drop'.")

    def _check_stages(self) -> None:
        stages = self.stages
        if not isinstance(stages, list | tuple) or not stages or not all(isinstance(s, Mapping) for s in stages):
            raise LowDataError(f"stages must be a list with a dict for each stage, not {stages!r}.")
        for role in {role for stage in stages for role in stage} - set(STAGE_ROLES):
            raise unknown_name("role in a stage called", role, STAGE_ROLES)
        if not stages[0].get("actions"):
            raise LowDataError("The first of the stages needs its actions.")
        if not any(stage.get("rewards") or stage.get("costs") for stage in stages):
            raise LowDataError("One of the stages needs its rewards or costs.")

    def _refuse(self, shape: str, *names: str) -> None:
        if given := [name for name in names if getattr(self, name)]:
            raise LowDataError(f"With {shape}, each row is a subject, and {given[0]}= has no place; leave it out.")
