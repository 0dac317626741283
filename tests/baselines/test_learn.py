import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import solve_discrete_are

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.learning.interpolation import Interpolation


def one_step(states, actions, rewards):
    data = ld.Transitions(states, actions, rewards, states, terminations=np.ones(len(rewards), bool))
    return data, ld.Problem.of(data)


def score(name, size, seed=0):
    task = ld.task(f"{name}-control")
    reference, policy = task.reference(), lb.learn(task.dataset(size, seed), task.problem)
    return (task.outcome(policy).value - reference.floor) / (reference.value - reference.floor)


def test_a_trials_best_rule_is_found_and_honestly_valued():
    covered = []
    for rng in map(np.random.default_rng, range(3)):
        x, arms, fresh = rng.normal(size=(600, 3)), rng.integers(2, size=600), rng.normal(size=(20_000, 3))
        policy = lb.learn(*one_step(x, arms, x[:, 1] + arms * x[:, 0] + rng.normal(size=600)))
        truth = np.mean(policy.probability(0, fresh, np.ones(20_000, int)) * fresh[:, 0])
        assert truth > 0.37  # the best is E max(x, 0) = 0.399, and the behaviour earns 0
        assert (policy.improvement.interval[0] > 0.1, len(policy.menu.restrictions.regions)) == (True, 0)
        covered += [low < truth < high for low, high in (policy.estimate.interval, policy.improvement.interval)]
    assert sum(covered) >= 5


def test_where_actions_do_nothing_the_flattery_is_taken_off():
    found = []
    for rng in map(np.random.default_rng, range(5)):
        data, problem = one_step(rng.normal(size=(100, 8)), rng.integers(3, size=100), rng.normal(size=100))
        policy = lb.learn(data, problem)
        gain = policy.improvement
        found.append((lb.compare(data, problem, policy, "logged").value, gain.value, gain.interval[0] > 0))
    flattering, honest, claimed = np.sum(found, axis=0)
    assert abs(honest) < flattering * 0.7
    assert claimed <= 1


def test_without_evidence_it_keeps_to_the_behaviour():
    rng = np.random.default_rng(1)
    x = rng.normal(size=(400, 1))
    arms = 1 * (rng.random(400) < np.where(x[:, 0] > 0, 0.9, 0.1))
    policy = lb.learn(*one_step(x, arms, np.ones(400)))
    assert policy.probability(0, [[-1.0], [1.0]], [1, 1]) == pytest.approx([0.1, 0.9], abs=0.1)


def test_a_first_treatment_is_chosen_for_what_it_allows_later_and_each_stage_keeps_to_its_own():
    rng = np.random.default_rng(2)
    table = pd.DataFrame({"x": rng.normal(size=400), "first": rng.choice(["A", "B"], 400)})
    table["responded"] = 1 * (rng.random(400) < np.where(table["first"] == "A", 0.8, 0.2))
    table["second"] = np.where(table.responded, rng.choice(["C", "D"], 400), rng.choice(["E", "F"], 400))
    table["y"] = table.second.map({"C": 3, "D": -6, "E": 0, "F": 1}) + rng.normal(size=400)
    stages = [
        {"observations": "x", "actions": "first"},
        {"observations": "responded", "actions": "second", "rewards": "y"},
    ]
    data = ld.load(table, stages=stages)
    policy = lb.learn(data, ld.Problem.of(data))
    assert set(policy.predict(table[["x"]])) == {"A"}
    assert list(policy.predict(table, t=1)) == list(np.where(table.responded, "C", "F"))
    for t, absent in ((0, "CDEF"), (1, "AB")):
        for label in absent:
            assert not policy.probability(t, data.observations, np.full(800, data.action_labels.index(label))).any()
    with pytest.raises(ld.LowDataError, match="steps 0 to 1"):
        policy(2, data.observations[0])


def test_a_dose_is_tailored_within_the_logged_range():
    rng = np.random.default_rng(3)
    x, doses = rng.uniform(-1, 1, (500, 1)), rng.uniform(0, 2, (500, 1))
    policy = lb.learn(*one_step(x, doses, -((doses - 1 - x / 2) ** 2)[:, 0] + 0.2 * rng.normal(size=500)))
    assert policy.act_batch(0, [[-0.9], [0.0], [0.9]])[:, 0] == pytest.approx([0.55, 1, 1.45], abs=0.3)


def test_an_arm_is_kept_from_those_who_were_never_given_it():
    rng = np.random.default_rng(0)
    ages = rng.uniform(20, 80, (300, 1))
    arms = rng.integers(np.where(ages[:, 0] > 70, 2, 3))
    policy = lb.learn(*one_step(ages, arms, 2.0 * (arms == 2) + rng.normal(size=300)))
    policy.save("policy.h5")
    assert list(lb.load_policy("policy.h5").probability(0, [[40.0], [71.0], [95.0]], [2, 2, 2])) == [1, 0, 0]


@pytest.mark.parametrize(
    "is_closed",
    [
        lambda x: (x[:, 0] < -1) | (x[:, 1] > 0.9),
        lambda x: (x[:, 0] > 0) & (x[:, 1] < 0),
        lambda x: np.abs(x[:, 2]) < 0.3,
        lambda x: x[:, 0] - x[:, 1] + x[:, 2] > 0.8,
    ],
)
def test_a_contraindication_of_any_common_shape_is_kept(is_closed):
    rng = np.random.default_rng(7)
    x = rng.normal(size=(500, 5))
    arms = np.where(is_closed(x), rng.integers(1, 3, 500), rng.integers(3, size=500))
    policy = lb.learn(*one_step(x, arms, 2 * (arms == 0) + rng.normal(size=500)))
    chances = policy.probability(0, x, np.zeros(500, int))
    assert chances[is_closed(x)].mean() < 0.02
    assert chances[~is_closed(x)].mean() > 0.9


def test_a_kind_of_subject_gets_no_larger_dose_than_any_of_them_got():
    rng = np.random.default_rng(0)
    is_child, other = rng.integers(2, size=400), rng.normal(size=400)
    x, doses = np.c_[is_child, other], rng.uniform(0, np.where(is_child, 4, 10))
    given = lb.learn(*one_step(x, doses, doses / 3 + 0.3 * rng.normal(size=400))).act_batch(0, x)
    assert 3.5 < given[is_child == 1].max() <= doses[is_child == 1].max()
    assert given[is_child == 0].mean() > 8


@pytest.mark.parametrize("seed", range(4))
def test_a_few_strays_do_not_lift_a_kind_of_subject_s_cap(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(600, 4))
    is_frail = (x[:, 0] > 0.3) & (x[:, 1] < 0)
    doses = rng.uniform(0, np.where(is_frail, 4, 10))
    given = lb.learn(*one_step(x, doses, doses / 3 + rng.normal(size=600))).act_batch(0, x)
    assert np.mean(given[is_frail] > 4.5) < 0.06


def test_a_dose_by_weight_stays_about_the_largest_that_was_tried():
    rng = np.random.default_rng(1)
    weights, per_kg = rng.uniform(45, 110, (600, 1)), rng.choice([0.25, 0.5, 0.75], 600)
    policy = lb.learn(*one_step(weights, per_kg * weights[:, 0], 8 * per_kg + rng.normal(size=600)))
    assert 0.7 < np.mean(policy.act_batch(0, weights).ravel() / weights[:, 0]) < 0.77


@pytest.mark.parametrize("doses", [[37.5], [0.001, 0.002], [500.5, 1000.5]])
def test_the_value_of_a_learnt_dose_is_that_of_the_dose_in_any_unit(doses):
    rng = np.random.default_rng(0)
    given = rng.choice(doses, 300)
    data, problem = one_step(rng.normal(size=(300, 1)), given, 2 * (given == doses[-1]) + rng.normal(size=300))
    learnt, plain = (lb.evaluate(data, problem, policy) for policy in (lb.learn(data, problem), [doses[-1]]))
    assert learnt.interval == pytest.approx(plain.interval, abs=0.01)


@pytest.mark.parametrize(
    "rule", [lambda x: 0.5 * x[:, 0] * np.where(x[:, 1] > 65, 0.5, 1), lambda x: 0 * x[:, 0] + 9.5]
)
def test_a_small_trial_that_followed_one_dosing_rule_says_nothing_of_another(rule):
    rng = np.random.default_rng(3)
    x = np.c_[rng.uniform(45, 110, 80), rng.integers(20, 80, 80)]
    data, problem = one_step(x, rule(x), 5 + rng.normal(size=80))
    other = lb.evaluate(data, problem, lambda t, state: 0.5 * state[0])
    assert other.unsupported > 0.8 * np.mean(x[:, 1] > 65)
    assert 2 * other.unsupported < other.value - other.interval[0] < 50
    assert lb.evaluate(data, problem, lambda t, state: rule(state[None])).unsupported < 0.05


def steered(policy, episodes, seed):
    """An unstable line, whose reward can be read off the action as well as the state while a = -1.8 x."""
    rng, rows = np.random.default_rng(seed), []
    for x in rng.uniform(-1, 1, (episodes, 1)):
        for t in range(20):
            action = np.ravel(policy(t, x))
            reached = 1.2 * x + 0.5 * action + rng.normal(0, 0.05)
            rows.append((x, action, -(x @ x) - 0.05 * action @ action, reached, t))
            x = reached
    *parts, steps = map(np.array, zip(*rows, strict=True))
    return ld.Transitions(*parts, timesteps=steps)


@pytest.mark.parametrize("expert", [lambda t, x: -1.8 * x, lambda t, x: np.clip(-2 * x, -0.8, 0.8)])
def test_a_log_that_never_varied_its_action_says_nothing_of_other_ones(expert):
    data = steered(expert, 15, seed=0)
    problem = ld.Problem.of(data)
    learnt, usual = (steered(policy, 10, seed=1).rewards.sum() for policy in (lb.learn(data, problem), expert))
    assert learnt > 1.1 * usual
    timid = lb.evaluate(data, problem, lambda t, x: 0.6 * expert(t, x))
    assert timid.unsupported > 0.5
    assert timid.interval[0] < steered(lambda t, x: 0.6 * expert(t, x), 15, seed=0).rewards.sum() / 15
    assert lb.evaluate(data, problem, expert).unsupported < 0.2


def test_no_dose_falls_in_a_gap_that_nobody_got():
    rng = np.random.default_rng(0)
    x, doses = rng.normal(size=(300, 1)), rng.integers(2, size=(300, 1)) * rng.uniform(50, 100, (300, 1))
    given = lb.learn(*one_step(x, doses, (x * doses)[:, 0] / 50 + rng.normal(size=300))).act_batch(0, x)
    assert (given.min(), given[given > 0].min() >= 50) == (0, True)


def test_a_skewed_covariate_still_tailors():
    rng = np.random.default_rng(0)
    x, arms = rng.lognormal(0, 2, (400, 1)), rng.integers(2, size=400)
    policy = lb.learn(*one_step(x, arms, arms * np.sign(x[:, 0] - 0.5) + 0.5 * rng.normal(size=400)))
    assert list(policy.predict([0.1, 0.2, 2.0, 90.0])) == [0, 0, 1, 1]


def test_a_rare_arm_gains_nothing_by_luck_and_many_whole_numbers_must_be_declared():
    rng = np.random.default_rng(0)
    x, outcomes = rng.normal(size=(99, 1)), np.append(4, rng.normal(size=98))
    assert lb.learn(*one_step(x, np.append(2, rng.integers(2, size=98)), outcomes)).probability(0, [0.0], 2) < 0.05
    with pytest.raises(ld.LowDataError, match="such as doses"):
        lb.learn(*one_step(x, rng.integers(40, 120, 99), outcomes))


def test_the_pendulum_is_swung_up_from_200_rows_that_never_reach_the_top():
    data = ld.record(gym.make("Pendulum-v1", max_episode_steps=25), 200, seed=1007)
    policy, env = lb.learn(data, ld.Problem.of(data, horizon=100)), gym.make("Pendulum-v1")
    state, total = env.reset(seed=0)[0], 0
    for t in range(100):
        state, reward, *_ = env.step(policy(t, state))
        total += reward
    assert data.observations[:, 0].max() < 0.9
    assert total > -128  # one swing from this start costs about 123, and two 240


def test_a_linear_system_is_controlled_nearly_as_by_riccatis_equation():
    a, b, rng = np.array([[1, 0.3], [0, 1]]), np.array([[0], [0.3]]), np.random.default_rng(4)
    x, u = rng.normal(size=(100, 2)), rng.uniform(-3, 3, (100, 1))
    data = ld.Transitions(x, u, -(x**2).sum(axis=1) - u[:, 0] ** 2, x @ a.T + u @ b.T)
    policy, state, cost = lb.learn(data, ld.Problem.of(data, start=[1, 0], horizon=25)), np.array([1.0, 0]), 0
    for t in range(25):
        action = policy(t, state)
        state, cost = a @ state + b @ action, cost + state @ state + action @ action
    assert cost < 1.25 * solve_discrete_are(a, b, np.eye(2), np.eye(1))[0, 0]


@pytest.mark.parametrize(
    ("name", "size", "seed", "least"),
    [
        ("sin-system-expert", 1000, 1001, 0.85),
        ("wet-chicken-medium", 5000, 0, 0.45),
        ("sepsis-mixed", 1000, 0, 0.5),
        ("sutton-puddle-expert", 1000, 1000, 0.6),
    ],
)
def test_a_narrow_noisy_log_is_not_made_worse_and_a_broad_one_is_improved(name, size, seed, least):
    assert score(name, size, seed) > least


def test_one_lucky_row_does_not_change_a_table():
    states, actions = np.zeros(41, int), np.append(np.zeros(40, int), 1)
    data = ld.Transitions(states, actions, np.append(np.tile([-1.0, 1], 20), 2), states, timesteps=np.arange(41))
    assert lb.learn(data, ld.Problem.of(data, horizon=10)).probability(0, 0, 1) < 0.1


def test_one_long_trajectory_is_assessed_by_its_stretches():
    rng = np.random.default_rng(5)
    actions = rng.integers(2, size=400)
    states = np.append(0, actions)
    data = ld.Transitions(states[:-1], actions, states[:-1] + rng.normal(size=400), states[1:])
    policy = lb.learn(data, ld.Problem.of(data, horizon=5))
    assert policy.estimate.interval[0] < 4 < policy.estimate.interval[1]
    assert 0 < policy.improvement.interval[0] < 2 < policy.improvement.interval[1]


@given(st.integers(1, 4), st.integers(0, 99))
def test_interpolation_is_an_average_that_reads_a_slope(axes, seed):
    rng = np.random.default_rng(seed)
    anchors, asked = rng.uniform(-1, 1, (100 * axes**2, axes)), rng.uniform(-0.3, 0.3, (9, axes))
    weights = Interpolation(gym.spaces.Box(-1, 1, (axes,)), anchors, 14).weights(asked).toarray()
    assert weights.min() >= 0
    assert weights.sum(axis=1) == pytest.approx(1)
    assert np.median(np.abs(weights @ anchors - asked)) < 0.01


def test_what_cannot_be_learnt_from_is_refused():
    with pytest.raises(ld.LowDataError, match="at least 5"):
        lb.learn(*one_step(np.zeros((3, 1)), [0, 1, 0], [0, 1, 2]))
    space = gym.spaces.Tuple([gym.spaces.Discrete(2)])
    data = ld.Transitions(np.zeros(9), (np.zeros(9, int),), np.zeros(9), np.zeros(9), action_space=space)
    with pytest.raises(ld.NotApplicable):
        lb.learn(data, ld.Problem.of(data))
