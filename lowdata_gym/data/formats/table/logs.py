"""Transitions from a table as people keep it: a row for each transition, or for each subject and visit."""

from typing import Any

import numpy as np
import pandas as pd

from lowdata_gym.core import Array, LowDataError, Transitions, columns
from lowdata_gym.data.formats import steps
from lowdata_gym.data.formats.table import values
from lowdata_gym.data.formats.table.cells import Cells
from lowdata_gym.data.formats.table.options import Options
from lowdata_gym.data.formats.table.order import Order, Rows, order, refuse_mixed_subjects
from lowdata_gym.data.formats.table.roles import assign, normal


def transitions(frame: Any, options: Options) -> Transitions:
    """Read a DataFrame from `files`. The rules are in `docs/tables.md`."""
    roles, account = assign(list(frame.columns), options), steps.Account("table")
    cells = Cells(_data_rows(frame, roles), options.decimal or frame.attrs.get("decimal"))
    _settle_roles(cells, roles, options)
    account.metadata["columns"] = {role: names for role, names in roles.items() if names}
    bandit = not roles["observations"]
    states, state_space = values.states(
        cells, roles["observations"], roles["next_observations"], options.observation_space, account
    )
    actions, action_space = values.actions(cells, roles["actions"], options.action_space, bandit, account)
    rewards = cells.numbers(roles["rewards"][0])
    for role, block in (("actions", actions), ("rewards", rewards)):
        if _blank(block).all():
            raise LowDataError(f"The column {roles[role][0]!r} is blank on every row; name another with {role}=.")
    if rewards.shape[1] != 1:
        raise LowDataError(f"{roles['rewards'][0]!r} holds {rewards.shape[1]} numbers a row; a reward is one.")
    ordered = order(cells, roles, options, _blank(actions) & _blank(rewards), account)
    table = {"observations": states[0], "actions": actions, "rewards": rewards, **_end_flags(cells, roles, account)}
    if len(states) == 2:
        table["next_observations"] = states[1]
    table = _rows_of(table, ordered.rows)
    made, kept = (_whole_rows if len(states) == 2 else _visits)(table, ordered, roles, options, account)
    if len(states) == 1 and not roles["episode"] and options.episode is None:
        refuse_mixed_subjects(cells, roles, ordered, np.roll(kept & ~made["terminations"], 1))
    if not kept.any():
        raise LowDataError(f"No transition is left of {len(kept):,} rows. {' '.join(account.metadata['notes'])}")
    made = made if kept.all() else _rows_of(made, np.flatnonzero(kept))
    for name, space in (("observations", state_space), ("next_observations", state_space), ("actions", action_space)):
        made[name] = values.in_space(space, made[name])
    made["infos"] = columns.take(
        _infos(cells, roles), ordered.rows if kept.all() else np.arange(len(kept))[ordered.rows][kept]
    )
    return steps.transitions(columns.apply(columns.handed_over, made), account, state_space, action_space)


def _data_rows(frame: Any, roles: dict[str, list[str]]) -> Any:
    """The table without its empty rows and repeats of the header."""
    suspects = frame
    for name in (name for names in roles.values() for name in names):
        empty = (column := suspects[name]).isna()
        if not pd.api.types.is_numeric_dtype(column):
            empty |= column.astype(str).str.strip().isin(["", name])
        suspects = suspects.iloc[np.flatnonzero(empty)]
    if len(suspects) == len(frame):
        raise LowDataError("The table has a header and no rows.")
    return frame.drop(index=suspects.index) if len(suspects) else frame


def _settle_roles(cells: Cells, roles: dict[str, list[str]], options: Options) -> None:
    """Withdraw guesses that the cells contradict, and refuse to take episodes for a bandit log."""
    guessed = roles["episode"] if options.episode is None else []
    if guessed and normal(guessed[0]) == "id" and cells.frame[guessed[0]].is_unique:
        roles["episode"] = []
    if not roles["observations"]:
        episodic = roles["terminations"] or (roles["episode"] and cells.frame.duplicated(roles["episode"]).any())
        if episodic and options.observations is None:
            raise LowDataError(
                "No column is obviously the state; name it with observations=, or give observations=[] for a "
                f"bandit log. The columns are {', '.join(cells.frame.columns[:60])}."
            )
        roles["episode"] = []


def _end_flags(cells: Cells, roles: dict[str, list[str]], account: steps.Account) -> dict[str, Array]:
    terminated, truncated = (
        cells.flags(roles[role][0]) if roles[role] else np.zeros(len(cells.frame), bool)
        for role in ("terminations", "truncations")
    )
    if any("done" in normal(name) for name in roles["terminations"]):
        terminated = terminated & ~truncated
        if not roles["truncations"]:
            account.note(
                f"{roles['terminations'][0]!r} is read as terminated; if it marks time limits, give it as truncations=."
            )
    if any("done" in normal(name) for name in roles["truncations"]):
        truncated = truncated & ~terminated
    return {"terminations": terminated, "truncations": truncated}


def _whole_rows(
    table: dict[str, Any], ordered: Order, roles: dict[str, list[str]], options: Options, account: steps.Account
) -> tuple[dict[str, Array], Array]:
    """Each row is a transition."""
    if options.last_visit == "terminated":
        table["terminations"] |= np.roll(ordered.begins, -1)
    if not roles["observations"]:
        table["timesteps"] = np.zeros(len(ordered.begins), np.int64)
    elif roles["episode"] or ordered.counter is not None:
        begins = ordered.begins | np.roll(table["terminations"] | table["truncations"], 1)
        table["timesteps"] = _timesteps(begins, ordered)
    kept = _complete(table, np.ones(len(ordered.begins), bool), account)
    if "timesteps" not in table and not kept.all():  # number the steps before any row goes
        table["timesteps"] = Transitions(**table).timesteps
    return table, kept


def _visits(
    table: dict[str, Array], ordered: Order, roles: dict[str, list[str]], options: Options, account: steps.Account
) -> tuple[dict[str, Array], Array]:
    """Each row is a visit, and a transition runs from it to the next."""
    idle, flagged = (_blank(table["actions"]) & _blank(table["rewards"]), table["terminations"] | table["truncations"])
    begins = _episode_beginnings(ordered.begins, idle, flagged, bool(roles["episode"]))
    ends = np.roll(begins, -1)
    late = False
    for role in ("action", "reward"):
        if _on_next_row(role, _blank(table[f"{role}s"]), begins, getattr(options, f"{role}_row")):
            account.note(f"Each {role} is read from the row of the state that it led to; see {role}_row=.")
            table[f"{role}s"] = np.where(ends[:, None], np.nan, np.roll(table[f"{role}s"], -1, axis=0))
            late = True
    final_state = ends & ~begins & (late | (_blank(table["actions"]) & _blank(table["rewards"])))
    if options.last_visit == "terminated":
        table["terminations"] |= ends
    elif not roles["terminations"]:
        account.note("No episode is taken to have ended for good; if they all did, give last_visit='terminated'.")
    for name in ("terminations", "truncations"):  # a flag on a final state belongs to the step into it
        table[name] = table[name] & ~final_state | np.roll(table[name] & final_state, -1)
    cut = np.roll(ordered.after_gap, -1) & ~ends
    table["next_observations"] = np.roll(table["observations"], -1, axis=0)
    table["next_observations"][np.flatnonzero(ends | cut)] = np.nan
    table["timesteps"] = _timesteps(begins, ordered)
    account.drop(ends & ~final_state & ~table["terminations"], steps.NO_NEXT_STATE)
    account.drop(cut, "the time column shows that the row after it is missing (see max_gap=)")
    return table, _complete(table, ~final_state & ~cut & (~ends | table["terminations"]), account)


def _episode_beginnings(begins: Array, idle: Array, flagged: Array, identified: bool) -> Array:
    """The rows that begin an episode. `idle` rows have neither action nor reward."""
    opens_idle = bool(idle[begins].mean() > 0.5)
    # An idle row after a flagged one is its final state, unless episodes open with such rows.
    closing = idle & np.roll(flagged, 1) & ~begins & (not opens_idle)
    begins = begins | (np.roll(flagged, 1) & ~closing) | np.roll(closing, 1)
    if not identified and not flagged.any() and begins.sum() == 1:
        begins = begins | (idle if idle[0] else np.roll(idle, 1) if idle[-1] else False)
    return begins


def _on_next_row(role: str, blank: Array, begins: Array, stated: str | None) -> bool:
    """Whether most episodes leave this column blank on their first row, and so give it a row late."""
    ends = np.roll(begins, -1)
    if stated is not None or not (begins & ~ends).any():
        return stated == "next"
    first, last = blank[begins & ~ends].mean() > 0.5, blank[ends & ~begins].mean() > 0.5
    if first and last:
        raise LowDataError(
            f"Episodes leave the {role} blank on both their first and their last row; give {role}_row='same' if "
            "it stands beside the state it was taken in, or 'next' if beside the state it led to."
        )
    return bool(first)


def _timesteps(begins: Array, ordered: Order) -> Array:
    """Each row's step. A counter shows the steps that are missing."""
    place = steps.positions(begins)
    if ordered.counter is None:
        return place
    rows, counter = np.arange(len(begins)), ordered.counter
    if (counter == -1).all():
        return np.full(len(begins), -1)  # our own mark for unknown steps
    if not ordered.after_gap.any():
        return place
    timed = np.maximum.accumulate(np.where(np.isnan(counter) & ~begins, 0, rows))
    counter = counter[timed] + rows - timed
    origin = counter[rows - place]
    return np.where(np.isnan(counter - origin), place, counter - origin).astype(np.int64)


def _complete(table: dict[str, Array], wanted: Array, account: steps.Account) -> Array:
    """The wanted rows that lack nothing. A terminated row needs no next state."""
    repeated = table["terminations"] & _blank(table["next_observations"])
    if repeated.any():
        table["next_observations"][repeated] = table["observations"][repeated]
    for name, word in (
        ("observations", "state"),
        ("actions", "action"),
        ("rewards", "reward"),
        ("next_observations", "next state"),
    ):
        lacking = wanted & _blank(table[name])
        account.drop(lacking, f"the {word} is missing")
        wanted = wanted & ~lacking
    account.repeated_states(repeated & wanted)
    table["truncations"] = table["truncations"] | (wanted & ~np.roll(wanted, -1) & ~table["terminations"])
    return wanted


def _rows_of(table: dict[str, Array], rows: Rows) -> dict[str, Array]:
    """Some rows of blocks that lie column by column, taken so."""
    return {
        name: block[rows] if isinstance(rows, slice) else block.T.take(rows, axis=-1).T for name, block in table.items()
    }


def _blank(block: Array) -> Array:
    return np.asarray(np.isnan(block.T).any(axis=0))


def _infos(cells: Cells, roles: dict[str, list[str]]) -> dict[str, Array]:
    """Every other named column: numbers or text, masked where blank."""
    used = {name for role, names in roles.items() for name in names if role not in ("episode", "time")}
    infos: dict[str, Array] = {}
    column: Any
    for name in cells.frame.columns.drop_duplicates(keep=False):
        if name and name not in used and not name.startswith("Unnamed: "):
            if cells.holds_arrays(name):
                column, gaps = cells.frame[name].to_numpy(), cells.frame[name].isna().to_numpy()
            elif (column := cells.plain_numbers(name)) is not None:
                gaps = np.isnan(column)
            else:
                codes, distinct = cells.thinned(name)
                column, gaps = (
                    distinct.text(name).fillna("").to_numpy(object)[codes],
                    distinct.text(name).isna().to_numpy()[codes],
                )
            infos[name] = np.ma.MaskedArray(column, gaps) if gaps.any() else column
    return infos
