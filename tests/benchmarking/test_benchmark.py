import os
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest

import lowdata_gym as ld
from lowdata_gym.benchmarking import registry
from support.environments import Counter

TOY = ld.EvaluationTask("toy", "LowData/AdditiveToy-v0", [4, 4, 4], sizes=(20, 40), seeds=3)
KEY = ["task", "algorithm", "size", "seed"]


def noisy_mean(data, problem, policy, rng):
    return data.rewards.mean() + rng.normal() + np.random.normal()  # noqa: NPY002


def values(results, name):
    return results.runs.query("algorithm == @name")["value"].tolist()


@pytest.fixture(scope="module")
def alone():
    return values(ld.benchmark({"mine": noisy_mean}, TOY, jobs=1), "mine")


def test_faults_are_recorded_and_change_nothing_for_the_others(alone):
    def vandal(data, problem, policy):
        data.rewards.flags.writeable = True
        data.rewards[:] = 0
        print("noise on the answers' channel")
        return 0

    def spy(data, problem, policy):
        assert (data.metadata, data.infos, policy(0, problem.start)) == ({}, {}, 4)
        return data.rewards.mean()

    algorithms = {
        "vandal": vandal,
        "spy": spy,
        "raises": lambda d, p, policy: 1 / 0,
        "nan": lambda d, p, policy: np.nan,
        "dies": lambda d, p, policy: os._exit(3) if len(d) == 40 and d.rewards[0] > 0 else 0,
        "mine": noisy_mean,
    }
    results = ld.benchmark(algorithms, TOY, jobs=2)
    reasons = results.runs.groupby("algorithm")["error"].first()
    assert values(results, "mine") == alone
    assert len(set(values(results, "spy"))) == 6
    assert "ZeroDivisionError" in reasons["raises"]
    assert ", line" in reasons["raises"]
    assert (reasons["nan"], reasons["dies"]) == ("returned NaN", "killed its worker (exit code 3)")
    assert results.runs["reference"].tolist() == pytest.approx([-0.75] * 36)
    assert "(3 failed)" in results.table()


def test_a_run_that_overruns_is_stopped():
    runs = ld.benchmark(
        lambda d, p, policy: time.sleep(60 * (len(d) == 20)) or 1, TOY, seeds=1, jobs=1, time_limit=0.3
    ).runs
    assert (runs["error"][0], runs["value"][1]) == ("overran the time limit of 0.3 s", 1)


def test_a_dask_cluster_gives_the_same_runs_and_survives_a_death(alone):
    distributed = pytest.importorskip("distributed")
    with (
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster,
        distributed.Client(cluster) as client,
    ):
        dies = {"dies": lambda d, p, policy: os._exit(3) if len(d) == 40 and d.rewards[0] > 0 else 0}
        results = ld.benchmark({"mine": noisy_mean} | dies, TOY, executor=client.get_executor())
    assert values(results, "mine") == alone
    assert results.runs["error"].notna().any()


def test_resuming_runs_only_what_is_missing_and_refuses_other_settings(alone):
    def counted(data, problem, policy, rng):
        with Path("calls").open("a") as file:
            file.write("x")
        return noisy_mean(data, problem, policy, rng)

    ld.benchmark({"=mine": counted}, TOY, path="out", jobs=1)
    lines = Path("out/runs.csv").read_text().splitlines(keepends=True)
    assert lines[1].startswith("toy,'=mine,20,0,")
    Path("out/runs.csv").write_text("".join(lines[:5]) + lines[5][:20])
    with pytest.raises(FileExistsError):
        ld.benchmark({"=mine": counted}, TOY, path="out")
    for changed, message in (({"seeds": 4}, "seeds was 3"), ({"algorithms": {"=mine": noisy_mean}}, "has changed")):
        with pytest.raises(ld.LowDataError, match=message):
            ld.benchmark(**{"algorithms": {"=mine": counted}, "tasks": TOY, "path": "out", "resume": True} | changed)
    resumed = ld.benchmark({"=mine": counted}, TOY, path="out", resume=True, jobs=1)
    assert (values(resumed, "=mine"), Path("calls").read_text()) == (alone, "x" * 8)
    pd.testing.assert_frame_equal(ld.load_results("out").runs, resumed.runs)


def test_tasks_from_any_environment_and_from_a_file():
    gym.register("OnlyHere-v0", lambda: Counter(4))
    ld.record(gym.make("CartPole-v1"), 200, seed=0, path="own.h5")
    tasks = [
        ld.EvaluationTask("counter", "OnlyHere-v0", lambda s: 0, horizon=3),
        ld.EvaluationTask("file", None, lambda s: 0, data="own.h5", reference=9.4),
        ld.ControlTask(
            "lake", lambda: gym.make("FrozenLake-v1", is_slippery=False), best=1, episodes=1, starts=1, horizon=6
        ),
    ]
    algorithms = {"rows": lambda d, p, policy: len(d), "plan": lambda d, p: [1, 1, 2, 2, 1, 2]}
    runs = ld.benchmark(algorithms, tasks, [50], 1, jobs=1).runs
    del gym.registry["OnlyHere-v0"]
    assert runs[["value", "reference"]].to_numpy().tolist() == [[50, 3], [50, 9.4], [1, 1]]
    with pytest.raises(ld.LowDataError, match="has 200 rows"):
        ld.benchmark("mfmc", tasks[1], [201])


def test_mfmcs_error_at_least_halves_on_the_pendulum():
    scores = ld.benchmark("mfmc", "pendulum-evaluation", [100, 1600], 8).summary()["score"]
    assert scores[1] < scores[0] / 2


@pytest.mark.parametrize("name", registry.known_tasks())
def test_every_task_makes_data_and_has_baselines_that_fit(name):
    task = registry.known_tasks()[name]
    assert task.role in set.intersection(
        *(set(registry.roles_of(f)) for f in registry.as_algorithms(task.baselines).values())
    )
    size, inputs = min(task.sizes), task.inputs(min(task.sizes), 0)
    assert size in inputs if task.role in ("strategy", "sampler") else len(inputs[0]) == size


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("mfmx", TOY), "did you mean mfmc"),
        (("mfmc", "sin-evalution"), "did you mean sin-evaluation"),
        (("cgrl", TOY), r"fits none .* \(data, problem, policy, rng\)"),
        (("mfmc", TOY, [0]), "a size"),
    ],
)
def test_bad_benchmarks(arguments, message):
    with pytest.raises(ld.LowDataError, match=message):
        ld.benchmark(*arguments)


@pytest.mark.parametrize(
    ("algorithm", "fault"),
    [
        (lambda data: 0, "fit no task"),
        (lambda d, p, policy: "high", "must return a number"),
        (lambda d, p, policy: np.random.default_rng().random(), "argument rng"),
        (lambda d, p, policy: d.rewards.sort(), "read-only"),
        (lambda d, p: lambda t, s: 9, "outside Discrete"),
    ],
)
def test_the_checker_names_the_fault(algorithm, fault):
    assert fault in ld.check_algorithm(algorithm)[0]
