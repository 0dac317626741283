"""The comparison of rows with runs of other rows, compiled."""

import numpy as np

from lowdata_baselines.compiled import inlined, kernel
from lowdata_gym.core import Array

_BLOCK = 512  # rows compared at once; their sums stay in the fastest cache


@inlined
def _squares(
    probes: Array, probe: int, rows: Array, start: int, size: int, lines: tuple[int, int], sign: float, caps: Array,
    out: Array,
) -> None:  # fmt: skip
    """The largest (sign 1) or least (sign -1) squared distance, over some lines, that the errors allow."""
    at = np.uint64(start)  # unsigned indices let the loops be vectorised
    for i in range(size):
        out[i] = 0.0
    for j in range(*lines):
        x, error, cap = probes[0, j, probe], probes[1, j, probe], caps[j]
        for i in range(size):
            row = at + np.uint64(i)
            gap = min(max(abs(rows[0, j, row] - x) + sign * (rows[1, j, row] + error), 0.0), cap)
            out[i] += gap * gap


@kernel
def steepest(
    probes: Array, rows: Array, caps: Array, ends: Array, which: Array, starts: Array, stops: Array,
    first: int, last: int, slopes: Array, partners: Array,
) -> None:  # fmt: skip
    """Raise slopes[k, p] to the least change of outcome k, over distance, from probe `which[p]` to a run of rows.

    `probes` and `rows` hold values and errors, shape (2, lines, n). The lines are the state's up to `ends[0]`, the
    action's up to `ends[1]`, and then each outcome's. `partners` says which row raised a slope.
    """
    distances, squares = np.empty(_BLOCK), np.empty(_BLOCK)
    for p in range(first, last):
        for start in range(starts[p], stops[p], _BLOCK):
            size = min(_BLOCK, stops[p] - start)
            _squares(probes, which[p], rows, start, size, (0, ends[0]), 1.0, caps, distances)
            if ends[1] > ends[0]:
                _squares(probes, which[p], rows, start, size, (ends[0], ends[1]), 1.0, caps, squares)
                for i in range(size):
                    distances[i] += squares[i] + 2 * np.sqrt(distances[i] * squares[i])
            for k in range(len(slopes)):
                _squares(probes, which[p], rows, start, size, (ends[k + 1], ends[k + 2]), -1.0, caps, squares)
                limit, steeper = slopes[k, p] ** 2, 0
                for i in range(size):
                    steeper += squares[i] > limit * distances[i]
                for i in range(size if steeper else 0):
                    slope = np.sqrt(squares[i] / distances[i])
                    if slope > slopes[k, p]:
                        slopes[k, p], partners[k, p] = slope, start + i
