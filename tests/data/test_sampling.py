import gymnasium as gym
import numpy as np
import pytest
from scipy.stats import qmc

import lowdata_gym as ld
from lowdata_gym.data.catalogue import FOLDER, entries

SIN = gym.make("LowData/SinSystem-v0")


def test_a_grid_has_every_combination_and_the_edges():
    data = ld.sample(gym.make("LowData/AdditiveToy-v0"), 15, "grid")
    assert {(s[0], a) for s, a in zip(data.observations, data.actions, strict=True)} == {
        (s, a) for s in (-1, 0, 1) for a in range(5)
    }
    assert data.truncations.all()
    assert (data.timesteps == -1).all()


def test_a_grid_that_does_not_fit_names_the_nearest():
    with pytest.raises(ld.LowDataError, match="n=961 or n=1024"):
        ld.sample(SIN, 1000, "grid")


def test_sobol_is_more_even_than_uniform():
    def unevenness(design):
        data = ld.sample(SIN, 250, design, seed=0)
        return qmc.discrepancy((np.hstack([data.observations, data.actions]) + 1) / 2)

    assert unevenness("sobol") < unevenness("uniform") / 10


@pytest.mark.parametrize("collect", [ld.sample, ld.record])
def test_a_seed_repeats_and_ties_no_action_to_the_noise(collect):
    data = collect(SIN, 3000, seed=0)
    noise = data.rewards - np.exp(-(data.observations**2 + data.actions**2)[:, 0] / 2) / (2 * np.pi)
    assert abs(np.corrcoef(noise, data.actions[:, 0])[0, 1]) < 0.06
    assert data == collect(SIN, 3000, seed=0) != collect(SIN, 3000, seed=1)


def test_sample_at_checks_its_points():
    with pytest.raises(ld.LowDataError, match="2 states and 1 actions"):
        ld.sample_at(SIN, [0, 0], [0])
    with pytest.raises(ld.LowDataError, match="outside"):
        ld.sample_at(SIN, [2], [0])


@pytest.mark.parametrize("name", entries())
def test_each_catalogue_dataset_follows_its_recipe(name):
    data, built = ld.load(name), entries()[name].build()
    assert (len(data), data.problem, data.metadata) == (entries()[name].rows, built.problem, built.metadata)
    for column in ("observations", "actions", "rewards", "next_observations", "terminations", "timesteps"):
        np.testing.assert_allclose(getattr(data, column), getattr(built, column), rtol=1e-6, atol=1e-9)


def test_the_catalogue_is_small_and_has_no_stray_file():
    files = set(FOLDER.glob("*/*.h5"))
    assert files == {entry.file for entry in entries().values() if entry.file}
    assert sum(file.stat().st_size for file in files) <= 5_000_000


def test_a_misspelt_name_suggests_the_nearest():
    with pytest.raises(ld.LowDataError, match="did you mean sin-system/grid-2500-v0"):
        ld.load("sin-sytem/grid-2500-v0")
    with pytest.raises(FileNotFoundError):
        ld.load("absent.h5")
