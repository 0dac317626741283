"""Spreading work over the cores."""

import functools
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

_WORTH_A_THREAD = 2000


@functools.cache
def cores() -> int:
    """The threads to use. NUMBA_NUM_THREADS limits them, as the benchmark does in its workers."""
    return int(os.environ.get("NUMBA_NUM_THREADS") or os.process_cpu_count() or 1)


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


def mapped[Item, Result](function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """A function of each of some items, in order. Each is taken to be worth a thread."""
    results: dict[int, Result] = {}

    def work(start: int, stop: int) -> None:
        results.update((place, function(items[place])) for place in range(start, stop))

    in_parallel(work, len(items), cost=_WORTH_A_THREAD // 2)
    return [results[place] for place in range(len(items))]


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """Threads do not survive a fork, so each process has its own."""
    return ThreadPoolExecutor(cores() - 1)
