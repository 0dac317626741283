"""The model for discrete states of several parts, and the policy's own chance in the posterior."""

import numpy as np
import pytest
from gymnasium import spaces

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.models.smoothed_counts import SmoothedCounts


class Switches:
    """Eight switches flip at random, but the action sets the first nine times in ten. That one pays."""

    def __init__(self, space):
        self.problem = ld.Problem(space, spaces.Discrete(2), known_horizon=6)

    def starts(self, rng, count):
        return rng.integers(2, size=(count, 8))

    def disturbances(self, rng, batch):
        return rng.random((*batch, 8))

    def step(self, states, actions, disturbances):
        reached = states ^ (disturbances < 0.3)
        reached[:, 0] = actions ^ (disturbances[:, 0] < 0.1)
        return reached, 1.0 * states[:, 0], False


@pytest.mark.parametrize("space", [spaces.MultiBinary(8), spaces.MultiDiscrete([2] * 8)])
def test_rows_inform_states_that_agree_in_what_matters(space):
    env = ld.make_env(Switches(space))
    data = ld.sample(env, 300, seed=0)  # of 512 states and actions
    estimate = lb.evaluate(data, ld.Problem.of(env), 1)
    assert estimate.unsupported < 0.05
    assert 4.5 < estimate.interval[0] < 0.5 + 5 * 0.9 < estimate.interval[1] < 5.5
    assert ld.record(ld.make_env(lb.fit_model(data, ld.Problem.of(env))), 20, seed=0).observations[-1] in space


def test_with_rows_enough_the_table_is_kept():
    env = ld.domain("wet-chicken").make()
    assert "its own rows" in lb.fit_model(ld.sample(env, 5000, seed=0), ld.Problem.of(env)).description


def test_the_score_is_that_of_leaving_each_row_out():
    rng = np.random.default_rng(0)
    features = rng.integers([[2], [4], [3]], size=(3, 150))
    outcomes = np.minimum(rng.poisson(0.5 * features[1]), 2)
    fit = SmoothedCounts(features, [2, 4, 3], outcomes, 3)
    weights = 1 - np.eye(150)
    for j, kernel in fit._kernels.items():
        gaps = np.abs(features[j][:, None] - features[j])
        weights *= kernel.weight ** (gaps if kernel.ordered else gaps > 0)
    happened = np.eye(3)[outcomes]
    predicted = weights @ happened / weights.sum(axis=1, keepdims=True)
    assert fit._kernels[1].weight < 1
    assert fit.score == pytest.approx(((predicted - happened) ** 2).sum(axis=1).mean())


@pytest.mark.slow
def test_wet_chicken_is_covered_without_a_needlessly_wide_interval():
    river = ld.domain("wet-chicken")
    found = [
        lb.evaluate(river.dataset("random", 1000, seed), river.problem, river.policies["medium"]) for seed in range(6)
    ]
    assert sum(each.interval[0] < river.values["medium"] < each.interval[1] for each in found) >= 5
    assert np.mean([np.ptp(each.interval) for each in found]) < 22


@pytest.mark.slow
def test_a_random_policys_own_chance_does_not_widen_the_interval():
    toy = ld.domain("tumour-growth")
    estimate = lb.evaluate(toy.dataset("medium", 1000, seed=1), toy.problem, toy.policies["medium"])
    assert estimate.interval[0] < toy.values["medium"] < estimate.interval[1] < estimate.interval[0] + 0.15


@pytest.mark.parametrize("stated", [True, None])
def test_one_row_of_each_pair_is_not_smoothed_without_a_sign_of_noise(stated):
    class Maze:
        problem = ld.Problem(spaces.MultiDiscrete([4, 4]), spaces.Discrete(3), [[0, 0]], 12, deterministic=stated)
        moves = np.random.default_rng(0).integers(4, size=(4, 4, 3, 2))

        def step(self, states, actions, disturbances):
            reached = self.moves[*states.T, actions]
            return reached, 1.0 * reached[:, 0], False

    env = ld.make_env(Maze())
    assert lb.evaluate(ld.sample(env, 48, "grid"), ld.Problem.of(env), 1).value == ld.monte_carlo(env, 1, 1).value


class Symptoms:
    """Each of eight is likelier if it is present, and a little likelier for each other one. Each costs 1."""

    problem = ld.Problem(spaces.MultiBinary(8), spaces.Discrete(2), [[0] * 8], 20)

    def disturbances(self, rng, batch):
        return rng.random((*batch, 8))

    def step(self, states, actions, disturbances):
        chances = 0.1 + 0.4 * states + 0.35 * states.mean(axis=1, keepdims=True) - 0.05 * actions[:, None]
        reached = 1 * (disturbances < chances)
        return reached, -1.0 * reached.sum(axis=1), False


def test_many_weak_effects_count_together():
    env = ld.make_env(Symptoms())
    data, problem = ld.sample(env, 2000, seed=0), ld.Problem.of(env)
    truth, estimate = ld.monte_carlo(env, 1, seed=0).value, lb.evaluate(data, problem, 1)
    assert estimate.interval[0] < truth < estimate.interval[1]
    assert np.ptp(estimate.interval) < 65
    simulated = ld.record(ld.make_env(lb.fit_model(data[:300], problem)), 300, seed=0)
    assert np.mean(simulated.rewards == -simulated.next_observations.sum(axis=1)) > 0.8


def test_a_reward_that_always_ended_the_episode_ends_it_in_the_model():
    ward = ld.domain("sepsis")
    assert np.abs(lb.evaluate(ward.dataset("mixed", 300, seed=1), ward.problem, "none").returns).max() == 1


def test_the_interval_allows_for_an_ending_that_no_row_showed():
    car = ld.domain("car-on-hill")
    estimate = lb.evaluate(car.dataset("medium", 1000, seed=0), car.problem, car.policies["expert"].usual)
    assert estimate.interval[0] < car.values["best"] < estimate.interval[1]
    assert np.ptp(estimate.interval) > 0.03


def test_features_that_predict_only_together_are_found():
    rng = np.random.default_rng(0)
    action, *bits = rng.integers(2, size=(9, 600))
    parity = (action + bits[1] + bits[4] + bits[6] + (rng.random(600) < 0.05)) % 2
    assert SmoothedCounts([action, *bits], [2] * 9, parity, 2).score < 0.15  # 2 × 0.05 × 0.95 is the least possible
    assert SmoothedCounts([action, *bits], [2] * 9, rng.integers(2, size=600), 2).score > 0.48
