"""Every other public function and command, on a small and a large input."""

import itertools
import subprocess
import sys
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
from sklearn.linear_model import Ridge

import lowdata_baselines as lb
import lowdata_gym as ld
from harness import Timing, command_seconds, seconds
from lipschitz_systems import Smooth
from run import duration

numbers = itertools.count()


def calls(rows):
    """Functions on `rows` clustered, partly repeated rows in three dimensions."""
    data = Smooth(3, 20, seed=5).sample(rows, clustered=True)
    problem, plan, env = data.problem, [0, 1] * 10, gym.make("LowData/SuttonPuddle-v0")
    long, log = ld.Problem.of(problem, horizon=500), ld.sample(gym.make("LowData/Bandit-v0"), rows, seed=0)
    episodes, frame = ld.record(gym.make("Pendulum-v1"), rows, seed=0), ld.to_dataframe(data)
    ld.save(data, path := f"rows{rows}.h5")

    def write():
        with ld.Writer(f"{next(numbers)}.h5", problem.observation_space, problem.action_space) as writer:
            for row in zip(data.observations, data.actions, data.rewards, data.next_observations, strict=True):
                writer.add(*row)

    return {
        "`sample`, Sobol": lambda: ld.sample(env, rows, "sobol"),
        "`sample_at`": lambda: ld.sample_at(env, abs(data.observations[:, :2]), data.actions),
        "`monte_carlo`, that many episodes": lambda: ld.monte_carlo(env, None, rows),
        "`Transitions`, a mask, `concatenate`, `Problem.of`": lambda: ld.Problem.of(
            ld.concatenate([episodes, episodes[episodes.rewards < -3]])
        ),
        "`episodes`": episodes.episodes,
        "`Writer`": write,
        "`save`": lambda: ld.save(data, f"{next(numbers)}.h5"),
        "`load`": lambda: ld.load(path),
        "`save` as CSV": lambda: ld.save(data, f"{next(numbers)}.csv"),
        "`to_dataframe`": lambda: ld.to_dataframe(data),
        "`load` of that DataFrame": lambda: ld.load(frame),
        "`to_minari`": lambda: ld.to_minari(episodes, f"out{next(numbers)}-v0"),
        "`to_d3rlpy`": lambda: ld.to_d3rlpy(episodes),
        "`plot_coverage`": lambda: ld.plot_coverage(data).savefig("picture.png"),
        "`mfmc`": lambda: lb.mfmc(data, problem, plan),
        "`mfmc_bounds`": lambda: lb.mfmc_bounds(data, problem, plan, 1),
        "`dispersion`": lambda: lb.dispersion(data, problem),
        "`knn_fqi_pe`, T = 500": lambda: lb.knn_fqi_pe(data, long, plan * 25),
        "`fqi_pe`, ridge": lambda: lb.fqi_pe(data, problem, plan, Ridge()),
        "`fqi`": lambda: lb.fqi(data, problem),
        "`evaluate`": lambda: lb.evaluate(data, problem, plan),
        "`choose_policy`, two by MFMC": lambda: lb.choose_policy(
            data, problem, {0: plan, 1: plan[::-1]}, 0, 0.1, estimator=lb.mfmc
        ),
        "The three risk measures": lambda: (
            lb.value_at_risk(data.rewards, 0.05),
            lb.conditional_value_at_risk(data.rewards, 0.05),
            lb.risk_sensitive_return(data.rewards, 0, 0.05),
        ),
        "`trajectory_bounds`": lambda: lb.trajectory_bounds(data, problem, plan, np.arange(20)),
        "`lipschitz_bounds`": lambda: lb.lipschitz_bounds(data, problem, plan),
        "`certify`": lambda: lb.certify(data, problem, plan),
        "`smallest_lipschitz`": lambda: lb.smallest_lipschitz(data, problem),
        "`optimality_gap`": lambda: lb.optimality_gap(data, problem),
        "`candidate_policies`, T = 4": lambda: lb.candidate_policies(data, ld.Problem.of(problem, horizon=4)),
        "`is_compatible`": lambda: lb.is_compatible(data, problem, [0, 0, 0], 0, 0, [0, 0, 0]),
        "`replay`": lambda: lb.replay(lb.UCB, log),
        "`update_from`": lambda: lb.UCB(3).update_from(log),
    }


def trial(rows):
    rng = np.random.default_rng(rows)
    frame = pd.DataFrame({"age": rng.integers(30, 70, rows), "sex": rng.choice(["f", "m"], rows)})
    frame["arm"] = rng.choice(["drug", "placebo"], rows)
    return frame.assign(reward=(frame.arm == "drug") * (frame.age - 50) / 10 + rng.normal(size=rows))


def on_logs(rows):
    """Functions on a trial of so many subjects, and on as many rows of Wet Chicken and of sepsis."""
    frame, river, sepsis = trial(rows), ld.domain("wet-chicken"), ld.domain("sepsis")
    subjects = ld.load(frame, observations=["age", "sex"], one_step=True)
    study, paddled, treated = ld.Problem.of(subjects), river.dataset("medium", rows), sepsis.dataset("mixed", rows)
    policy, expert = lb.learn(subjects, study), sepsis.policies["expert"]
    return {
        "`load` of a trial": lambda: ld.load(frame, observations=["age", "sex"], one_step=True),
        "`compare`, on it": lambda: lb.compare(subjects, study, "drug", "logged"),
        "`learn`, on it": lambda: lb.learn(subjects, study),
        "`describe`, `save` and `load_policy`": lambda: (policy.save("mine.h5", True), lb.load_policy("mine.h5")),
        "`predict`": lambda: policy.predict(frame),
        "`spibb`": lambda: lb.spibb(paddled, river.problem),
        "`ramdp`": lambda: lb.ramdp(paddled, river.problem),
        "`behaviour_cloning`": lambda: lb.behaviour_cloning(paddled, river.problem),
        "`evaluate`, sepsis": lambda: lb.evaluate(treated, sepsis.problem, expert),
        "`fit_model`, sepsis": lambda: lb.fit_model(treated, sepsis.problem),
        "`doubly_robust`, sepsis": lambda: lb.doubly_robust(treated, sepsis.problem, expert),
    }


def many_actions(count):
    rng = np.random.default_rng(0)
    states, actions = rng.normal(size=(500, 2)), np.arange(500) % count
    data = ld.Transitions(states, actions, states[:, 0] + actions / count, 0.9 * states + actions[:, None] / count / 10)
    return lambda: lb.evaluate(data, ld.Problem.of(data, start=[0, 0], horizon=10), 3)


def commands(rows):
    Path("mine.py").write_text("def policy(t, s): return -s / 2\ndef estimate(data, problem, policy): return 1.0\n")
    trial(rows).to_csv(f"trial{rows}.csv", index=False)
    return {
        "sample": ("SinSystem-v0", f"sin{rows}.h5", "-n", rows, "--overwrite"),
        "record": ("CartPole-v1", "run.h5", "-n", rows, "--overwrite"),
        "recover": ("run.h5",),
        "convert": (f"trial{rows}.csv", f"trial{rows}.h5", "--observations", "age,sex", "--one-step", "--overwrite"),
        "compare": (f"trial{rows}.h5", "--policy", "drug"),
        "export": ("wet-chicken-medium-control", "exported.csv", "--size", rows, "--overwrite"),
        "info": (f"rows{rows}.h5",),
        "evaluate": (f"sin{rows}.h5", "--policy", "mine.py:policy"),
        "plan": (f"rows{rows}.h5",),
        "suggest": (f"rows{rows}.h5",),
    }


def cases():
    small, large = (calls(rows) | on_logs(rows) for rows in (1000, 100_000))
    for name in small:
        try:
            took = seconds(small[name], 2)
        except ld.LowDataError:
            if "d3rlpy" not in name:
                raise
            continue
        yield Timing(f"{name}, 100,000 rows", seconds(large[name], 1, False), note=f"1,000 rows: {duration(took)}")
    for count in (5, 250):
        yield Timing(f"`evaluate`, {count} actions on 500 rows", seconds(many_actions(count), 1))
    for (name, few), many in zip(commands(1000).items(), commands(100_000).values(), strict=True):
        took = command_seconds(name, *few, repeats=2)
        yield Timing(
            f"`lowdata {name}`, 100,000 rows", command_seconds(name, *many, repeats=1), note=f"1,000 rows: {took:.2f} s"
        )
    gymnasium = seconds(lambda: subprocess.run([sys.executable, "-c", "import gymnasium"], check=True))
    yield Timing("`lowdata list`", command_seconds("list"), "importing Gymnasium", gymnasium)
    for line in (("--help",), ("check", "mine.py:estimate"), ("reproduce", "trajectories", "--overwrite")):
        yield Timing(f"`lowdata {' '.join(line[:2])}`", command_seconds(*line))
    ld.benchmark("mfmc", "sin-evaluation", path="results", progress=False)
    yield Timing("`lowdata report`", command_seconds("report", "results"))
