import functools
import itertools
import warnings
from pathlib import Path

import gymnasium as gym
import msgpack
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import lowdata_gym as ld
from lowdata_gym.core.columns import take
from lowdata_gym.data.recording import journal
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
        except gym.error.DependencyNotInstalled, ImportError:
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


@pytest.mark.parametrize("error", [KeyboardInterrupt, TimeoutError])
@pytest.mark.parametrize("vector", [False, True])
def test_an_exception_in_a_step_never_joins_rows(error, vector):
    class Failing(Counter):
        def step(self, action):
            result = super().step(action)
            if self.t == 2:
                raise error
            return result

    action = np.zeros((1, 1)) if vector else ZERO
    with (
        ld.VectorRecorder(gym.vector.SyncVectorEnv([Failing]), "a.h5")
        if vector
        else ld.Recorder(Failing(), "a.h5") as env
    ):
        env.reset(), env.step(action), env.attach(dose=[1])
        with pytest.raises(error):
            env.step(action)
        with pytest.raises(ld.LowDataError, match="reset"):
            env.step(action)
        env.reset(), env.step(action)
    assert (pairs(ld.load("a.h5")), ld.load("a.h5").infos) == ([(0, 1), (0, 1)], {})


@pytest.mark.parametrize(
    ("length", "expected"), [(99, [(0, 1), (1, 2), (2, 3), (3, 4)]), (3, [(0, 1), (1, 2), (2, 3)])]
)
def test_a_time_limit_outside_an_autoreset(length, expected):
    with ld.Recorder(gym.wrappers.TimeLimit(gym.wrappers.Autoreset(Counter(length)), 2), "a.h5") as env:
        env.reset()
        for _ in range(4):
            env.step(ZERO)
    assert pairs(ld.load("a.h5")) == expected


def test_workers_that_forget_their_reset_invent_no_row():
    vector = gym.vector.AsyncVectorEnv([lambda: Counter(1, starts=[0, 10, 20])], shared_memory=False)
    with ld.VectorRecorder(vector, "a.h5") as env:
        for _ in range(2):
            env.reset(), env.step(np.zeros((1, 1)))
        env.step(np.zeros((1, 1)))
    assert pairs(ld.load("a.h5")) == [(0, 1), (20, 21)]


@pytest.mark.parametrize("wrap", [lambda ids: ids, lambda ids: {"patients": ids}])
def test_keys_that_never_repeat_cost_linear_space(monkeypatch, wrap):
    monkeypatch.setattr(journal, "_BATCH_BYTES", 50_000)
    infos = [wrap({f"id{i}": i, "ward": 3}) for i in range(6000)]
    data = ld.record(Counter(infos=infos), 6000, path="a.h5")
    found = data.infos.get("patients", data.infos)
    assert Path("a.h5").stat().st_size < 200 * 6000
    assert (found["rare_keys"].tolist(), set(found["ward"])) == ([{f"id{i}": i} for i in range(6000)], {3})


def test_a_whole_number_too_large_is_refused_before_the_step():
    with ld.Recorder(Sampler(spaces.Discrete(3)), "a.h5") as env:
        env.reset(), env.step(0)
        with pytest.raises(ld.LowDataError, match="64 bits"):
            env.step(2**70)
        env.step(1)
    assert (ld.load("a.h5").actions.tolist(), ld.load("a.h5").timesteps.tolist()) == ([0, 1], [0, 1])


class Tensor:
    def __init__(self, readable):
        self.readable = readable

    def __array__(self, *_, **__):
        if not self.readable:
            raise RuntimeError("it requires a gradient")
        return np.ones(2)


odd_keys = st.sampled_from(
    [
        "a",
        "b",
        "",
        ".",
        "a/b",
        "\0",
        "\ud800",
        "x" * 70_000,
        "1",
        1,
        True,
        1.5,
        "1.5",
        np.nan,
        None,
        (1, 2),
        b"a",
        2**70,
    ]
) | st.sampled_from([Tensor(True), "rare_keys", "ends", "reset_info"])
odd_leaves = st.sampled_from(
    [
        *(
            1,
            -1,
            2**63,
            2**70,
            1.5,
            np.nan,
            True,
            None,
            "a",
            "\ud800",
            b"\xff",
            1j,
            {1},
            len,
            Tensor(False),
            Tensor(True),
        ),
        *(np.zeros(0), np.zeros((1,) * 33), np.zeros(2, ">f4"), np.longdouble(1), np.float16(1), np.uint64(2**63)),
        *(np.datetime64("2020"), np.array(["a"]), np.zeros(1, "i4,f4"), np.array([len]), np.ma.masked),
        *(msgpack.ExtType(1, b"?"), msgpack.Timestamp(1), functools.reduce(lambda d, _: {"a": d}, range(400), 1)),
    ]
)
odd_values = st.recursive(
    odd_leaves,
    lambda inner: st.lists(inner, max_size=2) | st.tuples(inner) | st.dictionaries(odd_keys, inner),
    max_leaves=4,
)


@pytest.mark.filterwarnings("ignore:The info")
@pytest.mark.slow
@settings(max_examples=3 * settings.default.max_examples)
@given(st.lists(st.dictionaries(odd_keys, odd_values, max_size=3) | odd_values, min_size=1, max_size=4), st.booleans())
def test_no_info_blocks_a_row(monkeypatch, infos, apart):
    monkeypatch.setattr(journal, "_BATCH_BYTES", 1 if apart else 10**6)
    path = next(names)
    for mode in ("create", "append"):
        data = ld.record(Counter(infos=infos), len(infos), path=path, mode=mode)
    assert pairs(data) == [(i, i + 1) for i in range(len(infos))] * 2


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
    wrap = ld.KeepFinalState if kind is gym.vector.AsyncVectorEnv and "SAME" in str(mode) else lambda env: env
    env = kind([lambda: wrap(Counter(5, infos=infos)), lambda: wrap(Counter(3, terminates=True))], **mode)
    data = ld.record(env, 31, policy=lambda t, state: t, seed=0)
    env.close()
    assert len(data) == 31
    assert pairs(data) == [(t, t + 1) for t in data.timesteps]
    assert data.actions[:, 0].tolist() == data.timesteps.tolist()
    assert (data.next_observations.max(), set(data.next_observations[data.terminations, 0])) == (5, {3})
    assert set(data.infos) == {"t"}
    assert (data.infos["t"] == data.timesteps).all()


@pytest.mark.skipif(MODES == [{}], reason="Gymnasium 1.0 has no same-step mode")
def test_same_step_members_are_left_as_they_were_or_refused():
    mode = {"autoreset_mode": gym.vector.AutoresetMode.SAME_STEP}
    env = gym.vector.SyncVectorEnv([lambda: Counter(2)], **mode)
    (member,) = env.envs
    ld.record(env, 5)
    assert (env.envs, "step" in vars(member)) == ([member], False)
    env = gym.vector.AsyncVectorEnv([Counter], **mode)
    with pytest.raises(ld.LowDataError, match="KeepFinalState"):
        ld.record(env, 5, path="a.h5")
    env.close()
    assert not list(Path().iterdir())


@pytest.mark.parametrize("env_id", ["CartPole-v1", "LowData/SinSystem-v0", "Blackjack-v1"])
def test_vector_environments_keep_whole_episodes(env_id):
    data = ld.record(gym.make_vec(env_id, 4), 300, seed=0)
    assert all(episode.timesteps.tolist() == list(range(len(episode))) for episode in data.episodes())
    assert sum(not e.terminations[-1] and len(e) != 15 for e in data.episodes()) <= 4


def test_attached_values_are_those_of_the_moment():
    with ld.Recorder(Counter(), "a.h5") as env:
        env.reset()
        env.attach(belief=(belief := np.zeros(2)))
        belief += 1
        env.step(np.zeros(1))
    assert ld.load("a.h5").infos["belief"].tolist() == [[0, 0]]


def test_a_masked_value_is_a_gap_or_an_error():
    infos = [{"lab": np.ma.masked}, {"lab": 2.0}, {"lab": np.ma.array(7.0, mask=True)}]
    assert ld.record(Counter(infos=infos), 3).infos["lab"].tolist() == [None, 2, None]
    writer = ld.Writer(None, Counter.observation_space, Counter.action_space)
    for row in ([np.ma.array([5.0], mask=True), [0], 1, [0]], [[0], [0], np.ma.masked, [0]], [[0], [0], 1, [0], "no"]):
        with pytest.raises(ld.LowDataError):
            writer.add(*row)


def test_infos_with_our_names_are_kept_beside_ours():
    infos = ld.record(Counter(infos=[{"reset_info": 1, "recording_part": 2}]), 1, [[0]]).infos
    assert {key: value.tolist() for key, value in infos.items()} == {"env_reset_info": [1], "env_recording_part": [2]}


def test_an_environment_that_resets_itself_invents_no_row():
    class Restarting(gym.Wrapper):
        def step(self, action):
            state, reward, terminated, truncated, info = self.env.step(action)
            if truncated:
                info = {"final_obs": state.copy(), "final_info": info}
                state = self.env.reset()[0]
            return state, reward, terminated, truncated, info

    with ld.Recorder(Restarting(Counter(length=2)), "a.h5") as env:
        env.reset()
        for _ in range(4):
            env.step(np.zeros(1))
    data = ld.load("a.h5")
    assert (data.next_observations - data.observations == 1).all()
    assert data.timesteps.tolist() == [0, 1, 0, 1]


def test_a_frame_skip_stores_no_false_horizon():
    env = gym.wrappers.MaxAndSkipObservation(gym.make("Pendulum-v1"), 4)
    assert ld.Problem.of(ld.record(env, episodes=2)).horizon == 50


def test_appending_keeps_only_what_all_parts_share():
    spaces = Counter.observation_space, Counter.action_space
    for mode, metadata in (("create", {"site": "A", "study": 1}), ("append", {"study": 1})):
        with ld.Writer("a.h5", *spaces, mode=mode, metadata=metadata) as writer:
            writer.add([0], [0], 0, [1])
    metadata = ld.load("a.h5").metadata
    assert "site" not in metadata
    assert metadata["recording_parts"] == [{"site": "A", "study": 1}, {"study": 1}]
