"""Tables whose rows were not all written alike, as when old readings have two decimals and new ones four."""

from collections.abc import Sequence

import numpy as np

from lowdata_baselines.guarantees._digits import LONG
from lowdata_baselines.guarantees.digits import Digits, Reading
from lowdata_gym.core import Array

_FEWEST = 4  # fewer short numbers among long ones are a start, a wall or a fixed point
_LOG_CHANCE = -6.0  # a share of short numbers that is this unlikely is no accident
_ROW_CHANCE = 0.01  # nor is a row that one table in a hundred would hold


def shorter_rows(inputs: Sequence[Reading], outcomes: Sequence[Reading]) -> list[Array]:
    """Groups of rows whose outcomes end in more zeros than chance explains.

    Short inputs alone show nothing, as people choose them.
    """
    measured = [reading for reading in outcomes if not reading.is_round]
    if not any(reading.zeros.any() for reading in measured):
        return []
    shared_zeros = np.min([np.where(reading.values == 0, LONG, reading.zeros) for reading in measured], axis=0)
    shared_zeros *= _is_no_accident(inputs, measured, shared_zeros > 0)
    groups = [shared_zeros >= k for k in np.unique(shared_zeros) if k]
    if mixed := [_is_short(reading) for reading in measured if _is_too_often_short(reading)]:
        groups += [np.any(mixed, axis=0), np.all(mixed, axis=0)]
    return [np.flatnonzero(group) for group in groups if group.any()]


def errors_by_length(reading: Reading) -> Array:
    """A column's errors, with its short numbers read alone for as long as there are too many of them."""
    errors = reading.errors()
    if not reading.is_round and _is_too_often_short(reading) and not (short := _is_short(reading)).all():
        errors[short] = np.maximum(errors[short], errors_by_length(reading.of(short)))
    return errors


def _is_short(reading: Reading) -> Array:
    return np.asarray((reading.zeros > 0) | (reading.values == 0))


def _is_no_accident(inputs: Sequence[Reading], outcomes: Sequence[Reading], short: Array) -> Array:
    """Those of the `short` rows that have so many zeros that each gives itself away alone."""
    zeros = sum(reading.zeros for reading in (*inputs, *outcomes) if not reading.is_round)
    short &= zeros >= max(4, np.log10(len(short) / _ROW_CHANCE))
    among_computed = any(reading.digits is None for reading in outcomes)
    if among_computed and max(len(np.unique(reading.values[short])) for reading in outcomes) < _FEWEST:
        short[:] = False
    return np.asarray(short)


def _is_too_often_short(reading: Reading) -> bool:
    """Whether far more than one in 10^k of a column's different numbers ends in k zeros, for some k."""
    if np.count_nonzero(reading.zeros) < _FEWEST:
        return False
    zeros = reading.zeros[np.unique(reading.values, return_index=True)[1]]
    for k in range(1, zeros.max() + 1):
        found, expected = np.count_nonzero(zeros >= k), len(zeros) / 10**k
        log_chance = found - expected - found * np.log(found / expected)  # Chernoff's bound
        if found >= max(_FEWEST, expected) and log_chance < _LOG_CHANCE:
            return True
    return False


def digits_grow(states: Array, successors: Array) -> bool:
    """Whether a coordinate gains decimals step by step, as under the exact x' = 0.9 x. Rounding stops that."""
    before, after = (np.maximum(-Digits.of(values).last, 0) * (values != 0) for values in (states, successors))
    with_room = (before > 0) & (before < after.max())
    before, after = before[with_room], after[with_room]
    lengths = np.unique(before)[:2]
    longest = [after[before == decimals].max() for decimals in lengths]
    return bool(len(lengths) == 2 and lengths[1] <= longest[0] < longest[1] and np.mean(after > before) > 2 / 3)
