import gymnasium as gym
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from harness import Timing, seconds
from lipschitz_systems import Smooth

UNIFORM_BUDGET = 2**16


def uniform_rows(system):
    """A lower bound on the uniform rows that bring the gap under 0.01: the last doubling that did not."""
    data, rows = system.sample(UNIFORM_BUDGET), 8
    while rows < UNIFORM_BUDGET and lb.optimality_gap(data[: 2 * rows], system.problem) > 0.01:
        rows *= 2
    return rows


def cases():
    toy = gym.make("LowData/AdditiveToy-v0")
    for added in (0, 10):
        data = ld.concatenate([ld.load("additive-toy/start-v0"), ld.sample(toy, 10, seed=0)[:added]])
        minmax = seconds(lambda d=data: lb.next_sample(d, d.problem, "minmax"))
        yield Timing(f"A min-max step, toy, {len(data)} rows", minmax, "one second", 1.0, 1)
        yield Timing(
            "A default step there",
            seconds(lambda d=data: lb.next_sample(d, d.problem), 20),
            "a min-max step",
            minmax,
            100,
        )
    systems, runs = [Smooth(1 + seed % 2, 4, seed) for seed in range(20)], []
    took = seconds(
        lambda: runs.extend(lb.sample_until_optimal(s, None, s.problem, budget=200) for s in systems), 1, False
    )
    rows = np.array([len(run.data) for run in runs])
    share = max(rows / list(map(uniform_rows, systems)))
    note = f"{rows.min()} to {rows.max()} rows, mean {rows.mean():.0f}, of 120 reachable; "
    note += f"at most {share:.1%} of uniform sampling's"
    yield Timing("A proof on each of 20 smooth systems, T = 4", took / 20, note=note)
    data, env = ld.load("puddle-world/start-v0"), gym.make("LowData/PuddleWorld-v0")
    took = seconds(
        lambda: runs.append(lb.sample_until_optimal(env, data, data.problem, budget=4996, progress=False)), 1, False
    )
    yield Timing(
        "The puddle world's proof",
        took,
        "two minutes",
        120.0,
        1,
        f"{len(runs[-1].data):,} rows, gap {runs[-1].gap:.1g}",
    )
