import json
import sys
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest
from gymnasium import spaces

import lowdata_gym as ld
from support.environments import Sampler


@pytest.mark.parametrize(
    ("name", "rows", "episodes", "terminated", "total"),
    [  # computed with plain h5py and pandas
        ("door-human-v2", 6729, 25, 0, 20070.3308),
        ("cartpole-d3rlpy.h5", 99732, 1582, 1448, 99732),
        ("acrobot.csv", 9804, 30, 0, -9787),
        ("subjects.csv", 5000, 500, 0, -548.645902),
        ("open-bandit-random.csv", 10000, 10000, 0, 46),
    ],
)
def test_real_logs(logs, monkeypatch, name, rows, episodes, terminated, total):
    monkeypatch.setitem(sys.modules, "minari", None)
    data = ld.load(logs / name)
    assert (len(data), len(data.episode_slices()), data.terminations.sum()) == (rows, episodes, terminated)
    assert data.rewards.sum() == pytest.approx(total, abs=1e-4)
    ld.save(data, "a.h5")
    assert ld.load("a.h5") == data


def d4rl(options=None, **columns):
    count = len(columns["observations"])
    with h5py.File("d4rl.hdf5", "w") as file:
        for name, values in (
            {"actions": [0] * count, "rewards": np.ones((count, 1)), "terminals": [0] * count} | columns
        ).items():
            file[name] = values
    return ld.load("d4rl.hdf5", **options or {})


def test_d4rl_uses_its_next_observations():
    data = d4rl(observations=[0, 1, 10, 11], next_observations=[1, 2, 11, 12], terminals=[0, 1, 0, 1])
    assert (data.next_observations.tolist(), data.rewards.shape) == ([1, 2, 11, 12], (4,))


def test_d4rl_timeouts_drop_their_rows_and_say_so():
    for data in (
        d4rl(observations=np.arange(6), timeouts=[0, 0, 1] * 2),
        d4rl({"max_episode_steps": 3}, observations=np.arange(6)),
    ):
        assert (data.next_observations.tolist(), len(data.episodes())) == ([1, 2, 4, 5], 2)
        assert sum(data.metadata["dropped"].values()) == 2


def test_d4rl_keeps_terminated_rows():
    data = d4rl(observations=np.arange(4), terminals=[1, 1, 0, 1])
    assert (data.next_observations.tolist(), len(data.episodes())) == ([0, 1, 3, 3], 3)
    assert "repeat their state" in " ".join(data.metadata["notes"])


def test_d4rl_truncates_an_unfinished_episode_and_reads_only_aligned_infos():
    more = {"infos/p": np.arange(5), "infos/goal": [1, 2], "metadata/weights": np.ones(9)}
    data = d4rl(observations=np.arange(5), next_observations=np.arange(1, 6), terminals=[0, 0, 1, 0, 0], **more)
    assert data.truncations.tolist() == [False] * 4 + [True]
    assert (list(data.infos), data.metadata["unstored_infos"]) == (["p"], ["goal"])


def test_declared_action_spaces_hold():
    columns = {"observations": [0, 1, 2], "next_observations": [1, 2, 3]}
    assert d4rl({"action_space": spaces.Discrete(6)}, actions=[1, 4, 4], **columns).actions.tolist() == [1, 4, 4]
    assert d4rl({"action_space": spaces.Box(0, 9, (1,))}, actions=[2.0, 5.0, 3.0], **columns).actions.dtype.kind == "f"


def test_links_other_kinds_and_pickles_are_refused():
    with pytest.raises(ld.LowDataError, match="link"):
        d4rl(observations=[0, 1], rewards=h5py.ExternalLink("other.h5", "x"))
    with h5py.File("other.h5", "w") as file:
        file["x"] = [1, 2]
    with pytest.raises(ld.LowDataError, match=r"holds x\. Expected"):
        ld.load("other.h5")
    Path("a.pkl").write_bytes(b"")
    with pytest.raises(ld.LowDataError, match="pickle"):
        ld.load("a.pkl")


def mixed_rows():
    env = gym.make("LowData/SuttonPuddle-v0", horizon=4)
    isolated = ld.sample_at(env, [[0.1, 0.1], [0.99, 0.99], [0.5, 0.2]], [0, 1, 1], seed=0)
    return ld.concatenate([isolated, ld.record(env, 9, seed=0)])


@pytest.mark.parametrize("storage", ["hdf5", "arrow", "parquet"])
def test_minari_reads_back_every_transition(storage):
    minari = pytest.importorskip("minari")
    data = mixed_rows()
    ld.to_minari(data, "mine/rows-v0", data_format=storage)
    episodes = list(minari.load_dataset("mine/rows-v0"))
    assert np.array_equal(np.concatenate([e.observations[1:] for e in episodes]), data.next_observations)
    for name in ("actions", "rewards", "terminations", "truncations"):
        assert np.array_equal(np.concatenate([getattr(e, name) for e in episodes]), getattr(data, name))
    assert ld.load("minari/mine/rows-v0").replace(timesteps=data.timesteps) == data


def test_minari_composite_spaces_and_images():
    minari = pytest.importorskip("minari")
    image = spaces.Box(0, 255, (32, 32, 3), np.uint8)
    space = spaces.Dict(image=image, pair=spaces.Tuple([spaces.Discrete(3), spaces.Text(4)]))
    data = ld.record(Sampler(space), 6, seed=0, attach=lambda t, s, a: {"t": t})
    ld.to_minari(data, "exact-v0")
    back = ld.load("minari/exact-v0")
    assert (back, back.infos["t"].tolist()) == (data, [0, 1, 2] * 2)
    ld.to_minari(ld.record(Sampler(image), 3), "jpeg-v0", jpeg_encoding=True)
    assert np.array_equal(ld.load("minari/jpeg-v0").observations, minari.load_dataset("jpeg-v0")[0].observations[:-1])


def test_minari_infos_of_unequal_length_are_named_and_its_code_is_not_run():
    pytest.importorskip("minari")
    ld.to_minari(mixed_rows()[3:7], "odd-v0")
    with h5py.File("minari/odd-v0/data/main_data.hdf5", "r+") as file:
        file["episode_0/infos/short"], file["episode_0/infos/fine"] = [1, 2], np.arange(5)
    described = Path("minari/odd-v0/data/metadata.json")
    spec = {"env_spec": json.dumps({"id": "X-v0", "entry_point": "this:x"})}
    described.write_text(json.dumps({"data_format": "hdf5"} | spec))
    data = ld.load("minari/odd-v0")
    assert (data.infos["fine"].tolist(), data.metadata["unstored_infos"]) == ([1, 2, 3, 4], ["short"])
    assert "this" not in sys.modules


def test_d3rlpy_reads_back_every_transition_and_we_read_its_dump():
    pytest.importorskip("d3rlpy")
    data = mixed_rows()
    buffer = ld.to_d3rlpy(data)
    read = [buffer.transition_picker(e, i) for e in buffer.episodes for i in range(e.transition_count)]
    assert (len(read), buffer.dataset_info.action_size) == (len(data), 4)
    for i, step in enumerate(read):
        following = 0 * step.observation if data.terminations[i] else data.next_observations[i]
        ours = [*data.observations[i], data.actions[i], data.rewards[i], *following, float(data.terminations[i])]
        assert [*step.observation, *step.action, *step.reward, *step.next_observation, step.terminal] == pytest.approx(
            ours
        )
    with Path("dump.h5").open("w+b") as file:
        buffer.dump(file)
    back = ld.load("dump.h5")
    assert (back.actions.tolist(), back.terminations.tolist()) == (data.actions.tolist(), data.terminations.tolist())
    np.testing.assert_allclose(back.next_observations[2:], data.next_observations[2:], rtol=1e-6)
