"""How every speed figure is taken. Each `bench_*.py` has a `cases()` that yields `Timing`s."""

import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Timing:
    """Seconds for one case, beside a peer's for the same work. `target` is the least wanted peer / ours."""

    case: str
    ours: float
    peer: str = ""
    theirs: float | None = None
    target: float | None = None
    note: str = ""


def seconds(function, repeats=3, warm=True):
    """The best wall time of `repeats` calls, after one untimed call that compiles and fills caches."""
    if warm:
        function()
    best = float("inf")
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        best = min(best, time.perf_counter() - began)
    return best


def command_seconds(*arguments, repeats=3, cwd=None):
    """The best wall time of `lowdata ARGUMENTS`, start-up included."""
    line = [Path(sys.executable).with_name("lowdata"), *map(str, arguments)]
    return seconds(
        lambda: subprocess.run(line, check=True, capture_output=True, cwd=cwd), repeats, warm=False
    )
