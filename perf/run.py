"""Time the suite beside its peers: `python perf/run.py [TOPIC ...]` prints a Markdown table a topic."""

import contextlib
import importlib
import os
import sys
import tempfile
from pathlib import Path


def duration(seconds):
    for unit, scale in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= scale or unit == "ns":
            return f"{seconds / scale:,.0f} {unit}" if seconds >= 100 * scale else f"{seconds / scale:.3g} {unit}"


def row(timing):
    peer = ratio = target = ""
    if timing.theirs is not None:
        times = timing.theirs / timing.ours
        peer, ratio = (f"{timing.peer}: {duration(timing.theirs)}", f"{times:,.0f}" if times >= 100 else f"{times:.3g}")
        if timing.target is not None:
            target = f"{timing.target:.4g}" + ("" if times >= timing.target else " (missed)")
    case = f"{timing.case} ({timing.note})" if timing.note else timing.case
    return f"| {case} | {duration(timing.ours)} | {peer} | {ratio} | {target} |"


if __name__ == "__main__":
    topics = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).resolve().parent.glob("bench_*.py"))
    for topic in sys.argv[1:] or topics:
        print(f"\n## {topic.capitalize()}\n\n| Case | Ours | Peer | Peer / ours | Target |\n|---|---|---|---|---|")
        with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
            os.environ["MINARI_DATASETS_PATH"] = str(Path("minari").resolve())
            for timing in importlib.import_module(f"bench_{topic}").cases():
                print(row(timing), flush=True)
