"""Search for the expert policies in `lowdata_gym/systems/found`: `python datasets/experts.py [DOMAIN ...]`.

Released datasets are made from those files, so a new search needs the next version of their recipes.
"""

import itertools
import sys

import gymnasium as gym
import numpy as np
from scipy.sparse import csr_array

import lowdata_gym as ld
from lowdata_gym.systems import found
from lowdata_gym.systems.classic_control import angle_and_speed


def interpolation(points, low, high, shape):
    """The matrix that takes values on a grid to their multilinear interpolation at some points."""
    places = ((points - low) / (high - low)).clip(0, 1) * (np.array(shape) - 1)
    cells = np.minimum(places.astype(int), np.array(shape) - 2)
    corners = np.array(list(itertools.product((0, 1), repeat=len(shape))))
    weights = np.where(corners[:, None], places - cells, 1 - (places - cells)).prod(axis=2)
    vertices = np.ravel_multi_index(np.moveaxis(cells + corners[:, None], 2, 0), shape)
    rows = np.tile(np.arange(len(points)), len(corners))
    return csr_array((weights.ravel(), (rows, vertices.ravel())), (len(points), np.prod(shape)))


def value_iteration(step, low, high, shape, choices, discount, sweeps, noises=(None,)):
    """The greedy policy and its values on a grid, with the step averaged over equally likely `noises`."""
    low, high, choices = np.array(low, float), np.array(high, float), np.array(choices)
    grid = low + (high - low) * np.indices(shape).reshape(len(shape), -1).T / (np.array(shape) - 1)
    states, actions = np.tile(grid, (len(choices), 1)), choices.repeat(len(grid), axis=0)
    rewards, transitions = 0, 0
    for noise in noises:
        reached, earned, ended = step(states, actions, noise)
        going_on = np.broadcast_to(np.logical_not(ended), len(states))[:, None]
        rewards += earned / len(noises)
        transitions += interpolation(reached, low, high, shape) * going_on / len(noises)
    transitions, values = transitions.tocsr(), np.zeros(len(grid))
    for _ in range(sweeps):
        q = (rewards + discount * (transitions @ values)).reshape(len(choices), -1)
        values = q.max(axis=0)
    table = q.argmax(axis=0).reshape(shape).astype(np.uint8)
    return {"low": low, "high": high, "choices": choices, "table": table, "values": values}


def step_of(name):
    return ld.domain(name).make().unwrapped.system.step


def gymnasium_step(name, coordinates=lambda observations: observations):
    """One of Gymnasium's environments, put in each state in turn."""
    env = ld.domain(name).make().unwrapped

    def one(state, action):
        env.state = state
        return env.step(action)[:3]

    def step(states, actions, noise):
        reached, rewards, ended = map(np.array, zip(*map(one, states, actions, strict=True), strict=True))
        return coordinates(reached), rewards, ended

    return step


def cross_entropy(name, centre, scale, episodes, generations, population=40, score=np.mean, start=0):
    """The linear rule that the cross-entropy method ends at. Candidates explore a little, as the expert will."""
    domain, rng = ld.domain(name), np.random.default_rng(0)
    env = gym.make_vec(domain.env_id, population * episodes)
    actions = domain.problem.action_space.n
    mean, deviation = np.zeros((len(centre) + 1, actions)), np.ones((len(centre) + 1, actions))

    mean += start

    def returns(rules, seed):
        states, running, total = env.reset(seed=seed)[0], True, 0
        while np.any(running):
            features = np.column_stack([(states - centre) / scale, np.ones(len(states))])
            chosen = np.einsum("if,ifa->ia", features, rules).argmax(axis=1)
            chosen = np.where(rng.random(len(states)) < 0.02, rng.integers(actions, size=len(states)), chosen)
            states, rewards, terminated, truncated, _ = env.step(chosen)
            total, running = total + running * rewards, running & ~(terminated | truncated)
            if np.mean(running) < 0.02:  # the rest are among the worst already
                break
        return total.reshape(population, episodes)

    for generation in range(generations):
        rules = rng.normal(mean, deviation, (population, *mean.shape))
        scores = score(returns(rules.repeat(episodes, axis=0), 1_000_000 * (generation + 1)), axis=1)
        elite = rules[np.argsort(-scores)[: population // 6]]
        mean = elite.mean(axis=0)
        deviation = np.hypot(elite.std(axis=0), 0.3 * (1 - generation / generations) ** 2)
        print(name, generation, np.median(scores), scores.max(), flush=True)
    weights = mean[:-1] / np.array(scale)[:, None]
    return {"weights": weights, "offsets": mean[-1] - centre @ weights}


SPREAD = np.sqrt(1.5) * np.array(list(itertools.product((-1, 0, 1), repeat=2)))  # nine points with unit variances
SEARCHES = {
    "sin-system": lambda: value_iteration(
        step_of("sin-system"),
        [-1],
        [1],
        (801,),
        np.linspace(-1, 1, 251)[:, None],
        1,
        15,
        np.linspace(-0.045, 0.045, 10),
    ),
    "puddle-world": lambda: value_iteration(
        step_of("puddle-world"), [-2.15, -1.85], [2.85, 3.15], (51, 51), range(4), 1, 25
    ),
    "sutton-puddle": lambda: value_iteration(
        step_of("sutton-puddle"), [0, 0], [1, 1], (201, 201), range(4), 1, 100, 0.01 * SPREAD
    ),
    "car-on-hill": lambda: value_iteration(step_of("car-on-hill"), [-1, -3], [1, 3], (401, 401), range(2), 0.95, 100),
    "mountain-car": lambda: value_iteration(
        gymnasium_step("mountain-car"), [-1.2, -0.07], [0.6, 0.07], (401, 401), range(3), 1, 300
    ),
    "pendulum": lambda: value_iteration(
        gymnasium_step("pendulum", angle_and_speed),
        [-np.pi, -8],
        [np.pi, 8],
        (301, 241),
        np.linspace(-2, 2, 17)[:, None],
        1,
        200,
    ),
    "mobile-health": lambda: cross_entropy("mobile-health", [0, 0.5, 0.3], [1, 0.5, 0.2], 2000, 30),
    "acrobot": lambda: cross_entropy(
        "acrobot", [0] * 6, [0.5, 0.5, 0.7, 0.7, 2, 4], 12, 30, 36, start=np.outer([0, 0, 0, 0, -3, 6, 0], [-1, 0, 1])
    ),
    "hiv-treatment": lambda: cross_entropy(
        "hiv-treatment",
        [5.7, 2, 3, 1.3, 3.5, 2],
        [0.2, 1, 1.2, 0.7, 1.2, 1],
        3,
        60,
        120,
        score=lambda returns, axis: np.log(returns.clip(1)).mean(axis),
    ),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or SEARCHES:
        policy = {key: numbers for key, numbers in SEARCHES[name]().items() if key != "values"}
        np.savez_compressed(found.Found(name).file, **policy)
