"""What a column's cells mean: numbers, vectors, labels or flags, however they were typed."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from lowdata_gym.core import Array, LowDataError
from lowdata_gym.core.names import label_key

TEXT = pd.ArrowDtype(pa.string())
MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "<na>", "nat", "-", "--", "—", "?", ".", "missing")
_WORDS = {"true": "1", "yes": "1", "y": "1", "t": "1", "false": "0", "no": "0", "n": "0", "f": "0"}
NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)"
_PEEKED = 1000
_MOST_SPELLINGS = 8  # of true, false and blank
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+"
_VECTOR = rf"(array|tensor)?[\[(].*|{NUMBER}([ ;|]+{NUMBER})+"
_WRAPPING = r",?\s*dtype=[\w.]+|np\.\w+\(|array\(|tensor\(|[\[\]()]"


class Cells:
    """The columns of a table, read with its decimal mark. Errors give the row and the column.

    Attributes:
        values: For some columns, the number that the user gave each label.
    """

    def __init__(self, frame: Any, decimal: str | None, values: Mapping[str, Mapping[str, float]]) -> None:
        self.frame, self._decimal, self.values = frame, decimal, values
        self._thinned: dict[str, tuple[Array, Cells]] = {}

    def thinned(self, name: str) -> tuple[Array, "Cells"]:
        """Which distinct cell each row has, and those cells alone, each on the first row that has it.

        Text is slow to interpret, and names, dates and labels recur.
        """
        if name not in self._thinned:
            column, runs = self.frame[name], np.arange(len(self.frame))
            if column.dtype == TEXT and column[:_PEEKED].nunique() < _PEEKED // 2:  # an id, on runs of rows
                runs = np.flatnonzero(np.append(True, (column.array[1:] != column.array[:-1]).fillna(True)))
                column = column.iloc[runs]
            codes, distinct = column.factorize(use_na_sentinel=False)
            first = np.zeros(len(distinct), np.int64)
            first[codes[::-1]] = runs[::-1]
            if len(runs) < len(self.frame):
                codes = codes.repeat(np.diff(runs, append=len(self.frame)))
            self._thinned[name] = codes, Cells(self.frame[[name]].iloc[first], self._decimal, self.values)
        return self._thinned[name]

    def keep(self, rows: Array) -> None:
        """Leave out all but the rows of a mask."""
        if not rows.all():
            self.frame, self._thinned = self.frame[rows], {}

    def ends(self) -> "Cells":
        """The first row and the last."""
        return Cells(self.frame.iloc[[0, -1]], self._decimal, self.values)

    def text(self, name: str, meant: Collection[str] = ()) -> Any:
        """A column as trimmed text, with None for a missing value. A mark such as NA is one, unless it is `meant`."""
        column = self.frame[name]
        text = column.astype(str).where(column.notna()).astype(TEXT)
        if pd.api.types.is_float_dtype(column):
            text = text.str.removesuffix(".0")
        if text.str.contains(r"[^!#-~]").any():  # most columns are plain already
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
                return np.asarray(pc.cast(pa.array(text), pa.float64())).astype(np.int64)
        return None

    def as_it_is(self, name: str, rows: Any) -> tuple[Array, Array]:
        """On some rows, a column's numbers, arrays or text, and its gaps."""
        if self.holds_arrays(name) or pd.api.types.is_numeric_dtype(self.frame[name]):
            plain = self.plain_numbers(name)
            return (self.frame[name].to_numpy() if plain is None else plain)[rows], self.gaps(name)[rows]
        codes, distinct = self.thinned(name)
        codes = codes[rows]
        if (numbers := distinct.whole_numbers(name)) is not None:
            return numbers.astype(np.float64)[codes], np.zeros(len(codes), bool)
        text = distinct.text(name)
        return text.fillna("").to_numpy(object)[codes], text.isna().to_numpy(bool)[codes]

    def fill_within(self, subjects: Array, names: list[str]) -> None:
        """Give every row of a subject the one value that the subject has in each of some columns."""
        for name in names:
            codes, distinct = self.thinned(name)
            keys = pd.factorize(distinct.text(name).map(label_key, na_action="ignore"))[0][codes]
            holders = pd.Series(np.where(keys < 0, np.nan, np.arange(len(keys)))).groupby(subjects).transform("first")
            holders = holders.fillna(pd.Series(np.arange(len(keys)))).to_numpy(np.int64)
            self.refuse(
                name, (keys >= 0) & (keys != keys[holders]), "is not the subject's first value, so not constant"
            )
            self.frame = self.frame.copy(deep=False)
            self.frame[name] = self.frame[name].iloc[holders].set_axis(self.frame.index)
            del self._thinned[name]

    def plain_numbers(self, name: str) -> Array | None:
        """A column that needs no interpreting, with NaN for blanks; None for any other."""
        column = self.frame[name]
        if not pd.api.types.is_numeric_dtype(column) or name in self.values:
            return None
        return np.asarray(column.to_numpy(np.float32 if column.dtype == np.float32 else np.float64, na_value=np.nan))

    def holds_arrays(self, name: str) -> bool:
        """Whether a DataFrame's column has a list or an array in each cell."""
        column = self.frame[name]
        return column.dtype == object and isinstance(next(iter(column.dropna()), None), list | tuple | np.ndarray)

    def numbers(self, name: str) -> Array:
        """A column of numbers or of vectors, as shape (n, d) with NaN for missing values."""
        block = self._numbers(name)
        self.refuse(name, np.isinf(block.T).any(axis=0), "is infinite; correct it, or leave it blank")
        return block

    def _numbers(self, name: str) -> Array:
        if (plain := self.plain_numbers(name)) is not None:
            return plain[:, None]
        if name in self.values:
            codes = self.labels(name, list(self.values[name]))[0]
            return np.append(list(self.values[name].values()), np.nan)[np.nan_to_num(codes, nan=-1).astype(int), None]
        if self.holds_arrays(name):
            known = self.frame[name].dropna()
            return self._block(name, known.map(np.size), np.concatenate([np.ravel(cell) for cell in known]))
        codes, distinct = self.thinned(name)
        return np.asarray(distinct._typed_numbers(name)[codes])

    def _typed_numbers(self, name: str) -> Array:
        text = self.text(name).str.lower().str.replace("−", "-").dropna()
        text = text[text != "none"]
        text = text.mask(text.isin(list(_WORDS)), text.map(_WORDS).astype(TEXT))
        spaced = text.str.fullmatch(_GROUPED.format(" ") + r"([.,]\d+)?")
        if (text.str.fullmatch(_VECTOR) & ~spaced).mean() > 0.5 if len(text) else False:
            parts = text.str.replace(_WRAPPING, " ", regex=True).str.replace(r"[\s,;|]+", " ", regex=True)
            parts = parts.str.replace("true", "1").str.replace("false", "0").str.strip().str.split(" ")
            return self._block(name, parts.list.len(), self._parsed(name, parts.explode()))
        return self._block(name, pd.Series(1, text.index), self._parsed(name, self._with_points(name, text)))

    def is_labels(self, name: str) -> bool:
        """Whether a column holds words. If most of it is numbers, the rest are mistakes and not labels."""
        if pd.api.types.is_numeric_dtype(self.frame[name]) or self.holds_arrays(name) or name in self.values:
            return False
        codes, distinct = self.thinned(name)
        text = distinct.text(name).str.lower()
        numeric = text.str.fullmatch(rf"[-+−]?[\d., \x{{a0}}']*\d[.,]?(e[-+]?\d+)?|true|false|{_VECTOR}")
        return bool(np.bincount(codes) @ numeric.map({True: -1, False: 1}).fillna(0).to_numpy(float) > 0)

    def labels(self, name: str, declared: list[str] | None = None) -> tuple[Array, list[str]]:
        """Each cell's number among the labels, NaN if missing, and the labels. See `label_key`."""
        codes, distinct = self.thinned(name)
        text = distinct.text(name, declared or ())
        spellings = {label_key(label): label for label in sorted(text.dropna(), key=lambda x: (-len(x), x))}
        labels = declared or [spellings[key] for key in sorted(spellings)]
        numbers = (
            text.map(label_key, na_action="ignore")
            .map({label_key(label): i for i, label in enumerate(labels)})
            .astype(float)
        )
        distinct.refuse(
            name, numbers.isna() & text.notna(), f"is not among the declared labels {', '.join(labels[:20])}"
        )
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
            row = (wrong if isinstance(wrong, pd.Series) else self.frame).index[np.asarray(wrong, bool).argmax()]
            cell = self.frame[name].loc[row]
            raise LowDataError(
                f"Row {row}, column {name!r}: {'the cell' if pd.isna(cell) is True else repr(str(cell)[:60])} {why}."
            )

    def _parsed(self, name: str, text: Any) -> Array:
        self.refuse(
            name,
            ~text.str.fullmatch(f"(?:{NUMBER})"),
            "is not a number; if it is a label, give the numbers with values=",
        )
        return np.asarray(pc.cast(pa.array(text.str.lstrip("+")), pa.float64()))

    def _block(self, name: str, sizes: Any, values: Array) -> Array:
        width = int(sizes.mode().iloc[0]) if len(sizes) else 1
        self.refuse(name, sizes != width, f"does not have {width} numbers as the other rows do")
        block = np.full((len(self.frame), width), np.nan, np.float32 if values.dtype == np.float32 else np.float64)
        block[self.frame.index.get_indexer(sizes.index)] = values.reshape(-1, width)
        return block

    def _with_points(self, name: str, text: Any) -> Any:
        """Numbers with a decimal point and no grouping."""
        text = text.str.replace(r"[ \x{a0}\x{202f}'’]", "", regex=True)
        mark = decimal_mark(text) or self._decimal
        if mark is None:
            grouped = text.str.fullmatch(_GROUPED.format(","))
            self.refuse(name, grouped, "could have a decimal or a thousands comma; give decimal=',' or decimal='.'")
        other = "." if mark == "," else ","
        grouped = text.str.fullmatch(_GROUPED.format(other) + rf"(\{mark or '.'}\d*)?")
        return text.mask(grouped, text.str.replace(other, "")).str.replace(",", "." if mark == "," else ",")


def decimal_mark(text: Any) -> str | None:
    """The mark that some cell can only be using as its decimal mark, if just one is so used."""
    used = [
        mark
        for mark, other in (".,", ",.")
        if (
            text.str.fullmatch(rf"[-+−]?[\d{other}]*\{mark}\d+([eE][-+]?\d+)?")
            & ~text.str.fullmatch(_GROUPED.format(mark))
        ).any()
    ]
    return used[0] if len(used) == 1 else None
