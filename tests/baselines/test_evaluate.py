"""Quick checks of `evaluate`; `perf/accuracy.py` measures it at full size."""

import gymnasium as gym
import numpy as np
import pytest
from scipy.optimize import approx_fprime

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.models import kernel
from lowdata_gym.systems import sutton_puddle
from lowdata_gym.systems.sin_system import reference_policy

SIN = gym.make("LowData/SinSystem-v0")


def test_it_halves_the_error_on_the_sin_system_and_covers():
    samples = [ld.sample(SIN, 400, seed=seed) for seed in range(30)]
    estimates = [lb.evaluate(data, data.problem, reference_policy) for data in samples]
    assert np.sqrt(np.mean([(e.value - 2.3227) ** 2 for e in estimates])) < 0.134 / 2  # k-NN FQI-PE at its best
    assert sum(e.interval[0] <= 2.3227 <= e.interval[1] for e in estimates) >= 23
    assert np.mean([np.ptp(e.interval) for e in estimates]) < 0.3  # 5 RMSEs
    assert np.mean([e.returns.std() for e in estimates]) == pytest.approx(0.121, rel=0.15)


def test_off_the_data_it_says_so_and_widens():
    whole = ld.sample(SIN, 1200, seed=0)
    part = whole[whole.observations[:, 0] > 0.4]
    inside, outside = (lb.evaluate(data, whole.problem, reference_policy) for data in (whole, part))
    assert (inside.unsupported, outside.unsupported) == (0, 1)
    assert "no data" in outside.notes[-1]
    assert outside.interval[0] < 2.3227 < outside.interval[1]
    assert np.ptp(outside.interval) > 10 * np.ptp(inside.interval)


def test_a_table_gives_the_value_of_the_empirical_model():
    data = ld.record(gym.make("FrozenLake-v1"), 20_000, seed=0)
    plan = np.array([0, 3, 3, 3, 0, 0, 0, 0, 3, 1, 0, 0, 0, 2, 1, 0])
    chosen, value = data[data.actions == plan[data.observations]], np.zeros(16)
    for _ in range(30):
        targets = chosen.rewards + ~chosen.terminations * value[chosen.next_observations]
        value = np.bincount(chosen.observations, targets, 16) / np.maximum(
            np.bincount(chosen.observations, minlength=16), 1
        )
    estimate = lb.evaluate(data, ld.Problem.of(data, horizon=30), lambda state: plan[state])
    assert estimate.value == pytest.approx(value[0], abs=0.012)


def test_an_unseen_pair_in_a_table_could_earn_anything_seen():
    data = ld.Transitions([0, 1, 2] * 5, [1, 0, 1] * 5, [0, 0, 1] * 5, [1, 1, 2] * 5)
    estimate = lb.evaluate(data, ld.Problem.of(data, start=0, horizon=4), [1] * 4)
    assert estimate.interval[0] <= 0 < 3 <= estimate.interval[1]


def test_termination_and_puddles():
    data = ld.sample(gym.make("LowData/SuttonPuddle-v0"), 1600, seed=0)
    assert lb.evaluate(data, data.problem, sutton_puddle.good_policy).value == pytest.approx(-35.34, abs=3)


def test_a_wall_is_learnt_exactly():
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(0, 1, (2, 200, 1))
    data = ld.Transitions(states, actions, states, np.minimum(states + 0.3 * actions, 1))
    estimate = lb.evaluate(data, ld.Problem.of(data, start=[0.5], horizon=6), lambda s: 0.5)
    assert estimate.value == pytest.approx(0.5 + 0.65 + 0.8 + 0.95 + 1 + 1, abs=1e-3)


@pytest.mark.parametrize("matern", [False, True])
def test_the_likelihoods_gradient(matern):
    rng, variables = np.random.default_rng(0), np.array([0, 1, 1])
    inputs, targets, centre = rng.normal(size=(30, 3)), rng.normal(size=30), kernel.default_kernel(variables).logs

    def cost(logs):
        return kernel.negative_log_posterior(kernel.Kernel(logs, variables, matern), centre, inputs, targets)

    assert cost(centre + 0.2)[1] == pytest.approx(approx_fprime(centre + 0.2, lambda logs: cost(logs)[0]), rel=1e-3)


@pytest.mark.parametrize("seed", [1015, 1097])
def test_a_few_rows_at_a_wall_do_not_hide_an_exact_law(seed):
    def pump(state):
        return 2 * int(state[1] >= 0)

    def behaviour(t, state, rng):
        return rng.integers(3) if rng.random() < 0.3 else pump(state)

    env = gym.make("MountainCar-v0")
    data, truth = ld.record(env, 2000, behaviour, seed), ld.monte_carlo(env, pump, 200, seed=0).value
    assert lb.evaluate(data, ld.Problem.of(data), pump).value == pytest.approx(truth, abs=4)


def test_an_exact_law_gets_an_interval_near_its_error():
    tumour = ld.domain("tumour-growth")
    estimate = lb.evaluate(tumour.dataset("medium", 1000, seed=0), tumour.problem, tumour.policies["expert"])
    assert estimate.value == pytest.approx(tumour.values["expert"], abs=0.004)
    assert 0.001 < estimate.interval[1] - estimate.interval[0] < 0.03


def test_a_step_past_a_sharp_edge_of_the_data_is_novel():
    rng = np.random.default_rng(0)
    states, actions = rng.uniform(-1, 1, (300, 2)), rng.uniform(-1, 1, (300, 1))
    data = ld.Transitions(states, actions, states[:, 0], 0.8 * states + 0.3 * actions)
    model = lb.fit_model(data, ld.Problem.of(data, start=[0.0, 0.0], horizon=5))
    assert model.novelty([[1.0, 0.0], [1.3, 0.0]], [[0.0], [0.0]]).tolist() == [0, 1]
