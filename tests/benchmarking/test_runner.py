import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import psutil
import pytest

import lowdata_gym as ld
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
        np.seterr(all="raise")
        np.isfinite = None if len(data) == 40 else np.isfinite
        return 0

    def spy(data, problem, policy):
        assert (data.metadata, data.infos, policy(0, problem.start)) == ({}, {}, 4)
        return data.rewards.mean() + np.isfinite(np.float64(1) / 0)

    def faulty(data, problem, policy):
        if len(data) == 20:
            return np.nan if data.rewards[0] > 0 else 1 / 0
        if not os.fork():
            Path("helper").write_text(str(os.getpid()))
            time.sleep(60)
        time.sleep(0.1)
        os._exit(3)

    results = ld.benchmark({"a vandal": vandal, "spy": spy, "faulty": faulty, "mine": noisy_mean}, TOY, seeds=2, jobs=1)
    reasons = results.runs.query("algorithm == 'faulty'")["error"].tolist()
    assert values(results, "mine") == alone[:2] + alone[3:5]
    assert len(set(values(results, "spy"))) == 4
    assert reasons[2:] == ["killed its worker (exit code 3)"] * 2
    assert reasons[0] == "returned NaN"
    assert "ZeroDivisionError" in reasons[1]
    assert "(in faulty, line" in reasons[1]
    assert results.runs["reference"].tolist() == pytest.approx([-0.75] * 16)
    assert results.runs.groupby(["size", "seed"])["digest"].agg(set).map(len).tolist() == [1] * 4
    assert "inf (2 failed)" in results.table()
    assert ends(int(Path("helper").read_text()))


def ends(pid):
    deadline = time.monotonic() + 5
    with contextlib.suppress(psutil.NoSuchProcess):
        while psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
            if time.monotonic() > deadline:
                return False
            time.sleep(0.02)
    return True


def test_a_terminated_benchmark_leaves_no_worker_in_a_long_call():
    code = """
import os, pathlib, lowdata_gym as ld
def stuck(data, problem, policy):
    pathlib.Path("pid.partial").write_text(str(os.getpid()))
    os.rename("pid.partial", "pid")
    return sum(range(10**11))  # which never lets another thread run
ld.benchmark(stuck, ld.EvaluationTask("toy", "LowData/AdditiveToy-v0", 4), [5], 1, jobs=1)
"""
    with subprocess.Popen([sys.executable, "-c", code]) as parent:
        while not Path("pid").exists() and parent.poll() is None:
            time.sleep(0.05)
        parent.send_signal(signal.SIGTERM)
    assert ends(int(Path("pid").read_text()))


def test_a_run_gets_the_tasks_own_dataset_with_probabilities_and_may_decline_a_task():
    def estimator(data, problem, policy):
        if problem.horizon == 3:
            raise ld.NotApplicable("too short")
        return data.rewards @ (policy.probability(0, data.observations, data.actions) / data.probabilities)

    river = ld.task("wet-chicken-medium-evaluation")
    results = ld.benchmark(estimator, [river, TOY], [50], 2, seed=3, jobs=1)
    expected = [estimator(river.dataset(50, 3_000_000 + seed), river.problem, river.policy) for seed in range(2)]
    assert results.runs["value"][:2].tolist() == expected
    assert results.runs["error"].isna().all()
    assert results.summary()["task"].tolist() == [river.name]
    assert "This task is not for estimator: too short" in results.table()


def test_a_run_that_overruns_is_stopped():
    runs = ld.benchmark(
        lambda d, p, policy: time.sleep(60 * (len(d) == 20)) or 1, TOY, seeds=1, jobs=1, time_limit=0.3
    ).runs
    assert (runs["error"][0], runs["value"][1]) == ("overran the time limit of 0.3 s", 1)


@pytest.mark.slow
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
    for changed, message in (({"seeds": 2}, "seeds was 3"), ({"algorithms": {"=mine": noisy_mean}}, "has changed")):
        with pytest.raises(ld.LowDataError, match=message):
            ld.benchmark(**{"algorithms": {"=mine": counted}, "tasks": TOY, "path": "out", "resume": True} | changed)
    resumed = ld.benchmark({"=mine": counted}, TOY, seeds=4, path="out", resume=True, jobs=1)
    assert (resumed.runs.query("seed < 3")["value"].tolist(), Path("calls").read_text()) == (alone, "x" * 10)
    assert ld.load_results("out").settings["tasks"]["toy"]["seeds"] == 4
    pd.testing.assert_frame_equal(ld.load_results("out").runs, resumed.runs)


@pytest.mark.slow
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
    whole = ld.benchmark(algorithms["rows"], tasks[1], [200], 10, jobs=1).summary()
    assert (whole["runs"].item(), np.isnan(whole["low"].item())) == (1, True)
    with pytest.raises(ld.LowDataError, match="has 200 rows"):
        ld.benchmark("mfmc", tasks[1], [201])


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


def test_a_class_in_a_package_beside_the_command_is_a_learner(lowdata, monkeypatch):
    monkeypatch.setattr(sys, "path", [each for each in sys.path if each])
    Path("mypkg").mkdir()
    Path("mypkg/learners.py").write_text("""
class Idle:
    def __init__(self, action=2):
        self.action = action

    def __call__(self, data, problem, rng):
        return self.action
""")
    assert "ready" in lowdata("check", "mypkg.learners:Idle", "--task", "wet-chicken-random-control")
