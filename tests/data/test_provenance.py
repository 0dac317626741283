"""The stored settings are those that applied, and nothing private is among them."""

from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

import lowdata_gym as ld
from support.environments import Counter

SECRET = "hunter2"
PRIVATE = {"api_key": SECRET, "hosts": [SECRET], "config": {SECRET: 1}, "log": Path(SECRET), "ages": np.arange(99)}


@pytest.fixture
def rig():
    gym.register("Rig-v0", lambda gain=1, **_: Counter(), disable_env_checker=True)
    yield {"gain": 2.5, "limits": (0, 1), **PRIVATE}
    del gym.registry["Rig-v0"]


@pytest.mark.parametrize("make", [gym.make, gym.make_vec])
def test_only_numbers_are_stored_unasked(rig, make):
    env = (ld.Recorder if make is gym.make else ld.VectorRecorder)(make("Rig-v0", **rig), "a.h5")
    env.reset(), env.step(env.action_space.sample())
    written = [path.read_bytes() for path in Path().iterdir()]
    env.close()
    ld.save(data := ld.load("a.h5"), "a.csv")
    assert not any(SECRET.encode() in content for content in [*written, *map(Path.read_bytes, Path().iterdir())])
    assert data.metadata["env_kwargs"] == {"gain": 2.5, "limits": [0, 1]}
    assert data.metadata["unstored_arguments"] == list(PRIVATE)


def test_text_is_stored_on_request_and_for_our_own_environments(rig, lowdata):
    env = gym.make("Rig-v0", **rig)
    assert ld.record(env, 1, store_arguments=True).metadata["env_kwargs"]["config"] == {SECRET: 1}
    assert list(ld.record(env, 1, store_arguments=["hosts"]).metadata["env_kwargs"]) == ["gain", "limits", "hosts"]
    with pytest.raises(ld.LowDataError, match="did you mean hosts"):
        ld.record(env, 1, store_arguments=["host"])
    bandit = gym.make("LowData/Bandit-v0", distribution="bernoulli")
    assert ld.record(bandit, 1).metadata["env_kwargs"] == {"distribution": "bernoulli"}
    lowdata("record", "FrozenLake-v1", "a.h5", "-n", 3, "--set", "map_name=8x8", "--store-argument", "map_name")
    assert ld.load("a.h5").metadata["env_kwargs"] == {"map_name": "8x8"}


def settings_by_row(data):
    return [data.metadata["recording_parts"][part] for part in data.infos["recording_part"]]


@pytest.mark.parametrize("crashes", [False, True])
def test_each_appended_part_keeps_its_own_settings(crashes):
    for g, limit in ((10, 200), (10, 200), (1.6, 200), (10, 7), (1.6, 200)):
        env = ld.Recorder(gym.make("Pendulum-v1", g=g, max_episode_steps=limit), "a.h5", "append")
        env.reset(), env.step(np.zeros(1, np.float32))
        crashes or env.close()
        del env
    data = ld.load("a.h5")
    assert (data.metadata["env_id"], "env_kwargs" in data.metadata, data.problem) == ("Pendulum-v1", False, None)
    found = [(part["env_kwargs"]["g"], part["horizon"]) for part in settings_by_row(data[1:])]
    assert found == [(10, 200), (1.6, 200), (10, 7), (1.6, 200)]
    assert len(data.metadata["recording_parts"]) == 3


def test_appending_under_the_same_settings_makes_no_parts():
    for _ in range(2):
        data = ld.record(gym.make("Pendulum-v1", g=1.6), 2, path="a.h5", mode="append")
    assert (data.metadata["env_kwargs"], list(data.infos), data.problem.horizon) == ({"g": 1.6}, ["probability"], 200)


def test_a_writers_metadata_is_kept_by_part():
    for metadata in ({"site": "A", "study": 1}, None, {"site": "B", "study": 1}):
        with ld.Writer("a.h5", Counter.observation_space, Counter.action_space, mode="append", metadata=metadata) as w:
            w.add([0.0], [0.0], 0, [1.0])
    data = ld.load("a.h5")
    assert ([part["site"] for part in settings_by_row(data)], data.metadata["study"]) == (["A", "A", "B"], 1)


def limited(env_id, steps):
    return lambda: gym.make(env_id, max_episode_steps=steps)


@pytest.mark.parametrize(
    ("make", "horizon"),
    [
        (lambda: gym.make_vec("Pendulum-v1", 2, max_episode_steps=7), 7),
        (lambda: gym.make_vec("Pendulum-v1", 2, "async", max_episode_steps=300), 300),
        (lambda: gym.make_vec("CartPole-v1", 2, max_episode_steps=7), 7),
        (lambda: gym.make_vec("CartPole-v1", 2), 500),
        (lambda: gym.make_vec("Pendulum-v1", 2, "sync", wrappers=[lambda e: gym.wrappers.TimeLimit(e, 5)]), 5),
        (lambda: gym.make_vec("Pendulum-v1", 2, "async", wrappers=[lambda e: gym.wrappers.TimeLimit(e, 5)]), 5),
        (lambda: gym.make_vec("Pendulum-v1", 2, "async", wrappers=[lambda e: gym.wrappers.TimeLimit(e, 999)]), 200),
        (lambda: gym.make_vec("LowData/SinSystem-v0", 2, "async", horizon=4), 4),
        (lambda: gym.vector.AsyncVectorEnv([limited("Pendulum-v1", 6)] * 2), 6),
        (lambda: gym.vector.AsyncVectorEnv([Counter] * 2), None),
        (lambda: gym.vector.SyncVectorEnv([limited("Pendulum-v1", 6), limited("Pendulum-v1", 9)]), None),
    ],
)
def test_the_stored_horizon_is_the_one_that_applied(make, horizon):
    env = make()
    data = ld.record(env, 40, seed=0)
    env.close()
    assert data.problem.known_horizon == horizon
    assert horizon is None or horizon > 20 or data.timesteps.max() + 1 == horizon
