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


@dataclass
class Order:
    """The table's rows in order, and for each in that order how it follows the one before.

    Attributes:
        rows: Positions in the table.
        begins: Whether the row is the first of its subject.
        after_gap: Whether time shows a missing row before it.
        counter: The step number, where time counts steps; else None.
    """

    rows: Array
    begins: Array
    after_gap: Array
    counter: Array | None = None


def order(
    cells: Cells, roles: dict[str, list[str]], options: Options, closing: Array, account: Account
) -> Order:
    """Order the rows. `closing` marks those with neither action nor reward, which may lack a time."""
    subjects = _subjects(cells, roles["episode"])
    if not roles["time"]:
        rows = np.argsort(subjects, kind="stable")
        return Order(rows, _changes(subjects[rows]), np.zeros(len(rows), bool))
    name = roles["time"][0]
    ways, dated = times.readings(cells, name, options.dayfirst)
    time = ways[0]
    whole = not dated and bool((np.isnan(time) | (time == np.floor(time))).all())
    counts = whole and bool(re.fullmatch(OBVIOUS["time"][0], normal(name)))
    paired = bool(roles["observations"] and not roles["next_observations"])
    if (
        not roles["episode"]
        and whole
        and roles["observations"]
        and pd.Series(time).dropna().duplicated().any()
    ):
        subjects = np.cumsum(np.diff(time, prepend=np.inf) <= 0)
        account.note(f"A new episode begins wherever {name!r} starts again.")
    rows, *others = (_sorted(cells, name, subjects, way, closing) for way in ways)
    if others and (others[0] != rows).any():
        raise LowDataError(
            f"The dates in {name!r}, such as {cells.text(name).dropna().iloc[0]!r}, give another order with the "
            "day first than with the month first; give dayfirst=True or dayfirst=False."
        )
    begins = _changes(subjects[rows])
    waits = np.where(begins, np.nan, np.diff(time[rows], prepend=np.nan))
    if paired and (waits == 0).any():
        pair = sorted(cells.frame.index[rows[np.argmax(waits == 0) - 1 :][:2]])
        raise LowDataError(
            f"Rows {pair[0]} and {pair[1]} have the same {name!r} in one episode, so their order is unknown; remove "
            "one, name the episode's column with episode=, or give time=[] to use the order of the rows."
        )
    counts = counts or (whole and 2 * (waits == 1).sum() > (waits > 0).sum())
    most = (
        options.max_gap
        if options.max_gap is not None
        else np.nanmin(waits[waits > 0], initial=np.inf)
        if counts
        else np.inf
    )
    if paired and most == np.inf and len(np.unique(waits[waits > 0].round(6))) > 1:
        account.note(f"{name!r} is unevenly spaced, and each row counts as one step; see max_gap=.")
    return Order(
        rows,
        begins,
        waits > most,
        time[rows] if counts and most in (1, np.inf) and options.max_gap is None else None,
    )


def _subjects(cells: Cells, names: list[str]) -> Array:
    """A number for each row's subject, in the sorted order of their ids."""
    subjects = np.zeros(len(cells.frame), np.int64)
    for name in names:
        ids = cells.plain_numbers(name)
        if ids is None or np.nanmax(np.abs(ids), initial=0) >= 2**53:
            text = cells.text(name)
            ids = (
                cells.numbers(name)[:, 0] if text.dropna().str.fullmatch(r"\d{1,15}([.,]0*)?").all() else text
            )
        codes, distinct = pd.factorize(ids, sort=True)
        cells.refuse(name, pd.Series(codes < 0, cells.frame.index), "is blank; give every row its episode")
        subjects = subjects * len(distinct) + codes
    return subjects


def _sorted(cells: Cells, name: str, subjects: Array, time: Array, closing: Array) -> Array:
    rows = np.argsort(subjects, kind="stable")
    timed = rows[~np.isnan(time[rows])]
    if ((np.diff(time[timed]) >= 0) | (np.diff(subjects[timed]) > 0)).all():
        return rows  # already in order, so a row with no time keeps its place
    lost = pd.Series(np.isnan(time) & ~closing, cells.frame.index)
    cells.refuse(name, lost, "is blank, and the rows are not in order, so its place is unknown")
    return np.asarray(np.lexsort((time, subjects)))


def _changes(values: Array) -> Array:
    return np.asarray(np.diff(values, prepend=-1) != 0)
