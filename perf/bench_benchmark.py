import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import gymnasium as gym

import lowdata_baselines as lb
import lowdata_gym as ld
from harness import Timing, seconds

RUNS = 200


def busy(data, problem, policy, rng):
    end = time.process_time() + 0.1
    while time.process_time() < end:
        pass
    return data.rewards.mean()


def cases():
    from sklearn.ensemble import ExtraTreesRegressor  # not at the top, which the timed workers run too

    env = gym.make("LowData/SinSystem-v0")
    loop = seconds(lambda: [busy(ld.sample(env, 100, seed=seed), None, None, None) for seed in range(RUNS)], 1, False)
    one, two = (
        seconds(
            lambda jobs=jobs: ld.benchmark(busy, "sin-evaluation", [100], RUNS, jobs=jobs, progress=False), 1, False
        )
        for jobs in (1, 2)
    )
    yield Timing(f"{RUNS} runs of 100 ms, one worker", one, "a plain loop", loop, 1 / 1.1)
    yield Timing("The same, two workers", two, "one worker", one, 1.7)
    for name in ("sin-control", "cartpole-control"):
        task = ld.task(name)
        ours, theirs = (
            seconds(partial(lb.fqi, task.dataset(1000), task.problem, trees), 1)
            for trees in (None, ExtraTreesRegressor(30))
        )
        yield Timing(f"`fqi` on 1,000 rows of `{name}`", ours, "with scikit-learn's trees", theirs, 3)
    with tempfile.TemporaryDirectory() as cache:
        line, cold = ([Path(sys.executable).with_name("lowdata"), "benchmark"], os.environ | {"NUMBA_CACHE_DIR": cache})
        took = seconds(lambda: subprocess.run(line, env=cold, check=True, capture_output=True), 1, False)
    yield Timing("`lowdata benchmark`, compilation included", took, "one minute", 60.0, 1)
