"""The published small systems, against values from independent scripts and against their rules, followed literally."""

import collections

import gymnasium as gym
import numpy as np
import pytest
from scipy.integrate import solve_ivp

import lowdata_baselines as lb
import lowdata_gym as ld
from support.car import car_rates


def make(name, **arguments):
    return gym.make(f"LowData/{name}-v0", **arguments)


@pytest.mark.parametrize(
    ("horizon", "values"), [(100, [42.809112, 29.567641, 20.532630]), (600, [43.080025, 29.750174, 20.659782])]
)
def test_wet_chicken_values(horizon, values):
    env = make("WetChicken", horizon=horizon)
    usual = ld.epsilon_greedy(lambda s: 2 if s[0] > 2 else 4 if s[1] < 2 else 3 if s[1] > 2 else s[0], 0.1)
    found = [ld.exact_value(env, policy) for policy in (ld.optimal_policy(env), usual, None)]
    assert found == pytest.approx(values, abs=1e-6)


def test_sepsis_values():
    env = make("Sepsis")
    found = [ld.exact_value(env, policy) for policy in (ld.optimal_policy(env), None, "none")]
    assert found == pytest.approx([0.580798, -0.716435, -0.759113], abs=1e-6)
    assert ld.exact_value(env, ld.domain("sepsis").policies["expert"]) == pytest.approx(0.464, abs=0.002)


def sepsis_step(state, action, rng):
    h, b, o, g, last_a, last_v, last_e, d = state
    a, e, v = action // 4, action // 2 % 2, action % 2

    def drift(level, p, top):
        return min(max(level + rng.choice([-1, 0, 1], p=[p, 1 - 2 * p, p]), 0), top)

    def antibiotic(level):
        if a:
            return 1 if level == 2 and rng.random() < 0.5 else level
        return 2 if last_a and level == 1 and rng.random() < 0.1 else level

    h = antibiotic(h) if a or last_a else drift(h, 0.1, 2)
    o = max(o, rng.random() < 0.7) if e else min(o, rng.random() > 0.1) if last_e else drift(o, 0.1, 1)
    b, u = antibiotic(b), rng.random()
    if v:
        b = min(b + (u < 0.7), 2) if not d else [1 if u < 0.5 else 2 if u < 0.9 else 0, 1 + (u < 0.9), 2][b]
    elif last_v:
        b = max(b - (u < (0.05 if d else 0.1)), 0)
    elif not a and not last_a:
        b = drift(b, 0.1, 2)
    g = min(g + (d and rng.random() < 0.5), 4) if v else drift(g, 0.3 if d else 0.1, 4)
    return h, b, o, g, a, v, e, d


def test_sepsis_steps_as_its_rules_say():
    env, rng = make("Sepsis"), np.random.default_rng(0)
    points = ld.sample(env, 12, seed=0)
    for state, action in zip(points.observations, points.actions, strict=True):
        ours = ld.sample_at(env, [state] * 20_000, [action] * 20_000, seed=0).next_observations
        counts = collections.Counter(map(tuple, ours.tolist()))
        literal = collections.Counter(sepsis_step(state.tolist(), int(action), rng) for _ in range(700))
        assert max(abs(counts[each] / 20_000 - literal[each] / 700) for each in counts | literal) < 0.06


def test_hidden_parts_change_only_what_is_seen():
    whole, seen = (ld.record(make("Sepsis", hidden=hidden), 300, seed=0) for hidden in ((), ("diabetes", "glucose")))
    assert np.array_equal(seen.observations, whole.observations[:, [0, 1, 2, 4, 5, 6]])
    assert seen.observation_names == tuple(np.delete(whole.observation_names, [3, 7]))
    with pytest.raises(ld.LowDataError, match="hides a part"):
        ld.optimal_policy(make("Sepsis", hidden="diabetes"))
    with pytest.raises(ld.LowDataError, match="did you mean glucose"):
        make("Sepsis", hidden=["glucos"])


@pytest.mark.parametrize(
    ("cost", "months", "value"),
    [
        (0, range(16), 20.095348),
        (0, range(30), 20.438084),
        (0, (), -8.519820),
        (0.5, range(16), 4.809138),
        (0.5, range(30), -0.103398),
        (0.5, [*range(6), 27, 28, 29], 10.592476),
    ],
)
def test_tumour_values(cost, months, value):
    env, plan = make("TumourGrowth", dose_cost=cost), [int(t in months) for t in range(30)]
    assert ld.record(env, 30, plan).rewards @ 0.95 ** np.arange(30) == pytest.approx(value, abs=1e-6)


def test_each_part_of_a_tumour_has_its_own_noise():
    states, actions = [[1, 5, 30, 10]] * 4000, [1] * 4000
    plain, noisy = (ld.sample_at(make("TumourGrowth", noise=noise), states, actions, 0) for noise in (0, 0.1))
    assert np.cov((noisy.next_observations / plain.next_observations).T) == pytest.approx(0.01 * np.eye(4), abs=1e-3)
    assert np.array_equal(noisy.rewards, plain.rewards)


def test_car_values():
    env = make("CarOnHill")
    win = ld.record(env, episodes=1, policy=[0] * 7 + [1] * 11 + [0])
    assert (len(win), win.rewards @ 0.95 ** np.arange(19)) == (19, pytest.approx(0.397214, abs=1e-6))
    assert ld.monte_carlo(env, None, 20_000, seed=0).value == pytest.approx(-0.125, abs=0.003)


def test_the_car_is_integrated_finely_across_the_jump():
    data = ld.sample(make("CarOnHill"), 200, "sobol", seed=0)
    assert (data.observations[:, 0] * data.next_observations[:, 0] < 0).sum() > 5
    for state, action, reached in zip(data.observations, data.actions, data.next_observations, strict=True):
        solved = solve_ivp(car_rates, (0, 0.1), state, args=(8 * action - 4,), rtol=1e-10, atol=1e-10)
        assert reached == pytest.approx(solved.y[:, -1], abs=1e-4)


def upwards(p):
    return ld.categorical(lambda states: [p, 1 - p])


@pytest.mark.parametrize(("horizon", "slip", "p"), [(10, 0, 0.1246), (4, 0.25, 0.9), (2, 1, 0.3)])
@pytest.mark.parametrize("options", [{}, {"sparse": True}, {"reward_noise": 1, "aliased": True}])
def test_graph_values(horizon, slip, p, options):
    env, mean = make("Graph", horizon=horizon, slip=slip, **options), 2 * (slip + (1 - 2 * slip) * p) - 1
    value = mean * (0.98 ** (horizon - 1) if "sparse" in options else (1 - 0.98**horizon) / 0.02)
    assert ld.exact_value(env, upwards(p)) == pytest.approx(value)
    assert ld.monte_carlo(env, upwards(p), 20_000, seed=0).value == pytest.approx(value, abs=0.1)


def test_the_graphs_options():
    data = ld.record(make("Graph", reward_noise=1, aliased=True, sparse=True), 3000, seed=0)
    assert np.array_equal(data.observations, data.timesteps)
    assert data.rewards[data.timesteps < 9].std() == pytest.approx(1, abs=0.05)


def test_importance_sampling_has_the_computed_errors_on_the_graph():
    env, repeats = make("Graph", slip=0), 600
    vector, rng = gym.make_vec("LowData/Graph-v0", 50 * repeats, slip=0), np.random.default_rng(0)
    actions, states, rewards = 1 * (rng.random((10, vector.num_envs)) > 0.1), [vector.reset(seed=0)[0]], []
    for each in actions:
        reached, earned, *_ = vector.step(each)
        states.append(reached)
        rewards.append(earned)
    rows = (np.transpose(part).ravel() for part in (states[:-1], actions, rewards, states[1:]))
    steps = np.tile(np.arange(10), vector.num_envs)
    chances = np.where(actions.T.ravel(), 0.9, 0.1)
    data = ld.Transitions(*rows, timesteps=steps, terminations=steps == 9, probabilities=chances)
    samples, problem = [data[i : i + 500] for i in range(0, len(data), 500)], ld.Problem.of(env)
    truth = ld.exact_value(env, upwards(0.1246))
    computed = {(False, False): 4.6e-4, (False, True): 9.5e-4, (True, False): 2.4e-3, (True, True): 2.2e-3}
    for kind, error in computed.items():
        values = np.array([lb.importance_sampling(each, problem, upwards(0.1246), *kind).value for each in samples])
        assert np.mean((values / truth - 1) ** 2) == pytest.approx(error, rel=0.2)


def test_exact_values_equal_those_of_running_the_policy():
    env = make("Sepsis", hidden=["diabetes"])
    policy = ld.epsilon_greedy(ld.rule(lambda t, s: "A+E" if s["heart_rate"] == 2 and t < 5 else "none"), 0.3)
    low, high = ld.monte_carlo(env, policy, 2000, seed=0, horizon=8, discount=0.9, level=0.999).interval
    assert low < ld.exact_value(env, policy, horizon=8, discount=0.9) < high


def test_what_has_no_exact_value_is_refused():
    with pytest.raises(ld.LowDataError, match="no probabilities"):
        ld.exact_value(make("Graph"), lambda state, rng: rng.integers(2))
    for env in (make("CarOnHill"), gym.wrappers.ClipReward(make("Graph"), 0, 1)):
        with pytest.raises(ld.LowDataError, match="monte_carlo"):
            ld.exact_value(env, 0)


@pytest.mark.parametrize("name", ["two-stage-trial", "mobile-health"])
def test_in_our_trials_the_best_policy_depends_on_the_state(name):
    domain = ld.domain(name)
    env, steps = domain.make(), range(domain.problem.horizon)
    plans = [
        [(t % period == phase) ^ flip for t in steps] for period in (1, 2, 4) for phase in (0, 1) for flip in (0, 1)
    ]
    blind = max(ld.monte_carlo(env, plan, 3000, seed=0).value for plan in plans)
    assert blind < domain.values["random"] + 0.5 * (domain.values["best"] - domain.values["random"])


def test_mobile_health_has_lasting_differences_and_prompts_that_wear_off():
    idle, prompted = (ld.record(make("MobileHealth"), 6000, action, 0).rewards.reshape(-1, 30) for action in (0, 1))
    assert np.corrcoef(idle[:, :10].mean(axis=1), idle[:, 20:].mean(axis=1))[0, 1] > 0.7
    assert prompted[:, 1].mean() > 0.5 > -0.5 > prompted[:, -1].mean()


def test_the_discount_holds_under_any_wrapper_and_in_every_vector_mode():
    vectors = [gym.make_vec("LowData/Graph-v0", 2, mode) for mode in ("vector_entry_point", "sync", "async")]
    for env in (*vectors, gym.wrappers.ClipReward(make("Graph"), 0, 1)):
        assert ld.record(env, 20, seed=0).problem.discount == 0.98
        env.close()


def test_options_that_would_be_ignored_are_refused():
    with pytest.raises(ld.LowDataError, match="'state'"):
        make("WetChicken").reset(options={"start": [2, 2]})
    with pytest.raises(ld.LowDataError, match="sync"):
        gym.make_vec("LowData/WetChicken-v0", 2).reset(options={"reset_mask": np.array([True, False])})
