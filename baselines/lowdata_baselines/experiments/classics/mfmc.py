"""MFMC beside Monte Carlo, as the sample grows and as the trajectories do."""

import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.experiments.classics import Comparison, Reproduction
from lowdata_baselines.experiments.classics.sin_samples import SAMPLES, box_plot, published_grid, sin_system
from lowdata_gym.core.figures import new_figure
from lowdata_gym.systems.sin_system import reference_policy

SIZES, TRAJECTORIES = (400, 900, 1600, 2500, 4900, 10_000), (1, 4, 10, 25, 49, 100)
PUBLISHED = dict(zip([(n, 10) for n in SIZES], (1.96, 2.13, 2.21, 2.27, 2.30, 2.31), strict=True))
PUBLISHED |= {(10_000, 25): 2.28, (10_000, 49): 2.24, (10_000, 100): 2.15}
"""Medians by (n, p), read from the paper's figures to about ±0.02."""


def reproduce() -> Reproduction:
    env = sin_system()
    problem, truth = ld.Problem.of(env), ld.monte_carlo(env, reference_policy, 200_000, 0).value
    estimates = {
        (n, p): [lb.mfmc(published_grid(env, n, seed), problem, reference_policy, p).value for seed in range(SAMPLES)]
        for n, p in [*PUBLISHED, (10_000, 1), (10_000, 4)]
    }
    simulated = {
        p: [ld.monte_carlo(env, reference_policy, p, seed).value for seed in range(SAMPLES)] for p in TRAJECTORIES
    }
    figure, panels = new_figure(columns=3, size=(4.6, 3.7))
    by_rows = {n: estimates[n, 10] for n in SIZES} | {"MC": simulated[10]}
    by_trajectories = {p: estimates[10_000, p] for p in TRAJECTORIES}
    for axes, values, label, title in (
        (panels[0], by_rows, "rows n", "MFMC with p = 10, and Monte Carlo"),
        (panels[1], by_trajectories, "trajectories p", "MFMC with n = 10,000"),
        (panels[2], simulated, "trajectories p", "Monte Carlo"),
    ):
        box_plot(axes, values, truth)
        axes.set(xlabel=label, ylabel="estimate", title=title, ylim=(1.8, 2.7))
    panels[0].legend(frameon=False)
    numbers = [
        {"method": "mfmc", "rows": n, "trajectories": p, "estimate": v}
        for (n, p), values in estimates.items()
        for v in values
    ]
    numbers += [
        {"method": "monte carlo", "trajectories": p, "estimate": v} for p, values in simulated.items() for v in values
    ]
    # The tolerance is the error of reading the figure, and that of a median of 50.
    medians = [
        Comparison(f"median at n = {n:,}, p = {p}", float(np.median(estimates[n, p])), m, "published", 0.03)
        for (n, p), m in PUBLISHED.items()
    ]
    return Reproduction(figure, numbers, [Comparison("true value", truth, 2.3227, "computed", 1e-3), *medians])
