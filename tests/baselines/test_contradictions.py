"""Rows that break the constants are refused, whichever pair and coordinate shows it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.guarantees import constants
from support.lipschitz import systems

CALLS = [
    lb.cgrl,
    lb.optimality_gap,
    lb.candidate_policies,
    lambda data, problem: lb.lipschitz_bounds(data, problem, [0, 0]),
    lambda data, problem: lb.certify(data, problem, [0, 0]),
]


def stated(states, rewards, successors, start):
    data = ld.Transitions(states, np.zeros(len(states), int), rewards, successors)
    return data, ld.Problem.of(data, start=start, horizon=2, deterministic=True, lipschitz=ld.Lipschitz(1, 1))


@given(systems() | systems(actions=0), st.sampled_from([3, 40, 700]))
def test_the_smallest_constants_equal_brute_force(system, rows):
    data = system.sample(rows)
    actions = pdist(data.actions.reshape(rows, -1))
    apart = pdist(data.observations) + (actions if system.shifts is None else np.where(actions, np.inf, 0))
    expected = [(pdist(values.reshape(rows, -1)) / apart).max() for values in (data.next_observations, data.rewards)]
    assert lb.smallest_lipschitz(data, system.problem) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("rows", [300, 24_000])
@pytest.mark.parametrize("coordinate", [0, 3, 5, "reward"])
def test_far_clusters_that_break_one_coordinate(rows, coordinate):
    states = np.random.default_rng(0).uniform(-0.01, 0.01, (rows, 6))
    states[rows // 2 :, 1] += 1
    outcomes = np.zeros((rows, 7))
    outcomes[rows // 2 :, 6 if coordinate == "reward" else coordinate] = 10
    with pytest.raises(ld.LowDataError, match="reward >=" if coordinate == "reward" else "dynamics >="):
        lb.cgrl(*stated(states, outcomes[:, 6], outcomes[:, :6], np.zeros(6)))


def test_next_states_that_break_the_constant_only_together():
    states = np.array([[0.0] * 4, [1.0, 0, 0, 0]])
    with pytest.raises(ld.LowDataError, match=r"dynamics >= 1\.5,"):
        lb.cgrl(*stated(states, [0, 0], [[0.0] * 4, [0.75] * 4], states[0]))


def one_bad_pair(rows):
    """A crowd, and two lone pairs of rows. Only rows 0 and 1 contradict each other, and they are not neighbours."""
    states = np.random.default_rng(0).uniform(50, 51, (rows, 2))
    states[:10] = np.tile([[0, 0], [1, 0]], (5, 1)) + np.arange(10)[:, None] // 2 * [0, 0.25]
    rewards = np.zeros(rows)
    rewards[:10] = [0.5625, -0.5625, *[0.375, -0.375] * 4]
    return stated(states, rewards, states, states[0])


def test_one_bad_pair_among_20000_rows_is_found():
    data, problem = one_bad_pair(20_000)
    with pytest.raises(ld.LowDataError, match="Rows 0 and 1 need"):
        lb.cgrl(data, ld.Problem.of(problem, start=[50, 50]))


@pytest.mark.parametrize("call", CALLS)
def test_beyond_that_the_rows_used_are_checked_and_the_result_says_so(monkeypatch, call):
    monkeypatch.setattr(constants, "ALL_PAIRS", 500)
    monkeypatch.setattr(constants, "SPREAD", 0)
    data, problem = one_bad_pair(600)
    with pytest.raises(ld.LowDataError, match="Rows 0 and 1 need"):
        call(data, problem)
    result = call(data, ld.Problem.of(problem, start=[50.5, 50.5]))
    assert not hasattr(result, "notes") or "that the answer rests on" in result.notes[-1]


def test_repeats_hide_no_neighbour(monkeypatch):
    monkeypatch.setattr(constants, "ALL_PAIRS", 5)
    monkeypatch.setattr(constants, "SPREAD", 0)
    states = np.repeat([[0.0], [1.0], [50.0]], 9, axis=0)
    with pytest.raises(ld.LowDataError, match="reward >= 2,"):
        lb.cgrl(*stated(states, np.repeat([0, 2, 0], 9), states, [50]))


def test_one_state_with_two_outcomes_has_no_constant():
    assert lb.smallest_lipschitz(*stated([[np.pi]] * 2, [0, 1], [[1.0]] * 2, [0])) == (0, np.inf)
