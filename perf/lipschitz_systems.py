"""Random smooth deterministic systems with known Lipschitz constants."""

import numpy as np
from gymnasium import spaces

import lowdata_gym as ld


class Smooth:
    """y = gain × sin(Q s + b_a) and r = cos(2 w_a·s + c_a), with Q a rotation and w_a of length 1."""

    def __init__(self, dimensions, horizon, seed=0, actions=3, gain=0.9):
        rng = np.random.default_rng(seed)
        self.turn, self.gain = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0], gain
        self.shifts, self.weights = rng.normal(size=(2, actions, dimensions))
        self.weights /= np.linalg.norm(self.weights, axis=1, keepdims=True)
        self.phases, box = rng.uniform(0, 6, actions), spaces.Box(-1, 1, (dimensions,), np.float64)
        start, constants = rng.uniform(-1, 1, (1, dimensions)), ld.Lipschitz(gain, 2)
        self.problem = ld.Problem(box, spaces.Discrete(actions), start, horizon, 1.0, box, True, constants)

    def __call__(self, states, actions):
        rewards = np.cos(2 * (states * self.weights[actions]).sum(axis=-1) + self.phases[actions])
        return rewards, self.gain * np.sin(states @ self.turn + self.shifts[actions])

    def sample(self, rows, seed=0, clustered=False):
        rng = np.random.default_rng(seed)
        states, actions = (rng.uniform(-1, 1, (rows, len(self.turn))), rng.integers(len(self.phases), size=rows))
        if clustered:  # a few tight clumps, with many exact repeats
            states = states[rng.integers(20, size=rows)] * 0.9 + (0.01 * rng.normal(size=states.shape)).round(3)
        return ld.Transitions(states, actions, *self(states, actions), problem=self.problem)

    def value(self, plan):
        state, total = self.problem.start, 0.0
        for action in plan:
            reward, state = self(state, action)
            total += reward
        return total


def tight_sample(rows):
    """y = 0.9 s and r = s_0 over 5 steps, with the exact constants, so that many rows nearly tie."""
    states = np.random.default_rng(0).uniform(-1, 1, (rows, 2))
    data = ld.Transitions(states, np.zeros(rows, int), states[:, 0], 0.9 * states)
    stated = {"start": [0.3, -0.2], "horizon": 5, "deterministic": True, "lipschitz": ld.Lipschitz(0.9, 1)}
    return data.replace(problem=ld.Problem.of(data, **stated))
