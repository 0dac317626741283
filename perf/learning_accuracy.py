"""How well `lb.learn` learns: `python perf/learning_accuracy.py TOPIC [DATASETS]` prints a Markdown table.

The topics are pendulum, river, rivals, safety, hiv, intervals, sepsis and nothing.
None of the seeds was used in developing it.
"""

import sys
from functools import partial

import gymnasium as gym
import numpy as np
from joblib import Parallel, delayed

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.benchmarking.registry import CORE, known_tasks
from random_trials import RandomTrial

FIRST_SEED = 10_000
RIVER = "LowData/WetChicken-v0"
LONG_ENOUGH = 200  # steps of the river, whose value is then the endless one to 0.002


def over(function, datasets):
    return np.array(Parallel(-1)(delayed(function)(FIRST_SEED + seed) for seed in range(datasets)))


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def swung(seed):
    data = ld.record(gym.make("Pendulum-v1", max_episode_steps=25), 200, seed=seed)
    policy, env, total = lb.learn(data, ld.Problem.of(data, horizon=100)), gym.make("Pendulum-v1"), 0
    for start in range(3):
        state = env.reset(seed=start)[0]
        for t in range(100):
            state, reward, *_ = env.step(policy(t, state))
            total += reward
    return total / 3


def pendulum(datasets=20):
    returns = over(swung, datasets)
    row("Pendulum, 200 rows: mean and worst", f"{returns.mean():.1f}", f"{returns.min():.1f}")


def one_trajectory(steps, seed):
    usual = ld.domain("wet-chicken").policies["medium"]
    return ld.record(gym.make(RIVER, horizon=steps), steps, policy=usual, seed=seed).replace(probabilities=None)


def endless(learners, steps, seed):
    env, data = gym.make(RIVER, horizon=LONG_ENOUGH), one_trajectory(steps, seed)
    return [ld.exact_value(env, learner(data, ld.Problem.of(env))) for learner in learners]


def on_the_river(learners, datasets):
    """The mean, and that of the worst 5% and 1%."""
    found = [np.sort(over(partial(endless, [*learners.values()], n), datasets), axis=0) for n in (100, 1000, 5000)]
    for name, by_size in zip(learners, np.transpose(found, (2, 0, 1)), strict=True):
        row(name, *(" / ".join(f"{each[: -(-datasets // k)].mean():.1f}" for k in (1, 20, 100)) for each in by_size))


def river(datasets=200):
    on_the_river({"`learn`": lb.learn}, datasets)


def rivals(datasets=200):
    told = partial(lb.spibb, behaviour=ld.domain("wet-chicken").policies["medium"])
    lower = {"Lower SPIBB": partial(told, lower=True), "Lower Soft-SPIBB": partial(told, lower=True, soft=True)}
    on_the_river({"RaMDP": lb.ramdp, "SPIBB": told} | lower, datasets)


def earned(name, size, seed):
    task = ld.task(name)
    return task.outcome(lb.learn(task.dataset(size, seed), task.problem), seed).value


def safety(datasets=10):
    """The mean gain in score on the behaviour, and the datasets on which it is below -0.1."""
    domains = dict.fromkeys(getattr(ld.task(name).recipe, "domain", None) for name in CORE)
    names = [f"{domain}-{quality}-control" for domain in domains for quality in ("medium", "expert", "mixed")]
    for name in filter(known_tasks().__contains__, names):
        reference = ld.task(name).reference()
        gains = (over(partial(earned, name, 1000), datasets) - reference.behaviour) / (
            reference.value - reference.floor
        )
        row(name, f"{gains.mean():.2f}", f"{np.sum(gains < -0.1)} of {datasets}")


def hiv(datasets=10):
    """The median and the best return."""
    for quality in ("random", "medium"):
        found = [over(partial(earned, f"hiv-treatment-{quality}-control", n), datasets) for n in (400, 1600, 6400)]
        row(quality, *(f"{np.median(each):.2g} / {each.max():.2g}" for each in found))


def judged(data, problem, truth):
    policy = lb.learn(data, problem)
    value, (low, high) = truth(policy), policy.estimate.interval
    return low <= value <= high, high - low, policy.estimate.value - value


def of_a_trial(seed):
    trial, rng = RandomTrial(seed), np.random.default_rng(0)
    data = trial.data(seed)
    problem = ld.Problem.of(data, horizon=trial.horizon)
    return judged(data, problem, lambda policy: trial.episodes(50_000, rng, policy.act_batch)["rewards"].sum() / 50_000)


def of_the_river(seed):
    env = gym.make(RIVER)
    return judged(one_trajectory(1000, seed), ld.Problem.of(env), partial(ld.exact_value, env))


def of_a_task(name, size, seed):
    task = ld.task(name)
    return judged(task.dataset(size, seed), task.problem, lambda policy: task.outcome(policy).value)


def covered(name, case, datasets):
    """The coverage of `estimate`'s 90% interval, its mean width, and the estimate's bias."""
    coverage, width, bias = over(case, datasets).mean(axis=0)
    row(name, datasets, f"{coverage:.1%}", f"{width:.2g}", f"{bias:.2g}")


def intervals(datasets=200):
    covered("A random trial each", of_a_trial, datasets)
    covered("Two-stage trial, 240 rows", partial(of_a_task, "two-stage-trial-medium-control", 240), datasets)
    covered("Wet Chicken, 1,000 steps", of_the_river, datasets)


def sepsis(datasets=200):
    covered("Sepsis, 1,000 mixed rows", partial(of_a_task, "sepsis-mixed-control", 1000), datasets)


def claims(covariates, arms, seed):
    rng = np.random.default_rng(seed)
    states = rng.normal(size=(300, covariates))
    outcomes = states[:, 0] + rng.lognormal(size=300)
    data = ld.Transitions(states, rng.integers(arms, size=300), outcomes, states, terminations=np.ones(300, bool))
    return lb.learn(data, ld.Problem.of(data)).improvement.interval[0] > 0


def nothing(datasets=200):
    """How often a gain is claimed where the arms are alike."""
    for covariates, arms in ((1, 2), (8, 4)):
        row(f"{covariates} covariates, {arms} arms", f"{over(partial(claims, covariates, arms), datasets).mean():.1%}")


if __name__ == "__main__":
    globals()[sys.argv[1]](*map(int, sys.argv[2:]))
