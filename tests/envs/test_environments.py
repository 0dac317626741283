import pickle
import subprocess
import sys
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import lowdata_gym as ld
from lowdata_gym.systems import SYSTEMS
from support.environments import identical, run

IDS = [f"LowData/{name}" for name in SYSTEMS]


@pytest.mark.parametrize("env_id", IDS)
def test_gymnasiums_checker_has_no_warning(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        check_env(gym.make(env_id).unwrapped)


@pytest.mark.parametrize("env_id", IDS)
def test_a_seed_and_a_pickle_repeat_a_run(env_id):
    env = gym.make(env_id)
    assert identical(run(env, 30), run(gym.make(env_id), 30))
    env.reset()
    twin, action = pickle.loads(pickle.dumps(env)), env.action_space.sample()
    assert identical(env.step(action), twin.step(action))


@pytest.mark.parametrize("env_id", IDS)
def test_the_native_vector_environment_equals_the_single_one(env_id):
    native, looped = (gym.make_vec(env_id, 1, mode, horizon=4) for mode in ("vector_entry_point", "sync"))
    assert identical(native.reset(seed=3), looped.reset(seed=3))
    ended = False
    while not ended:
        actions = native.action_space.sample()
        ours, theirs = native.step(actions), looped.step(actions)
        for i in range(4):
            np.testing.assert_allclose(ours[i], theirs[i], rtol=1e-12)
        ended = ours[2] | ours[3]
    ours, theirs = native.step(actions), looped.step(actions)  # the reset step uses up noise in the native one
    assert identical(ours[1:4], theirs[1:4])
    assert ld.Problem.of(native).starts_are_drawn or identical(ours[0], theirs[0])
    assert pickle.loads(pickle.dumps(native)).num_envs == 1


@pytest.mark.parametrize("env_id", IDS)
def test_pictures_show_the_episode(env_id):
    env = gym.make(env_id, render_mode="rgb_array")
    env.reset(seed=0)
    before = env.render()
    env.step(env.action_space.sample())
    assert before.shape == (400, 480, 3)
    assert (env.render() != before).any()
    wide = gym.make_vec(env_id, 1 if ld.Problem.of(env).starts_are_drawn else 2, render_mode="rgb_array")
    wide.reset(seed=0)
    assert np.array_equal(wide.render()[-1], before)


def test_states_stay_in_the_observation_space_from_the_edge():
    env = gym.make("LowData/PuddleWorld-v0")
    env.reset(options={"state": [2.85, 3.15]})
    assert all(env.step(1)[0] in env.observation_space for _ in range(25))
    with pytest.raises(ld.LowDataError, match="outside the region"):
        env.reset(options={"state": [3, 0]})


@pytest.mark.parametrize(
    ("name", "action", "message"),
    [
        ("SinSystem", [np.nan], "NaN"),
        ("SinSystem", [0, 0], "shape"),
        ("SinSystem", "up", "numbers"),
        ("PuddleWorld", 4, "from 0 to 3"),
        ("PuddleWorld", -1, "from 0 to 3"),
        ("PuddleWorld", 1.5, "whole number"),
        ("Bandit", float("nan"), "NaN"),
    ],
)
def test_bad_actions(name, action, message):
    env, wide = gym.make(f"LowData/{name}-v0").unwrapped, gym.make_vec(f"LowData/{name}-v0", 2)
    with pytest.raises(ld.LowDataError, match=message):
        env.step(action)
    with pytest.raises(ld.LowDataError, match=message):
        wide.step([action, action])


@pytest.mark.parametrize("action", [1, 7.0, [1], np.float32(1), np.float32([3]), np.inf])
def test_continuous_actions_are_taken_as_sent_and_clipped(action):
    env = gym.make("LowData/SinSystem-v0", noise_width=0).unwrapped
    assert env.step(action)[0] == pytest.approx([np.sin(np.pi / 4)])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"means": [0.9]}, "outside"),
        ({"means": []}, "each arm"),
        ({"mean": [0.5]}, "means"),
        ({"horizon": 0}, "horizon"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ld.LowDataError, match=message):
        gym.make("LowData/Bandit-v0", **arguments)


def test_make_needs_no_import_and_loads_nothing_heavy():
    code = (
        "import sys, gymnasium; gymnasium.make('lowdata_gym:LowData/SinSystem-v0').reset(); "
        "print({'h5py', 'numba', 'scipy', 'pandas', 'matplotlib'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
