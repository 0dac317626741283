"""Random deterministic systems with known constants, and the dense algorithms to check against."""

import itertools

import numpy as np
from gymnasium import spaces
from hypothesis import strategies as st

import lowdata_gym as ld


class System:
    """y = gain sin(Q s + u) and r = cos(w·s + u_0), where u is a continuous action or a discrete one's shift."""

    def __init__(self, seed, dimensions=2, horizon=3, discount=1.0, gain=0.9, actions=2):
        self.rng = rng = np.random.default_rng(seed)
        self.turn, self.gain = np.linalg.qr(rng.normal(size=(dimensions, dimensions)))[0], gain
        self.weights, self.shifts = self.turn[0], rng.normal(size=(actions, dimensions)) if actions else None
        box = spaces.Box(-1, 1, (dimensions,), np.float64)
        start, space = rng.uniform(-1, 1, (1, dimensions)), spaces.Discrete(actions) if actions else box
        self.problem = ld.Problem(box, space, start, horizon, discount, box, True, ld.Lipschitz(gain, 1))

    def __call__(self, states, actions):
        push = np.asarray(actions if self.shifts is None else self.shifts[actions])
        return np.cos(states @ self.weights + push[..., 0]), self.gain * np.sin(states @ self.turn + push)

    def at(self, states, actions):
        return ld.Transitions(states, actions, *self(np.array(states), actions), problem=self.problem)

    def sample(self, rows):
        states, amounts = self.rng.uniform(-1, 1, (2, rows, len(self.turn)))
        return self.at(states, amounts if self.shifts is None else np.arange(rows) % len(self.shifts))

    def walk(self, policy):
        states, actions = [self.problem.start], []
        for t in range(self.problem.horizon):
            actions.append(policy(t, states[-1]) if callable(policy) else policy[t])
            states.append(self(states[-1], actions[-1])[1])
        return self.at(states[:-1], np.array(actions))

    def value(self, policy):
        return self.walk(policy).rewards @ self.problem.discount ** np.arange(self.problem.horizon)

    def values(self):
        return {
            plan: self.value(plan) for plan in itertools.product(range(len(self.shifts)), repeat=self.problem.horizon)
        }


def systems(kind=System, **fixed):
    drawn = {
        "seed": st.integers(0, 10**6),
        "dimensions": st.sampled_from([1, 2, 3, 7]),
        "horizon": st.integers(1, 4),
        "discount": st.sampled_from([1.0, 1.0, 0.8]),
        "gain": st.sampled_from([0.4, 1.0, 1.6]),
    }
    return st.builds(kind, **drawn | {name: st.just(value) for name, value in fixed.items()})


def gaps(data, state, action):
    """Δ from one state and action to every row; an action of None matches any."""
    apart = np.linalg.norm(data.observations - state, axis=1)
    if action is None:
        return apart
    if data.actions.ndim == 1:
        return np.where(data.actions == action, apart, np.inf)
    return apart + np.linalg.norm(data.actions - action, axis=1)


def dense_lower(data, problem, policy, policy_lipschitz=0.0, sign=1):
    """The published forward (Viterbi) algorithm. With a sign of -1 it gives the upper bound."""
    constants, horizon, discount = problem.lipschitz, problem.horizon, problem.discount
    growth = discount * constants.dynamics * (1 + policy_lipschitz)
    origins, best = problem.starts, np.zeros(1)
    for t in range(horizon):
        slope = constants.reward * sum(growth**i for i in range(horizon - t))
        actions = [None if policy is None else policy(t, y) if callable(policy) else policy[t] for y in origins]
        jumps = np.array([gaps(data, *pair) for pair in zip(origins, actions, strict=True)])
        origins, best = (
            data.next_observations,
            (best[:, None] + discount**t * (sign * data.rewards - slope * jumps)).max(axis=0),
        )
    return sign * best.max()
