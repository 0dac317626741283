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
    return seconds(lambda: subprocess.run(line, check=True, capture_output=True, cwd=cwd), repeats, warm=False)


def peak_memory(code):
    """The most megabytes that a fresh process holds while it runs `code`."""
    report = "\nprint(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))"
    return int(subprocess.check_output([sys.executable, "-c", code + report]).split()[-1]) / 1024


def side_by_side(ours, theirs, repeats=5):
    """The best seconds of two functions, called in turn so that a slow spell of the machine falls on both."""
    ours(), theirs()
    times = [(seconds(ours, 1, warm=False), seconds(theirs, 1, warm=False)) for _ in range(repeats)]
    return tuple(map(min, zip(*times, strict=True)))
