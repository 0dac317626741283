"""How the kernels are compiled, and spread over cores."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

_WORTH_A_THREAD = 4096


def kernel(function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the interpreter while running."""
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inlined(function: Function) -> Function:
    """A small part of a kernel. A real call would count references to each array that it is passed."""
    return cast(Function, numba.njit(inline="always")(function))


def cores() -> int:
    """The threads to use. NUMBA_NUM_THREADS limits them, as the benchmark does in its workers."""
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


def in_parallel(work: Callable[[int, int], object], count: int, cost: int = 1) -> None:
    """Call `work(start, stop)` on pieces of `range(count)`.

    These are plain threads, as numba's own are not safe both across `fork` and among threads.
    """
    if cores() == 1 or count * cost < _WORTH_A_THREAD:
        work(0, count)
        return
    pieces = 4 * cores()
    cuts = [count * i // pieces for i in range(pieces + 1)]
    with ThreadPoolExecutor(cores()) as pool:
        list(pool.map(work, cuts, cuts[1:]))
