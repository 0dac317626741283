import functools

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

import lowdata_gym as ld
from lowdata_gym.core import checked, split

BOX = spaces.Box(-1, 1, (1,), np.float64)


def test_the_problem_of_a_system_honours_time_limits():
    problem = ld.Problem.of(gym.make("LowData/SinSystem-v0", max_episode_steps=4))
    assert (problem.horizon, problem.start.tolist(), problem.deterministic) == (4, [-0.5], False)


def test_an_active_wrapper_makes_the_environment_foreign():
    env = gym.wrappers.TransformReward(gym.make("LowData/AdditiveToy-v0"), lambda r: 100 * r)
    problem = ld.Problem.of(env)
    assert (problem.lipschitz, problem.deterministic, problem.horizon) == (None, None, 3)
    assert ld.monte_carlo(env, [4, 4, 4], 2).value == pytest.approx(-75)
    with pytest.raises(ld.LowDataError, match=r"ld\.record"):
        ld.sample(env, 5)


def test_an_environment_is_never_reset_and_data_supplies_its_starts():
    env = gym.make("Pendulum-v1")
    problem = ld.Problem.of(env)
    assert not env.get_wrapper_attr("has_reset")
    data = ld.record(env, 450, seed=0)
    assert np.array_equal(checked(data, problem).starts, data.observations[[0, 200, 400]])


def test_episodes_give_starts_and_horizon_and_say_so():
    problem = ld.Problem.of(ld.Transitions([0.0, 1, 2, 7], [0] * 4, [0] * 4, [1.0, 2, 3, 8]))
    assert (problem.starts.tolist(), problem.horizon, problem.deterministic) == ([0, 7], 3, None)
    assert len(problem.notes) == 2


@pytest.mark.parametrize(
    ("stated", "message"),
    [
        ({}, "start= and horizon="),
        ({"start": [0, 0], "horizon": 2}, "shape"),
        ({"start": [np.nan], "horizon": 2}, "finite"),
        ({"start": [0], "horizon": 0}, "horizon"),
        ({"start": [0], "horizon": 2, "discount": 1.1}, "discount"),
        ({"start": [0], "horizon": 2, "lipschitz": (1, 1)}, "ld.Lipschitz"),
    ],
)
def test_bad_problems(stated, message):
    with pytest.raises(ld.LowDataError, match=message):
        ld.Problem.of(ld.Transitions([[0.1], [0.5]], [0, 1], [0, 0], [[0.9], [0.2]]), **stated)


@pytest.mark.parametrize(
    "policy",
    [
        lambda s: -s / 2,
        lambda t, s: -s[0] / 2,
        lambda s, gain=0.5: [-gain * s[0]],
        lambda t, s, rng: -s / 2 + 0 * rng.random(),
        lambda s, *, rng=None: np.float32(-s / 2),
        functools.partial(lambda gain, t, s: -gain * s, 0.5),
        ld.batched(lambda s: -s[:, 0] / 2),
    ],
)
def test_ways_to_write_a_policy(policy):
    actor = ld.Actor(policy, BOX, BOX)
    assert actor(0, np.array([[1.0], [-4.0]])).tolist() == [[-0.5], [1.0]]
    assert actor.act(0, np.array([0.5])).tolist() == [-0.25]


@pytest.mark.parametrize("policy", [lambda: 0, lambda a, b, c: 0, lambda state, t: 0, 3])
def test_a_policy_with_the_wrong_arguments(policy):
    with pytest.raises(ld.LowDataError, match=r"\(t, state\)"):
        ld.Actor(policy, BOX, BOX)


def test_split_keeps_labels_apart_from_measurements():
    space = spaces.Dict(a=spaces.Discrete(5), b=spaces.Tuple([spaces.Box(0, 9, (2,)), spaces.MultiBinary(1)]))
    numbers, labels = split(space, {"a": np.array([3]), "b": (np.array([[1.0, 2.0]]), np.array([[1]]))})
    assert (numbers.tolist(), labels.tolist()) == ([[1, 2]], [[3, 1]])
