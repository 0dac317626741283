"""Guarantees hold on rounded data, and a proof is claimed only where the precision gives one."""

import dataclasses
import json
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import lowdata_baselines as lb
import lowdata_gym as ld
from support.lipschitz import System, systems

TOY = ld.load("additive-toy/start-v0")
MEASURED = ("observations", "rewards", "next_observations")


def printed(form):
    return np.vectorize(lambda x: float(form % x))


ROUNDINGS = {
    "float32": np.float32,
    "float32, widened": lambda x: np.float32(x).astype(float),
    "float32, printed": lambda x: np.float32(x).astype(str).astype(float),
    "4 decimals, float32": lambda x: np.float32(np.round(x, 4)),
    "steps of 0.01": lambda x: np.round(np.divide(x, 0.01)) * 0.01,
    **{f"{k} decimals": printed(f"%.{k}f") for k in (2, 3, 4, 6, 11)},
    **{f"{k} digits": printed(f"%.{k}g") for k in (4, 6, 15)},
}
roundings = st.sampled_from(sorted(ROUNDINGS)).map(ROUNDINGS.get)


def rounded(data, rounding):
    names = MEASURED + ("actions",) * (data.actions.dtype.kind == "f")
    return data.replace(**{name: rounding(getattr(data, name)) for name in names})


class Linear(System):
    """y = gain Q s + u and r = w·s, whose constants are tight, so that no slack hides a missing allowance."""

    def __call__(self, states, actions):
        return states @ self.weights, self.gain * states @ self.turn + self.shifts[actions] / 3


class Rescaled(System):
    """A system in other units, with a further coordinate that is a million times smaller than the rest."""

    def __init__(self, inner, unit):
        vars(self).update(vars(inner))
        self.inner, self.unit = inner, unit
        self.problem = dataclasses.replace(
            inner.problem,
            observation_space=spaces.Box(-np.inf, np.inf, (len(inner.turn) + 1,), np.float64),
            known_starts=self.outward(inner.problem.starts),
            region=None,
            lipschitz=ld.Lipschitz(inner.gain * (1 + 1e-12), 1 / unit),
        )

    def outward(self, states):
        return self.unit * np.concatenate([states, 1e-6 * states[..., :1]], axis=-1)

    def __call__(self, states, actions):
        rewards, successors = self.inner(states[..., :-1] / self.unit, actions)
        return rewards, self.outward(successors)

    def sample(self, rows):
        data = self.inner.sample(rows)
        return self.at(self.outward(data.observations), data.actions)


class Offset(Rescaled):
    """A system whose first coordinate varies by about 1 around a million."""

    def outward(self, states):
        return super().outward(states) + 1e6 * (np.arange(states.shape[-1] + 1) == 0)

    def __call__(self, states, actions):
        return super().__call__(states - self.outward(0 * states[..., :-1]), actions)


inner = systems() | systems(Linear)
not_by_digits = st.sampled_from([name for name in ROUNDINGS if "digits" not in name]).map(ROUNDINGS.get)
cases = st.tuples(st.builds(Rescaled, inner, st.sampled_from([1, 3000, 1e6])), roundings) | st.tuples(
    st.builds(Offset, inner, st.just(1)),
    not_by_digits,  # a few significant digits would leave nothing of it
)


@settings(max_examples=3 * settings.default.max_examples)
@given(cases, st.sampled_from([6, 60]))
def test_every_guarantee_holds_on_rounded_rows(case, rows):
    system, rounding = case
    values, problem = system.values(), system.problem
    best, policy = max(values, key=values.get), min(values, key=values.get)
    data = rounded(ld.concatenate([system.sample(rows), system.walk(best), system.walk(policy)]), rounding)
    walked = range(len(data) - problem.horizon, len(data))
    for bounds in (
        lb.lipschitz_bounds(data, problem, policy),
        lb.certify(data, problem, policy, cells=100),
        lb.trajectory_bounds(data, problem, policy, walked),
    ):
        assert bounds.lower <= values[policy] <= bounds.upper
    plan = lb.cgrl(data, problem)
    assert plan.lower_bound <= values[plan.actions]
    assert values[best] - plan.lower_bound <= lb.optimality_gap(data, problem) + 1e-6
    assert best in lb.candidate_policies(data, problem)


@given(systems(actions=0), roundings, st.booleans())
def test_bounds_hold_with_rounded_actions_and_a_policy_that_rounds(system, rounding, in_float32):
    def policy(t, state):
        return np.sin(t - 0.7 * (np.float32(state) if in_float32 else state.astype(float)))

    data = rounded(ld.concatenate([system.sample(20), system.walk(policy)]), rounding)
    for method in (lb.lipschitz_bounds, lb.certify):
        bounds = method(data, system.problem, policy, 0.7)
        assert bounds.lower <= system.value(policy) <= bounds.upper


def test_a_policy_that_rounds_its_actions_widens_the_bounds():
    system = System(0, dimensions=1, actions=0)

    def policy(t, state):
        return np.round(state / 3, 4)

    data = ld.concatenate([system.sample(400), system.walk(policy)])
    bounds = lb.lipschitz_bounds(data, system.problem, policy, 1 / 3)
    assert bounds.lower < system.value(policy) - 1e-4 < bounds.upper < bounds.lower + 0.1


@given(cases, st.sampled_from([0.1, 1e-3, 0]))
def test_the_loop_proves_only_what_is_so_and_always_stops(case, tolerance):
    system, rounding = case

    def measure(state, action):
        return tuple(map(rounding, system(state, action)))

    run, values = lb.sample_until_optimal(measure, None, system.problem, tolerance, budget=99), system.values()
    assert run.proven == (run.gap <= tolerance)
    assert run.proven or "precision proves the plan only to within" in run.notes[-1]
    assert (
        run.plan.lower_bound
        <= values[run.plan.actions]
        <= max(values.values())
        <= run.plan.lower_bound + run.gap + 1e-6
    )


def logistic(rounding):
    """s' = 3.9 s (1 - s) and r = s, measured from each rounded next state; and the true return."""
    stored, true = [0.3], [0.3]
    for _ in range(15):
        stored.append(float(rounding(3.9 * stored[-1] * (1 - stored[-1]))))
        true.append(3.9 * true[-1] * (1 - true[-1]))
    states = np.array(stored)[:, None]
    data = ld.Transitions(states[:-1], [0] * 15, states[:-1, 0], states[1:])
    return data, ld.Problem.of(data, deterministic=True, lipschitz=ld.Lipschitz(3.9, 1)), sum(true[:-1])


@pytest.mark.parametrize("name", ROUNDINGS)
def test_chaos_does_not_break_the_bounds(name):
    data, problem, truth = logistic(ROUNDINGS[name])
    for method in (lb.lipschitz_bounds, lb.certify):
        bounds = method(data, problem, [0] * 15)
        assert bounds.lower <= truth <= bounds.upper
    assert lb.cgrl(data, problem).lower_bound <= truth
    assert lb.mfmc_bounds(data, problem, [0] * 15, 1).bias >= abs(data.rewards.sum() - truth)


def test_unrounded_rows_give_tight_bounds():
    data, problem, truth = logistic(float)
    bounds = lb.lipschitz_bounds(data, problem, [0] * 15)
    assert bounds.lower <= truth <= bounds.upper < bounds.lower + 1e-5
    assert lb.lipschitz_bounds(data, ld.Problem.of(problem, precision=0), [0] * 15).width == 0


def test_a_stated_precision_covers_what_digits_cannot_show():
    data, problem, truth = logistic(lambda x: np.round(x * 700) / 700)
    assert not lb.lipschitz_bounds(data, problem, [0] * 15).lower <= truth <= lb.certify(data, problem, [0] * 15).upper
    for precision in (1 / 1400, [1 / 1400], ld.Precision(states=1 / 1400, rewards=0)):
        ld.save(data.replace(problem=ld.Problem.of(problem, precision=precision)), "a.h5", overwrite=True)
        bounds = lb.certify(data, ld.Problem.of(ld.load("a.h5")), [0] * 15)
        assert bounds.lower <= truth <= bounds.upper


@pytest.mark.parametrize("precision", [-1, np.nan, "fine", [0.1, 0.1], [], ld.Precision(rewards=[1, 2])])
def test_a_bad_precision_is_refused(precision):
    with pytest.raises(ld.LowDataError, match="precision"):
        ld.Problem.of(TOY, precision=precision)


def tank(state, action):
    """x' = 0.9 x + (a - 2) / 10 and r = -|x' - 0.33|, beside a pressure that never changes."""
    reached = 0.9 * state[0] + (action - 2) / 10
    return -abs(reached - 0.33), np.array([reached, state[1]])


def tank_problem(pressure):
    space = spaces.Box(-np.inf, np.inf, (2,), np.float64)
    start = np.array([[0.1234, pressure]])
    return ld.Problem(space, spaces.Discrete(5), start, 6, 1.0, None, True, ld.Lipschitz(1, 1))


@pytest.mark.parametrize(("decimals", "proven"), [(4, True), (2, False)])
def test_suggest_goes_on_until_it_proves_or_says_what_it_can(lowdata, decimals, proven):
    def add(state, action):
        reward, reached = tank(state, action)
        with Path("lab.csv").open("a") as file:
            numbers = (f"{x:.{decimals}f}" for x in (*state, reward, *reached))
            print(action, *numbers, sep=",", file=file)

    Path("lab.csv").write_text("action,state_0,state_1,reward,next_state_0,next_state_1\n")
    for action in range(5):
        add([0.1234, 101325], action)
    stated = "suggest", "lab.csv", "--start", "0.1234,101325", "--horizon", 6, "--deterministic", "--lipschitz", 1, 1
    assert "stop measuring" not in lowdata(*stated)
    while (advice := json.loads(lowdata(*stated, "--json")))["state"]:
        add(advice["state"], advice["action"])
    assert advice["proven"] == (advice["gap"] <= 0.01) == proven
    assert ("stop measuring" if proven else "only to within") in lowdata(*stated)
    assert json.loads(lowdata(*stated, "--precision", "0.1,0,0.1", "--json"))["gap"] > 1


@pytest.mark.parametrize(("pressure", "proven"), [(101325, True), (float(np.float32(101325.3)), False)])
def test_float32_readings_beside_a_large_coordinate(pressure, proven):
    run = lb.sample_until_optimal(
        lambda *both: tuple(map(np.float32, tank(*both))), None, tank_problem(pressure), budget=999
    )
    assert run.proven == (run.gap <= 0.01) == proven
    assert run.gap < 2
    assert run.samples < 999


def test_short_numbers_that_were_computed_are_exact():
    def measure(state, action):
        return state[0] + (action - 2) / 10, state + (action - 2) / 10

    assert lb.sample_until_optimal(measure, None, ld.Problem.of(TOY, start=[-0.63])).gap == 0


def test_typed_rows_keep_their_error_beside_exact_ones():
    system = Linear(1, dimensions=1, horizon=2)
    typed = rounded(ld.concatenate([system.sample(6), system.walk([0, 0])]), printed("%.2f"))
    data = ld.concatenate([typed, system.sample(50), system.walk([1, 1])])
    loose, exact = (lb.lipschitz_bounds(data, system.problem, plan) for plan in ([0, 0], [1, 1]))
    assert loose.lower <= system.value([0, 0]) <= loose.upper
    assert exact.width < 1e-12


@given(
    systems(Linear),
    st.sampled_from(["%.1f", "%.2f", "%.3f", "%.3g"]),
    st.sampled_from(["%.5f", "%.6f", "%.17g"]),
    st.booleans(),
)
def test_each_row_is_as_exact_as_its_own_digits(system, coarse, fine, one_fine_row):
    values = system.values()
    best = max(values, key=values.get)
    old = rounded(ld.concatenate([system.sample(40), system.walk(best)]), printed(coarse))
    new = rounded(system.sample(1 if one_fine_row else 20), printed(fine))
    bounds = lb.lipschitz_bounds(ld.concatenate([old, new]), system.problem, best)
    assert bounds.lower <= values[best] <= bounds.upper


@pytest.mark.parametrize(
    ("numbers", "error"),
    [
        (np.float32([18132.71, 9127.33, 20411.07, 15003.58]), 0.005),
        (np.float32([17.12346, 3.90417, 11.55291, 19.00738]), 5e-6),
        (np.array([12.4, 4.59, 7.31, 0.425]), 0.05),
    ],
)
def test_digits_that_hide_behind_a_type_or_a_five(numbers, error):
    data = ld.Transitions(np.arange(4.0)[:, None], [0] * 4, numbers.astype(float), np.zeros((4, 1)))
    problem = ld.Problem.of(data, start=[0], horizon=1, deterministic=True, lipschitz=ld.Lipschitz(1, 1e5))
    assert lb.lipschitz_bounds(data, problem, [0]).width >= 2 * error * 0.999


def test_tenths_are_exact_only_where_they_are_sums():
    states = np.arange(-20, 21)[:, None] / 10
    for slope, width in ((1, 0), (0.87, 0.1)):
        reached = np.round(np.clip(slope * states + 0.3, -2, 2), 1)
        data = ld.Transitions(states, [0] * 41, reached[:, 0], reached)
        problem = ld.Problem.of(data, start=[0.5], horizon=2, deterministic=True, lipschitz=ld.Lipschitz(1, 1))
        bounds = lb.lipschitz_bounds(data, problem, [0, 0])
        first = slope * 0.5 + 0.3
        assert bounds.lower - 1e-12 <= first + slope * first + 0.3 <= bounds.upper + 1e-12
        assert (bounds.width > 1e-9) == (width > 0)


@pytest.mark.parametrize("horizon", [3, 4, 6, 12])
@pytest.mark.parametrize("start", [0, 0.5, -0.37])
def test_exact_decimals_that_grow_are_not_taken_for_rounded_ones(start, horizon):
    problem = ld.Problem.of(tank_problem(1), start=[start, 1], horizon=horizon)
    assert lb.sample_until_optimal(tank, None, problem, budget=999).proven


def test_suggest_takes_numbered_states_as_measured(lowdata):
    Path("lab.csv").write_text("state,action,reward,next_state\n0,0,-1,-1\n0,1,1,1\n")
    stated = "--start", 0, "--horizon", 2, "--deterministic", "--lipschitz", 1, 1, "--json"
    assert json.loads(lowdata("suggest", "lab.csv", *stated))["state"] == [1]


@pytest.mark.parametrize("slope", [1, 10, 1000])
def test_a_large_coordinate_excuses_nothing_in_another(slope):
    states = np.float32([[0.5, 101325.3]] * 2)
    data = ld.Transitions(states, [0, 0], [0.13, 0.71], states)
    problem = ld.Problem.of(data, start=states[0], horizon=1, deterministic=True, lipschitz=ld.Lipschitz(1, slope))
    with pytest.raises(ld.LowDataError, match=r"same state and action.*precision="):
        lb.lipschitz_bounds(data, problem, [0])


def test_results_say_how_the_numbers_were_read():
    assert "taken as exact" in lb.cgrl(TOY, TOY.problem).notes[-1]
    system = System(0)
    assert lb.cgrl(system.sample(9), system.problem).notes == ()
    assert "rewards by 0.0005" in lb.cgrl(rounded(system.sample(9), printed("%.3f")), system.problem).notes[0]
