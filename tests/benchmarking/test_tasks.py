import runpy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.linalg import solve_discrete_are

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.evaluation.trivial import mean_reward
from lowdata_gym.benchmarking import registry, roles
from lowdata_gym.benchmarking.candidates import candidates
from lowdata_gym.benchmarking.recipes import Named
from lowdata_gym.benchmarking.task import Trial

TASKS = registry.known_tasks().values()
CONTROL = [task for task in TASKS if task.kind.name == "control"]
ONE_A_DOMAIN = {(task.domain.problem.horizon, task.kind.best): task for task in CONTROL}.values()


def score(task, value):
    reference = task.reference()
    return (value - reference.floor) / (reference.value - reference.floor)


def test_the_suite_has_every_kind_of_system_and_baselines_that_fit():
    spaces = {type(task.problem.observation_space) for task in CONTROL} | {
        type(t.problem.action_space) for t in CONTROL
    }
    assert (len(CONTROL) >= 20, spaces) == (True, {gym.spaces.Box, gym.spaces.Discrete, gym.spaces.MultiDiscrete})
    for task in {(task.kind.role, task.baselines): task for task in TASKS}.values():
        assert all(
            roles.fits(roles.roles_of(f), task.kind.role) for f in registry.as_algorithms(task.baselines).values()
        )
    assert all(task.version == 1 for task in TASKS if not isinstance(task.recipe, Named))


@pytest.mark.parametrize("task", ONE_A_DOMAIN, ids=lambda task: task.name)
def test_no_constant_action_scores(task):
    space = task.problem.action_space
    constants = range(space.n) if isinstance(space, gym.spaces.Discrete) else np.linspace(space.low, space.high, 5)
    plans = ([action] * task.problem.horizon for action in constants)
    policies = (ld.batched(lambda states, a=plan[0]: np.array([a] * len(states))) for plan in plans)
    assert max(score(task, task.outcome(policy).value) for policy in policies) < 0.12


def test_no_control_goal_is_reached_by_copying_data_that_is_not_the_experts():
    named = [task for task in CONTROL if isinstance(task.recipe, Named) and task.recipe.recipe != "expert"]
    assert min(task.goal - score(task, task.reference().behaviour) for task in named) > 0.1


def test_every_control_task_has_one_of_the_scales_that_were_tried():
    def scale(task):
        return task.problem, task.reference().floor, task.reference().value

    tried = list(map(scale, ONE_A_DOMAIN))
    assert [task.name for task in CONTROL if scale(task) not in tried] == []


@pytest.mark.parametrize("task", [t for t in TASKS if t.kind.name == "evaluation"], ids=lambda task: task.name)
def test_no_estimate_is_to_be_had_for_nothing(task):
    if isinstance(task.recipe, Named):
        domain = ld.domain(task.recipe.domain)
        logged, least = domain.earned(task.recipe.recipe), 0.2 * (domain.values["expert"] - domain.values["random"])
    else:
        logged, least = mean_reward(task.dataset(max(task.sizes)), task.problem, None), 0
    assert min(abs(task.reference().value - answer) for answer in (0, logged)) > max(3 * task.goal, least)


@pytest.mark.slow
def test_the_pendulums_value_needs_data_and_more_is_better():
    task, errors = ld.task("pendulum-evaluation"), []
    truth = task.reference().value
    for size in (40, 640):
        found = [lb.evaluate(task.dataset(size, seed), task.problem, task.policy).value for seed in range(2)]
        errors.append(np.sqrt(np.mean((np.array(found) - truth) ** 2)))
    assert errors[1] < task.goal < errors[0]


def test_least_squares_leaves_room_on_the_cartpole():
    task, scores = ld.task("cartpole-control"), []
    for seed in range(4):
        data = task.dataset(min(task.sizes), seed)
        fit = np.linalg.lstsq(np.c_[data.observations, 2.0 * data.actions - 1], data.next_observations)[0].T
        a, b = fit[:, :4], fit[:, 4:]
        cost = solve_discrete_are(a, b, np.diag([0.1, 0.1, 10, 0.1]), np.eye(1))
        scores.append(
            score(task, task.outcome(ld.batched(lambda s, k=(b.T @ cost @ a)[0]: 1 * (s @ k < 0)), seed).value)
        )
    assert 0.2 < np.mean(scores) < 0.9


@pytest.mark.parametrize("name", [task.name for task in TASKS if task.kind.name == "bandit"])
def test_holding_an_arm_is_worth_nothing(name):
    class Last:
        def __init__(self, arms, rng):
            self.select, self.update = lambda: arms - 1, lambda arm, reward: None

    task = ld.task(name)
    seeds = range(task.problem.action_space.n)
    regrets = [task.kind.attempt(task, Trial(None, 10, seed), Last, None).value for seed in seeds]
    assert np.mean(regrets) == pytest.approx(task.reference(10).floor)


def test_kinds_and_the_catalogue_share_datasets():
    control, *others = (
        ld.task(f"pendulum-medium-{kind}").dataset(30, 2) for kind in ("control", "evaluation", "selection")
    )
    listed = ld.load("pendulum/medium-30-seed2-v0")
    assert others == [control] * 2
    assert np.array_equal(control.actions, listed.actions)
    assert np.array_equal(control.probabilities, listed.probabilities)
    assert (control.metadata, list(ld.task("sepsis-mixed-control").dataset(9).infos)) == ({}, ["probability"])


def test_a_dataset_is_fixed_by_its_seed_even_under_a_global_generator():
    task = ld.ControlTask("lake", "FrozenLake-v1", lambda state: np.random.randint(4))  # noqa: NPY002
    assert task.dataset(30, 1) == task.dataset(30, 1) != task.dataset(30, 2)


def test_a_files_infos_are_stripped_and_its_behaviour_is_its_mean_return():
    log = ld.record(gym.make("FrozenLake-v1"), 3000, seed=0)
    task = ld.ControlTask("lake", "FrozenLake-v1", data=log, horizon=99)
    whole = [episode.rewards.sum() for episode in log.episodes() if episode.terminations[-1]]
    assert (list(task.dataset(50).infos), "prob" in log.infos) == (["probability"], True)
    assert task.reference().behaviour == pytest.approx(np.mean(whole))


def test_selection_against_scipy_and_exact_values():
    task = ld.task("wet-chicken-mixed-selection")
    env = ld.domain("wet-chicken").make()
    values = np.array([ld.exact_value(env, policy) for policy in task.candidates(seed=1)])
    scores = np.random.default_rng(0).random(10)
    found, ranked = task.outcome(scores, seed=1), values[np.argsort(-scores)]
    assert found.value == pytest.approx(stats.spearmanr(scores, values).statistic)
    regrets = [(values.max() - ranked[:k].max()) / np.ptp(values) for k in (1, 3)]
    assert [found.regret_at_1, found.regret_at_3] == pytest.approx(regrets, abs=1e-6)
    assert abs(np.mean([task.outcome(range(10), seed).value for seed in range(50)])) < 0.15
    with pytest.raises(ld.LowDataError, match="each of 10"):
        task.outcome([1, 2])


def test_an_estimator_selects_too():
    task = ld.SelectionTask("held", ld.task("wet-chicken-random-control"), range(5))
    env, trial = task.domain.make(), Trial(None, 0, 0)
    found = task.kind.attempt(
        task, trial, lambda d, p, policy, rng: ld.exact_value(env, policy), np.random.default_rng()
    )
    assert (found.value, found.regret_at_1) == pytest.approx((1, 0))


def test_values_by_name_go_with_the_policies_of_those_names():
    like, policies = ld.task("wet-chicken-random-control"), {"a": 0, "b": 1, "c": 2}
    for values in ({"c": 1, "b": 2, "a": 3}, pd.Series({"c": 1, "b": 2, "a": 3})):
        assert ld.SelectionTask("own", like, policies, values).kind.values == (3, 2, 1)
    with pytest.raises(ld.LowDataError, match="values are for"):
        ld.SelectionTask("own", like, [0, 1], {"a": 1, "b": 2})


def test_selections_among_other_candidates_do_not_join():
    like = ld.task("wet-chicken-random-control")
    first, second = (
        ld.benchmark(
            {name: lambda d, p, policy_list: [0, 1]}, ld.SelectionTask("own", like, [0, 1], values), [9], 1, jobs=1
        )
        for name, values in (("a", [1, 2]), ("b", [2, 1]))
    )
    assert first.runs["value"].item() == pytest.approx(-second.runs["value"].item())
    with pytest.raises(ld.LowDataError, match="different candidates"):
        first.join(second)


def test_the_candidates_stated_values_are_theirs():
    task = ld.task("two-stage-trial-medium-selection")
    found = [task.domain.measured(policy, 0.02)[0] for policy in candidates("two-stage-trial").values()]
    assert found == pytest.approx(task.kind.values, abs=0.05)


def test_each_seed_scores_on_its_own_episodes():
    task = ld.ControlTask("noisy", "LowData/SinSystem-v0")
    returns = [task.outcome(lambda state: -state / 2, seed).value for seed in range(10)]
    assert len(set(returns)) == 10
    assert np.mean(returns) == pytest.approx(2.3227, abs=0.03)


def test_a_plain_policy_may_keep_a_memory_and_a_batched_one_earns_the_same():
    times = []
    task = ld.ControlTask("toy", "LowData/AdditiveToy-v0", episodes=2)
    task.outcome(lambda t, state: times.append(t) or 4)
    assert times == [0, 1, 2] * 2
    pole = ld.ControlTask("pole", "CartPole-v1", episodes=60)
    assert pole.outcome(ld.batched(lambda s: 1 * (s[:, 2] > 0))) == pole.outcome(lambda s: int(s[2] > 0))


def test_with_nothing_known_to_beat_a_constant_the_score_is_the_return():
    car = ld.ControlTask("car", "MountainCarContinuous-v0", horizon=20)
    toy = ld.ControlTask("toy", "LowData/AdditiveToy-v0", best=-0.75)
    assert (car.reference().measure, toy.reference().measure) == ("return", "return")
    river = ld.ControlTask("river", "LowData/WetChicken-v0", best=42.8)
    assert river.reference().floor == pytest.approx(max(ld.exact_value(river.domain.make(), a) for a in range(5)))


@pytest.mark.parametrize(("env_id", "horizon"), [("LowData/SinSystem-v0", 30), ("Pendulum-v1", 210)])
def test_a_longer_horizon_is_honoured(env_id, horizon):
    task = ld.EvaluationTask("long", env_id, lambda state: [0.0], horizon=horizon, design="episodes")
    assert (task.problem.horizon, task.dataset(horizon).timesteps.max()) == (horizon, horizon - 1)


@pytest.mark.parametrize(
    ("env", "keywords", "message"),
    [
        ("LowData/SinSystem-v0", {"horizn": 5}, "did you mean horizon"),
        ("LowData/SinSystem-v0", {"behaviour": lambda s: s, "design": "uniform"}, "leave out behaviour"),
        (
            "LowData/SinSystem-v0",
            {"behaviour": lambda s: s, "data": "sin-system/uniform-100-v0"},
            "leave out behaviour",
        ),
        ("LowData/SinSystem-v0", {"design": "unifrom"}, "did you mean uniform"),
        ("LowData/SinSystem-v0", {"arguments": {"noise": 1}}, "noise_width"),
        ("LowData/SinSystem-v0", {"sizes": [0]}, "a size"),
        ("CartPole-v1", {"design": "uniform"}, "LowData"),
        ("CartPole-v1", {"data": "sin-system/uniform-100-v0"}, "The data's states"),
        (lambda: gym.make("CartPole-v1"), {"horizon": 600}, "stops at 500"),
    ],
)
def test_a_task_that_cannot_be_honoured_is_refused_at_once(env, keywords, message):
    for make in (ld.ControlTask, lambda *first, **more: ld.EvaluationTask(*first, lambda s: 0, **more)):
        with pytest.raises(ld.LowDataError, match=message):
            make("bad", env, **keywords)


def test_baselines_decline_what_is_not_for_them():
    task = ld.task("sin-control")
    with pytest.raises(ld.NotApplicable):
        lb.cgrl(task.dataset(20), task.problem)
    with pytest.raises(ld.NotApplicable):
        lb.importance_sampling(task.dataset(20), task.problem, lambda s: s)


def test_the_leaderboard_is_of_todays_tasks_and_leaves_room():
    results = ld.leaderboard()
    summary = results.summary()
    for name in registry.CORE:
        task, cells = ld.task(name), summary[summary["task"] == name]
        smallest = cells[cells["size"] == task.sizes[0]].set_index("algorithm")["score"]
        assert results.settings["tasks"][name]["data"] == task.digest
        assert (sorted(set(cells["size"])), cells["runs"].max()) == (list(task.sizes), 20)
        if task.kind.name == "evaluation":
            assert smallest.min() > task.goal
        else:  # `learn` passes some goals at once, and still has a way to go
            assert smallest.drop("learn", errors="ignore").max() < task.goal
            assert smallest.max() < 0.9


def test_every_task_has_its_card():
    cards = runpy.run_path(Path(__file__).parents[2] / "datasets" / "cards.py")
    page = cards["PAGE"].read_text("utf-8")
    assert [task.name for task in TASKS if cards["row"](task) not in page] == []
