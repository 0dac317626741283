"""What a column's cells mean: numbers, vectors, labels or flags, however they were typed."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from lowdata_gym.core import Array, LowDataError
from lowdata_gym.core.names import label_key
from lowdata_gym.data.formats.table import numerals

TEXT = pd.ArrowDtype(pa.string())
# These are not given to read_csv as na_values=, because any of them may be a declared label or an id.
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "-", "--", "—", "?", ".", "missing")
_PEEKED = 1000
_MOST_SPELLINGS = 8  # of true, false and blank
_NO_NUMBER = "is not a number; if it is a label, give the numbers with values="


class Cells:
    """The columns of a table, read with its decimal mark. Errors give the row and the column.

    Attributes:
        values: For some columns, the number that the user gave each label.
    """

    def __init__(self, frame: Any, decimal: str | None, values: Mapping[str, Mapping[str, float]]) -> None:
        self.frame = frame
        self.values = values
        self._decimal = decimal
        self._thinned: dict[str, tuple[Array, Cells]] = {}

    def thinned(self, name: str) -> tuple[Array, Cells]:
        """Which distinct cell each row has, and those cells alone, each on the first row that has it.

        Text is slow to interpret, and names, dates and labels recur.
        """
        if name not in self._thinned:
            codes, distinct = _factorized(self.frame[name])
            self._thinned[name] = codes, Cells(distinct.to_frame(), self._decimal, self.values)
        return self._thinned[name]

    def keep(self, rows: Array) -> None:
        """Leave out all but the rows of a mask."""
        if not rows.all():
            self.frame = self.frame[rows]
            self._thinned = {}

    def text(self, name: str, meant: Collection[str] = ()) -> Any:
        """A column as trimmed text, with None for a missing value. A mark such as NA is one, unless it is `meant`."""
        column = self.frame[name]
        text = column.astype(str).where(column.notna()).astype(TEXT)
        if pd.api.types.is_float_dtype(column):
            text = text.str.removesuffix(".0")
        if text.str.contains(r"[^ !#-~]|^ | $|  ").any():  # most columns are plain ASCII with single spaces
            text = text.str.normalize("NFKC").str.replace(r"[\s\x00-\x1f\x{200b}\x{feff}]+", " ", regex=True)
            text = text.str.strip().str.strip('"')
        return text.mask(text.str.lower().isin(set(MISSING) - {label.strip().lower() for label in meant if label}))

    def missing_marks(self, name: str) -> list[str]:
        """The cells of a column, other than blanks, that are taken to say that a value is missing."""
        distinct = self.thinned(name)[1]
        return list(distinct.text(name, MISSING)[distinct.text(name).isna()].dropna())

    def gaps(self, name: str) -> Array:
        """The rows on which a column has no value."""
        if pd.api.types.is_numeric_dtype(self.frame[name]) or self.holds_arrays(name):
            return np.asarray(self.frame[name].isna())
        codes, distinct = self.thinned(name)
        return np.asarray(distinct.text(name, self.values.get(name, ())).isna().to_numpy(bool)[codes])

    def whole_numbers(self, name: str) -> Array | None:
        """A column of whole numbers, all written plainly or all as 7.0; None for any other."""
        column = self.frame[name]
        if pd.api.types.is_integer_dtype(column) and not column.hasnans:
            return np.asarray(column)
        text = column.astype(str).astype(TEXT)
        for form in (r"0|[1-9]\d{0,14}", r"(0|[1-9]\d{0,14})\.0"):
            if text.str.fullmatch(f"(?:{form})").fillna(False).all():
                return np.asarray(text.astype("double[pyarrow]"), np.int64)
        return None

    def as_it_is(self, name: str, rows: Any) -> tuple[Array, Array]:
        """On some rows, a column's numbers, arrays or text, and its gaps."""
        if (plain := self.plain_numbers(name)) is not None:
            plain = plain[rows]
            return plain, np.isnan(plain)
        if self.holds_arrays(name) or pd.api.types.is_numeric_dtype(self.frame[name]):
            return self.frame[name].to_numpy()[rows], self.gaps(name)[rows]
        codes, distinct = self.thinned(name)
        codes = codes[rows]
        if (numbers := distinct.whole_numbers(name)) is not None:
            return numbers.astype(np.float64)[codes], np.zeros(len(codes), bool)
        text = distinct.text(name)
        return text.fillna("").to_numpy(object)[codes], text.isna().to_numpy(bool)[codes]

    def fill_within(self, subjects: Array, names: list[str]) -> None:
        """Give every row of a subject the one value that the subject has in each of some columns."""
        for name in names:
            codes = self.labels(name)[0]
            rows = pd.Series(np.arange(len(codes)))
            holders = rows.where(~np.isnan(codes)).groupby(subjects).transform("first").fillna(rows).to_numpy(np.int64)
            differs = ~np.isnan(codes) & (codes != codes[holders])
            self.refuse(name, differs, "is not the subject's first value, so not constant")
            self.frame = self.frame.copy(deep=False)
            self.frame[name] = self.frame[name].iloc[holders].set_axis(self.frame.index)
            del self._thinned[name]

    def plain_numbers(self, name: str) -> Array | None:
        """A column that needs no interpreting, with NaN for blanks; None for any other."""
        column = self.frame[name]
        if not pd.api.types.is_numeric_dtype(column) or name in self.values:
            return None
        if column.dtype in (np.float32, np.float64):
            return np.asarray(column)
        return np.asarray(column.to_numpy(np.float64, na_value=np.nan))

    def holds_arrays(self, name: str) -> bool:
        """Whether a DataFrame's column has a list or an array in each cell."""
        column = self.frame[name]
        return column.dtype == object and isinstance(next(iter(column.dropna()), None), list | tuple | np.ndarray)

    def numbers(self, name: str) -> Array:
        """A column of numbers or of vectors, as shape (n, d) with NaN for missing values."""
        block = self._numbers(name)
        if np.isinf(block).any():
            self.refuse(name, np.isinf(block).any(axis=1), "is infinite; correct it, or leave it blank")
        return block

    def _numbers(self, name: str) -> Array:
        if (plain := self.plain_numbers(name)) is not None:
            return plain[:, None]
        if name in self.values:
            codes = self.labels(name, list(self.values[name]))[0]
            return np.asarray(pd.Series(codes).map(dict(enumerate(self.values[name].values()))))[:, None]
        if self.holds_arrays(name):
            known = self.frame[name].dropna()
            return self._block(name, known.map(np.size), np.concatenate([np.ravel(cell) for cell in known]))
        codes, distinct = self.thinned(name)
        return np.asarray(distinct._typed_numbers(name)[codes])

    def _typed_numbers(self, name: str) -> Array:
        # `text` makes a raised digit a plain one, and 10² is not 102.
        self.refuse(name, self.frame[name].astype(str).str.contains("[¹²³⁰⁴-⁹₀-₉]"), _NO_NUMBER)
        text = numerals.plain(self.text(name).str.lower())
        if numerals.are_vectors(text):
            entries = numerals.entries(text)
            sizes = entries.groupby(level=0).size()
            return self._block(name, sizes, self._parsed(name, entries))
        text = numerals.unspaced(text)
        mark = numerals.decimal_mark(text) or self._decimal
        if mark is None:
            unclear = numerals.in_thousands(text, ",")
            self.refuse(name, unclear, "could have a decimal or a thousands comma; give decimal=',' or decimal='.'")
        return self._block(name, pd.Series(1, text.index), self._parsed(name, numerals.with_points(text, mark or ".")))

    def is_labels(self, name: str) -> bool:
        """Whether a column holds words. If most of it is numbers, the rest are mistakes and not labels."""
        if pd.api.types.is_numeric_dtype(self.frame[name]) or self.holds_arrays(name) or name in self.values:
            return False
        codes, distinct = self.thinned(name)
        votes = numerals.look_numeric(distinct.text(name).str.lower()).map({True: -1, False: 1}).fillna(0)
        return bool(np.bincount(codes) @ votes.to_numpy(float) > 0)

    def labels(self, name: str, declared: list[str] | None = None) -> tuple[Array, list[str]]:
        """Each cell's number among the labels, NaN if missing, and the labels. See `label_key`."""
        codes, distinct = self.thinned(name)
        text = distinct.text(name, declared or ())
        labels = declared or spelt_once(sorted(text.dropna(), key=lambda label: (-len(label), label)))
        places = {label_key(label): place for place, label in enumerate(labels)}
        numbers = text.map(label_key, na_action="ignore").map(places).astype(float)
        distinct.refuse(name, numbers.isna() & text.notna(), undeclared(labels))
        return numbers.to_numpy()[codes], labels

    def flags(self, name: str) -> Array:
        """A column of true and false, in which a blank is false."""
        values = np.nan_to_num(self.numbers(name)[:, 0])
        self.refuse(name, (values != 0) & (values != 1), "is neither true nor false")
        return np.asarray(values == 1)

    def flags_if_any(self, name: str) -> Array | None:
        """`flags`, if a column holds nothing else, and some are true and some not; otherwise None."""
        plain = self.plain_numbers(name)
        if plain is None and len(self.thinned(name)[1].frame) > _MOST_SPELLINGS:
            return None
        try:
            flags = self.flags(name)
        except LowDataError:
            return None
        return flags if flags.any() and not flags.all() else None

    def refuse(self, name: str, wrong: Any, why: str) -> None:
        """Raise for the first row that a boolean Series, or a mask of all rows, marks."""
        if wrong.any():
            rows = wrong.index if isinstance(wrong, pd.Series) else self.frame.index
            row = rows[np.asarray(wrong, bool).argmax()]
            cell = self.frame[name].loc[row]
            shown = "the cell" if pd.isna(cell) is True else repr(str(cell)[:60])
            raise LowDataError(f"Row {row}, column {name!r}: {shown} {why}.")

    def _parsed(self, name: str, text: Any) -> Array:
        self.refuse(name, ~text.str.fullmatch(f"(?:{numerals.NUMBER})"), _NO_NUMBER)
        return np.asarray(text.astype(np.float64))

    def _block(self, name: str, sizes: Any, values: Array) -> Array:
        width = int(sizes.mode().iloc[0]) if len(sizes) else 1
        self.refuse(name, sizes != width, f"does not have {width} numbers as the other rows do")
        block = np.full((len(self.frame), width), np.nan, np.float32 if values.dtype == np.float32 else np.float64)
        block[self.frame.index.get_indexer(sizes.index)] = values.reshape(-1, width)
        return block


def spelt_once(labels: Iterable[str]) -> list[str]:
    """Labels in alphabetical order, each in the last of its spellings."""
    spellings = {label_key(label): label for label in labels}
    return [spellings[key] for key in sorted(spellings)]


def undeclared(labels: list[str]) -> str:
    """What is wrong with a cell that holds none of `labels`."""
    return f"is not among the declared labels {', '.join(labels[:20])}"


def _factorized(column: Any) -> tuple[Array, Any]:
    """Each row's number among the distinct cells, and those cells, each on the first row that has it."""
    lengths = None
    # Ids come in runs, and comparing neighbours is faster than hashing them all.
    if column.dtype == TEXT and column[:_PEEKED].nunique() < _PEEKED // 2:
        differs = (column.array[1:] != column.array[:-1]).fillna(True)
        starts = np.append(True, differs)
        lengths = np.diff(np.flatnonzero(starts), append=len(column))
        column = column[starts]
    codes, distinct = column.factorize(use_na_sentinel=False)
    first_rows = np.zeros(len(distinct), np.int64)
    first_rows[codes[::-1]] = np.arange(len(codes))[::-1]
    return codes if lengths is None else codes.repeat(lengths), column.iloc[first_rows]
