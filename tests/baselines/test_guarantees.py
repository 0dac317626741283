import itertools

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.guarantees import constants, sequences
from lowdata_baselines.neighbours.tree import Envelope
from lowdata_gym.systems.sin_system import reference_policy
from support.lipschitz import System, dense_lower, systems

SIZES = st.sampled_from([2, 12, 150])
TOY = ld.load("additive-toy/start-v0")
SIN = ld.load("sin-system/noise-free-grid-100-v0")


def policy_for(system):
    if system.shifts is None:
        return (lambda t, s: np.sin(t - 0.7 * s)), 0.7
    return [t % 2 for t in range(system.problem.horizon)], 0.0


@given(systems() | systems(actions=0), SIZES)
def test_bounds_equal_the_dense_algorithm_and_hold(system, rows):
    data, (policy, constant) = system.sample(rows), policy_for(system)
    arguments = data, system.problem, policy
    bounds, tight = lb.lipschitz_bounds(*arguments, constant), lb.certify(*arguments, constant, cells=200)
    assert (bounds.lower, bounds.upper) == pytest.approx([dense_lower(*arguments, constant, sign) for sign in (1, -1)])
    assert bounds.lower <= tight.lower <= system.value(policy) <= tight.upper <= bounds.upper
    assert lb.trajectory_bounds(*arguments, bounds.lower_rows, constant).lower == pytest.approx(bounds.lower)
    assert lb.trajectory_bounds(*arguments, bounds.upper_rows, constant).upper == pytest.approx(bounds.upper)


def test_the_maximal_bound_is_the_best_of_every_sequence():
    data = System(1, horizon=3).sample(5)
    every = [
        lb.trajectory_bounds(data, data.problem, [0, 1, 0], rows) for rows in itertools.product(range(5), repeat=3)
    ]
    best = lb.lipschitz_bounds(data, data.problem, [0, 1, 0])
    assert (best.lower, best.upper) == pytest.approx((max(b.lower for b in every), min(b.upper for b in every)))


@given(systems(), SIZES)
def test_cgrl_equals_the_dense_algorithm_and_earns_its_bound(system, rows):
    data = system.sample(rows)
    plan = lb.cgrl(data, system.problem)
    assert plan.lower_bound == pytest.approx(dense_lower(data, system.problem, None))
    assert plan.lower_bound == pytest.approx(lb.lipschitz_bounds(data, system.problem, plan).lower)
    assert plan.lower_bound <= system.value(plan)


@given(systems())
def test_cgrl_is_optimal_if_the_sample_holds_an_optimal_trajectory(system):
    values = system.values()
    data = ld.concatenate([system.sample(30), system.walk(max(values, key=values.get))])
    assert values[lb.cgrl(data, system.problem).actions] == pytest.approx(max(values.values()))


@given(systems(dimensions=1, gain=0.9))
def test_cgrl_is_optimal_once_the_sample_is_dense_enough(system):
    values, constant = (system.values(), system.problem.horizon * (system.problem.horizon + 1) / 2)  # at least C
    second, best = sorted(values.values())[-2:]
    states = np.linspace(-1, 1, int(2 * constant / max(best - second, 1e-3)) + 2)  # so that 2 C α is under the margin
    plan = lb.cgrl(system.at(states.repeat(2)[:, None], np.tile([0, 1], len(states))), system.problem)
    assert values[plan.actions] == pytest.approx(best, abs=1e-3 if best - second < 1e-3 else 0)


@pytest.mark.parametrize("sample", ["full", "gap"])
def test_cgrl_on_the_puddle_world(sample):
    data = ld.load(f"puddle-world/{sample}-v0")
    plan = lb.cgrl(data, ld.Problem.of(data))
    assert plan.lower_bound == pytest.approx(-8723.83, abs=0.01)
    assert ld.monte_carlo(gym.make("LowData/PuddleWorld-v0"), plan, 1).value == pytest.approx(42.454260, abs=1e-6)


@pytest.mark.parametrize(("rows", "published", "width"), [(100, (-0.21, 1.67), 0.6), (1600, (0.487, 0.995), 0.1)])
def test_certify_on_the_sin_system(rows, published, width):
    data = ld.load(f"sin-system/noise-free-grid-{rows}-v0")
    loose, tight = (
        f(data, ld.Problem.of(data, horizon=5), reference_policy, 0.5) for f in (lb.lipschitz_bounds, lb.certify)
    )
    assert (loose.lower, loose.upper) == pytest.approx(published, abs=0.005)
    assert 10 * tight.width < loose.width
    long = lb.certify(data, data.problem, reference_policy, 0.5)
    assert long.lower <= 2.3284390516 <= long.upper <= long.lower + width


def test_the_toys_computed_bounds():
    for policy in ([4, 4, 4], lambda t, state: 4, ld.batched(lambda states: np.full(len(states), 4))):
        bounds = lb.lipschitz_bounds(TOY, TOY.problem, policy)
        assert (bounds.lower, bounds.upper) == pytest.approx((-1.95, 3.15))
    assert lb.cgrl(TOY, TOY.problem).lower_bound == pytest.approx(-1.75)


@pytest.mark.parametrize("method", [lb.lipschitz_bounds, lb.certify])
@pytest.mark.parametrize(
    ("data", "stated", "policy", "constant", "message"),
    [
        (ld.load("sin-system/grid-100-v0"), {}, reference_policy, 0.5, "noisy"),
        (ld.load("sin-system/grid-10000-v0"), {"deterministic": True}, reference_policy, 0.5, "Rows .* need"),
        (TOY.replace(problem=None), {"start": [0], "horizon": 3}, [4] * 3, None, "not stated"),
        (TOY.replace(problem=None), {"start": [0], "horizon": 3, "deterministic": True}, [4] * 3, None, "no Lipschitz"),
        (TOY.replace(terminations=[0, 1, 0, 0, 0]), {}, [4] * 3, None, "terminated"),
        (TOY, {}, lambda s, rng: 4, None, "stochastic"),
        (TOY, {}, lambda s: np.random.default_rng().integers(5), None, "stochastic"),
        (SIN, {}, lambda s: s * np.random.default_rng().random(), 9, "stochastic"),
        (TOY, {}, lambda s: 4 if s[0] < 99 else 0, 0, "by state"),
        (TOY, {}, [4, 4], None, "horizon is 3"),
        (SIN, {}, reference_policy, None, "policy_lipschitz="),
        (SIN, {}, reference_policy, 0.4, "policy_lipschitz >= 0.5,"),
        (SIN, {"lipschitz": ld.Lipschitz(1, 1)}, reference_policy, 0.5, r"Rows \d+ and \d+ need .* dynamics >= 1.539"),
        (ld.concatenate([TOY] * 300 + [TOY.replace(rewards=np.ones(5))]), {}, [4] * 3, None, "same state and action"),
    ],
)
def test_refusals(method, data, stated, policy, constant, message):
    with pytest.raises(ld.LowDataError, match=message):
        method(data, ld.Problem.of(data, **stated), policy, constant)


def test_a_lower_bound_above_the_upper_is_refused(monkeypatch):
    """Rows that agree in pairs leave room for a system, so this last defence shows only with that check off."""
    monkeypatch.setattr(constants.Evidence, "refuse_contradictions", lambda *_: None)
    data = ld.Transitions([[0.0], [0.0]], [0, 0], [0.13, 0.71], [[0.0], [0.0]])
    problem = ld.Problem.of(data, start=[0], horizon=2, deterministic=True, lipschitz=ld.Lipschitz(1, 1))
    for call in (lb.lipschitz_bounds, lb.certify):
        with pytest.raises(ld.LowDataError, match="above the upper"):
            call(data, problem, [0, 0])
    with pytest.raises(ld.LowDataError, match="above the upper"):
        lb.candidate_policies(data, problem)


def tight(rows, dimensions, reward, horizon=4, discount=1.0, starts=1):
    """y = 0.9 s + shift, with a reward whose slope is L_r everywhere."""
    rng = np.random.default_rng(dimensions)
    states, actions = rng.uniform(-1, 1, (rows, dimensions)), np.arange(rows) % 2
    rewards = states[:, 0] if reward == "plane" else -np.linalg.norm(states - 0.7, axis=1)
    data = ld.Transitions(states, actions, rewards, 0.9 * states + rng.uniform(-0.1, 0.1, (2, dimensions))[actions])
    stated = {"horizon": horizon, "discount": discount, "deterministic": True, "lipschitz": ld.Lipschitz(0.9, 1)}
    return data, ld.Problem.of(data, start=rng.uniform(-1, 1, (starts, dimensions)), **stated)


@given(st.integers(2, 4), st.sampled_from(["plane", "cone"]), st.sampled_from([1.0, 0.7]), st.integers(1, 3))
def test_pivots_change_no_answer(monkeypatch, dimensions, reward, discount, starts):
    data, problem = tight(1500, dimensions, reward, discount=discount, starts=starts)
    first = ld.Problem.of(problem, start=problem.starts[0])

    def answers():
        bounds, plan = lb.lipschitz_bounds(data, problem, [0, 1, 1, 0]), lb.cgrl(data, first)
        never = lb.lipschitz_bounds(data[data.actions == 0], problem, [0, 1, 0, 0])
        return bounds.lower, bounds.upper, plan.lower_bound, *plan.rows, never.lower, never.upper

    exhaustive = answers()
    with monkeypatch.context() as patch:
        patch.setattr(sequences.BestSequences, "_is_tied", lambda self, t, _, at: len(at.groups) > 2 * self._pivots)
        assert answers() == pytest.approx(exhaustive, abs=1e-12)


def test_tight_constants_are_searched_from_few_queries(monkeypatch):
    """Searching from every row would scan a number of leaves for each that grows with the rows."""
    searched, search = [], Envelope.at
    data, problem = tight(60_000, 2, "plane")

    def counted(self, queries, *more):
        searched.append(len(queries.groups) * self.cost(queries.take(slice(None, None, len(queries.groups) // 20 + 1))))
        return search(self, queries, *more)

    monkeypatch.setattr(Envelope, "at", counted)
    lb.cgrl(data, problem)
    assert sum(searched) < 50 * len(data) * problem.horizon  # an exhaustive search scans about 250


@pytest.mark.parametrize("call", [lb.cgrl, lb.optimality_gap, lb.fqi, lambda *both: lb.evaluate(*both, lambda s: 0)])
def test_a_huge_horizon_is_refused(call):
    with pytest.raises(ld.LowDataError, match="limit"):
        call(TOY, ld.Problem.of(TOY, horizon=10**9))


def test_too_many_steps_and_rows_are_refused():
    with pytest.raises(ld.LowDataError, match="steps × rows"):
        lb.cgrl(*tight(20_000, 1, "plane", horizon=60_000))


def test_cgrl_refuses_continuous_actions_and_several_starts():
    with pytest.raises(ld.LowDataError, match="continuous"):
        lb.cgrl(SIN, SIN.problem)
    with pytest.raises(ld.LowDataError, match="one start"):
        lb.cgrl(TOY, ld.Problem.of(TOY, start=[[0], [0.1]]))


@pytest.mark.parametrize("stored", [np.float32, lambda x: np.float32(x).astype(float), lambda x: x.round(5)])
def test_rounding_is_no_contradiction_even_with_tight_constants(stored):
    data = ld.sample(gym.make("LowData/AdditiveToy-v0"), 3000, seed=0)
    data = data.replace(
        **{name: stored(getattr(data, name)) for name in ("observations", "rewards", "next_observations")}
    )
    bounds = lb.certify(data, data.problem, [4, 4, 4])
    assert bounds.lower <= bounds.upper
    assert (bounds.lower, bounds.upper) == pytest.approx((-0.75, -0.75), abs=0.01)
    assert lb.candidate_policies(data, data.problem) == [(4, 4, 4)]


@pytest.mark.parametrize("method", [lb.lipschitz_bounds, lb.certify])
def test_infinite_bounds_are_never_nan_and_several_starts_bound_the_mean(method):
    missing = method(TOY[:4], TOY.problem, [0, 4, 0])
    assert (missing.lower, missing.upper) == (-np.inf, np.inf)
    steep = ld.Problem.of(TOY, start=[0], horizon=200, lipschitz=ld.Lipschitz(1e3, 1))
    still, moving = method(TOY, steep, [2] * 200), method(TOY, steep, [4] * 200)
    assert (still.lower, still.upper, moving.lower, moving.upper) == (0, 0, -np.inf, np.inf)
    assert lb.cgrl(TOY, steep).lower_bound >= 0
    mean = method(TOY, ld.Problem.of(TOY, start=[[0], [0], [0.3]], horizon=1), [2])
    assert (mean.lower, mean.upper) == pytest.approx((-0.1, 0.1))
    assert "mean return" in mean.notes[-1]


def test_the_smallest_constants_are_just_allowed():
    data = System(3).sample(80)
    least = lb.smallest_lipschitz(data, data.problem)
    assert 0.7 < least.dynamics_at_least <= 0.9
    assert np.isfinite(lb.cgrl(data, ld.Problem.of(data, lipschitz=ld.Lipschitz(*least))).lower_bound)
    with pytest.raises(ld.LowDataError, match="reward >="):
        lb.cgrl(data, ld.Problem.of(data, lipschitz=ld.Lipschitz(least[0], 0.999 * least[1])))


def test_fqi_learns_discrete_and_continuous_actions():
    for env_id, rows, least in (("AdditiveToy", 500, -0.7501), ("SinSystem", 400, 2.1)):
        env = gym.make(f"LowData/{env_id}-v0")
        policy = lb.fqi(data := ld.sample(env, rows, seed=0), data.problem, rng=np.random.default_rng(0))
        assert ld.monte_carlo(env, policy, 200, 0).value > least
        assert np.asarray(policy(0, data.problem.start)) in env.action_space
