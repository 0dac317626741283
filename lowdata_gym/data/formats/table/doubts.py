"""Questions for a table that could be read in two ways, where a guess would chain or reorder rows."""

import re

import numpy as np
import pandas as pd

from lowdata_gym.core import Array, LowDataError
from lowdata_gym.data.formats.steps import Account, positions
from lowdata_gym.data.formats.table.cells import Cells
from lowdata_gym.data.formats.table.options import Options
from lowdata_gym.data.formats.table.order import Order, changes
from lowdata_gym.data.formats.table.roles import COUNTER, STATE, Roles, normal

_ENDING = (
    "(.*_)?(termin.*|dones?|trunc.*|time_?outs?|dead|died|death|deceased|end(ed)?|last|finished|absorbing|game_over"
    "|drop(ped)?_?out|censored|withdr.wn?)(_.*)?"
)
_CHANCE = 0.01  # a column that is true only on last rows is no accident, if so few would be
_SUMMARY = r"(grand_)?(totals?|sums?|means?|averages?)([\W_].*)?"
_PEEKED = 10_000
_FOOTER = 5  # rows, in which to look for totals
_ROUNDING = 0.05  # of a total as a sheet shows it


def are_subjects(cells: Cells, roles: Roles, options: Options, has_idle_row: bool) -> bool:
    """Whether rows with no next state are each a subject, as an id shows. Raises where nothing shows either way."""
    stepping = options.last_visit or options.action_row or options.reward_row or options.episode == []
    if stepping or has_idle_row or roles["terminations"] or roles["truncations"]:
        return False
    parts = cells.frame[:_PEEKED], cells.frame  # a repeat mostly shows in the first rows
    if roles["episode"] and any(part.duplicated(roles["episode"]).any() for part in parts):
        return False
    counts_steps = roles["time"] and (options.time or re.fullmatch(COUNTER, normal(roles["time"][0])))
    named_as_states = all(re.fullmatch(STATE, normal(name)) for name in roles["observations"])
    if roles["episode"] and (options.episode or normal(roles["episode"][0]) != "id"):
        return True
    if counts_steps or (named_as_states and not roles["episode"]):
        return False
    if roles["episode"] and not named_as_states:
        return True
    raise LowDataError(
        "Nothing shows whether each row leads on to the next. Give one_step=True if each is a subject with one "
        "decision, episode= if a column tells subjects apart, or episode=[] if all are the steps of one."
    )


def refuse_totals(cells: Cells, roles: Roles) -> None:
    """Refuse a row near the end that is called a total or a mean, or has no id, if its outcome is theirs above."""
    for heading, footer in cells.frame.tail(_FOOTER).select_dtypes(exclude="number").items():
        for row, cell in footer.items():
            if isinstance(cell, str) and re.fullmatch(_SUMMARY, normal(cell)):
                is_label = (cells.frame[[heading]].astype(str) == cell).sum().sum() > 1
                if not is_label:
                    _refuse_total(cells, roles, row)
    if any(cells.frame[name].tail(1).isna().all() for name in roles["episode"]):
        _refuse_total(cells, roles, cells.frame.index[-1])


def _refuse_total(cells: Cells, roles: Roles, row: int) -> None:
    for name in roles["rewards"] + roles["costs"]:
        outcomes = pd.Series(cells.numbers(name)[:, 0], cells.frame.index)
        above = outcomes[outcomes.index < row]
        if len(above) > 1 and np.isclose(outcomes[row], [above.sum(), above.mean()], rtol=_ROUNDING).any():
            raise LowDataError(f"Row {row} holds the total or mean of {name!r} in the rows above; remove it.")


def refuse_mixed_subjects(cells: Cells, roles: Roles, ordered: Order, joined: Array) -> None:
    """With no episode column, refuse to join rows that differ in a column which could be one.

    Such a column's values recur, and either come in blocks or go with times that are out of order or repeat.
    """
    jumbled = not isinstance(ordered.rows, slice) or ordered.begins.sum() > 1
    for name in _unused(cells, roles):
        codes, distinct = cells.thinned(name)
        differs = changes(codes[ordered.rows])
        could_be = 2 * len(distinct.frame) <= len(joined) and (jumbled or differs.sum() == len(distinct.frame))
        if could_be and (differs & joined).any():
            raise LowDataError(
                f"No column is obviously the episode, and rows with different {name!r} would be joined; give "
                f"episode={name!r}, or episode=[] if it does not tell episodes apart."
            )


def refuse_unnamed_time(cells: Cells, roles: Roles, ordered: Order) -> None:
    """With no time column, refuse the file's order if another column numbers each subject's rows differently."""
    subject = ordered.begins.cumsum()
    longest = positions(ordered.begins).max() + 1
    for name in (*_unused(cells, roles), *roles["observations"]):
        column = cells.plain_numbers(name)
        if column is None or not 0 <= column.min() <= 1 or column.max() - column.min() != longest - 1:
            continue
        column = column[ordered.rows]
        numbers_rows = not pd.DataFrame({"subject": subject, "number": column}).duplicated().any()
        is_counter = numbers_rows and not (column % 1).any() and (name not in roles["observations"] or subject[-1] > 5)
        if is_counter and ((np.diff(column) < 0) & ~ordered.begins[1:]).any():
            raise LowDataError(
                f"{name!r} numbers each subject's rows, in another order than the file's; give time={name!r} to sort "
                "by it, or time=[] to keep the file's."
            )


def refuse_unused_end_flags(cells: Cells, roles: Roles, options: Options, ends: Array, account: Account) -> None:
    """Ask about a column of true and false that is named as an end, or that is true only on last rows."""
    for name in _unused(cells, roles):
        if (flags := cells.flags_if_any(name)) is None:
            continue
        only_at_ends = not (flags & ~ends).any() and ends.mean() ** flags.sum() < _CHANCE
        if not (only_at_ends or re.fullmatch(_ENDING, normal(name))):
            continue
        if roles["terminations"] or options.terminations is not None or options.last_visit or options.dropouts:
            account.note(f"{name!r} looks like an end flag, and is not used; see terminations= and truncations=.")
        else:
            raise LowDataError(
                f"{name!r} looks like an end flag. Give terminations={name!r} if it marks an end for good, "
                "truncations= or dropouts= if the episode was only cut, or terminations=[] to leave it out."
            )


def _unused(cells: Cells, roles: Roles) -> list[str]:
    used = {name for names in roles.values() for name in names}
    names = cells.frame.columns.drop_duplicates(keep=False)
    return [name for name in names if name not in used and not cells.holds_arrays(name)]
