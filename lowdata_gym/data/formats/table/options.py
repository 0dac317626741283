"""What a user can state about a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from lowdata_gym.core import LowDataError, Space
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.data.formats.steps import ColumnNames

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
    """The keywords of `ld.load` for a table, which says what each is."""

    observations: ColumnNames = None
    actions: ColumnNames = None
    rewards: ColumnNames = None
    costs: ColumnNames = None
    probabilities: ColumnNames = None
    next_observations: ColumnNames = None
    episode: ColumnNames = None
    time: ColumnNames = None
    terminations: ColumnNames = None
    truncations: ColumnNames = None
    dropouts: ColumnNames = None
    constant: ColumnNames = None
    one_step: bool = False
    stages: Sequence[Mapping[str, ColumnNames]] | None = None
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
