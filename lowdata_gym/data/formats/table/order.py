"""The order of a table's rows: by subject, then by time."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from lowdata_gym.core import Array, LowDataError
from lowdata_gym.data.formats.steps import Account
from lowdata_gym.data.formats.table import times
from lowdata_gym.data.formats.table.cells import MISSING, Cells
from lowdata_gym.data.formats.table.options import Options
from lowdata_gym.data.formats.table.roles import MAYBE_TIME, STEP, Roles, normal
from lowdata_gym.data.formats.table.rows import Rows
from lowdata_gym.data.formats.table.values import is_whole

_LONGEST_NUMBER = 40  # digits of an id; so padded, ids sort as numbers do


@dataclass
class Order:
    """The table's rows in order, and for each in that order how it follows the one before.

    Attributes:
        rows: Positions in the table.
        begins: Whether the row is the first of its subject.
        after_gap: Whether time shows a missing row before it.
        counter: The step number, where time counts steps; else None.
        schedule: The time, where it is a number and no date; else None.
    """

    rows: Rows
    begins: Array
    after_gap: Array
    counter: Array | None = None
    schedule: Array | None = None


def order(cells: Cells, roles: Roles, options: Options, closing: Array, account: Account) -> Order:
    """Order the rows. `closing` marks those with neither action nor reward, which may lack a time."""
    subjects = subjects_of(cells, roles["episode"])
    if roles["time"] and options.time is None and not _is_time(cells, roles["time"][0], subjects):
        roles["time"] = []
    if not roles["time"]:
        rows = _by_subject(subjects)
        return Order(rows, changes(subjects[rows]), np.zeros(len(subjects), bool))
    name = roles["time"][0]
    ways, dated = times.readings(cells, name, options.dayfirst)
    time = ways[0]
    whole = not dated and is_whole(time)
    counts = whole and bool(re.fullmatch(STEP, normal(name)))
    paired = bool(roles["observations"] and not roles["next_observations"])
    if not roles["episode"] and whole and roles["observations"] and pd.Series(time).dropna().duplicated().any():
        subjects = np.cumsum(np.diff(time, prepend=np.inf) <= 0)
        account.note(f"A new episode begins wherever {name!r} starts again.")
    rows, *others = (_sorted(cells, name, subjects, way, closing) for way in ways)
    if others and (np.arange(len(time))[others[0]] != np.arange(len(time))[rows]).any():
        raise LowDataError(
            f"The dates in {name!r}, such as {cells.text(name).dropna().iloc[0]!r}, give another order with the "
            "day first than with the month first; give dayfirst=True or dayfirst=False."
        )
    begins = changes(subjects[rows])
    waits = np.where(begins, np.nan, np.diff(time[rows], prepend=np.nan))
    if paired and (waits == 0).any():
        pair = sorted(cells.frame.index[rows][np.argmax(waits == 0) - 1 :][:2])
        raise LowDataError(
            f"Rows {pair[0]} and {pair[1]} have the same {name!r} in one episode, so their order is unknown; remove "
            "one, name the episode's column with episode=, or give time=[] to use the order of the rows."
        )
    counts = counts or (whole and 2 * (waits == 1).sum() > (waits > 0).sum())
    stride = np.min(waits, initial=np.inf, where=waits > 0) if counts else np.inf
    most = stride if options.max_gap is None else options.max_gap
    if paired and most == np.inf and np.nanmax(waits, initial=0) > 1.0001 * np.nanmin(waits, initial=np.inf):
        account.note(f"{name!r} is unevenly spaced, and each row counts as one step; see max_gap=.")
    schedule = None if dated else time[rows]
    return Order(rows, begins, waits > most, schedule if counts and stride in (1, np.inf) else None, schedule)


def _is_time(cells: Cells, name: str, subjects: Array) -> bool:
    """Whether a column with a name that is often time's is so here. T may be a temperature, and a stage a tumour's."""
    if re.fullmatch(MAYBE_TIME, normal(name)):
        repeats = pd.DataFrame({"subject": subjects, "value": cells.thinned(name)[0]}).duplicated().any()
        return not repeats and not cells.gaps(name).any()
    if normal(name) != "t" or (time := cells.plain_numbers(name)) is None:
        return True
    counts = is_whole(time) and np.nanmin(time) <= 1
    rows = _by_subject(subjects)
    if counts or not ((np.diff(time[rows]) <= 0) & ~changes(subjects[rows])[1:]).any():
        return True
    if name == "T" and not all(map(str.isupper, filter(None, cells.frame.columns))):
        return False
    raise LowDataError(f"The rows are not in the order of {name!r}; give time={name!r} to sort by it, or time=[].")


def subjects_of(cells: Cells, names: list[str]) -> Array:
    """A number for each row's subject, in the sorted order of their ids. Ids are text, so 007 is not 7."""
    if not names:
        return np.zeros(len(cells.frame), np.int64)
    subjects = _ranks(cells, names[0])
    for name in names[1:]:
        ranks = _ranks(cells, name)
        subjects = subjects * (ranks.max() + 1) + ranks
    return subjects


def _ranks(cells: Cells, name: str) -> Array:
    """Each row's place among the sorted ids of one column."""
    codes, distinct = cells.thinned(name)
    ids: Any = distinct.whole_numbers(name)
    if ids is None:
        ids = distinct.text(name, MISSING)
        distinct.refuse(name, ids.isna(), "is blank; give every row its episode")
        _refuse_two_spellings(ids.drop_duplicates(), name)
        if ids.str.isdigit().all():
            ids = ids.str.rjust(_LONGEST_NUMBER, "0") + ids
    return np.asarray(pd.factorize(ids, sort=True)[0][codes])


def _refuse_two_spellings(ids: Any, name: str) -> None:
    """Ann and ann, or 7 and 7.0, may be one subject or two."""
    keys = ids.str.lower().str.replace(r"^(\d+)[.,]0$", r"\1", regex=True)
    if (again := keys.duplicated()).any():
        both = ids[keys == keys[again].iloc[0]]
        raise LowDataError(
            f"Rows {both.index[0]} and {both.index[1]} have {both.iloc[0]!r} and {both.iloc[1]!r} in {name!r}; spell "
            "them alike if they are one subject, or else rename one."
        )


def _sorted(cells: Cells, name: str, subjects: Array, time: Array, closing: Array) -> Rows:
    """The order by subject and time. Where each subject's rows are in order, one with no time keeps its place."""
    blank = np.isnan(time)
    if blank.any() or _is_ascending(subjects):
        rows = _by_subject(subjects)
        timed = ~blank[rows] if blank.any() else slice(None)
        who, when = subjects[rows][timed], time[rows][timed]
        if ((when[1:] >= when[:-1]) | (who[1:] > who[:-1])).all():
            return rows
    lost = blank & ~closing
    cells.refuse(name, lost, "is blank, and the rows are not in order, so its place is unknown")
    ranks, known = pd.factorize(np.where(blank, np.inf, time), sort=True)
    # With the position as its last digit, one plain sort of whole numbers is stable, and many times faster.
    if (int(subjects.max()) + 1) * len(known) * len(time) < 2**63:
        return np.asarray(np.sort((subjects * len(known) + ranks) * len(time) + np.arange(len(time))) % len(time))
    return np.asarray(np.lexsort((ranks, subjects)))


def _by_subject(subjects: Array) -> Rows:
    return slice(None) if _is_ascending(subjects) else np.argsort(subjects, kind="stable")


def _is_ascending(values: Array) -> bool:
    return bool((values[1:] >= values[:-1]).all())


def changes(values: Array) -> Array:
    """The rows whose value is not the one before."""
    return np.append(True, values[1:] != values[:-1])
