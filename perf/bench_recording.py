import itertools
import warnings

import gymnasium as gym
import minari
import numpy as np

import lowdata_gym as ld
from harness import Timing, command_seconds, peak_memory, seconds, side_by_side

numbers = itertools.count()


class Frames(gym.Env):
    observation_space = gym.spaces.Box(0, 255, (84, 84, 3), np.uint8)
    action_space = gym.spaces.Discrete(4)
    frames = np.random.default_rng(0).integers(256, size=(64, 84, 84, 3), dtype=np.uint8)

    def reset(self, *, seed=None, options=None):
        self.t = 0
        return self.frames[0], {}

    def step(self, action):
        self.t += 1
        return self.frames[self.t % 64], 0.0, False, self.t == 200, {}


gym.register("Frames-v0", "bench_recording:Frames")


def play(env, actions):
    env.reset(seed=0)
    for action in actions:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()


def compare(env_id, steps, record_target, load_target):
    space, saved = gym.make(env_id).action_space, {}
    actions = [space.sample() for _ in range(steps)]

    def ours():
        saved["ours"] = f"{next(numbers)}.h5"
        with ld.Recorder(gym.make(env_id), saved["ours"]) as env:
            play(env, actions)

    def theirs():
        saved["theirs"] = f"run{next(numbers)}-v0"
        env = minari.DataCollector(gym.make(env_id))
        play(env, actions)
        env.create_dataset(saved["theirs"])

    def their_load():
        return list(minari.load_dataset(saved["theirs"]))

    a, b = side_by_side(ours, theirs, 3)
    yield Timing(f"Record and save {env_id}, a step of {steps:,}", a / steps, "Minari", b / steps, record_target)
    a, b = side_by_side(lambda: ld.load(saved["ours"]), their_load, 3)
    yield Timing("Load that", a, "Minari", b, load_target)
    a, b = side_by_side(lambda: ld.load(f"minari/{saved['theirs']}"), their_load, 3)
    yield Timing("Load Minari's dataset of it", a, "Minari", b, 2 if load_target > 1 else None)


def cases():
    warnings.simplefilter("ignore", UserWarning)
    yield from compare("CartPole-v1", 20_000, 5, 20)
    yield from compare("Pendulum-v1", 50_000, 3, 20)
    yield from compare("Frames-v0", 3000, 1, 1)
    for steps in (100_000, 1_000_000):
        code = (
            f"import gymnasium as gym, lowdata_gym as ld\n"
            f"with ld.Recorder(gym.make('CartPole-v1'), 'long{steps}.h5') as env:\n"
            f"    for i in range({steps}):\n        i % 8 or env.reset()\n        env.step(i % 2)"
        )
        peak = []
        took = seconds(lambda code=code, peak=peak: peak.append(peak_memory(code)), 1, warm=False)
        yield Timing(f"Record {steps:,} CartPole steps", took, note=f"peak {peak[0]:.0f} MB")
    yield Timing("`lowdata info` on those million rows", command_seconds("info", "long1000000.h5"))
    took = seconds(lambda: ld.record(gym.make_vec("CartPole-v1", 64), 100_000, seed=0, path=f"{next(numbers)}.h5"), 1)
    yield Timing("`record`, 64 wide, a row", took / 100_000)
