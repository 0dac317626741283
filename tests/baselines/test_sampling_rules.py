import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import lowdata_baselines as lb
import lowdata_gym as ld
from support.lipschitz import System, dense_lower, systems

ENV = gym.make("LowData/AdditiveToy-v0")
TOY = ld.load("additive-toy/start-v0")


def dense_bounds(data):
    plans = list(itertools.product(range(data.action_space.n), repeat=data.problem.horizon))
    lower, upper = (np.array([dense_lower(data, data.problem, plan, sign=sign) for plan in plans]) for sign in (1, -1))
    return plans, upper - lower, upper >= lower.max() - 1e-12


@given(systems(), st.sampled_from([1, 6, 40]))
def test_candidates_equal_brute_force(system, rows):
    data = system.sample(rows)
    plans, _, kept = dense_bounds(data)
    assert lb.candidate_policies(data, system.problem) == list(itertools.compress(plans, kept))


@settings(max_examples=25)
@given(systems(), st.sampled_from(["optimistic", "uniform"]))
def test_sampling_never_rules_out_the_best_or_understates_the_loss(system, rule):
    data, problem, values = system.sample(2), system.problem, system.values()
    best, before = max(values, key=values.get), set(values)
    for _ in range(8):
        state, action = lb.next_sample(data, problem, rule, rng=system.rng)
        data = ld.concatenate([data, system.at([state], np.array([action]))])
        candidates = set(lb.candidate_policies(data, problem))
        assert best in candidates <= before
        assert lb.optimality_gap(data, problem) >= values[best] - values[lb.cgrl(data, problem).actions] - 1e-12
        before = candidates


@given(systems(), st.sampled_from([4, 400]))
def test_the_gap_equals_its_formula(system, rows):
    data, problem = (ld.concatenate([system.sample(rows), system.walk([0] * system.problem.horizon)]), system.problem)
    later, slope = 0, 0
    for k in range(1, problem.horizon + 1):
        slope, states = (
            1 + problem.discount * system.gain * slope,
            problem.starts if k == problem.horizon else data.next_observations,
        )
        bounds = (
            data.rewards
            + problem.discount * later
            + slope * np.linalg.norm(states[:, None] - data.observations, axis=2)
        )
        later = np.max([bounds[:, data.actions == a].min(axis=1) for a in (0, 1)], axis=0)
    assert lb.optimality_gap(data, problem) == pytest.approx(later.item() - dense_lower(data, problem, None), abs=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_minmax_equals_brute_force(seed):
    system = System(seed, dimensions=1, horizon=2)
    data, worst = system.sample(3), {}
    for state, action in itertools.product(
        [*np.linspace(-1, 1, 4), *data.next_observations[:, 0], system.problem.start[0]], (0, 1)
    ):
        own = data[data.actions == action]
        apart = np.abs(own.observations[:, 0] - state)
        ranges = [
            np.linspace((v - c * apart).max(), (v + c * apart).min(), 3)
            for v, c in ((own.rewards, 1), (own.next_observations[:, 0], 0.9))
        ]
        outcomes = (
            ld.Transitions([[state]], [action], [r], [[y]], problem=data.problem) for r, y in itertools.product(*ranges)
        )
        worst[round(state, 9), action] = max(
            widths[kept].max() for _, widths, kept in (dense_bounds(ld.concatenate([data, row])) for row in outcomes)
        )
    state, action = lb.next_sample(data, data.problem, "minmax", points=4, outcomes=3)
    assert worst[round(state[0], 9), action] == pytest.approx(min(worst.values()))


@pytest.mark.parametrize(("rule", "most"), [("optimistic", 6), ("minmax", 16)])
def test_the_toy_is_left_with_one_candidate(rule, most):
    data = TOY
    assert len(lb.candidate_policies(data, data.problem)) == 125
    while len(lb.candidate_policies(data, data.problem)) > 1 and len(data) < 5 + most:
        state, action = lb.next_sample(data, data.problem, rule)
        data = ld.concatenate([data, ld.sample_at(ENV, [state], [action])])
    assert lb.candidate_policies(data, data.problem) == [(4, 4, 4)]


def test_compatibility():
    assert lb.is_compatible(TOY, TOY.problem, [0.5], 4, 0.7, [0.7])
    assert not lb.is_compatible(TOY, TOY.problem, [0.5], 4, 0.71, [0.7])
    assert not lb.is_compatible(TOY, TOY.problem, [0.5], 4, 0.7, [-0.31])


def test_a_long_horizon_needs_no_list():
    system = System(0, horizon=25, gain=0.3)
    run = lb.sample_until_optimal(system, None, system.problem, budget=300)
    assert run.proven
    assert run.plan.lower_bound <= system.value(run.plan) + 1e-12 <= run.plan.lower_bound + run.gap + 2e-12
    assert (np.diff([stage.gap for stage in run.history[1:]]) <= 1e-12).all()
    for call in (lb.candidate_policies, lambda *both: lb.next_sample(*both, "minmax")):
        with pytest.raises(ld.LowDataError, match="default rule"):
            call(run.data, system.problem)


def test_a_stopped_run_goes_on_from_its_file():
    first = lb.sample_until_optimal(ENV, TOY, TOY.problem, budget=2, path="a.h5")
    assert (first.proven, len(ld.load("a.h5"))) == (False, 7)
    rest, whole = (lb.sample_until_optimal(ENV, TOY, TOY.problem, tolerance=0, path=path) for path in ("a.h5", None))
    assert (rest.proven, rest.plan.actions, rest.samples) == (True, (4, 4, 4), whole.samples - 2)
    assert ld.load("a.h5") == whole.data


def test_a_contradicting_row_is_saved_and_then_stops_the_loop():
    with pytest.raises(ld.LowDataError, match="Rows 4 and 5 need") as caught:
        lb.sample_until_optimal(lambda s, a: (9.0, s), TOY, TOY.problem, path="a.h5")
    assert ld.load("a.h5").rewards[-1] == caught.value.data.rewards[-1] == 9


@pytest.mark.parametrize("bad", [(np.nan, [0.0]), (0.0, [np.inf])])
def test_a_failed_reading_does_not_end_the_file(bad):
    readings = itertools.count()

    def measure(state, action):
        reached = state + (action - 2) / 10
        return bad if next(readings) == 2 else (reached[0], reached)

    with pytest.raises(ld.LowDataError, match="no measurement") as caught:
        lb.sample_until_optimal(measure, TOY, TOY.problem, path="a.h5")
    assert ld.load("a.h5") == caught.value.data
    assert lb.sample_until_optimal(measure, TOY, TOY.problem, path="a.h5").proven


def test_a_file_that_holds_a_failed_reading_goes_on():
    ld.save(ld.concatenate([TOY, ld.Transitions([[-0.65]], [4], [np.nan], [[-0.45]], problem=TOY.problem)]), "a.h5")
    run = lb.sample_until_optimal(ENV, None, TOY.problem, path="a.h5")
    assert (run.proven, "1 rows of a.h5" in run.notes[0], len(ld.load("a.h5"))) == (True, True, len(run.data) + 1)


def test_tied_optima_end_the_loop_and_noise_is_refused():
    run = lb.sample_until_optimal(lambda s, a: (s[0], s + 0.1 * (a > 0)), None, TOY.problem, tolerance=0)
    assert (run.proven, run.plan.lower_bound) == (True, pytest.approx(-1.65))
    with pytest.raises(ld.LowDataError, match="noisy"):
        lb.sample_until_optimal(gym.make("LowData/SuttonPuddle-v0"), None, System(0).problem)
