"""UCB on three arms: its indices, its pulls, and its regret under the bounds."""

import functools

import gymnasium as gym
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.experiments.classics import Comparison, Reproduction
from lowdata_gym.core.figures import new_figure

ROUNDS = 100_000
PUBLISHED_PULLS = {"UCB, c = 1/2": (29.6, 362.3), "UCB-Tuned": (26.1, 212.8), "KL-UCB": (23.9, 175.5)}
"""Of the worse of two Bernoulli arms, 0.9 and 0.8, after 100 and 20,000 rounds (Garivier and Cappé, 2011)."""


def reproduce() -> Reproduction:
    env, agent, numbers = gym.make("LowData/Bandit-v0"), lb.UCB(3, rng=np.random.default_rng(0)), []
    env.reset(seed=0)
    for t in range(1, 1001):
        arm = agent.select()
        agent.update(arm, float(env.step(arm)[1]))
        numbers.append(
            {"round": t}
            | {f"{name}_{k}": v for name in ("indices", "counts") for k, v in enumerate(getattr(agent, name))}
        )
    runs = ld.run_bandit(lb.UCB, env, ROUNDS, 50, seed=0)
    figure, (indices, pulls, regret) = new_figure(columns=3, size=(4.4, 3.7))
    for axes, name in ((indices, "indices"), (pulls, "counts")):
        for arm, mean in enumerate(runs.means):
            axes.plot(range(1, 1001), [row[f"{name}_{arm}"] for row in numbers], label=f"mean {mean}", linewidth=1)
        axes.legend(frameon=False)
    indices.set(
        xlabel="round", ylabel="index", xscale="log", xlim=(3, 1000), title="One run's indices, which UCB keeps level"
    )
    pulls.set(xlabel="round", ylabel="pulls", title="Its pulls")
    lb.plot_regret({"UCB, 50 runs": runs}, bounds=True, axes=regret)
    regret.set_title("Regret under its bounds")
    numbers += [
        {"round": t, "regret": runs.regret[t - 1]} for t in np.unique(np.geomspace(1, ROUNDS, 100).round().astype(int))
    ]
    comparisons = [
        Comparison(
            f"regret after {ROUNDS:,} rounds", runs.regret[-1], lb.ucb_regret_bound(runs.means, ROUNDS), "bound"
        ),
        Comparison("the same, for any gaps", runs.regret[-1], lb.ucb_worst_case_bound(3, ROUNDS), "bound"),
        *(
            Comparison(f"pulls of arm {k}", runs.pulls[:, k].mean(), lb.ucb_pulls_bound(runs.means, ROUNDS)[k], "bound")
            for k in (0, 2)
        ),
    ]
    return Reproduction(figure, numbers, comparisons + _published_table())


def _published_table() -> list[Comparison]:
    env, comparisons = gym.make("LowData/Bandit-v0", means=(0.9, 0.8), distribution="bernoulli"), []
    for strategy, (name, published) in zip(
        (functools.partial(lb.UCB, c=0.5), lb.UCBTuned, lb.KLUCB), PUBLISHED_PULLS.items(), strict=True
    ):
        for rounds, expected in zip((100, 20_000), published, strict=True):
            pulls = ld.run_bandit(strategy, env, rounds, 500, seed=0).pulls[:, 1]  # type: ignore[arg-type]
            tolerance = 3 * pulls.std() / np.sqrt(len(pulls))
            comparisons.append(
                Comparison(
                    f"{name}: pulls of 0.8 beside 0.9, {rounds:,} rounds",
                    pulls.mean(),
                    expected,
                    "published",
                    tolerance,
                )
            )
    return comparisons
