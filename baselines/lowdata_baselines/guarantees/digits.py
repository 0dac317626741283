"""How far stored numbers can be from the true ones, judged by the digits that they use.

A number is taken to be rounded at the last digit that its column uses. Only round numbers, such as people choose
for a grid or a toy, are taken as exact.
"""

from collections.abc import Collection
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lowdata_baselines.guarantees._digits import LONG, count_digits
from lowdata_gym.core import Array

EPSILON = float(np.finfo(np.float64).eps)
_SHORT = 9  # one computed float64 in a million has this few digits
_IMPLAUSIBLE_ZEROS = 4  # chance gives this many trailing zeros once in 10,000
_MANY_TENTHS = 10  # a toy or a hand-made example has fewer different next states
_SEVERAL = 4
_PROBED = 32  # enough of a computed column to show that it is one


class Digits(NamedTuple):
    """The significant digits of some numbers, and the powers of ten of their first and last."""

    used: Array
    first: Array
    last: Array

    @staticmethod
    def of(values: Array, kind: Any = np.float64) -> Digits:
        """`kind` is the type that the float64 `values` have passed through."""
        limits = np.finfo(kind)
        count, first = count_digits(np.ascontiguousarray(values), int(limits.precision), float(limits.eps))
        return Digits(count, first, first - count + 1)

    @property
    def finest(self) -> int:
        """The power of ten of the last digit that any number uses."""
        places = self.last[self.used > 0]
        return int(places.min()) if places.size else 0


class Reading:
    """What the numbers of one coordinate, stored as `dtype`, show of their rounding.

    Attributes:
        values: The numbers, as float64.
        digits: Their digits; None if they were computed.
        is_round: Whether they look chosen, not measured.
    """

    def __init__(self, values: Array, dtype: Any = np.float64) -> None:
        self.values, self._dtype, self._kind = values, dtype, _narrowest_type(values)
        self.digits: Digits | None = None
        self._place: int | None = None
        if (Digits.of(values[:_PROBED], self._kind).used < LONG).all():
            digits = Digits.of(values, self._kind)
            computed = (digits.used == LONG).any() or (self._kind is np.float64 and _show_arithmetic(values, digits))
            self.digits = None if computed else digits
        self.is_round = self.digits is not None and _are_round(values, self.digits)

    def of(self, rows: Array) -> Reading:
        """What some of the numbers show alone. Among finer ones, several in tenths or whole have been rounded."""
        alone = Reading(self.values[rows], self._dtype)
        enough = _MANY_TENTHS if self.digits is None else _SEVERAL
        if alone.digits is not None and alone.digits.finest >= -1 and len(np.unique(alone.values)) >= enough:
            alone.is_round = False
        return alone

    def compare(self, places: set[int]) -> None:
        """Doubt round numbers in a table whose other columns are rounded at these powers of ten.

        They count as rounded at such a place if chance could have left them so round. Whole numbers that vary, and
        use three digits or more, count as rounded too.
        """
        if not self.is_round or self.digits is None or not places:
            return
        own, count = min(self.digits.finest, 0), len(np.unique(self.values))
        plausible = [place for place in places if 0 <= (own - place) * count < _IMPLAUSIBLE_ZEROS]
        if self.digits.finest >= 0 and self.digits.used.max() >= 3 and count > 1:
            self.is_round = False
        elif plausible:
            self.is_round, self._place = False, max(plausible)

    def doubt_tenths(self, inputs: Array) -> None:
        """Take many next states in tenths as rounded, unless they are sums of `inputs`, which has a line a row.

        Only sums keep exact numbers in tenths. The extremes are left out, as they may be walls.
        """
        if self.is_round and self.digits is not None and self.digits.finest == -1:
            inside = (self.values.min() < self.values) & (self.values < self.values.max())
            if len(np.unique(self.values)) >= _MANY_TENTHS and np.rint(10 * self.values % 5).any():
                fitted = inputs[inside] @ np.linalg.lstsq(inputs[inside], self.values[inside])[0]
                self.is_round = bool(np.allclose(fitted, self.values[inside], rtol=0, atol=1e-5))

    def trust_copies(self, computed: Array) -> None:
        """Take short numbers as computed if each is one of some that were, as states are earlier next states."""
        if not self.is_round and np.ptp(self.values) and np.isin(self.values, computed).all():
            self.digits = None

    @cached_property
    def zeros(self) -> Array:
        """For each number, the digits that it leaves unused of those that its column has."""
        values, digits = self.values, self.digits
        if digits is not None:
            zeros = np.where(digits.used > 0, digits.last - digits.finest, 0)
            return zeros * (self._kind is not np.float64 or _are_decimals(values, digits.finest))
        digits, kept = Digits.of(values, self._kind), np.finfo(self._kind).precision
        short = (digits.used > 0) & (digits.used <= min(_SHORT, kept))
        if short.any() and np.allclose(values, values.round(-digits.last[short].min()), rtol=1e-12, atol=1e-14):
            short[:] = False  # the others are as short, but for the noise of arithmetic
        return np.where(short, kept - digits.used, 0)

    def errors(self) -> Array:
        """The most that each number is off."""
        values, digits, kind = self.values, self.digits, self._kind
        if digits is None:
            return type_errors(values, kind) + _hidden_rounding(values, kind)
        if self.is_round:
            return type_errors(values, self._dtype)
        if self._place is not None:
            return type_errors(values, self._dtype) + 10.0**self._place / 2
        with np.errstate(over="ignore"):
            if kind is np.float64 and (np.abs(values - values.astype(np.float32)) < 0.51 * 10.0**digits.last).all():
                kind = np.float32  # printed from it, perhaps
        return type_errors(values, kind) + 10.0 ** _last_places(values, digits) / 2


def compare_columns(readings: Collection[Reading]) -> None:
    """Let the columns of one table be evidence on each other."""
    places = {reading.digits.finest for reading in readings if reading.digits is not None and not reading.is_round}
    for reading in readings:
        reading.compare(places)


def type_errors(values: Array, kind: Any) -> Array:
    """What computing and storing in a floating-point type can lose: about the last bit of the largest number."""
    size = np.abs(values).max()
    if kind in (np.float16, np.float32):
        return np.full(len(values), np.spacing(np.dtype(kind).type(size)), np.float64)
    errors = np.full(len(values), 2 * EPSILON * size)
    single = np.flatnonzero(_fit(values, np.float32))
    if single.size:  # either as short as 0.25, and exact, or the float32 part of a mixed column
        narrowed = Digits.of(values[single]).used > _SHORT
        errors[single] = np.where(narrowed, np.spacing(np.abs(values[single]).max().astype(np.float32)), 0)
    return errors


def _show_arithmetic(values: Array, digits: Digits) -> bool:
    """Whether short numbers carry noise that rounding does not leave, as 0.1 + 0.2 does."""
    return digits.finest >= -3 and not _are_decimals(values, digits.finest)


def _are_decimals(values: Array, place: int) -> bool:
    """Whether numbers that end at a power of ten are just what rounding there gives."""
    if not -_SHORT <= place < 0:
        return True
    steps = np.rint(values * 10**-place)
    return bool(((values == steps / 10**-place) | (values == steps * 10.0**place)).all())


def _hidden_rounding(values: Array, kind: Any) -> float:
    """Half the last digit of decimals that fill a narrow type, as 18132.71 fills float32."""
    if kind is np.float64:
        return 0.0
    finest = int(np.ceil(np.log10(float(np.spacing(np.dtype(kind).type(np.abs(values).max()))))))
    for place in (finest + 1, finest):
        with np.errstate(over="ignore"):
            if (values.round(-place).astype(kind) == values).all():
                return float(10.0**place / 2)
    return 0.0


def _are_round(values: Array, digits: Digits) -> bool:
    """Whether numbers look chosen, not measured.

    They are whole and have four digits at most; or tenths below 10; or end in 0 or 5 within three decimals and
    five digits, which rounded numbers would not all do. Larger whole ones must be constant, or as plain as 250,000.
    """
    size = np.abs(values).max()
    if digits.finest >= 0:
        return bool(size < 10_000 or digits.used.max() <= 2 or np.ptp(values) == 0)
    if digits.finest == -1 and size < 10:
        return True
    if digits.finest < -3 or digits.used.max() > 5:
        return False
    places = _last_places(values, digits) if digits.used.max() > 2 else digits.finest
    return not (np.rint(values / 10.0**places) % 5).any()


def _last_places(values: Array, digits: Digits) -> Array:
    """Where each number was cut: after fixed decimals or after significant digits, whichever is the coarser.

    So few significant digits as two are believed only if most numbers use both, as {0.25, 100} do not.
    """
    most = digits.used.max()
    distinct = np.unique(values, return_index=True)[1]
    if most > 2 or (most == 2 and np.mean(digits.used[distinct] == most) > 0.5):
        return np.where(digits.used > 0, np.maximum(digits.first - most + 1, digits.finest), digits.finest)
    return np.full(len(values), digits.finest)


def _narrowest_type(values: Array) -> Any:
    """The floating-point type that the numbers have passed through. Any type holds those as short as 0.25."""
    if not _fit(values[:_PROBED], np.float32).all() or not _fit(values, np.float32).all():
        return np.float64
    if Digits.of(values).used.max() <= np.finfo(np.float32).precision:
        return np.float64
    fills_float16 = _fit(values, np.float16).all() and (values.astype(np.float16).view(np.uint16) & 1).any()
    return np.float16 if fills_float16 else np.float32


def _fit(values: Array, kind: Any) -> Array:
    with np.errstate(over="ignore"):
        return np.asarray(values.astype(kind) == values)
