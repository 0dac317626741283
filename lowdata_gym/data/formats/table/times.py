"""A time column as numbers: as they are, or days for dates."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from lowdata_gym.core import Array
from lowdata_gym.data.formats.table.cells import Cells

_SHORT_DATE = r"^(?P<first>\d{1,2})(?P<mark>[/.\-])(?P<second>\d{1,2})[/.\-]\d{2,4}"
_NUMBERED = r"^(?P<word>[^\d\s]*)\s*(?P<number>\d+)$"


def readings(cells: Cells, name: str, dayfirst: bool | None) -> tuple[list[Array], bool]:
    """Every way to read the column, with NaN for blanks, and whether it holds dates.

    There are two ways where all dates are like 01/02/2024.
    """
    if name in cells.values or pd.api.types.is_numeric_dtype(cells.frame[name]):
        return [cells.numbers(name)[:, 0].astype(np.float64)], False
    if getattr((column := cells.frame[name]).dtype, "ordered", False):
        return [np.where(column.isna(), np.nan, column.cat.codes)], False
    if pd.api.types.is_datetime64_any_dtype(column):
        return [_days(pd.to_datetime(column, utc=True))], True
    if pd.api.types.is_timedelta64_dtype(column):
        return [(column / pd.Timedelta(days=1)).to_numpy()], True
    codes, distinct = cells.thinned(name)
    ways, dated = _typed_readings(distinct, name, dayfirst)
    return [way[codes] for way in ways], dated


def _typed_readings(cells: Cells, name: str, dayfirst: bool | None) -> tuple[list[Array], bool]:
    text = cells.text(name)
    if text.dropna().str.fullmatch(r"[-+]?[\d ]*[.,]?\d*").all():
        return [cells.numbers(name)[:, 0]], False
    if (numbered := text.dropna().str.extract(_NUMBERED))["word"].str.lower().nunique(dropna=False) == 1 and numbered[
        "word"
    ].notna().all():
        return [numbered["number"].astype(float).reindex(text.index).to_numpy()], False  # such as "visit 3"
    dates = pd.to_datetime(text.astype(object), format="ISO8601", utc=True, errors="coerce")
    rest = text[dates.isna() & text.notna()]
    ways = []
    for first in _day_orders(cells, name, rest) if dayfirst is None else [dayfirst]:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", UserWarning)
            others = pd.to_datetime(rest.astype(object), format="mixed", dayfirst=first, utc=True, errors="coerce")
        cells.refuse(
            name, others.isna(), "is neither a number nor a date; if it is a label, give the order with values="
        )
        days = _days(dates)
        days[text.index.get_indexer(rest.index)] = _days(others)
        ways.append(days)
    return ways, True


def _day_orders(cells: Cells, name: str, text: Any) -> list[bool]:
    parts = text.str.extract(_SHORT_DATE).dropna()
    if parts.empty:
        return [False]
    day_first, month_first = (parts[part].astype(int) > 12 for part in ("first", "second"))
    if day_first.any():
        cells.refuse(name, month_first, "has the month first, where other dates have the day first")
    if day_first.any() or month_first.any():
        return [bool(day_first.any())]
    return [True] if (parts["mark"] == ".").all() else [True, False]


def _days(dates: Any) -> Array:
    return np.array((dates - pd.Timestamp(0, tz="UTC")) / pd.Timedelta(days=1), np.float64)
