"""Candidate policies against samples on the toy, for each rule."""

import gymnasium as gym
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.experiments.classics import Comparison, Reproduction
from lowdata_gym.core.figures import new_figure

SAMPLES, UNIFORM_RUNS = 250, 100
COMPUTED_UNIFORM = {10: 112, 25: 64, 50: 19, 100: 3, 250: 1}
ROUNDING = 0.5  # of those means, which adds to the sampling error of ours


def candidate_counts(rule: str, seed: int = 0) -> list[int]:
    """The number of candidates after 0, 1, … `SAMPLES` samples."""
    env, data, rng = (gym.make("LowData/AdditiveToy-v0"), ld.load("additive-toy/start-v0"), np.random.default_rng(seed))
    problem = ld.Problem.of(data)
    counts = [len(lb.candidate_policies(data, problem))]
    while counts[-1] > 1 and len(counts) <= SAMPLES:
        state, action = lb.next_sample(data, problem, rule, rng=rng)
        data = ld.concatenate([data, ld.sample_at(env, [state], [action])])
        counts.append(len(lb.candidate_policies(data, problem)))
    return counts + [1] * (SAMPLES + 1 - len(counts))


def reproduce() -> Reproduction:
    uniform = np.array([candidate_counts("uniform", seed) for seed in range(UNIFORM_RUNS)])
    curves = {rule: np.array(candidate_counts(rule)) for rule in ("optimistic", "minmax")}
    curves["uniform"] = uniform.mean(axis=0)
    figure, (axes,) = new_figure(size=(6, 4))
    for rule, counts in curves.items():
        label = f"uniform, mean of {UNIFORM_RUNS}" if rule == "uniform" else rule
        axes.step(range(1, SAMPLES + 1), counts[1:], where="post", label=label)
    axes.set(xscale="log", xlabel="samples", ylabel="candidate policies", ylim=(0, None))
    axes.legend(frameon=False)
    comparisons = [
        Comparison("samples to leave one: optimistic", int((curves["optimistic"] > 1).sum()), 6, "computed"),
        Comparison("min-max (11 to 16, by its grid)", int((curves["minmax"] > 1).sum()), 13.5, "computed", 2.5),
        Comparison("uniform, median", float(np.median((uniform > 1).sum(axis=1))), 55, "computed", 10),
        *(
            Comparison(
                f"candidates after {n} uniform samples",
                uniform[:, n].mean(),
                mean,
                "computed",
                ROUNDING + 4 * uniform[:, n].std() / UNIFORM_RUNS**0.5,
            )
            for n, mean in COMPUTED_UNIFORM.items()
        ),
    ]
    numbers = [{"samples": n} | {rule: counts[n] for rule, counts in curves.items()} for n in range(SAMPLES + 1)]
    return Reproduction(figure, numbers, comparisons)
