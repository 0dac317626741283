"""The order of a table's rows: by subject, then by time."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from lowdata_gym.core import Array, LowDataError
from lowdata_gym.data.formats.steps import Account
from lowdata_gym.data.formats.table import times
from lowdata_gym.data.formats.table.cells import Cells
from lowdata_gym.data.formats.table.options import Options
from lowdata_gym.data.formats.table.roles import OBVIOUS, normal

Rows = Array | slice


@dataclass
class Order:
    """The table's rows in order, and for each in that order how it follows the one before.

    Attributes:
        rows: Positions in the table.
        begins: Whether the row is the first of its subject.
        after_gap: Whether time shows a missing row before it.
        counter: The step number, where time counts steps; else None.
    """

    rows: Rows
    begins: Array
    after_gap: Array
    counter: Array | None = None


def order(cells: Cells, roles: dict[str, list[str]], options: Options, closing: Array, account: Account) -> Order:
    """Order the rows. `closing` marks those with neither action nor reward, which may lack a time."""
    subjects = _subjects(cells, roles["episode"])
    if not roles["time"]:
        rows = _by_subject(subjects)
        return Order(rows, _changes(subjects[rows]), np.zeros(len(subjects), bool))
    name = roles["time"][0]
    ways, dated = times.readings(cells, name, options.dayfirst)
    time = ways[0]
    whole = not dated and not (time > np.floor(time)).any()
    counts = whole and bool(re.fullmatch(OBVIOUS["time"][0], normal(name)))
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
    begins = _changes(subjects[rows])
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
    return Order(rows, begins, waits > most, time[rows] if counts and stride in (1, np.inf) else None)


def refuse_mixed_subjects(cells: Cells, roles: dict[str, list[str]], ordered: Order, joined: Array) -> None:
    """With no episode column, refuse to join rows that differ in a column which could be one.

    Such a column's values recur, and either come in blocks or go with times that are out of order or repeat.
    """
    used, count = {name for names in roles.values() for name in names}, len(joined)
    jumbled = not isinstance(ordered.rows, slice) or ordered.begins.sum() > 1
    for name in cells.frame.columns.drop_duplicates(keep=False):
        if name not in used and not cells.holds_arrays(name):
            codes, distinct = cells.thinned(name)
            changes = _changes(codes[ordered.rows])
            could_be = 2 * len(distinct.frame) <= count and (jumbled or changes.sum() == len(distinct.frame))
            if could_be and (changes & joined).any():
                raise LowDataError(
                    f"No column is obviously the episode, and rows with different {name!r} would be joined; give "
                    f"episode={name!r}, or episode=[] if it does not tell episodes apart."
                )


def _subjects(cells: Cells, names: list[str]) -> Array:
    """A number for each row's subject, in the sorted order of their ids."""
    subjects = np.zeros(len(cells.frame), np.int64)
    if (
        len(names) == 1
        and (given := cells.frame[names[0]]).dtype == np.int64
        and 0 <= given.min() <= given.max() < 2**31
    ):
        return np.asarray(given)
    for name in names:
        codes, distinct = cells.thinned(name)
        ids = distinct.text(name)
        if ids.dropna().str.fullmatch(r"-?\d{1,18}([.,]0*)?").all():
            ids = ids.str.replace(r"[.,]0*$", "", regex=True).astype("int64[pyarrow]")
        ranks, known = pd.factorize(ids, sort=True)
        distinct.refuse(name, pd.Series(ranks < 0, distinct.frame.index), "is blank; give every row its episode")
        subjects = subjects * len(known) + ranks[codes]
    return subjects


def _sorted(cells: Cells, name: str, subjects: Array, time: Array, closing: Array) -> Rows:
    """The order by subject and time. Where each subject's rows are in order, one with no time keeps its place."""
    blank = np.isnan(time)
    if blank.any() or _is_ascending(subjects):
        rows = _by_subject(subjects)
        timed = ~blank[rows] if blank.any() else slice(None)
        who, when = subjects[rows][timed], time[rows][timed]
        if ((when[1:] >= when[:-1]) | (who[1:] > who[:-1])).all():
            return rows
    lost = pd.Series(blank & ~closing, cells.frame.index)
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


def _changes(values: Array) -> Array:
    return np.append(True, values[1:] != values[:-1])
