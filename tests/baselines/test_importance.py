"""Importance sampling and the doubly robust estimator, against their formulas written as loops, and SCOPE-RL."""

import gymnasium as gym
import numpy as np
import pytest

import lowdata_baselines as lb
import lowdata_gym as ld

RNG = np.random.default_rng(0)
TARGET, BEHAVIOUR = RNG.dirichlet([6] * 4, (2, 16))
Q = RNG.normal(size=(16, 4))
HORIZON, DISCOUNT = 6, 0.9
DATA = ld.record(
    gym.wrappers.TransformReward(gym.make("FrozenLake-v1", max_episode_steps=HORIZON), lambda r: r + RNG.random()),
    policy=ld.table_policy(BEHAVIOUR),
    episodes=200,
    seed=0,
)
PROBLEM, POLICY = ld.Problem.of(DATA, discount=DISCOUNT), ld.table_policy(TARGET)


def padded(values, fill):
    return np.array(
        [np.pad(values[rows], (0, HORIZON - len(values[rows])), constant_values=fill) for rows in DATA.episode_slices()]
    )


PAIRS = DATA.observations, DATA.actions
W = padded(TARGET[PAIRS] / BEHAVIOUR[PAIRS], 1).cumprod(axis=1)
DISCOUNTS = DISCOUNT ** np.arange(HORIZON)


def by_formula(weighted, per_decision):
    total = 0
    for t, rewards in enumerate(padded(DATA.rewards, 0).T):
        w = W[:, t if per_decision else -1]
        total += DISCOUNT**t * w @ rewards / (w.sum() if weighted else len(w))
    return total


def robust():
    return lb.doubly_robust(DATA, PROBLEM, POLICY, lambda t, states, actions: Q[states, actions]).value


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("per_decision", [False, True])
def test_importance_sampling_is_its_formula(weighted, per_decision):
    estimate = lb.importance_sampling(DATA, PROBLEM, POLICY, weighted=weighted, per_decision=per_decision)
    assert estimate.value == pytest.approx(by_formula(weighted, per_decision), rel=1e-12)
    assert estimate.effective_subjects == pytest.approx(W[:, -1].sum() ** 2 / (W[:, -1] ** 2).sum())
    assert "estimated" not in " ".join(estimate.notes)


def test_doubly_robust_is_its_formula():
    before = np.column_stack([np.ones(len(W)), W[:, :-1]])
    terms = W * padded(DATA.rewards - Q[PAIRS], 0) + before * padded((TARGET * Q).sum(axis=1)[DATA.observations], 0)
    assert robust() == pytest.approx((terms @ DISCOUNTS).mean(), rel=1e-12)


def test_they_equal_scope_rls():
    theirs = pytest.importorskip("scope_rl.ope.discrete")
    states, actions = padded(DATA.observations, 16).ravel(), padded(DATA.actions, 0).ravel()
    target, behaviour = (np.vstack([table, [0.25] * 4])[states] for table in (TARGET, BEHAVIOUR))
    arrays = {
        "step_per_trajectory": HORIZON,
        "action": actions,
        "reward": padded(DATA.rewards, 0).ravel(),
        "pscore": behaviour[np.arange(len(states)), actions],
        "evaluation_policy_action_dist": target,
        "state_action_value_prediction": np.vstack([Q, [0] * 4])[states],
        "gamma": DISCOUNT,
    }
    for estimator, ours in (
        (theirs.TrajectoryWiseImportanceSampling, by_formula(False, False)),
        (theirs.PerDecisionImportanceSampling, by_formula(False, True)),
        (theirs.SelfNormalizedTIS, by_formula(True, False)),
        (theirs.SelfNormalizedPDIS, by_formula(True, True)),
        (theirs.DoublyRobust, robust()),
    ):
        assert estimator().estimate_policy_value(**arrays) == pytest.approx(ours, rel=1e-8)


@pytest.mark.parametrize("estimator", [lb.importance_sampling, lb.doubly_robust])
def test_probabilities_that_were_not_logged_are_estimated(estimator):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 1))
    treated = 1 * (rng.random(3000) < 1 / (1 + np.exp(-x[:, 0])))
    data = ld.Transitions(x, treated, 2 * x[:, 0] + treated + rng.normal(size=3000), x, terminations=[True] * 3000)
    estimate = estimator(data, ld.Problem.of(data), [1], level=0.99)
    assert estimate.interval[0] < 1 < estimate.interval[1] < 1.35
    assert "estimated" in estimate.notes[-1]


def test_continuous_actions_need_a_density():
    env = gym.make("LowData/SinSystem-v0", horizon=2)
    data, policy = ld.record(env, 6000, seed=0), ld.gaussian(ld.batched(lambda s: -s / 2), 0.25)
    truth = ld.monte_carlo(env, policy, 50_000, 0).value
    assert lb.importance_sampling(data, data.problem, policy).value == pytest.approx(truth, abs=0.01)
    with pytest.raises(ld.LowDataError, match="density"):
        lb.importance_sampling(data, data.problem, lambda s: -s / 2)
    with pytest.raises(ld.LowDataError, match="isolated"):
        lb.importance_sampling(ld.sample(env, 10), data.problem, policy)


def test_the_benchmark_runs_them():
    task = ld.EvaluationTask("toy", "LowData/AdditiveToy-v0", ld.epsilon_greedy([4] * 3, 0.5), design="episodes")
    runs = ld.benchmark(["importance-sampling", "doubly-robust"], [task], sizes=[900], seeds=2).runs
    assert (runs["value"] - runs["reference"]).abs().max() < 0.15


def test_weights_too_small_to_divide_by_still_weigh():
    data = ld.record(gym.make("LowData/AdditiveToy-v0", horizon=103), 206, lambda state: 0, seed=0)
    rarely = ld.categorical(lambda states: [1e-3, 0.999, 0, 0, 0])
    found = lb.importance_sampling(data, data.problem, rarely, weighted=True, per_decision=True)
    assert found.value == pytest.approx(data.rewards.sum() / 2)


def test_weights_that_average_far_below_one_give_no_interval():
    task = ld.task("sepsis-medium-evaluation")
    found = [lb.importance_sampling(task.dataset(400, seed), task.problem, task.policy) for seed in range(6)]
    assert max(each.effective_subjects for each in found) > 5
    assert [each.interval for each in found] == [None] * 6
