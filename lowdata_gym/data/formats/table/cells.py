"""What a column's cells mean: numbers, vectors, labels or flags, however they were typed."""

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
_NUMBER = r"[-+]?((\d+\.?\d*|\.\d+)(e[-+]?\d+)?|inf|infinity|nan)"
_GROUPED = r"[-+]?[1-9]\d{{0,2}}(\{0}\d{{3}})+"
_VECTOR = rf"(array|tensor)?[\[(].*|{_NUMBER}([ ;|]+{_NUMBER})+"
_WRAPPING = r",?\s*dtype=[\w.]+|np\.\w+\(|array\(|tensor\(|[\[\]()]"


class Cells:
    """The columns of a table, read with its decimal mark. Errors give the row and the column."""

    def __init__(self, frame: Any, decimal: str | None) -> None:
        self.frame, self._decimal = frame, decimal
        self._thinned: dict[str, tuple[Array, Cells]] = {}

    def thinned(self, name: str) -> tuple[Array, "Cells"]:
        """Which distinct cell each row has, and those cells alone, each on the first row that has it.

        Text is slow to interpret, and names, dates and labels recur.
        """
        if name not in self._thinned:
            codes, distinct = self.frame[name].factorize(use_na_sentinel=False)
            first = np.zeros(len(distinct), np.int64)
            first[codes[::-1]] = np.arange(len(codes))[::-1]
            self._thinned[name] = codes, Cells(self.frame[[name]].iloc[first], self._decimal)
        return self._thinned[name]

    def text(self, name: str) -> Any:
        """A column as trimmed text, with None for a missing value."""
        column = self.frame[name]
        text = column.astype(str).where(column.notna()).astype(TEXT)
        if pd.api.types.is_float_dtype(column):
            text = text.str.removesuffix(".0")
        text = text.str.normalize("NFKC").str.replace(r"[\s\x00-\x1f\x{200b}\x{feff}]+", " ", regex=True)
        text = text.str.strip().str.strip('"')
        return text.mask(text.str.lower().isin(MISSING))

    def plain_numbers(self, name: str) -> Array | None:
        """A column that needs no interpreting, with NaN for blanks; None for any other."""
        column = self.frame[name]
        if not pd.api.types.is_numeric_dtype(column):
            return None
        return np.asarray(column.to_numpy(np.float32 if column.dtype == np.float32 else np.float64, na_value=np.nan))

    def holds_arrays(self, name: str) -> bool:
        """Whether a DataFrame's column has a list or an array in each cell."""
        column = self.frame[name]
        return column.dtype == object and isinstance(next(iter(column.dropna()), None), list | tuple | np.ndarray)

    def numbers(self, name: str) -> Array:
        """A column of numbers or of vectors, as shape (n, d) with NaN for missing values."""
        if (plain := self.plain_numbers(name)) is not None:
            return plain[:, None]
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
        if pd.api.types.is_numeric_dtype(self.frame[name]) or self.holds_arrays(name):
            return False
        codes, distinct = self.thinned(name)
        text = distinct.text(name).str.lower()
        numeric = text.str.fullmatch(rf"[-+−]?[\d., \x{{a0}}']*\d[.,]?(e[-+]?\d+)?|true|false|{_VECTOR}")
        return bool(np.bincount(codes) @ numeric.map({True: -1, False: 1}).fillna(0).to_numpy(float) > 0)

    def labels(self, name: str, declared: list[str] | None = None) -> tuple[Array, list[str]]:
        """Each cell's number among the labels, NaN if missing, and the labels. See `label_key`."""
        codes, distinct = self.thinned(name)
        text = distinct.text(name)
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
        self.refuse(name, pd.Series((values != 0) & (values != 1), self.frame.index), "is neither true nor false")
        return np.asarray(values == 1)

    def refuse(self, name: str, wrong: Any, why: str) -> None:
        """Raise for the first row that a boolean Series marks."""
        if wrong.any():
            row = wrong[wrong].index[0]
            cell = self.frame[name].loc[row]
            raise LowDataError(
                f"Row {row}, column {name!r}: {'the cell' if pd.isna(cell) is True else repr(str(cell)[:60])} {why}."
            )

    def _parsed(self, name: str, text: Any) -> Array:
        self.refuse(name, ~text.str.fullmatch(f"(?:{_NUMBER})"), "is not a number")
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
