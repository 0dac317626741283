"""How the kernels are compiled, and spread over cores."""

import functools
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar, cast

import numba

from lowdata_gym.core.compiling import cached

Function = TypeVar("Function", bound=Callable[..., Any])

_WORTH_A_THREAD = 2000


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the interpreter while running."""
    return cast(Function, cached(numba.njit, nogil=True, error_model="numpy")(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A small part of a kernel, compiled into it."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))


def cores() -> int:
    """The threads to use. NUMBA_NUM_THREADS limits them, as the benchmark does in its workers."""
    return int(numba.config.NUMBA_NUM_THREADS)


def in_parallel(work: Callable[[int, int], object], count: int, cost: int = 1) -> None:
    """Call `work(start, stop)` on pieces of `range(count)`.

    These are plain threads, as numba's own are not safe both across `fork` and among threads.
    """
    if cores() == 1 or count * cost < _WORTH_A_THREAD:
        work(0, count)
        return
    size = -(-count // (4 * cores()))
    starts = iter(range(0, count, size))

    def take_pieces() -> None:
        for start in starts:
            work(start, min(start + size, count))

    helpers = [_pool(os.getpid()).submit(take_pieces) for _ in range(cores() - 1)]
    take_pieces()
    for helper in helpers:
        helper.result()


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(cores() - 1)
