import json

import numpy as np
import pytest

import lowdata_gym as ld
from lowdata_gym.data.domains import domains, references

FINGERPRINTS = {
    "sin-system": 24.6946,
    "puddle-world": 3103.303,
    "additive-toy": 3453.526,
    "hiv-treatment": -130380600.0,
    "sutton-puddle": 2076.602,
    "wet-chicken": 2292.652,
    "sepsis": 4490.41,
    "sepsis-hidden": 4490.41,
    "tumour-growth": 464.584,
    "car-on-hill": 722.6834,
    "graph": 301.5442,
    "two-stage-trial": 519.85,
    "mobile-health": 473.5272,
    "pendulum": -4.133364,
    "cartpole": 609.9212,
    "mountain-car": 1399.079,
    "acrobot": 1284.174,
}


@pytest.mark.parametrize("name", domains())
def test_the_policies_rise_in_quality(name):
    values = ld.domain(name).values
    assert values["random"] < values["medium"] < values["expert"] <= values["best"]


@pytest.mark.parametrize("name", domains())
def test_each_policy_earns_its_stated_value(name):
    domain = ld.domain(name)
    episodes = 6 if "LowData" not in domain.env_id else 20 if "hiv" in name else 2000
    for quality in ("medium", "expert"):
        returns = ld.monte_carlo(domain.make(), domain.policies[quality], episodes, seed=0).returns
        margin = 4 * np.hypot(returns.std(ddof=1) / np.sqrt(episodes), references()[name][quality]["error"])
        assert returns.mean() == pytest.approx(domain.values[quality], abs=margin + 1e-9, rel=0.01)


@pytest.mark.parametrize("name", domains())
def test_mixed_data_is_the_start_of_more_and_has_each_policys_probabilities(name):
    domain = ld.domain(name)
    data, less = domain.dataset("mixed", 1200, seed=2), domain.dataset("mixed", 70, seed=2)
    assert len(data) == 1200
    assert less.replace(metadata={}) == data[:70].replace(metadata={})
    assert set(data.infos["policy"]) == set(domain.policies)
    for row in range(0, 1200, 37):
        policy, t = domain.policies[data.infos["policy"][row]], int(data.timesteps[row])
        stated = policy.probability(t, data.observations[row : row + 1], data.actions[row : row + 1])
        assert stated == pytest.approx(data.probabilities[row], rel=1e-4)
    goes_on = ~(data.terminations | data.truncations)[:-1]
    assert np.array_equal(data.next_observations[:-1][goes_on], data.observations[1:][goes_on])
    assert np.array_equal(data.timesteps[1:], np.where(goes_on, data.timesteps[:-1] + 1, 0))


def test_a_dataset_of_several_blocks_begins_with_a_smaller_one_and_repeats_no_episode():
    river = ld.domain("wet-chicken")
    more, less = river.dataset("medium", 20_000, seed=1), river.dataset("medium", 5050, seed=1)
    assert np.array_equal(more.rewards[:5050], less.rewards)
    assert len(np.unique(more.rewards.reshape(-1, 100), axis=0)) == 200
    returns = more.rewards.reshape(-1, 100) @ 0.95 ** np.arange(100)
    assert returns.mean() == pytest.approx(more.metadata["behaviour_earns"], abs=0.8)


def test_the_logged_probabilities_are_those_with_which_the_actions_were_drawn():
    data = ld.domain("sepsis").dataset("medium", 30_000)
    for action in range(8):
        assert np.mean((data.actions == action) / data.probabilities) == pytest.approx(1, abs=0.2)


def test_hiding_what_the_physician_sees_confounds_the_log():
    seen, whole = (ld.domain(name).dataset("expert", 2000) for name in ("sepsis-hidden", "sepsis"))
    assert np.array_equal(seen.actions, whole.actions)
    assert seen.observations.shape == (2000, 6)
    assert seen.metadata["behaviour_earns"] > ld.domain("sepsis-hidden").values["expert"] + 0.3


@pytest.mark.parametrize("name", domains())
def test_a_released_recipe_gives_the_same_rows_for_ever(name):
    data = ld.domain(name).dataset("mixed", 1200, seed=2)
    assert data.rewards @ np.cos(np.arange(1200)) + data.actions.sum() == pytest.approx(FINGERPRINTS[name], rel=1e-5)


def test_the_catalogue_names_any_size_and_seed(lowdata):
    data = ld.load("graph/medium-40-seed3-v0")
    assert data == ld.domain("graph").dataset("medium", 40, 3) != ld.load("graph/medium-40-v0")
    assert len(ld.load("graph/medium-v0")) == 10_000
    ld.save(data, "graph.h5")
    assert ld.load("graph.h5") == data
    for source in ("graph.h5", "graph/medium-40-seed3-v0"):
        info = json.loads(lowdata("info", source, "--json"))
        assert (info["recipe"]["policies"], info["seed"]) == (["medium"], 3)
        assert info["mean_discounted_return"] == pytest.approx(data.rewards @ 0.98**data.timesteps / 4)
        assert info["behaviour_earns"] == pytest.approx(0.25 * (1 - 0.98**10) / 0.02)
    assert json.loads(lowdata("info", "sin-system/good-episodes-v0", "--json"))["behaviour_earns"] == pytest.approx(
        2.3227, abs=3e-4
    )
    assert "Datasets of wet-chicken" in lowdata("list", "datasets")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ld.load("wet-chicken/meduim-v0"), "did you mean wet-chicken/medium-v0"),
        (lambda: ld.load("wet-chicken/medium-v0", size=40), "medium-400-seed3-v0"),
        (lambda: ld.load("graph/medium-0-v0"), "at least 1"),
        (lambda: ld.load("graph/medium-999999999999-v0"), "the limit is"),
        (lambda: ld.domain("WetChicken"), "did you mean wet-chicken"),
        (lambda: ld.domain("graph").dataset("best"), "recipe"),
        (lambda: ld.domain("graph").dataset("medium", 10, None), "seed"),
    ],
)
def test_bad_requests(call, message):
    with pytest.raises(ld.LowDataError, match=message):
        call()
