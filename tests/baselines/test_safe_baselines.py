import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linprog

import lowdata_baselines as lb
import lowdata_gym as ld


def arms(counts, means):
    actions = np.arange(len(counts)).repeat(counts)
    states = np.zeros(len(actions), int)
    data = ld.Transitions(states, actions, np.take(means, actions), states, terminations=np.ones(len(actions), bool))
    return data, ld.Problem.of(data)


def chances(policy, count):
    return policy.probability(0, np.zeros(count, int), np.arange(count))


ARMS = st.lists(st.tuples(st.integers(1, 30), st.integers(-9, 9)), min_size=2, max_size=4)


@given(ARMS, st.booleans())
def test_spibb_against_a_linear_programme(listed, lower):
    counts, means = np.transpose(listed)
    logged = counts / counts.sum()
    bounds = [(0, 1) if n > 7 else (0 if lower else b, b) for n, b in zip(counts, logged, strict=True)]
    best = -linprog(-means, A_eq=[np.ones(len(means))], b_eq=[1], bounds=bounds).fun
    assert chances(lb.spibb(*arms(counts, means), lower=lower), len(means)) @ means == pytest.approx(best, abs=1e-6)


@given(ARMS, st.booleans())
def test_soft_spibb_spends_its_budget_on_gains_and_no_more(listed, lower):
    counts, means = np.transpose(listed)
    found = chances(lb.spibb(*arms(counts, means), soft=True, lower=lower, epsilon=0.2), len(means))
    changes = found - counts / counts.sum()
    spent = np.sqrt(2 * np.log(2 * len(counts)) / counts) @ (changes.clip(0) if lower else np.abs(changes))
    assert changes @ means >= -1e-9
    assert spent == pytest.approx(0.2) or (spent < 0.2 and found @ means == pytest.approx(means.max(), abs=1e-5))


@given(ARMS)
def test_ramdp_takes_the_best_arm_after_its_penalty(listed):
    counts, means = np.transpose(listed)
    adjusted = means - 2 / np.sqrt(counts)
    assert chances(lb.ramdp(*arms(counts, means)), len(means)) @ adjusted == pytest.approx(adjusted.max())


def test_the_rivers_figures_are_those_of_scholls_code():
    env, usual = gym.make("LowData/WetChicken-v0"), ld.domain("wet-chicken").policies["medium"]
    found = []
    for seed in range(10):
        data, problem = ld.load(f"wet-chicken/medium-5000-seed{seed}-v0"), ld.Problem.of(env)
        rivals = lb.ramdp(data, problem), lb.spibb(data, problem, lower=True, behaviour=usual)
        found.append([ld.exact_value(env, rival) for rival in rivals])
    assert np.mean(found, axis=0) == pytest.approx([36.4, 37.3], abs=1.8)  # a dataset's deviation is about 2


@pytest.mark.parametrize("learner", [lb.spibb, lb.ramdp])
def test_counts_decline_continuous_states(learner):
    task = ld.task("cartpole-control")
    with pytest.raises(ld.NotApplicable, match="recur"):
        learner(task.dataset(50), task.problem)


def test_a_large_logs_sample_has_every_stage():
    steps, states = np.arange(24_000) % 2, np.zeros(24_000, int)
    data = ld.Transitions(states, steps, np.zeros(24_000), states, timesteps=steps, terminations=steps == 1)
    assert lb.behaviour_cloning(data, ld.Problem.of(data)).periods[1].predict(np.zeros((1, 1))).tolist() == [[0, 1]]


def test_cloning_finds_a_threshold_a_slope_and_a_schedule():
    rng = np.random.default_rng(0)
    states, steps, fresh = rng.normal(size=(600, 2)), np.arange(600) % 3, rng.normal(size=(200, 2)).clip(-1, 1)

    def clone(actions):
        data = ld.Transitions(states, actions, np.zeros(600), np.roll(states, -1, axis=0), timesteps=steps)
        return lb.behaviour_cloning(data, ld.Problem.of(data))

    assert np.mean(clone(1 * (states[:, 0] > 0.5)).predict(fresh) == (fresh[:, 0] > 0.5)) > 0.97
    assert clone(states @ [[1], [-2]]).act_batch(0, fresh) == pytest.approx(fresh @ [[1], [-2]], abs=0.2)
    schedule = clone(1 * (steps == 1))
    assert [schedule(t, fresh[0]) for t in range(3)] == [0, 1, 0]
