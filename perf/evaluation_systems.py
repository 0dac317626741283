"""The systems on which `accuracy.py` compares the estimators. Each gives its data, problem, policy and truth."""

import functools

import gymnasium as gym
import numpy as np
from gymnasium import spaces

import lowdata_gym as ld
from lowdata_gym.systems import hiv_treatment, sin_system, sutton_puddle


class Case:
    """Rows recorded under `behaviour`, or sampled uniformly, and judged from the same few starts."""

    def __init__(self, env, policy, rows, behaviour=None, uniform=False, starts=10, episodes=400):
        self.env, self.policy, self.rows, self.behaviour, self.uniform = env, policy, rows, behaviour, uniform
        self.starts, self.episodes = starts, episodes

    def data(self, seed):
        if self.uniform:
            return ld.sample(self.env, self.rows, seed=seed)
        return ld.record(self.env, self.rows, self.behaviour, seed)

    @functools.cached_property
    def problem_and_truth(self):
        problem = ld.Problem.of(self.env)
        if problem.known_starts is not None:
            return problem, ld.monte_carlo(self.env, self.policy, 200_000 if not problem.deterministic else 1, 0).value
        actor, totals = (
            ld.Actor(self.policy, problem.observation_space, problem.action_space, np.random.default_rng(0)),
            [],
        )
        for episode in range(self.starts * self.episodes):
            state, total = self.env.reset(seed=episode % self.starts)[0], 0.0
            self.env.unwrapped.np_random = np.random.default_rng([1, episode])
            for t in range(problem.horizon):
                state, reward, terminated, _, _ = self.env.step(actor.act(t, state))
                total += reward
                if terminated:
                    break
            totals.append(total)
        starts = [self.env.reset(seed=seed)[0] for seed in range(self.starts)]
        return ld.Problem.of(problem, start=starts), float(np.mean(totals))


class Formula(gym.Env):
    """An environment from a function (state, action, rng) -> (next state, reward, terminated)."""

    def __init__(self, function, start, actions):
        self.function, self.start, self.action_space = function, start, actions
        self.observation_space = spaces.Box(-np.inf, np.inf, np.shape(start(np.random.default_rng(0))), np.float64)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = np.array(self.start(self.np_random), float)
        return self.state, {}

    def step(self, action):
        state, reward, terminated = self.function(self.state, action, self.np_random)
        self.state = np.array(state, float)
        return self.state, float(reward), bool(terminated), False, {}


def formula(function, start, actions, horizon):
    return gym.wrappers.TimeLimit(Formula(function, start, actions), horizon)


def sometimes_random(policy, actions, share):
    act = getattr(policy, "act_batch", None)

    def behaviour(t, state, rng):
        if rng.random() < share:
            return rng.integers(actions)
        return act(t, np.array([state]))[0] if act else policy(t, state)

    return behaviour


def oscillator(s, a, rng):
    v = s[1] + 0.2 * ((1 - s[0] ** 2) * s[1] - s[0] + a[0]) + 0.05 * rng.standard_normal()
    return [s[0] + 0.2 * v, v], -(s[0] ** 2) - 0.1 * a[0] ** 2, False


def inventory(s, a, rng):
    stock, demand = min(s[0] + 2 * a, 20), rng.poisson(4)
    return [max(stock - demand, 0)], 3 * min(stock, demand) - 2 * a - 0.2 * stock, False


def cliff(s, a, rng):
    y = s + 0.1 * np.tanh(np.array([a[0] + s[1], 0.5 - s[0] * a[0]])) + 0.03 * rng.standard_t(4, 2)
    return y, float(y[0] > 0.5) + 0.1 * rng.standard_normal(), y[1] > 1.2


def regulator(s, a, rng):
    y = 0.8 * s + 0.15 * np.roll(s, 1) + 0.3 * np.resize(a, 6) + 0.1 * rng.standard_normal(6)
    return y, -s @ s - 0.1 * a @ a, False


TORQUE = spaces.Box(-1, 1, (1,), np.float64)
swing = ld.batched(lambda t, s: np.where(s[:, :1] > 0.8, -6 * s[:, 1:2] - 1.5 * s[:, 2:], 0.8 * s[:, 2:]))
balance = ld.batched(lambda t, s: (s[:, 2] + 0.3 * s[:, 3] > 0).astype(int))
pump = ld.batched(lambda t, s: np.where(s[:, 1] >= 0, 2, 0))
LAKE = np.array([0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0])


def wobble(t, s, rng):
    return np.where(rng.random(len(s)) < 0.5, rng.integers(2, size=len(s)), balance(t, s))


def sin_case(rows):
    return Case(gym.make("LowData/SinSystem-v0"), sin_system.reference_policy, rows, uniform=True)


CASES = {
    **{f"sin-{rows}": functools.partial(sin_case, rows) for rows in (100, 400, 2500)},
    "pendulum": lambda: Case(gym.make("Pendulum-v1", max_episode_steps=30), swing, 1500, episodes=1),
    "cartpole": lambda: Case(gym.make("CartPole-v1", max_episode_steps=60), ld.batched(wobble), 1000),
    "frozen-lake": lambda: Case(
        gym.make("FrozenLake-v1", max_episode_steps=40),
        ld.batched(lambda t, s: LAKE[s]),
        2000,
        sometimes_random(lambda t, s: LAKE[s], 4, 0.3),
        starts=1,
        episodes=20_000,
    ),
    "mountain-car": lambda: Case(gym.make("MountainCar-v0"), pump, 2000, sometimes_random(pump, 3, 0.3), episodes=1),
    "sutton-puddle": lambda: Case(gym.make("LowData/SuttonPuddle-v0"), sutton_puddle.good_policy, 1600, uniform=True),
    "hiv": lambda: Case(gym.make("LowData/HIVTreatment-v0", horizon=40), hiv_treatment.threshold_policy, 1600),
    "oscillator": lambda: Case(
        formula(oscillator, lambda rng: rng.uniform(-1.5, 1.5, 2), TORQUE, 20), ld.batched(lambda t, s: -s[:, 1:]), 400
    ),
    "inventory": lambda: Case(
        formula(inventory, lambda rng: [5], spaces.Discrete(5), 20),
        ld.batched(lambda t, s: np.clip((9 - s[:, 0]) // 2, 0, 4)),
        600,
    ),
    "cliff": lambda: Case(
        formula(cliff, lambda rng: rng.uniform(-0.3, 0.6, 2), TORQUE, 25), ld.batched(lambda t, s: 0.6 - s[:, :1]), 800
    ),
    "regulator": lambda: Case(
        formula(regulator, lambda rng: rng.normal(0, 0.6, 6), spaces.Box(-1, 1, (2,), np.float64), 15),
        ld.batched(lambda t, s: -0.5 * s[:, :2]),
        600,
    ),
}
