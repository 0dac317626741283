"""`evaluate` and `compare` on logs shaped like trials; `perf/trial_accuracy.py` measures them at full size."""

import json

import gymnasium as gym
import numpy as np
import pytest
from scipy.special import expit

import lowdata_baselines as lb
import lowdata_gym as ld
from support.real_trials import real_trials


def trial(step, subjects, stages, seed, *, hidden=0, treats=lambda t, x, last: 0.5, leaves=lambda x: 0, policy=None):
    """`step(t, x, a, rng)` gives next states and rewards. The last `hidden` of two coordinates are not recorded."""
    rng = np.random.default_rng(seed)
    x, a, present, rows = rng.normal(size=(subjects, 2)), np.zeros(subjects), np.ones(subjects, bool), []
    for t in range(stages):
        chance = np.broadcast_to(treats(t, x, a), subjects)
        a = policy(t, x) if policy else 1 * (rng.random(subjects) < chance)
        y, r = step(t, x, a, rng)
        seen = slice(2 - hidden)
        rows.append(
            (x[:, seen], a, r * 1.0, y[:, seen], np.full(subjects, t), np.where(a, chance, 1 - chance), present)
        )
        x, present = y, present & (rng.random(subjects) >= (0 if policy else leaves(y)))
    *parts, present = (np.stack(part, axis=1) for part in zip(*rows, strict=True))
    x, a, r, y, t, p = (part[present] for part in parts)
    return ld.Transitions(x, a, r, y, timesteps=t, terminations=t == stages - 1, infos={"p": p})


def always(t, x):
    return np.ones(len(x), int)


def value_of(step, stages):
    return trial(step, 100_000, stages, 0, policy=always).rewards.sum() / 100_000


def evaluated(data, policy=ld.batched(always), **more):  # noqa: B008
    return lb.evaluate(data, ld.Problem.of(data), policy, **more)


def binary(t, x, a, rng):
    return x, rng.random(len(x)) < expit(-0.8 - 0.5 * a + 0.3 * x[:, 0])


def helps_early(t, x, a, rng):
    y = x + np.outer((a - 0.5) * (1, 0.2, -0.6)[t], [1, 0]) + rng.normal(0, 0.4, x.shape)
    return y, (t == 2) * (3 + y[:, 0] + rng.normal(size=len(x)))


def lasting_trait(t, x, a, rng):
    level = 0.2 * x[:, 0] + 0.8 * x[:, 1] + 0.5 * a + rng.normal(0, 0.7, len(x))
    return np.column_stack([level, x[:, 1]]), level


def curved(t, x, a, rng):
    return x, x[:, 0] ** 2 + a * np.sin(2 * x[:, 1]) + rng.normal(size=len(x))


def drifts(t, x, a, rng):
    y = 0.9 * x + 0.3 * a[:, None] + rng.normal(0, 0.5, x.shape)
    return y, y[:, 0]


CASES = {
    "binary": (binary, 400, 1, {}),
    "by stage": (helps_early, 120, 3, {}),
    "hidden trait": (lasting_trait, 80, 6, {"hidden": 1}),
    "confounded": (curved, 400, 1, {"treats": lambda t, x, last: expit(1 - x[:, 0] ** 2).clip(0.1)}),
    "dropouts": (drifts, 150, 3, {"leaves": lambda x: expit(-1.5 - 1.5 * x[:, 0])}),
}


@pytest.mark.parametrize("name", CASES)
def test_intervals_cover_and_are_no_wider_than_they_need_be(name):
    step, subjects, stages, more = CASES[name]
    truth = value_of(step, stages)
    estimates = [evaluated(trial(step, subjects, stages, seed, **more)) for seed in range(1, 51)]
    errors = np.array([e.value for e in estimates]) - truth
    rmse = np.sqrt(np.mean(errors**2))
    assert np.mean([e.interval[0] <= truth <= e.interval[1] for e in estimates]) >= 0.82
    assert 2.6 * rmse < np.mean([np.ptp(e.interval) for e in estimates]) < 4.6 * rmse
    assert abs(errors.mean()) < 0.6 * rmse


def test_equal_policies_differ_no_more_often_than_the_level_says():
    samples = [trial(lambda t, x, a, rng: drifts(t, x, 0 * a, rng), 80, 2, seed) for seed in range(100)]
    found = [lb.compare(data, ld.Problem.of(data), [1, 1], [0, 0], level=0.8) for data in samples]
    assert 0.08 <= np.mean([each.differs for each in found]) <= 0.26


def test_a_comparison_cancels_what_two_policies_share():
    data = trial(lambda t, x, a, rng: (x, 5 * x[:, 0] + 0.3 * a + rng.normal(0, 0.3, len(x))), 200, 1, 0)
    found = lb.compare(data, ld.Problem.of(data), [1], "logged")
    assert found.interval[0] < 0.3 * (1 - data.actions.mean()) < found.interval[1] < np.ptp(found.first.interval) / 3
    assert found.second.value == pytest.approx(data.rewards.mean())
    assert lb.compare(data, ld.Problem.of(data), [1], lambda s: 1).interval == pytest.approx((0, 0), abs=1e-9)
    sin = ld.load("sin-system/uniform-400-v0")
    found = lb.compare(sin, sin.problem, lambda s: -s / 2, lambda s: 0.02 - s / 2)
    assert np.ptp(found.interval) < np.ptp(found.first.interval) / 3


def test_logged_probabilities_correct_what_the_state_does_not_show():
    def step(t, x, a, rng):
        return x, x[:, 1] + rng.normal(0, 0.3, len(x))

    data = trial(step, 3000, 1, 0, hidden=1, treats=lambda t, x, last: expit(x[:, 1]).clip(0.15, 0.85))
    assert evaluated(data).value > 0.3
    assert evaluated(data.replace(probabilities=data.infos["p"])).value == pytest.approx(0, abs=0.07)


@pytest.mark.parametrize("estimator", [lb.evaluate, lb.mfmc, lb.fqi_pe, lb.knn_fqi_pe])
def test_a_score_at_the_last_visit(estimator):
    data = trial(lambda t, x, a, rng: (drifts(t, x, a, rng)[0], np.full(len(x), 10 * (t == 4))), 30, 5, 0)
    for rows in (data, data.replace(terminations=None)):
        assert estimator(rows, ld.Problem.of(rows), [1] * 5).value == pytest.approx(10)


def test_the_stage_is_left_out_where_it_predicts_nothing():
    for name in ("Pendulum-v1", "CartPole-v1", "FrozenLake-v1"):
        data = ld.record(gym.make(name, max_episode_steps=20), 1000, seed=0)
        assert "stage" not in " ".join(lb.knn_fqi_pe(data, ld.Problem.of(data), lambda s: 1).notes)


def test_no_events_leave_room_for_some():
    data = trial(lambda t, x, a, rng: (x, np.zeros(len(x))), 48, 1, 3)
    low, high = evaluated(data).interval
    assert (low, high) == (0, pytest.approx(3 / data.actions.sum(), rel=0.1))  # the rule of three


def one_step(x, a, y):
    return ld.Transitions(x[:, None], a, y, x[:, None], terminations=np.ones(len(x)))


def test_a_few_doses_each_keep_their_own_response():
    rng = np.random.default_rng(0)
    x, dose = rng.normal(size=600), rng.choice([0, 2.5, 5, 10, 50, 100], 600)
    data = one_step(x, dose, x + 10 * dose / (dose + 2) + rng.normal(size=600))
    assert lb.compare(data, ld.Problem.of(data), [5], [0]).value == pytest.approx(50 / 7, abs=0.3)


def test_treating_by_a_cut_off_makes_no_effect():
    rng = np.random.default_rng(0)
    age = rng.uniform(40, 85, 3000)
    data = one_step(
        age, 1 * (rng.random(3000) < np.where(age > 65, 0.85, 0.15)), 2 * (age > 65) + rng.normal(0, 0.5, 3000)
    )
    assert not lb.compare(data, ld.Problem.of(data), 1, 0, level=0.99).differs


@pytest.mark.slow
def test_one_long_trajectory_through_a_noisy_sensor():
    rng, x = np.random.default_rng(0), np.zeros(1001)
    a = rng.integers(2, size=1000)
    for t in range(1000):
        x[t + 1] = 0.7 * x[t] + 0.5 * a[t] + 0.5 * rng.normal()
    seen = (x + rng.normal(size=1001))[:, None]
    data = ld.Transitions(seen[:-1], a, x[1:], seen[1:])
    for horizon in (10, 500):
        low, high = lb.compare(data, ld.Problem.of(data, horizon=horizon), 1, 0, level=0.99).interval
        assert low < sum((1 - 0.7**t) / 0.6 for t in range(1, horizon + 1)) < high


def test_errors_that_compound_over_many_stages_stay_within_the_rewards_seen():
    def drifts(t, x, a, rng):
        y = x + np.outer(a - 0.5, [0.5, 0]) + rng.normal(0, 0.3, x.shape)
        return y, np.tanh(y[:, 0]) + rng.normal(0, 0.3, len(x))

    data = trial(drifts, subjects=5, stages=40, seed=1, hidden=1)
    assert evaluated(data).value == pytest.approx(40 * data.rewards.max())


def test_one_row_of_an_arm_is_no_certainty():
    rng = np.random.default_rng(0)
    data = ld.Transitions([0] * 61, [0] * 60 + [1], rng.normal(size=61), [0] * 61, terminations=[True] * 61)
    assert np.ptp(evaluated(data, [1]).interval) > 2.5


def test_a_policy_that_the_log_never_follows_is_said_to_be_so():
    kept = trial(drifts, 200, 3, 0, treats=lambda t, x, last: last if t else 0.5)
    same, switching = evaluated(kept, [1, 1, 1]), evaluated(kept, [1, 0, 1])
    assert (same.unsupported, switching.effective_subjects) == (0, 0)
    assert same.effective_subjects == pytest.approx(100, rel=0.2)
    assert "no data" in switching.notes[-1]
    assert np.ptp(switching.interval) > 2 * np.ptp(same.interval)


def test_a_table_that_hides_something_is_not_trusted():
    def step(t, x, a, rng):
        return np.column_stack([np.zeros(len(x)), a]), (t > 0) * a * x[:, 1] + rng.normal(0, 0.2, len(x))

    data = trial(step, 300, 4, 0, hidden=1)
    data = ld.Transitions(0 * data.actions, data.actions, data.rewards, 0 * data.actions, timesteps=data.timesteps)
    assert evaluated(data).value == pytest.approx(3, abs=0.3)


def test_a_model_that_misses_the_subjects_own_mean_widens_the_interval(monkeypatch):
    data = ld.record(gym.make("LowData/SinSystem-v0"), 600, seed=0)
    sound = evaluated(data, lambda s: -s / 2)
    assert sound.check.model == pytest.approx(data.rewards.sum() / 40, abs=0.1)
    monkeypatch.setattr("lowdata_baselines.evaluation.analysis.logged_value", lambda *_: (sound.check.subjects + 1, 0))
    doubted = evaluated(data, lambda s: -s / 2)
    assert (sound.check.failed, doubted.check.failed, np.ptp(doubted.interval) > 3) == (False, True, True)


def test_returns_are_those_that_subjects_can_have():
    estimate = evaluated(trial(binary, 400, 1, 0), level=0.99)
    assert (set(estimate.returns), estimate.returns.mean()) == ({0, 1}, pytest.approx(estimate.value, abs=1e-3))
    assert np.ptp(estimate.interval) == pytest.approx(
        np.ptp(evaluated(trial(binary, 400, 1, 0)).interval) * 1.57, rel=0.05
    )


def test_choosing_says_what_the_data_cannot_separate():
    data = trial(lambda t, x, a, rng: (x, a + rng.normal(size=len(x))), 200, 1, 0)
    choice = lb.choose_policy(data, ld.Problem.of(data), {"all": [1], "none": [0], "most": lambda s: s[0] > -9})
    assert (choice.best, choice.tied) == ("all", ("most",))
    assert "cannot separate" in choice.notes[0]


def test_the_commands(lowdata):
    ld.save(trial(helps_early, 200, 3, 0), "a.h5")
    found = json.loads(lowdata("compare", "a.h5", "--policy", "1,1,0", "--policy", "0,0,1", "--level", 0.95, "--json"))
    assert 0 < found["interval"][0] < 1.8 < found["interval"][1]
    assert "is better" in lowdata("compare", "a.h5", "--policy", "1,1,0", "--plot", "a.png")
    assert "subjects' own mean" in lowdata("evaluate", "a.h5", "--policy", "logged", "--plot", "b.png")


def test_the_real_trials(logs):
    listed = {
        "adhd-smart": [("logged", 2.953, 0.105), ([-1, -1], 2.816, 0.2), ([1, -1], 3.459, 0.2), ([1, 1], 2.711, 0.2)],
        "respiratory": [("placebo", 1.772, 0.21), ("treatment", 2.741, 0.2)],
        "nsw": [([0], 4555, 340), ([1], 6349, 578)],
        "beat-the-blues": [("BtheB", 52.5, 6), ("TAU", 68.1, 6)],
    }
    trials = real_trials(logs)
    for name, data in trials.items():
        for policy, value, error in listed[name]:
            estimate = evaluated(data, policy)
            assert estimate.value == pytest.approx(value, abs=1.3 * error)
            assert np.ptp(estimate.interval) == pytest.approx(3.3 * error, rel=0.35)
    data = trials["respiratory"]
    choice = lb.choose_policy(data, ld.Problem.of(data), {name: name for name in data.action_labels})
    assert (choice.best, choice.tied) == ("treatment", ())


def test_a_final_outcome_is_not_shrunk_towards_the_stages_that_pay_nothing():
    def step(t, x, a, rng):
        y = 0.8 * x - 0.6 * (a[:, None] - 0.5) + rng.normal(0, 0.6, x.shape)
        return y, (t == 7) * (rng.random(len(x)) < expit(-0.8 - x[:, 0] + 0.5 * (a - 0.5)))

    errors = [evaluated(trial(step, 70, 8, seed)).value for seed in range(1, 31)] - value_of(step, 8)
    assert abs(errors.mean()) < 0.05


def test_many_subjects_do_not_narrow_what_no_follower_can_check():
    def step(t, x, a, rng):
        return rng.normal(size=x.shape), a + rng.normal(size=len(x))

    followed, not_followed = (evaluated(trial(step, 3000, stages, 0)) for stages in (1, 16))
    assert np.ptp(followed.interval) == pytest.approx(3.29 * np.sqrt(2 / 3000), rel=0.15)
    assert not_followed.effective_subjects < 2
    assert np.ptp(not_followed.interval) > 2 * np.sqrt(16) * np.ptp(followed.interval)


def test_the_curves_of_a_noisy_reading_are_learnt_from_its_past():
    def step(t, x, a, rng):
        level = 0.5 * x[:, 1] + 1.2 * (a - 0.5) + rng.normal(0, 0.4, len(x))
        return np.column_stack([level + rng.normal(size=len(x)), level]), rng.normal(size=len(x)) - x[:, 1] ** 2

    def tailored(t, x):
        return 1 * (x[:, 0] > 0)

    truth = trial(step, 100_000, 14, 0, policy=tailored).rewards.sum() / 100_000
    assert evaluated(trial(step, 2000, 14, 1, hidden=1), ld.batched(tailored)).value == pytest.approx(truth, abs=1.5)


def test_a_nearly_exact_law_is_simulated_where_nobody_followed_the_policy():
    def step(t, x, a, rng):
        y = 0.9 * x + (a[:, None] - 0.5) + rng.normal(0, 0.11, x.shape)
        return y, y[:, 0]

    assert "regress" not in evaluated(trial(step, 12, 40, 0).replace(terminations=np.zeros(480, bool))).description


def test_what_a_well_aimed_treatment_adds_is_not_taken_for_a_lasting_trait():
    task = ld.task("mobile-health-random-evaluation")
    values = [lb.evaluate(task.dataset(6400, seed), task.problem, task.policy).value for seed in range(100, 103)]
    assert np.mean(values) == pytest.approx(task.reference().value, abs=1.5)  # 3 too high without that trace
