"""A time column as numbers: as they are, or days for dates."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from lowdata_gym.core import Array
from lowdata_gym.data.formats.table.cells import Cells

_SHORT_DATE = r"(?:^|\s)(?P<first>\d{1,2})(?P<mark>[/.\-])(?P<second>\d{1,2})[/.\-]\d{2,4}"
_NUMBERED = r"^(?P<word>[^\d\s]*)\s*(?P<number>\d+)$"
_EPOCH = pd.Timestamp("1970-01-01", tz="UTC")
_DAY = np.timedelta64(1, "D")


def readings(cells: Cells, name: str, dayfirst: bool | None) -> tuple[list[Array], bool]:
    """Every way to read the column, with NaN for blanks, and whether it holds dates.

    There are two ways where all dates are like 01/02/2024.
    """
    column = cells.frame[name]
    if name in cells.values or pd.api.types.is_numeric_dtype(column):
        return [cells.numbers(name)[:, 0].astype(np.float64, copy=False)], False
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
        return [np.where(column.isna(), np.nan, column.cat.codes)], False
    if pd.api.types.is_datetime64_any_dtype(column):
        return [_days(column)], True
    if pd.api.types.is_timedelta64_dtype(column):
        return [(column / _DAY).to_numpy()], True
    codes, distinct = cells.thinned(name)
    ways, dated = _typed_readings(distinct, name, dayfirst)
    return [way[codes] for way in ways], dated


def _typed_readings(cells: Cells, name: str, dayfirst: bool | None) -> tuple[list[Array], bool]:
    text = cells.text(name)
    if text.dropna().str.fullmatch(r"[-+]?[\d ]*[.,]?\d*").all():
        return [cells.numbers(name)[:, 0]], False
    numbered = text.dropna().str.extract(_NUMBERED)  # such as "visit 3"
    if numbered["word"].notna().all() and numbered["word"].str.lower().nunique() == 1:
        return [numbered["number"].astype(float).reindex(text.index).to_numpy()], False
    short = text.str.extract(_SHORT_DATE).dropna()
    is_short = text.index.isin(short.index)
    ways = []
    for first in _day_orders(cells, name, short, dayfirst):
        days = np.empty(len(text))
        days[is_short] = _days(text[is_short].astype(object), first)
        # With dayfirst=True, pandas may read 2024-01-05 as the first of May.
        days[~is_short] = _days(text[~is_short].astype(object))
        unread = np.isnan(days) & text.notna()
        cells.refuse(name, unread, "is neither a number nor a date; if it is a label, give the order with values=")
        ways.append(days)
    return ways, True


def _day_orders(cells: Cells, name: str, short: Any, stated: bool | None) -> list[bool]:
    """Whether the day is first in dates like 01/02/2024: each answer that all of them allow."""
    # To pandas, dayfirst= is only a hint: it turns round any one date that does not fit, without a word.
    day_first = short["first"].astype(int) > 12
    month_first = short["second"].astype(int) > 12
    if stated is not None:
        cells.refuse(name, month_first if stated else day_first, f"does not fit dayfirst={stated}")
        return [stated]
    if day_first.any():
        cells.refuse(name, month_first, "has the month first, where other dates have the day first")
        return [True]
    if month_first.any():
        return [False]
    return [True] if (short["mark"] == ".").all() else [True, False]


def _days(column: Any, dayfirst: bool = False) -> Array:
    """Dates, or their text, as days since 1970; NaN for anything else."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        dates = pd.to_datetime(column, format="mixed", dayfirst=dayfirst, utc=True, errors="coerce")
    dates = dates.where(dates.dt.year > 1)  # pandas puts "May" and "1st" in the year 1
    return np.asarray((dates - _EPOCH) / _DAY, np.float64)
