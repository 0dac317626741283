"""Each of the model's mechanisms, on a small case that goes wrong without it."""

import gymnasium as gym
import numpy as np
import pytest

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.models import gaussian_process
from lowdata_baselines.models.kernel import Kernel
from lowdata_baselines.models.ridge import FREE, Ridge


def rows(step, count, width=1, seed=0, low=-1.0, high=1.0):
    """Isolated rows of one action. `step(states, rng)` gives next states, rewards, and perhaps terminations."""
    rng = np.random.default_rng(seed)
    states = rng.uniform(low, high, (count, width))
    reached, rewards, *ended = step(states, rng)
    return ld.Transitions(states, [0] * count, rewards, reached, terminations=ended[0] if ended else None)


def fitted(data, horizon=1, start=None, **more):
    start = data.observations[0] if start is None else start
    return lb.fit_model(data, ld.Problem.of(data, start=start, horizon=horizon), **more)


def stepped(model, states, repeats=1):
    states = np.repeat(np.array(states, float).reshape(len(states), -1), repeats, axis=0)
    return model.step(states, [0] * len(states), model.disturbances(np.random.default_rng(0), (len(states),)))


def evaluated(data, start, horizon=1, **more):
    """In the model. With a horizon of 1, the rows would be taken for a trial, so a second step is added for nothing."""
    problem = ld.Problem.of(data, start=start, horizon=max(horizon, 2), discount=float(horizon > 1))
    return lb.evaluate(data, problem, lambda state: 0, **more)


def covers(estimates, truth):
    return np.mean([e.interval[0] <= truth <= e.interval[1] for e in estimates])


def rmse(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


LINE = np.linspace(-0.95, 0.95, 200)
PLANE = np.random.default_rng(9).uniform(-0.95, 0.95, (1000, 2))


def test_noisy_states_stay_behind_a_wall():
    data = rows(lambda s, rng: (np.maximum(s - 0.3 + rng.normal(0, 0.3, s.shape), 0), s[:, 0]), 150, low=0)
    assert stepped(fitted(data), [0.05], 300)[0].min() == 0


def test_counts_stay_counts():
    rng = np.random.default_rng(0)
    states = rng.integers(60, size=(150, 1)).astype(float)
    data = ld.Transitions(states, [0] * 150, states[:, 0], states + rng.integers(-3, 4, states.shape))
    assert not (stepped(fitted(data), [30], 100)[0] % 1).any()


def test_an_unstable_fit_does_not_diverge():
    data = rows(lambda s, rng: (1.5 * s, s[:, 0]), 50)
    assert evaluated(data, [0.5], horizon=60).value < 60 * 5


def test_detail_is_spent_where_the_policy_goes():
    def reward(s):
        return np.abs(np.sin(2.5 * s[:, 0])) + np.abs(np.sin(2 * s[:, 1]))

    data, near = rows(lambda s, rng: (s, reward(s)), 6000, width=2, low=-2, high=2), 0.15 * PLANE
    model = fitted(data, start=list(near[:30]), policy=[0])
    assert rmse(stepped(model, near)[1] - reward(near)) < 0.065


def walk(moves, states=30, each=4, seed=0):
    rng = np.random.default_rng(seed)
    at = np.arange(states).repeat(each)
    return ld.Transitions(at[:, None] * 1.0, [0] * len(at), at, moves(at, rng)[:, None] * 1.0)


def test_thin_counts_of_a_regular_walk_are_pooled():
    data = walk(lambda at, rng: np.clip(at + rng.integers(-2, 3, len(at)), 0, 29))
    assert "Gaussian" in fitted(data, 5, [15.0], policy=[0] * 5).description


def test_an_irregular_walk_keeps_its_table():
    doors = np.random.default_rng(1).integers(30, size=(30, 2))
    data = walk(lambda at, rng: doors[at, rng.integers(2, size=len(at))], each=10)
    assert set(stepped(fitted(data, 5, [15.0], policy=[0] * 5), [7], 50)[0][:, 0]) == set(doors[7])


def test_a_few_rows_that_repeat_exactly_are_enough():
    data = ld.Transitions([[0.0], [1.0]] * 2, [0] * 4, [3, 5] * 2, [[1.0], [0.0]] * 2)
    assert evaluated(data, [0.0], horizon=3).value == 11


def test_a_table_is_not_used_between_its_states():
    assert evaluated(walk(lambda at, rng: at), [7.5]).value == pytest.approx(7.5, abs=0.05)


def test_a_wall_in_an_exact_law_is_sharp():
    def move(s):
        return np.column_stack([np.clip(s[:, 0] + 0.1 * s[:, 1], -1, 1), 0.9 * s[:, 1]])

    model = fitted(rows(lambda s, rng: (move(s), s[:, 0]), 1000, 2))
    assert stepped(model, PLANE / 0.95)[0] == pytest.approx(move(PLANE / 0.95), abs=1e-4)


def test_a_slip_is_a_second_law():
    data = rows(lambda s, rng: (np.where(rng.random(s.shape) < 0.2, -s, 0.5 * s + 1), s[:, 0]), 200)
    reached = stepped(fitted(data), [0.6], 500)[0][:, 0]
    assert (np.isclose(reached, 1.3, atol=0.01) | np.isclose(reached, -0.6, atol=0.01)).all()
    assert np.mean(reached < 0) == pytest.approx(0.2, abs=0.08)


def test_a_small_change_is_fitted_as_a_change():
    def move(s):
        return s + 1e-5 * np.sin(3 * s)

    model = fitted(rows(lambda s, rng: (move(s), s[:, 0]), 30))
    assert rmse(stepped(model, LINE)[0][:, 0] - move(LINE)) < 2e-7


def test_a_kink_does_not_spoil_the_rest():
    def reward(s):
        return np.sin(9 * s[:, 0]) * np.cos(7 * s[:, 1]) + 5 * np.maximum(s[:, 0] + s[:, 1] - 1.75, 0)

    data = rows(lambda s, rng: (s, reward(s)), 1200, width=2)
    model = fitted(data)
    assert np.median(np.abs(stepped(model, PLANE)[1] - reward(PLANE))) < 2e-5
    assert rmse(stepped(model, data.observations)[1] - data.rewards) < 1e-4


def test_a_peak_is_not_flattened_as_far_as_the_prior_would():
    def step(s, rng):
        return s, np.exp(-8 * (s**2).sum(axis=1)) + rng.normal(0, 0.3, len(s))

    assert np.mean([evaluated(rows(step, 100, 2, seed), [0, 0]).value for seed in range(20)]) > 0.56


@pytest.mark.slow
def test_intervals_allow_for_a_kernel_tuned_on_few_rows():
    def step(s, rng):
        return s, np.sin(2 * s).sum(axis=1) + rng.normal(0, 0.5, len(s))

    assert covers([evaluated(rows(step, 25, 3, seed), [0.5] * 3) for seed in range(40)], 3 * np.sin(1)) >= 0.5


def test_the_interval_follows_the_noise_nearby():
    data = rows(lambda s, rng: (s, s[:, 0] + rng.normal(0, np.where(s[:, 0] > 0, 1, 0.05))), 300)
    quiet, loud = (np.ptp(evaluated(data, [x]).interval) for x in (-0.6, 0.6))
    assert loud > 4 * quiet


def test_residuals_add_noise_and_no_error():
    data = rows(lambda s, rng: (s, s[:, 0] + rng.normal(size=len(s))), 1000)
    means = stepped(fitted(data), LINE[::10], 2000)[1].reshape(-1, 2000).mean(axis=1)
    assert rmse(means - LINE[::10]) < 0.08


def test_a_rough_function_is_followed():
    def reward(s):
        return np.abs(np.sin(3 * s[:, 0])) + np.abs(s[:, 1])

    assert rmse(stepped(fitted(rows(lambda s, rng: (s, reward(s)), 150, 2)), PLANE)[1] - reward(PLANE)) < 0.04


def test_a_reward_for_the_state_reached_goes_with_it():
    def step(s, rng):
        reached = 0.5 * s + rng.normal(0, 0.3, s.shape)
        return reached, np.sin(4 * reached[:, 0])

    reached, rewards, _ = stepped(fitted(rows(step, 150)), [0.2], 200)
    assert rmse(rewards - np.sin(4 * reached[:, 0])) < 0.02


def test_a_reward_with_few_values_keeps_them():
    data = rows(lambda s, rng: (s, rng.binomial(3, 0.5 + 0.4 * s[:, 0])), 200)
    assert set(stepped(fitted(data), [0.1], 200)[1]) == {0, 1, 2, 3}


def test_a_cost_of_ending_comes_with_the_end():
    def step(s, rng):
        ended = rng.random(len(s)) < 0.3
        return 0.9 * s, s[:, 0] - 10 * ended + rng.normal(0, 0.3, len(s)), ended

    _, rewards, ended = stepped(fitted(rows(step, 200)), [0.1], 200)
    assert ((rewards < -5) == ended).all()


def test_missing_final_states_teach_nothing():
    def step(s, rng):
        ended = rng.random(len(s)) < 0.3
        return np.where(ended[:, None], s, s + 1 + rng.normal(0, 0.1, s.shape)), s[:, 0], ended

    reached, _, ended = stepped(fitted(rows(step, 200)), [0.0], 300)
    assert reached[~ended].min() > 0.5
    assert ended.mean() == pytest.approx(0.3, abs=0.1)


@pytest.mark.parametrize(
    ("ends", "most"),
    [
        (lambda s: (np.abs(s) > 0.7).any(axis=1), 0.02),
        (lambda s: s[:, 0] + s[:, 1] > 0.5, 0.02),
        (lambda s: (s**2).sum(axis=1) > 0.6, 0.03),
    ],
    ids=["box", "line", "circle"],
)
def test_the_boundary_of_termination_is_found(ends, most):
    model = fitted(rows(lambda s, rng: (0.99 * s, np.zeros(len(s)), ends(0.99 * s)), 600, width=2))
    assert np.mean(stepped(model, PLANE)[2] != ends(0.99 * PLANE)) < most


def test_simulation_adds_little_error_of_its_own():
    rewards = np.random.default_rng(0).normal(size=300)
    data = ld.Transitions([0] * 300, [0] * 300, rewards, [0] * 300, timesteps=[-1] * 300)
    assert evaluated(data, 0).value == pytest.approx(rewards.mean(), abs=2e-4)


@pytest.mark.slow
def test_simulation_does_not_widen_the_interval():
    data = ld.record(gym.make("FrozenLake-v1"), 30_000, seed=0)
    assert np.ptp(lb.evaluate(data, ld.Problem.of(data, horizon=20), lambda s, rng: rng.integers(4)).interval) < 0.03
    data = ld.sample(gym.make("LowData/SinSystem-v0", horizon=60), 20_000, seed=0)
    e = lb.evaluate(data, data.problem, ld.batched(lambda s: -s / 2))
    assert np.ptp(e.interval) < 0.16


def test_more_paths_are_run_where_their_noise_would_show():
    def step(s, rng):
        return np.clip(s + rng.normal(0, 0.2, s.shape), -1, 1), s[:, 0] ** 2 > 0.5

    e = evaluated(rows(step, 30_000), [0.0], 100)
    assert e.returns.std() / np.sqrt(len(e.returns)) < 0.6


def test_starts_that_were_read_off_the_data_widen_the_interval():
    states = np.random.default_rng(0).normal(size=(50, 1))
    data = ld.Transitions(states, [0] * 50, states[:, 0], states / 2, timesteps=[0] * 50)
    interval = lb.evaluate(data, ld.Problem.of(data), [0]).interval
    assert np.ptp(interval) == pytest.approx(2 * 1.65 * states.std() / 50**0.5, rel=0.15)


def test_one_row_of_a_noisy_table_is_not_certain():
    data = ld.Transitions([0] * 10 + [1], [0] * 11, [0, 1] * 5 + [1], [0] * 11)
    assert evaluated(data, 1).interval[0] < 0.95


@pytest.mark.slow
def test_a_table_of_few_rows_covers():
    rewards = np.random.default_rng(0).normal(size=(150, 5))
    assert covers([evaluated(ld.Transitions([0] * 5, [0] * 5, r, [0] * 5), 0) for r in rewards], 0) > 0.79


def test_a_quadratic_steadies_a_small_noisy_fit():
    def reward(s):
        return s[:, 0] * s[:, 1] - s[:, 2] ** 2

    samples = (rows(lambda s, rng: (s, reward(s) + rng.normal(0, 0.4, len(s))), 60, 3, seed) for seed in range(12))
    points = np.random.default_rng(0).uniform(-1, 1, (100, 3))
    errors = [stepped(fitted(data), points, 40)[1].reshape(100, 40).mean(axis=1) - reward(points) for data in samples]
    assert rmse(errors) < 0.24


def test_units_do_not_matter():
    data = ld.sample(gym.make("LowData/PuddleWorld-v0"), 1600, "grid")
    scale = np.array([1000 / 3, 0.007])
    other = ld.Transitions(data.observations * scale, data.actions, data.rewards, data.next_observations * scale)
    start = data.problem.start
    assert evaluated(other, start * scale, 8).value == pytest.approx(evaluated(data, start, 8).value, rel=1e-7)


def test_rows_past_those_that_an_exact_fit_takes_are_judged_by_it(monkeypatch):
    monkeypatch.setattr(gaussian_process, "_MOST_EXACT_ROWS", 500)
    rng = np.random.default_rng(0)
    inputs = rng.uniform(-2, 2, (1500, 1))
    targets = np.sin(2 * inputs[:, 0]) + (np.arange(1500) == 1400)
    fit = gaussian_process.GaussianProcess(inputs, np.zeros(1, int), targets, np.arange(1500), rng)
    assert fit.mean(inputs) == pytest.approx(np.sin(2 * inputs[:, 0]), abs=1e-3)
    assert fit.outlier_residuals == pytest.approx(1.0 * (np.arange(1500) == 1400), abs=1e-3)


@pytest.mark.parametrize(("rows", "width"), [(12, 40), (60, 15)])
def test_either_form_of_a_ridge_is_the_textbooks(rows, width):
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(rows), rng.normal(size=(rows, width - 1))])
    y, wanted = x[:, 1] + rng.normal(size=rows), rng.normal(size=width)
    fit = Ridge(x, np.minimum(np.arange(width), 1), np.array([FREE, 1.0]), y)
    inverse = np.linalg.inv(x.T @ x + np.diag(fit.noise / fit.prior_variances))
    assert fit.residuals == pytest.approx(y - y.mean() - x @ inverse @ x.T @ (y - y.mean()))
    assert fit.one_less_leverage == pytest.approx(np.maximum(1 - np.diag(x @ inverse @ x.T), 0.02))
    assert fit.covariance == pytest.approx(fit.noise * inverse)
    assert fit.weights(wanted)[0] == pytest.approx(x @ inverse @ wanted)


def test_a_label_of_many_levels_is_as_far_apart_as_its_flags():
    rng = np.random.default_rng(0)
    lines = np.hstack([rng.normal(size=(50, 2)), np.eye(40)[rng.integers(40, size=50)]])
    kernel = Kernel(rng.normal(size=6), np.minimum(np.arange(42), 2), matern=False)
    scaled = lines / kernel.lengths
    assert kernel.squared_distances(lines, lines, 1) == pytest.approx(((scaled[:, None] - scaled) ** 2).sum(axis=2))
