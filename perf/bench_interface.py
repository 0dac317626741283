"""Every other public function and command, on a small and a large input."""

import itertools
from pathlib import Path

import gymnasium as gym
import numpy as np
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


def commands(rows):
    Path("mine.py").write_text("def policy(t, s): return -s / 2\ndef estimate(data, problem, policy): return 1.0\n")
    return {
        "sample": ("SinSystem-v0", f"sin{rows}.h5", "-n", rows, "--overwrite"),
        "record": ("CartPole-v1", "run.h5", "-n", rows, "--overwrite"),
        "recover": ("run.h5",),
        "convert": (f"sin{rows}.h5", "out.parquet", "--overwrite"),
        "info": (f"rows{rows}.h5",),
        "evaluate": (f"sin{rows}.h5", "--policy", "mine.py:policy"),
        "plan": (f"rows{rows}.h5",),
        "suggest": (f"rows{rows}.h5",),
    }


def cases():
    small, large = calls(1000), calls(100_000)
    for name in small:
        try:
            took = seconds(small[name], 2)
        except ld.LowDataError:
            if "d3rlpy" not in name:
                raise
            continue
        yield Timing(f"{name}, 100,000 rows", seconds(large[name], 1, False), note=f"1,000 rows: {duration(took)}")
    for (name, few), many in zip(commands(1000).items(), commands(100_000).values(), strict=True):
        took = command_seconds(name, *few, repeats=2)
        yield Timing(
            f"`lowdata {name}`, 100,000 rows", command_seconds(name, *many, repeats=1), note=f"1,000 rows: {took:.2f} s"
        )
    for line in (("--help",), ("list",), ("check", "mine.py:estimate"), ("reproduce", "trajectories", "--overwrite")):
        yield Timing(f"`lowdata {' '.join(line[:2])}`", command_seconds(*line))
    ld.benchmark("mfmc", "sin-evaluation", path="results", progress=False)
    yield Timing("`lowdata report`", command_seconds("report", "results"))
