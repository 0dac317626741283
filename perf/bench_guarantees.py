from pathlib import Path

import gymnasium as gym
import numba
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from harness import Timing, peak_memory, seconds
from lipschitz_systems import Smooth, tight_sample


@numba.njit(parallel=True)
def dense_step(queries, states, weights, slope):
    values = np.empty(len(queries))
    for i in numba.prange(len(queries)):
        best = -np.inf
        for row in range(len(states)):
            square = 0.0
            for j in range(states.shape[1]):
                square += (queries[i, j] - states[row, j]) ** 2
            best = max(best, weights[row] - slope * np.sqrt(square))
        values[i] = best
    return values


def dense(data):
    """CGRL's bound by the published O(T n²) loop, compiled, on all cores."""
    problem, weights, slope = data.problem, data.rewards.copy(), data.problem.lipschitz.reward
    states, successors = data.observations.copy(), data.next_observations.copy()
    for _ in range(problem.horizon - 1):
        weights = data.rewards + dense_step(successors, states, weights, float(slope))
        slope = problem.lipschitz.reward + problem.lipschitz.dynamics * slope
    return dense_step(problem.starts.copy(), states, weights, float(slope)).item()


def beside_dense(name, data, target):
    dense(data[:10])
    found = []
    theirs = seconds(lambda: found.append(dense(data)), 1, warm=False)
    assert np.isclose(lb.cgrl(data, data.problem).lower_bound, found[0], rtol=1e-10)
    return Timing(
        f"`cgrl`, {name}",
        seconds(lambda: lb.cgrl(data, data.problem), 5 if target > 1 else 1, False),
        "dense loop",
        theirs,
        target,
    )


def cgrl_seconds(data):
    return seconds(lambda: lb.cgrl(data, data.problem), 2 if len(data) > 10**5 else 3, False)


def cases():
    puddle = gym.make("LowData/PuddleWorld-v0")
    yield beside_dense("puddle world, 10,000 rows", ld.sample(puddle, 10_000, seed=0), 50)
    yield beside_dense("smooth, 2 dimensions, 10,000 rows", Smooth(2, 25).sample(10_000), 50)
    yield beside_dense("the same, clustered with repeats", Smooth(2, 25).sample(10_000, clustered=True), 1)
    for dimensions in (10, 30):
        yield beside_dense(f"smooth, {dimensions} dimensions, 10,000 rows", Smooth(dimensions, 10).sample(10_000), 1)
    samples = {"puddle world": lambda n: ld.sample(puddle, n, seed=0), "smooth": Smooth(2, 25).sample}
    for name, sampled in (samples | {"tight constants": tight_sample}).items():
        times = [cgrl_seconds(sampled(rows)) for rows in (10**4, 10**5, 10**6)]
        for rows, took, before in zip(("100,000", "a million"), times[1:], times, strict=False):
            yield Timing(f"`cgrl`, {name}, {rows} rows", took, "15 × a tenth of the rows", 15 * before, 1)
    data = Smooth(2, 25).sample(10**6)
    code = f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n"
    code += "import lowdata_baselines as lb, lipschitz_systems as s; d = s.Smooth(2, 25).sample(10**6)\n"
    code += "lb.cgrl(d, d.problem)"
    took = seconds(lambda: lb.lipschitz_bounds(data, data.problem, [0, 1] * 12 + [2]), 1, False)
    yield Timing(
        "`lipschitz_bounds`, smooth, a million rows", took, note=f"`cgrl` there peaks at {peak_memory(code):.0f} MB"
    )
    for dimensions in (1, 2, 3, 5, 10):
        data, plan = Smooth(dimensions, 10, gain=1.0).sample(10_000), [0, 1] * 5
        published, certified = (f(data, data.problem, plan).width for f in (lb.lipschitz_bounds, lb.certify))
        took = seconds(lambda d=data, plan=plan: lb.certify(d, d.problem, plan), 1, False)
        yield Timing(
            f"`certify`, {dimensions}-dimensional, 10,000 rows, T = 10",
            took,
            note=f"width {certified:.3g}, published {published:.3g}",
        )
