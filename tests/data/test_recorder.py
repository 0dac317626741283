import itertools
import warnings

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given

import lowdata_gym as ld
from lowdata_gym.core.columns import take
from lowdata_gym.data import journal
from support.environments import Counter, Sampler, identical, run
from support.spaces import any_space

ZERO = np.zeros(1)
MODES = [{"autoreset_mode": mode} for mode in getattr(gym.vector, "AutoresetMode", [])] or [{}]
names = (f"{i}.h5" for i in itertools.count())


def pairs(data):
    return list(zip(data.observations[:, 0].tolist(), data.next_observations[:, 0].tolist(), strict=True))


def recorded(env, steps):
    with ld.Recorder(env, path := next(names)) as recorder:
        rows = run(recorder, steps)
    return ld.load(path), rows


@given(any_space, any_space)
def test_every_space_comes_back_bit_for_bit(states, actions):
    data, rows = recorded(Sampler(states, actions), 7)
    assert (data.observation_space, data.action_space) == (states, actions)
    for i, (state, action, reward, following, *_) in enumerate(rows):
        stored = take((data.observations, data.actions, data.rewards, data.next_observations), i)
        assert identical((state, action, reward, following), stored)
    assert data.timesteps.tolist() == [0, 1, 2, 0, 1, 2, 0]


@pytest.mark.parametrize(
    "env_id", [i for i, spec in gym.registry.items() if not spec.namespace or spec.namespace == "LowData"]
)
def test_every_registered_environment_equals_a_plain_list(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            plain = run(gym.make(env_id), 60)
        except (gym.error.DependencyNotInstalled, ImportError):
            pytest.skip("needs another package")
        data, seen = recorded(gym.make(env_id), 60)
    assert identical(plain, seen)
    for i, (state, action, reward, following, terminated, _, info) in enumerate(plain):
        stored = take((data.observations, data.actions, data.rewards, data.next_observations, data.terminations), i)
        assert identical((state, action, float(reward), following, bool(terminated)), stored)
        assert all(np.array_equal(value, data.infos[key][i]) for key, value in info.items())


def test_one_episode_of_one_step():
    env = gym.wrappers.TransformObservation(Counter(1, rewards=[5]), lambda s: 7 * s, Counter.observation_space)
    data = ld.record(env, episodes=1, policy=[1])
    assert (pairs(data), data.actions.tolist(), data.rewards.tolist()) == ([(0, 7)], [[1]], [5])


@pytest.mark.parametrize("wrap", [lambda env: env, gym.wrappers.Autoreset])
def test_a_reset_state_is_never_a_next_state(wrap):
    data = ld.record(wrap(Counter(2, starts=[0, 100])), 3)
    assert pairs(data) == [(0, 1), (1, 2), (100, 101)]
    assert (data.truncations.tolist(), data.terminations.any()) == ([False, True, True], False)


def test_a_step_that_only_resets_is_no_row():
    with ld.Recorder(gym.wrappers.Autoreset(Counter(2, starts=[0, 100])), "a.h5") as env:
        env.reset()
        for _ in range(4):
            env.step(ZERO)
    assert pairs(ld.load("a.h5")) == [(0, 1), (1, 2), (100, 101)]


def test_reused_arrays_are_copied():
    with ld.Recorder(Counter(), "a.h5") as env:
        env.reset()
        action = np.zeros(1)
        for _ in range(3):
            action += 10
            env.step(action)
    data = ld.load("a.h5")
    assert (pairs(data), data.actions.ravel().tolist()) == ([(0, 1), (1, 2), (2, 3)], [10, 20, 30])


def test_a_reset_with_no_end_flag_truncates():
    with ld.Recorder(Counter(starts=[0, 2]), "a.h5") as env:
        for _ in range(2):
            env.reset(), env.step(ZERO), env.step(ZERO)
    assert ld.load("a.h5").truncations.tolist() == [False, True, False, True]


def test_rewards_as_they_come():
    data, _ = recorded(Counter(rewards=[np.array([0.5]), 1, np.float32(2)]), 3)
    assert (data.rewards.shape, data.rewards.sum()) == ((3,), 3.5)
    with pytest.raises(ld.LowDataError, match="one number"):
        recorded(Counter(rewards=[np.ones(2)]), 1)


def test_images_are_exact():
    space = spaces.Dict({"stack/0": spaces.Box(0, 255, (4, 40, 40), np.uint8), "v": spaces.Box(0, 255, (3,), np.uint8)})
    data, rows = recorded(Sampler(space), 5)
    assert all(identical(row[0], take(data.observations, i)) for i, row in enumerate(rows))


def test_a_late_wider_dtype_is_not_rounded(monkeypatch):
    monkeypatch.setattr(journal, "_BATCH_BYTES", 5)
    drifting = gym.wrappers.TransformObservation(
        Counter(), lambda s: s.astype(np.float32) if s[0] < 7 else s + 0.1, spaces.Box(0, 99, (1,), np.float32)
    )
    assert recorded(drifting, 9)[0].next_observations[:, 0].tolist() == [1, 2, 3, 4, 5, 6, 7.1, 8.1, 9.1]


@pytest.mark.parametrize("batch", [1, 10**6])
def test_irregular_infos(monkeypatch, batch):
    monkeypatch.setattr(journal, "_BATCH_BYTES", batch)
    infos = [
        {"x": 1, "mixed": 1, "ragged": np.ones(2), "nest": {"a": 1}},
        {"word": "é", "thing": object(), "big": 2**70, "nest": {"a": 2}},
        {},
        {"mixed": "one", "ragged": np.ones(3), "nest": 5, "a/b": 2.5, 7: True},
        {"summary": {"r": 3.0, "deep": {"v": np.arange(2)}, "thing": len}, "thing": object()},
    ]
    with pytest.warns(UserWarning, match="not stored") as caught:
        data = ld.record(Counter(infos=infos), 5, path="a.h5")
    assert len(caught) == 2
    assert data.metadata["unstored_infos"] == ["thing", "summary/thing"]
    assert data.infos["x"].tolist() == [1, None, None, None, None]
    assert data.infos["word"].tolist() == [None, "é", None, None, None]
    assert data.infos["mixed"].tolist() == [1, None, None, "one", None]
    assert data.infos["nest"].tolist() == [{"a": 1}, {"a": 2}, None, 5, None]
    assert (data.infos["big"][1], data.infos["a/b"][3], data.infos[7][3]) == (2**70, 2.5, True)
    assert [len(value) for value in data.infos["ragged"].compressed()] == [2, 3]
    assert data.infos["summary"]["deep"]["v"][4].tolist() == [0, 1]
    assert ld.load("a.h5", rows=slice(3, 5)).infos["mixed"].tolist() == ["one", None]


def test_reset_infos_and_attached_values():
    data = ld.record(gym.make("FrozenLake-v1"), episodes=2, seed=0, attach=lambda t, s, a: {"prob": 0.25, "t": t})
    assert np.array_equal(~data.infos["reset_info"]["prob"].mask, data.timesteps == 0)
    assert (set(data.infos["prob"]), data.infos["t"].tolist()) == ({0.25}, data.timesteps.tolist())
    assert data.infos["env_prob"] == pytest.approx(1 / 3)


def test_a_user_defined_space_is_refused_before_any_file(tmp_path):
    class Colour(gym.Space):
        pass

    with pytest.raises(ld.LowDataError, match=r"\['paint'\] is a Colour"):
        ld.Recorder(Sampler(spaces.Dict(paint=Colour())), "a.h5")
    assert not list(tmp_path.iterdir())


def test_an_interrupted_step_never_joins_rows():
    class Interrupted(Counter):
        def step(self, action):
            result = super().step(action)
            if self.t == 2:
                raise KeyboardInterrupt
            return result

    with ld.Recorder(Interrupted(), "a.h5") as env:
        env.reset(), env.step(ZERO)
        with pytest.raises(KeyboardInterrupt):
            env.step(ZERO)
        with pytest.raises(ld.LowDataError, match="reset"):
            env.step(ZERO)
    assert pairs(ld.load("a.h5")) == [(0, 1)]


def test_next_step_autoreset():
    with ld.VectorRecorder(gym.vector.SyncVectorEnv([lambda: Counter(2), lambda: Counter(3)]), "a.h5") as env:
        env.reset()
        for _ in range(6):
            env.attach(member=[0, 1])
            env.step(np.zeros((2, 1)))
    data = ld.load("a.h5")
    assert data.next_observations[:, 0].tolist() == [1, 2, 1, 2, 3, 1, 2, 1, 2]
    assert np.bincount(data.infos["member"]).tolist() == [4, 5]


@pytest.mark.parametrize("mode", MODES, ids=str)
@pytest.mark.parametrize("kind", [gym.vector.SyncVectorEnv, gym.vector.AsyncVectorEnv])
def test_true_final_states_in_every_mode(kind, mode):
    infos = [{"t": t % 5} for t in range(50)]
    env = kind([lambda: Counter(5, infos=infos), lambda: Counter(3, terminates=True)], **mode)
    data = ld.record(env, 31, policy=lambda t, state: t, seed=0)
    env.close()
    assert len(data) == 31
    assert pairs(data) == [(t, t + 1) for t in data.timesteps]
    assert data.actions[:, 0].tolist() == data.timesteps.tolist()
    assert (data.next_observations.max(), set(data.next_observations[data.terminations, 0])) == (5, {3})
    assert set(data.infos) == {"t"}
    assert (data.infos["t"] == data.timesteps).all()


@pytest.mark.parametrize("env_id", ["CartPole-v1", "LowData/SinSystem-v0", "Blackjack-v1"])
def test_vector_environments_keep_whole_episodes(env_id):
    data = ld.record(gym.make_vec(env_id, 4), 300, seed=0)
    assert all(episode.timesteps.tolist() == list(range(len(episode))) for episode in data.episodes())
    assert sum(not e.terminations[-1] and len(e) != 15 for e in data.episodes()) <= 4
