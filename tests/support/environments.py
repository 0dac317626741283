"""Small environments with known behaviour, and the plain list that a recording must equal."""

import copy
from collections.abc import Mapping

import gymnasium as gym
import numpy as np
from gymnasium import spaces


class Counter(gym.Env):
    """Adds 1 to one array in place, and returns that array. Episode k starts at `starts[k]`, then at 0."""

    observation_space = spaces.Box(-1e9, 1e9, (1,), np.float64)
    action_space = spaces.Box(-1e9, 1e9, (1,), np.float64)

    def __init__(self, length=10**9, starts=(), terminates=False, rewards=(), infos=()):
        self.state, self.length, self.terminates = np.zeros(1), length, terminates
        self.starts, self.rewards, self.infos = list(starts), list(rewards), list(infos)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state[:], self.t = self.starts.pop(0) if self.starts else 0, 0
        return self.state, {}

    def step(self, action):
        self.state += 1
        self.t += 1
        ended = self.t >= self.length
        reward, info = self.rewards.pop(0) if self.rewards else 1.0, self.infos.pop(0) if self.infos else {}
        return self.state, reward, ended and self.terminates, ended and not self.terminates, info


class Sampler(gym.Env):
    """Gives random values of any space, in episodes of three steps."""

    def __init__(self, observation_space, action_space=None):
        self.observation_space = copy.deepcopy(observation_space)
        self.action_space = spaces.Discrete(2) if action_space is None else copy.deepcopy(action_space)
        self.observation_space.seed(1)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return self.observation_space.sample(), {}

    def step(self, action):
        self.t += 1
        return self.observation_space.sample(), self.np_random.normal(), self.t == 3, False, {}


def run(env, steps, seed=0):
    """Take random steps, and give copies of (observation, action, reward, next, terminated, truncated, info)."""
    env.action_space.seed(seed)
    rows, state = [], copy.deepcopy(env.reset(seed=seed)[0])
    for _ in range(steps):
        action = env.action_space.sample()
        following, *rest = copy.deepcopy(env.step(action))
        rows.append((state, action, rest[0], following, *rest[1:]))
        state = copy.deepcopy(env.reset()[0]) if rest[1] or rest[2] else following
    return rows


def identical(a, b):
    """Whether two values have the same structure, dtypes, shapes and bits."""
    if isinstance(a, Mapping):
        return a.keys() == b.keys() and all(identical(a[key], b[key]) for key in a)
    if isinstance(a, tuple | list):
        return type(a) is type(b) and len(a) == len(b) and all(map(identical, a, b, strict=True))
    if a is None or isinstance(a, str):
        return a == b
    a, b = np.asarray(a), np.asarray(b)
    return a.dtype == b.dtype and a.shape == b.shape and a.tobytes() == b.tobytes()
