import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsRegressor

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.experiments.classics import mfmc as classic
from lowdata_baselines.experiments.classics.sin_samples import published_grid
from lowdata_gym.systems.sin_system import reference_policy
from support.lipschitz import System, gaps, systems

SIN = gym.make("LowData/SinSystem-v0")
ESTIMATORS = [lb.mfmc, lb.knn_fqi_pe, lb.fqi_pe, lb.evaluate]


def tied(system, rows):
    """Rows on a coarse lattice, some terminated, with a time-dependent policy."""
    data = system.sample(rows)
    rounded = {name: getattr(data, name).round(1) for name in ("observations", "actions", "next_observations")}
    policy = (
        (lambda t, s: (t + int(s[0] > 0)) % 2) if data.actions.ndim == 1 else (lambda t, s: np.clip(t / 2 - s, -1, 1))
    )
    return data.replace(**rounded, terminations=system.rng.random(rows) < 0.15), policy


def nearest(apart):
    return np.flatnonzero(apart <= apart.min() * (1 + 1e-9))[0]


@given(systems() | systems(actions=0))
def test_mfmc_equals_brute_force_row_for_row(system):
    (data, policy), problem = tied(system, 120), system.problem
    estimate, used = lb.mfmc(data, problem, policy, 8), np.zeros(120)
    for rows, jumps, total in zip(estimate.rows, estimate.gaps, estimate.returns, strict=True):
        state = problem.start
        for t in range(problem.horizon):
            row = nearest(apart := gaps(data, state, policy(t, state)) + used)
            assert (rows[t], jumps[t]) == (row, pytest.approx(apart[row]))
            used[row], state, total = (
                np.inf,
                data.next_observations[row],
                total - problem.discount**t * data.rewards[row],
            )
            if data.terminations[row]:
                assert (rows[t + 1 :] == -1).all()
                break
        assert total == pytest.approx(0, abs=1e-12)


@given(systems() | systems(actions=0), st.integers(1, 3))
def test_knn_fqi_pe_is_the_mean_over_all_branching_trajectories(system, k):
    (data, policy), problem = tied(system, 60), system.problem

    def returns(t, state):
        apart = gaps(data, state, policy(t, state))
        for _ in range(k):
            apart[row := nearest(apart)] = np.inf
            over = data.terminations[row] or t + 1 == problem.horizon
            later = [0] * k ** (problem.horizon - t - 1) if over else returns(t + 1, data.next_observations[row])
            yield from (data.rewards[row] + problem.discount * value for value in later)

    every = list(returns(0, problem.start))
    assert len(every) == k**problem.horizon
    assert lb.knn_fqi_pe(data, problem, policy, k).value == pytest.approx(np.mean(every))


@pytest.mark.parametrize(("rows", "trajectories"), classic.PUBLISHED)
def test_the_published_medians(rows, trajectories):
    values = [
        lb.mfmc(published_grid(SIN, rows, seed), ld.Problem.of(SIN), reference_policy, trajectories).value
        for seed in range(30)
    ]
    assert np.median(values) == pytest.approx(classic.PUBLISHED[rows, trajectories], abs=0.03)


def test_fqi_pe_with_neighbours_is_knn_fqi_pe_and_with_a_line_is_exact():
    data = ld.sample(SIN, 300, seed=0).replace(problem=None)
    problem = ld.Problem.of(data, start=[[-0.5], [0.3]], horizon=6, discount=0.9)
    ours = lb.fqi_pe(data, problem, reference_policy, KNeighborsRegressor(4, p=1))
    assert ours.value == pytest.approx(lb.knn_fqi_pe(data, problem, reference_policy, 4).value)
    line = data.replace(next_observations=data.observations + data.actions, rewards=data.observations)
    assert lb.fqi_pe(line, problem, reference_policy, LinearRegression()).value == pytest.approx(
        -0.1 * sum(0.45**t for t in range(6))
    )


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_a_change_of_units_changes_no_answer(estimator):
    def estimate(units):
        data = System(0).sample(150)
        data = ld.Transitions(data.observations * units, data.actions, data.rewards, data.next_observations * units)
        problem = ld.Problem.of(data, start=0.2 * units, horizon=4)
        return estimator(data, problem, lambda s: int(s[0] > 0), rng=np.random.default_rng(0)).value

    assert estimate(np.array([1000, 0.003])) == pytest.approx(estimate(np.ones(2)), rel=1e-6)


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_composite_states_termination_starts_and_a_stochastic_policy(estimator):
    """Room 0 leads to room 1, which ends; the reward is the action, plus 10 in room 1."""
    rng = np.random.default_rng(0)
    rooms, actions, heights = *rng.integers(2, size=(2, 1200)), rng.random((1200, 1))
    space = spaces.Dict(room=spaces.Discrete(2), height=spaces.Box(0, 1, (1,), np.float64))
    states, following = {"room": rooms, "height": heights}, {"room": np.ones(1200, int), "height": heights}
    data = ld.Transitions(
        states,
        actions,
        actions + 10 * rooms,
        following,
        terminations=rooms,
        timesteps=[-1] * 1200,
        observation_space=space,
    )
    problem = ld.Problem.of(data, start=[{"room": room, "height": [0.5]} for room in (0, 1)], horizon=5, discount=0.5)
    more = {"trajectories": 200} if estimator is lb.mfmc else {}
    estimate = estimator(data, problem, lambda s, rng: int(rng.random() < 0.25), rng=rng, **more)
    assert estimate.value == pytest.approx((0.25 + 0.5 * 10.25 + 10.25) / 2, abs=0.1)


@pytest.mark.parametrize("estimator", [lb.mfmc, lb.knn_fqi_pe])
def test_discrete_states_are_never_near(estimator):
    def estimate(names):
        data = ld.Transitions(
            names[[0, 1, 2] * 2], [0] * 6, [0, 1, 5] * 2, names[[3, 3, 3] * 2], observation_space=spaces.Discrete(9)
        )
        return estimator(data, ld.Problem.of(data, start=names[1], horizon=2), [0, 0], 3).value

    assert estimate(np.array([0, 1, 7, 8])) == estimate(np.array([7, 5, 0, 8]))


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_bad_data(estimator):
    data = ld.sample(gym.make("LowData/AdditiveToy-v0"), 100, seed=0)
    for wrong, message in (
        (data[:0], "0 rows"),
        (data[data.actions != 4], r"action 4.*\[0, 1, 2, 3\]"),
        (data.replace(rewards=np.where(np.arange(100) == 7, np.nan, 0)), "1 of 100 rows, first in row 7"),
    ):
        with pytest.raises(ld.LowDataError, match=message):
            estimator(wrong, data.problem, [4, 4, 4])


def test_no_row_is_reused():
    data = ld.sample(SIN, 100, seed=0)
    with pytest.raises(ld.LowDataError, match=r"need 150 transitions, and the data has 100; use trajectories=6"):
        lb.mfmc(data, data.problem, reference_policy, 10)
    toy = ld.load("additive-toy/start-v0")
    with pytest.raises(ld.LowDataError, match="no unused row for action 4"):
        lb.mfmc(toy, toy.problem, [4, 4, 4])


def test_mfmc_bounds_follow_the_formula_and_hold():
    env = gym.make("LowData/SinSystem-v0", horizon=2)
    samples = [ld.sample(env, 2500, "grid", seed) for seed in range(30)]
    bounds = lb.mfmc_bounds(
        samples[0], samples[0].problem, reference_policy, 2, policy_lipschitz=0.5, return_deviation=0.05
    )
    constant = np.exp(-0.5) / (2 * np.pi) * (2 + 1.5 * np.pi / 2)
    assert bounds.dispersion == pytest.approx(2 * 2 / 49, rel=0.011)  # a corner's fourth row is two sides away
    assert (bounds.bias, bounds.variance) == pytest.approx(
        (constant * bounds.dispersion, (0.05 / 2**0.5 + 2 * bounds.bias) ** 2)
    )
    values = [lb.mfmc(data, data.problem, reference_policy, 2).value for data in samples]
    assert abs(np.mean(values) - ld.monte_carlo(env, reference_policy, 10**5, 0).value) < bounds.bias


@given(st.lists(st.integers(-5, 5), min_size=1, max_size=100), st.integers(0, 99))
def test_value_at_risk_is_the_largest_threshold_that_passes(returns, percent):
    risk, level = lb.value_at_risk(returns, percent / 100), percent / 100
    assert lb.risk_sensitive_return(returns, risk, level) == pytest.approx(np.mean(returns))
    assert lb.risk_sensitive_return(returns, risk + 1e-9, level) == -np.inf
    lowest = np.sort(np.repeat(returns, 100))[: (percent + 1) * len(returns)]
    assert lb.conditional_value_at_risk(returns, (percent + 1) / 100) == pytest.approx(lowest.mean())


def test_a_level_that_rounds_down_still_counts_whole():
    assert lb.value_at_risk(range(100), 0.29) == 29


@pytest.mark.parametrize(
    ("returns", "level", "message"),
    [([], 0.1, "non-empty"), ([np.nan], 0.1, "NaN"), ([1], 5, "not 5"), ([1], -0.1, "level")],
)
@pytest.mark.parametrize("measure", [lb.value_at_risk, lb.conditional_value_at_risk])
def test_bad_risk_input(measure, returns, level, message):
    with pytest.raises(ld.LowDataError, match=message):
        measure(returns, level)


def test_choosing_by_risk():
    data = ld.Transitions([0] * 20, [0] * 10 + [1] * 10, [1] * 10 + [0, 0] + [3] * 8, [0] * 20)
    problem, policies = ld.Problem.of(data, horizon=1), {"safe": [0], "bold": [1]}
    assert [lb.choose_policy(data, problem, policies, b, c).best for b, c in ((0.5, 0.1), (0.5, 0.3), (5, 0.1))] == [
        "safe",
        "bold",
        None,
    ]


def test_by_default_k_is_as_many_as_a_rare_action_has():
    data = ld.Transitions(np.arange(8.0)[:, None], [0] * 6 + [1] * 2, np.arange(8.0), np.zeros((8, 1)))
    problem = ld.Problem.of(data, start=[0.0], horizon=1)
    assert [lb.knn_fqi_pe(data, problem, action).value for action in (0, 1)] == pytest.approx([2, 6.5])


def test_episodes_that_start_alike_are_no_sign_that_the_stage_matters():
    task = ld.task("wet-chicken-mixed-selection")
    notes = [lb.knn_fqi_pe(task.dataset(200, seed), task.problem, 0).notes for seed in (8, 16)]
    assert "stage" not in str(notes)
