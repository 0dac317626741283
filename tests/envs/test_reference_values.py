"""The expected numbers were computed by independent scripts; `docs/environments.md` lists them."""

import itertools

import gymnasium as gym
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import lowdata_gym as ld
from lowdata_gym.systems import puddle_world, sin_system, sutton_puddle
from support.hiv import hiv_rates


def test_sin_system():
    env, policy = gym.make("LowData/SinSystem-v0"), sin_system.reference_policy
    truth = ld.monte_carlo(env, policy, 200_000, seed=0)
    assert truth.value == pytest.approx(2.3227, abs=1e-3)
    assert truth.returns.std() == pytest.approx(0.121, abs=1e-3)
    assert np.quantile(truth.returns, 0.05) == pytest.approx(2.120, abs=3e-3)
    assert ld.monte_carlo(env, policy, 200_000, 0, horizon=5).value == pytest.approx(0.74104, abs=6e-4)
    assert ld.monte_carlo(env, None, 200_000, 0).value == pytest.approx(1.6282, abs=1e-3)
    quiet = gym.make("LowData/SinSystem-v0", noise_width=0)
    assert ld.monte_carlo(quiet, policy, 1).value == pytest.approx(2.3284390516, abs=1e-9)


def test_sin_system_by_quadrature():
    states, (actions, noise) = np.linspace(-1, 1, 201), ((np.arange(m) + 0.5) / m - 0.5 for m in (200, 10))
    s, a, w = (axis.ravel() for axis in np.meshgrid(states, 2 * actions, 0.1 * noise, indexing="ij"))
    reached, rewards, _ = sin_system.SinSystem().step(s[:, None], a[:, None], w)
    best = random = np.zeros(201)
    for _ in range(15):
        best, random = (
            pick((rewards + np.interp(reached[:, 0], states, value)).reshape(201, 200, 10).mean(axis=2), axis=1)
            for pick, value in ((np.max, best), (np.mean, random))
        )
    assert (best[50], random[50]) == pytest.approx((2.3505, 1.6282), abs=2e-4)


def test_puddle_world_by_dynamic_programming():
    env = gym.make("LowData/PuddleWorld-v0")
    lattice = puddle_world.START + 0.1 * np.mgrid[-25:26, -25:26].reshape(2, -1).T
    rewards = ld.sample_at(env, lattice, np.zeros(len(lattice), int)).rewards.reshape(51, 51)
    best = random = np.zeros((51, 51))
    for _ in range(25):
        best, random = (
            rewards + pick([np.roll(value, by, axis) for by in (1, -1) for axis in (0, 1)], axis=0)
            for pick, value in ((np.max, best), (np.mean, random))
        )
    assert (rewards[25, 25], best[25, 25]) == pytest.approx((-5.552637, 42.454260), abs=1e-6)
    assert random[25, 25] == pytest.approx(-2402.07, abs=0.01)
    assert ld.monte_carlo(env, puddle_world.OPTIMAL_PLAN, 1).value == pytest.approx(42.454260, abs=1e-6)


def test_additive_toy():
    env = gym.make("LowData/AdditiveToy-v0")
    values = sorted(ld.monte_carlo(env, plan, 1).value for plan in itertools.product(range(5), repeat=3))
    assert (values[-1], values[-2], values[0]) == pytest.approx((-0.75, -0.85, -3.15))


@pytest.mark.parametrize(("distribution", "spread"), [("uniform", 0.3), ("bernoulli", 1)])
def test_bandit(distribution, spread):
    data = ld.sample(gym.make("LowData/Bandit-v0", distribution=distribution), 150_000, seed=0)
    for arm, mean in enumerate((0.3, 0.5, 0.4)):
        rewards = data.rewards[data.actions == arm]
        assert (rewards.mean(), np.ptp(rewards)) == pytest.approx((mean, spread), abs=0.007)


@pytest.mark.parametrize(("action", "value"), list(enumerate([3_432_807, 3_186_345, 3_976_129, 7_001_898])))
def test_hiv_holding_one_action(action, value):
    assert ld.monte_carlo(gym.make("LowData/HIVTreatment-v0"), [action] * 200, 1).value == pytest.approx(
        value, rel=1e-6
    )


def test_hiv_steps_equal_lsoda_across_the_region():
    data = ld.sample(gym.make("LowData/HIVTreatment-v0"), 20, seed=0)
    for state, action, reached in zip(data.observations, data.actions, data.next_observations, strict=True):
        solved = solve_ivp(hiv_rates, (0, 5), 10**state, "LSODA", args=(action,), rtol=1e-10, atol=1e-12)
        np.testing.assert_allclose(10**reached, solved.y[:, -1], rtol=1e-5)


def test_sutton_puddle_costs_and_goal():
    env = gym.make("LowData/SuttonPuddle-v0", noise=0)
    states = [[0.2, 0.7], [0.45, 0.7], [0.45, 0.3], [0.0, 0.2], [0.96, 0.92]]
    data = ld.sample_at(env, states, [3, 3, 3, 0, 3])
    assert data.rewards == pytest.approx([-41, -81, -21, -1, -1])
    assert data.terminations.tolist() == [False] * 4 + [True]
    assert data.next_observations[3].tolist() == [0, 0.2]
    assert ld.record(env, episodes=1, policy=sutton_puddle.good_policy).terminations[-1]


def test_monte_carlo_steps_any_environment_and_discounts():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    assert ld.monte_carlo(env, [1, 1, 2, 2, 1, 2], 3, discount=0.5).value == 0.5**5
