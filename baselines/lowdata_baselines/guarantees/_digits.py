"""Counting the decimal digits that numbers use, compiled."""

import numpy as np

from lowdata_baselines.compiled import kernel
from lowdata_gym.core import Array

LONG = 99
"""The count for a number that was computed, as it needs more digits than its type keeps."""

_POWERS = 10.0 ** np.arange(-300, 301)


@kernel
def count_digits(values: Array, most: int, epsilon: float) -> tuple[Array, Array]:
    """Each number's significant digits, and the power of ten of its first. 0.0250 gives 2 and -2; zero has none.

    `most` and `epsilon` are the digits that the numbers' type keeps, and its relative spacing.
    """
    digits, leading = np.zeros(len(values), np.int64), np.zeros(len(values), np.int64)
    for i in range(len(values)):
        size = abs(values[i])
        if not 1e-280 < size < 1e280:
            digits[i] = LONG if size else 0
            continue
        leading[i] = np.floor(np.log10(size * (1 + 4 * epsilon)))
        scaled = size * _POWERS[300 + most - 1 - leading[i]]
        whole = np.int64(np.rint(scaled))
        if abs(scaled - whole) > 2 * epsilon * scaled:
            digits[i] = LONG
            continue
        digits[i] = most
        while whole % 10 == 0:
            whole //= 10
            digits[i] -= 1
    return digits, leading
