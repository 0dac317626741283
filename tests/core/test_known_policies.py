"""Policies state the probabilities with which they act, and data keeps them."""

import pickle

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from scipy import integrate, stats

import lowdata_baselines as lb
import lowdata_gym as ld

LAKE = np.array([1, 2, 1, 0, 1, 0, 1, 0, 2, 1, 1, 0, 0, 2, 2, 0])
THREE = spaces.Discrete(3, start=-1)


def lake(horizon=10):
    return gym.make("FrozenLake-v1", is_slippery=False, max_episode_steps=horizon)


@pytest.mark.parametrize(
    ("policy", "expected"),
    [
        (ld.table_policy([[1, 0, 0], [0.2, 0.3, 0.5]], action_space=THREE, rng=0), [0.2, 0.3, 0.5]),
        (ld.table_policy([-1, 1], action_space=THREE), [0, 0, 1]),
        (ld.categorical(lambda t, s: np.tile([0.6, 0, 0.4], (len(s), 1)), action_space=THREE, rng=0), [0.6, 0, 0.4]),
        (ld.epsilon_greedy(lambda s: s - 1, 0.3, action_space=THREE, rng=0), [0.1, 0.8, 0.1]),
        (ld.epsilon_greedy(ld.categorical(lambda s: [0.5, 0.5, 0]), 0.3, action_space=THREE, rng=0), [0.45, 0.45, 0.1]),
    ],
)
def test_frequencies_are_the_stated_probabilities(policy, expected):
    assert policy.probability(0, [1] * 4, [-1, 0, 1, 2]) == pytest.approx([*expected, 0])
    assert np.bincount(policy.act_batch(0, np.ones(8000, int)) + 1, minlength=3) / 8000 == pytest.approx(
        expected, abs=0.02
    )
    assert THREE.contains(policy(0, 1))


@pytest.mark.parametrize("mean", [-0.2, 0.9, 1.4])
def test_a_clipped_gaussian_has_mass_at_its_bounds(mean):
    space = spaces.Box(-0.7, 1.1, (1,), np.float32)
    policy = ld.gaussian(lambda s: mean, 0.5, action_space=space, rng=0)
    low, high = policy.probability(0, [0, 0], [space.low, space.high])
    between = integrate.quad(lambda a: policy.probability(0, [0], [[a]])[0], -0.7, 1.1)[0]
    assert (low, high, low + between + high) == pytest.approx(
        (stats.norm.cdf(-0.7, mean, 0.5), stats.norm.sf(1.1, mean, 0.5), 1)
    )
    assert np.mean(policy.act_batch(0, np.zeros(4000)) == space.high) == pytest.approx(high, abs=0.02)
    assert policy.probability(0, [0], [[1.2]]) == 0


def test_a_table_takes_states_of_several_parts():
    table = np.arange(32 * 11 * 2).reshape(32, 11, 2) % 5 // 3
    for array in (table, table.ravel()):
        data = ld.record(gym.make("Blackjack-v1"), 50, ld.table_policy(array), seed=0)
        assert (data.actions == table[data.observations]).all()
    policy = ld.table_policy(table)
    assert policy(0, (1, 0, 1)) == pickle.loads(pickle.dumps(policy))(0, (1, 0, 1)) == table[1, 0, 1]


@pytest.mark.parametrize("vector", [False, True])
def test_record_keeps_the_probabilities(vector):
    def make(name):
        return gym.make_vec(name, 3, "sync") if vector else gym.make(name)

    data = ld.record(make("FrozenLake-v1"), 200, ld.epsilon_greedy(ld.table_policy(LAKE), 0.2), seed=0)
    assert data.probabilities == pytest.approx(np.where(data.actions == LAKE[data.observations], 0.85, 0.05))
    noisy = ld.gaussian(lambda s: 2 * s[:1], 1.0, action_space=gym.make("Pendulum-v1").action_space)
    data = ld.record(make("Pendulum-v1"), 200, noisy, seed=0)
    assert data.probabilities == pytest.approx(noisy.probability(0, data.observations, data.actions))
    assert data == ld.record(make("Pendulum-v1"), 200, noisy, seed=0)
    assert ld.record(make("Pendulum-v1"), 5).probabilities.tolist() == [0.25] * 5
    assert ld.record(make("CartPole-v1"), 5, lambda s: 0).probabilities is None


def test_no_probability_is_made_up():
    own = np.random.default_rng(0)
    for unknown in (lambda s: own.integers(4), lambda s, rng: rng.integers(4)):
        assert ld.record(lake(), 20, ld.epsilon_greedy(unknown, 0.1)).probabilities is None
    ld.record(lake(), 4, path="a.h5")
    data = ld.record(lake(), 3, lambda s: 0, path="a.h5", mode="append")
    assert data.probabilities is None
    assert data.infos["probability"].tolist() == [0.25] * 4 + [None] * 3
    assert ld.record(lake(), 2, attach=lambda *row: {"probability": 0.5}).probabilities.tolist() == [0.5] * 2


@pytest.mark.parametrize(
    "make",
    [
        lambda: ld.table_policy(LAKE[:9]),
        lambda: ld.table_policy(np.full((16, 4), 0.3)),
        lambda: ld.categorical(lambda t, s: np.ones((len(s), 1))),
        lambda: ld.epsilon_greedy(lambda s: 0, 1.5),
        lambda: ld.gaussian(lambda s: 0, 1),
    ],
)
def test_a_policy_that_does_not_fit_is_refused(make):
    with pytest.raises(ld.LowDataError):
        ld.monte_carlo(lake(), make(), 2)


def test_actions_by_state_are_not_taken_for_a_plan():
    data = ld.record(lake(), 3000, seed=0)
    for attempt in (lambda p: ld.monte_carlo(lake(), p, 2), lambda p: lb.evaluate(data, ld.Problem.of(data), p)):
        with pytest.raises(ld.LowDataError, match="table_policy"):
            attempt(LAKE)
    assert ld.monte_carlo(lake(), ld.table_policy(LAKE), 2).value == 1


@pytest.mark.parametrize("estimator", [lb.evaluate, lb.fqi_pe, lb.knn_fqi_pe])
def test_a_policy_with_its_own_generator_is_seen_to_be_random(estimator):
    data = ld.Transitions([0] * 20, [0, 1] * 10, [0, 1] * 10, [0] * 20)
    own = np.random.default_rng(0)
    estimate = estimator(data, ld.Problem.of(data, start=0, horizon=1), lambda s: own.random() < 0.3)
    assert estimate.value == pytest.approx(0.3, abs=0.03)


def named(labels, actions, names=("age", "dose")):
    states = np.arange(len(actions) * len(names), dtype=float).reshape(len(actions), -1)
    return ld.Transitions(
        states,
        actions,
        actions,
        states,
        observation_names=names,
        action_labels=labels,
        probabilities=[0.5] * len(actions),
    )


@pytest.mark.parametrize("name", ["a.h5", "a.csv", "a.parquet"])
def test_names_labels_and_probabilities_travel_with_the_rows(name):
    data = named(["high", "low"], [0, 1, 1])
    ld.save(ld.concatenate([data[1:], data[:1]]).replace(metadata={}, infos={}), name)
    back = ld.load(name)
    assert (back.observation_names, back.action_labels) == (("age", "dose"), ("high", "low"))
    assert back.probabilities.tolist() == [0.5] * 3
    assert back.replace(probabilities=None).probabilities is None


def test_concatenation_matches_labels_and_names():
    data = ld.concatenate([named(["high", "low"], [0, 1]), named(["Low", "none"], [0, 1], ("dose", "age"))])
    assert [data.action_labels[action] for action in data.actions] == ["high", "low", "low", "none"]
    assert data.observations.tolist() == [[0, 1], [2, 3], [1, 0], [3, 2]]
    sites = ld.concatenate([named(["a"], [0], ("x", "site=A")), named(["a"], [0], ("x", "site=B"))])
    assert sites.observations.tolist() == [[0, 1, 0], [0, 0, 1]]
    with pytest.raises(ld.LowDataError, match="different columns"):
        ld.concatenate([named(["a"], [0]), named(["a"], [0], ("dose", "weight"))])


def test_concatenation_never_takes_a_place_in_a_list_for_an_amount():
    data = ld.concatenate([named(["0", "4.0", "8"], [2, 1]), named(None, [4, 2, 0])])
    assert [float(data.action_labels[action]) for action in data.actions] == [8, 4, 4, 2, 0]
    assert len(data.action_labels) == 4
    for labels, bare in ((["drug", "placebo"], [0, 1]), (["0", "4"], [0.5, 1.5])):
        with pytest.raises(ld.LowDataError, match="action_labels="):
            ld.concatenate([named(labels, [0, 1]), named(None, bare)])


def test_a_problem_whose_starts_are_in_another_order_is_refused():
    problem = ld.Problem.of(named(["a"], [0]), start=[50, 2], horizon=1)
    assert ld.checked(named(["a"], [0], ("age", "mg")), problem).start.tolist() == [50, 2]
    with pytest.raises(ld.LowDataError, match="'age' has another place"):
        ld.checked(named(["a"], [0], ("dose", "age")), problem)


@pytest.mark.parametrize(
    "stated", [{"probabilities": [0.0]}, {"probabilities": [2]}, {"observation_names": ["a", "b"]}]
)
def test_bad_probabilities_and_names_are_refused(stated):
    with pytest.raises(ld.LowDataError):
        ld.Transitions([0.0], [1], [0], [0.0], **stated)
