import itertools
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
from scipy.integrate import solve_ivp

import lowdata_gym as ld
from harness import Timing, seconds, side_by_side
from lowdata_gym.data.domains import RECIPES, domains
from lowdata_gym.systems import SYSTEMS

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.car import car_rates
from support.hiv import hiv_rates

STEPS, WIDE_STEPS, WIDTH = 10_000, 200, 4096
NOT_AIMED_AT_CARTPOLE = ("HIVTreatment-v0", "TumourGrowth-v0", "CarOnHill-v0", "TwoStageTrial-v0", "MobileHealth-v0")


def stepping(env_id):
    env = gym.make(env_id)
    actions = [env.action_space.sample() for _ in range(STEPS)]

    def run():
        env.reset(seed=0)
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return run


def stepping_wide(env_id, steps):
    env = gym.make_vec(env_id, WIDTH, "vector_entry_point")
    actions = [env.action_space.sample() for _ in range(steps)]

    def run():
        env.reset(seed=0)
        for action in actions:
            env.step(action)

    return run


def import_seconds():
    code = "import time; a = time.perf_counter(); import gymnasium; b = time.perf_counter()\n"
    code += "import lowdata_gym; print(time.perf_counter() - b, b - a)"
    runs = [list(map(float, subprocess.check_output([sys.executable, "-c", code]).split())) for _ in range(7)]
    return map(min, zip(*runs, strict=True))


def loosest_solver():
    """The fastest `solve_ivp` setting that keeps a step of HIV within 1e-4."""
    data = ld.record(gym.make("LowData/HIVTreatment-v0"), 60, seed=0)

    def solved(method, tolerance):
        pairs = zip(10**data.observations, data.actions, strict=True)
        return [
            solve_ivp(hiv_rates, (0, 5), s, method, args=(a,), rtol=tolerance, atol=1e-9).y[:, -1] for s, a in pairs
        ]

    settings = itertools.product(("LSODA", "RK45"), (1e-4, 1e-5, 1e-6))
    accurate = [s for s in settings if abs(solved(*s) / 10**data.next_observations - 1).max() < 1e-4]
    return min(seconds(lambda s=s: solved(*s), 1) for s in accurate) / len(data)


def car_solver():
    """`solve_ivp` at its default tolerance, which is far looser than our step."""
    data = ld.sample(gym.make("LowData/CarOnHill-v0"), 200, seed=0)
    pairs = list(zip(data.observations, 8 * data.actions - 4, strict=True))
    return seconds(lambda: [solve_ivp(car_rates, (0, 0.1), state, args=(u,)) for state, u in pairs]) / len(pairs)


def cases():
    for name in SYSTEMS:
        ours, theirs = side_by_side(stepping(f"LowData/{name}"), stepping("Pendulum-v1"))
        yield Timing(f"{name}, a step", ours / STEPS, "Pendulum-v1", theirs / STEPS, None if "HIV" in name else 1)
        if "HIV" in name:
            yield Timing(f"{name}, a step", ours / STEPS, "solve_ivp", loosest_solver(), 10)
    for name in SYSTEMS:
        steps = 5 if "HIV" in name else WIDE_STEPS
        ours, theirs = side_by_side(stepping_wide(f"LowData/{name}", steps), stepping_wide("CartPole-v1", WIDE_STEPS))
        target = None if name in NOT_AIMED_AT_CARTPOLE else 2
        yield Timing(f"{name}, 4,096 wide", ours / steps, "vector CartPole", theirs / WIDE_STEPS, target)
        if "Car" in name:
            yield Timing(f"{name}, a step of each of those", ours / steps / WIDTH, "solve_ivp", car_solver(), 100)
    own = [domain for domain in domains().values() if domain.env_id.startswith("LowData/")]
    took = {f"{d.name}/{recipe}": seconds(lambda d=d, r=recipe: d.dataset(r), 1) for d in own for recipe in RECIPES}
    slowest = max(took, key=took.get)
    yield Timing("10,000 rows of the slowest recipe on our systems", took[slowest], "one second", 1, 1, slowest)
    ours, theirs = import_seconds()
    yield Timing("`import lowdata_gym`, after Gymnasium", ours, "`import gymnasium`", theirs, 4)
