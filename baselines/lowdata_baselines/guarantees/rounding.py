"""How much of a difference between stored numbers can be rounding."""

import numpy as np

from lowdata_gym.core import Array

_SINGLE, _DOUBLE = float(np.finfo(np.float32).eps), float(np.finfo(np.float64).eps)
_PROBED = 500


def resolution(values: Array) -> float:
    """The rounding error that an entry may carry, judged by the digits that the entries use.

    Data that passed through float32, or was printed with 4 to 9 digits, shows it even as float64. Numbers as
    short as 0.25 are taken to be exact.
    """
    size = float(np.abs(values).max(initial=0))
    if values.dtype.kind == "f" and values.dtype.itemsize < 8:
        return 2 * float(np.finfo(values.dtype).eps) * size
    probes = values.ravel()[:: max(1, values.size // _PROBED)].astype(np.float64)
    probes = probes[(np.abs(probes) > 1e-30) & (np.abs(probes) < 1e30)]
    mantissas, exact = np.frexp(probes)[0], 8 * _DOUBLE * size
    leading = probes / 10 ** np.floor(np.log10(np.abs(probes)))
    if _whole(mantissas * 2**12) or _whole(probes * 1e3) or _whole(leading * 1e2):
        return exact
    if _whole(mantissas * 2**24):
        return 2 * _SINGLE * size
    decimals = next((10.0**-places for places in range(4, 10) if _whole(probes * 10**places)), np.inf)
    digits = next((10.0**-places * size for places in range(3, 9) if _whole(leading * 10**places)), np.inf)
    return exact if min(decimals, digits) == np.inf else max(min(decimals, digits), 2 * _SINGLE * size)


def _whole(values: Array) -> bool:
    misses = np.abs(values - np.round(values))
    return bool((misses <= 8 * _DOUBLE * np.abs(values)).all() and np.abs(values).max(initial=0) < 1e13)
