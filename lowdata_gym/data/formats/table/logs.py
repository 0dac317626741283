"""Transitions from a table as people keep it: a row for each transition, each visit, or each subject."""

from typing import Any

import numpy as np
import pandas as pd

from lowdata_gym.core import Array, LowDataError, Transitions
from lowdata_gym.data.formats.steps import Account
from lowdata_gym.data.formats.table import doubts, rows, subjects, values, visits
from lowdata_gym.data.formats.table.cells import Cells
from lowdata_gym.data.formats.table.options import Options
from lowdata_gym.data.formats.table.order import Order, order, subjects_of
from lowdata_gym.data.formats.table.roles import Roles, assign, assign_stages, normal, stated_values
from lowdata_gym.data.formats.table.values import blank

_ALSO_INFOS = ("episode", "time")


def transitions(frame: Any, options: Options, account: Account) -> Transitions:
    """Read a DataFrame from `files`. The rules are in `docs/tables.md`."""
    names = list(frame.columns)
    stages = assign_stages(names, options) if options.stages else [assign(names, options)]
    roles = {role: list(dict.fromkeys(name for stage in stages for name in stage[role])) for role in stages[0]}
    decimal = options.decimal or frame.attrs.get("decimal")
    cells = Cells(_data_rows(frame, roles), decimal, stated_values(names, options))
    doubts.refuse_totals(cells, roles)
    if options.stages or options.one_step:
        _refuse_repeated_subjects(cells, roles, options)
        read = subjects.read(cells, stages, options, account)
    else:
        read = _in_time(cells, roles, options, account)
    account.metadata["columns"] = {role: chosen for role, chosen in roles.items() if chosen}
    used = {name for role, chosen in roles.items() for name in chosen if role not in _ALSO_INFOS}
    return rows.transitions(read, cells, used, account)


def _in_time(cells: Cells, roles: Roles, options: Options, account: Account) -> rows.Read:
    """A table whose rows follow each other, unless they turn out to be subjects."""
    _settle_roles(cells, roles, options)
    is_paired = bool(roles["observations"] and not roles["next_observations"])
    if is_paired:
        idle = [cells.gaps(roles[role][0])[[0, -1]] for role in ("actions", "rewards", "costs") if roles[role]]
        if doubts.are_subjects(cells, roles, options, bool(np.all(idle, axis=0).any())):
            account.note(f"{roles['episode'][0]!r} never repeats, so each row is a subject with one decision.")
            roles["time"] = []
            return subjects.read(cells, [roles], options, account)
    if options.episode is None and roles["episode"] and normal(roles["episode"][0]) == "id":
        roles["episode"] = [] if cells.frame[roles["episode"][0]].is_unique else roles["episode"]
    if roles["constant"]:
        cells.fill_within(subjects_of(cells, roles["episode"]), roles["constant"])

    states, state_space = values.states(cells, roles, options.observation_space, options.missing == "keep", account)
    (actions,), action_space = values.actions(
        cells, [roles["actions"]], options.action_space, account, bandit=not roles["observations"]
    )
    values.require_some(actions, roles["actions"][0], "actions")
    rewards = values.rewards(cells, roles, account)
    table = {"observations": states[0], "actions": actions, "rewards": rewards, **_end_flags(cells, roles, account)}
    if not is_paired:
        table["next_observations"] = states[1]
    if roles["probabilities"]:
        table["probabilities"] = values.probabilities(cells, roles["probabilities"][0], actions, action_space)
    ordered = order(cells, roles, options, blank(actions) & blank(rewards), account)
    rows.select(table, ordered.rows)
    if roles["observations"]:
        ends = np.zeros(len(actions), bool)
        ends[ordered.rows] = np.roll(ordered.begins, -1)
        doubts.refuse_unused_end_flags(cells, roles, options, ends, account)
    if is_paired and roles["episode"] and not roles["time"] and options.time is None:
        doubts.refuse_unnamed_time(cells, roles, ordered)
    kept = (visits.paired if is_paired else _whole_rows)(table, ordered, roles, options, account)
    if is_paired and not roles["episode"] and options.episode is None:
        doubts.refuse_mixed_subjects(cells, roles, ordered, np.roll(kept & ~table["terminations"], 1))
    return rows.Read(table, kept, ordered.rows, state_space, action_space)


def _data_rows(frame: Any, roles: Roles) -> Any:
    """The table without its empty rows and repeats of the header."""
    suspects = frame
    for name in (name for names in roles.values() for name in names):
        column = suspects[name]
        empty = column.isna()
        if not pd.api.types.is_numeric_dtype(column):
            empty |= column.astype(str).str.strip().isin(["", name])
        if len(frame) and not empty.any():
            return frame
        suspects = suspects[empty]
    if len(suspects) == len(frame):
        raise LowDataError("The table has a header and no rows.")
    return frame.drop(index=suspects.index)


def _refuse_repeated_subjects(cells: Cells, roles: Roles, options: Options) -> None:
    """Refuse to take one subject's rows for several subjects, unless that is stated."""
    if roles["episode"] and options.stages and (repeats := cells.frame.duplicated(roles["episode"])).any():
        cells.refuse(roles["episode"][0], repeats, "has had a row already; give episode=[] if it is no subject's id")


def _settle_roles(cells: Cells, roles: Roles, options: Options) -> None:
    """Withdraw a guess that the cells contradict, and refuse to take episodes for a bandit log."""
    if options.probabilities is None and roles["probabilities"]:
        guessed = cells.plain_numbers(roles["probabilities"][0])
        if guessed is None or not ((guessed > 0) & (guessed <= 1) | cells.gaps(roles["actions"][0])).all():
            roles["probabilities"] = []
    if not roles["observations"]:
        episodic = roles["terminations"] or (roles["episode"] and cells.frame.duplicated(roles["episode"]).any())
        if episodic and options.observations is None:
            raise LowDataError(
                "No column is obviously the state; name it with observations=, or give observations=[] for a "
                f"bandit log. The columns are {', '.join(cells.frame.columns[:60])}."
            )
        roles["episode"] = []


def _end_flags(cells: Cells, roles: Roles, account: Account) -> rows.Table:
    def flags(role: str) -> Array:
        return cells.flags(roles[role][0]) if roles[role] else np.zeros(len(cells.frame), bool)

    terminated = flags("terminations")
    truncated = flags("truncations")
    if any("done" in normal(name) for name in roles["terminations"]):
        terminated = terminated & ~truncated
        if not roles["truncations"]:
            account.note(
                f"{roles['terminations'][0]!r} is read as terminated; if it marks time limits, give it as truncations=."
            )
    if any("done" in normal(name) for name in roles["truncations"]):
        truncated = truncated & ~terminated
    dropouts = {"dropouts": flags("dropouts")} if roles["dropouts"] else {}
    return {"terminations": terminated, "truncations": truncated, **dropouts}


def _whole_rows(table: rows.Table, ordered: Order, roles: Roles, options: Options, account: Account) -> Array:
    """Each row is a transition. Returns those that lack nothing."""
    if options.reward_row == "end":
        visits.outcome_at_the_end(table, ordered.begins)
    is_numbered = roles["episode"] or ordered.counter is not None
    if not roles["observations"]:
        table["timesteps"] = np.zeros(len(ordered.begins), np.int64)
    elif is_numbered:
        begins = ordered.begins | np.roll(table["terminations"] | table["truncations"], 1)
        table["timesteps"] = visits.timesteps(begins, ordered)
    visits.mark_ends(table, ordered.begins, ordered, options, account)
    kept = rows.complete(table, np.ones(len(ordered.begins), bool), account)
    if "timesteps" not in table and not kept.all():  # number the steps before any row goes
        numbered: dict[str, Any] = {name: block for name, block in table.items() if name != "probabilities"}
        table["timesteps"] = Transitions(**numbered).timesteps
    return kept
