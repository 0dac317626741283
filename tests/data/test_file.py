import json
from pathlib import Path

import gymnasium as gym
import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lowdata_gym as ld
from lowdata_gym.data.hdf5 import layout as hdf5_layout

DATA = ld.record(gym.make("LowData/SinSystem-v0", horizon=7), 40, seed=3)


def test_plain_h5py_reads_it():
    ld.save(DATA, "a.h5")
    with h5py.File("a.h5") as file:
        keys = {
            "observations",
            "actions",
            "rewards",
            "next_observations",
            "terminals",
            "timeouts",
            "timesteps",
            "infos",
        }
        assert set(file) == keys
        assert np.array_equal(file["timeouts"], DATA.truncations)
        assert (file.attrs["format_version"], json.loads(file.attrs["env_kwargs"])) == (1, {"horizon": 7})
    loaded = ld.load("a.h5")
    assert (loaded, loaded.problem, loaded.metadata) == (DATA, DATA.problem, DATA.metadata)


@given(st.slices(45))
def test_a_part_equals_the_selection(monkeypatch, rows):
    monkeypatch.setattr(hdf5_layout, "_SPAN_BYTES", 64)
    if not Path("a.h5").exists():
        ld.save(DATA, "a.h5")
    assert ld.load("a.h5", rows=rows) == DATA[rows]


def test_no_rows():
    ld.save(DATA[:0], "a.h5")
    assert ld.load("a.h5").observations.shape == (0, 1)


def edited(change):
    ld.save(DATA, "a.h5")
    with h5py.File("a.h5", "r+") as file:
        change(file)
    return "a.h5"


def replace_rewards(file, value=None, **dataset):
    del file["rewards"]
    if dataset:
        file.create_dataset("rewards", **dataset)
    else:
        file["rewards"] = value


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda file: file.attrs.modify("format_version", 2), "upgrade"),
        (lambda file: file["rewards"].__setitem__(3, 0.0), "checksum"),
        (lambda file: file.attrs.create("seed", np.bytes_("4")), "digest"),
        (lambda file: file.attrs.__delitem__("format_version"), "damaged"),
        (lambda file: replace_rewards(file, shape=(10**13,), dtype="f8", chunks=(10,)), "rows=slice"),
        (lambda file: replace_rewards(file, h5py.ExternalLink("other.h5", "rewards")), "link"),
        (lambda file: replace_rewards(file, shape=(40,), dtype="f8", external=[("other", 0, 320)]), "link"),
    ],
)
def test_refusals(change, message):
    with pytest.raises(ld.LowDataError, match=message):
        ld.load(edited(change))


def test_a_version_1_file_still_opens():
    data = ld.load(Path(__file__).with_name("version-1.h5"))
    assert data.observations["position"].tolist() == [[0, 0], [1, 0.5], [9, 9]]
    assert data.next_observations["word"].tolist() == ["b", "é", ""]
    assert (data.actions[0].tolist(), data.actions[1][1]) == ([-1, 0, 1], (1, 2))
    assert (data.rewards.tolist(), data.terminations.tolist()) == ([0.5, 1.5, -2], [False, True, False])
    assert (data.timesteps.tolist(), data.infos["p"].tolist()) == ([0, 1, -1], [0.25, None, 1])
    assert (data.problem.horizon, data.problem.lipschitz, data.metadata) == (2, ld.Lipschitz(1, 2), {"seed": 7})
