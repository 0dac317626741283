"""MFMC, k-NN FQI-PE and `evaluate`, at n = 100 and T = 5."""

import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.experiments.classics import Comparison, Reproduction
from lowdata_baselines.experiments.classics.sin_samples import SAMPLES, box_plot, published_grid, sin_system
from lowdata_gym.core.figures import new_figure
from lowdata_gym.systems.sin_system import reference_policy

SETTINGS = (1, 2, 3, 5, 10, 20)


def reproduce() -> Reproduction:
    env = sin_system(horizon=5)
    problem, truth = ld.Problem.of(env), ld.monte_carlo(env, reference_policy, 400_000, 0).value
    samples = [published_grid(env, 100, seed) for seed in range(SAMPLES)]
    found: dict[tuple[str, str], dict[object, list[float]]] = {
        ("MFMC", "trajectories p"): {
            p: [lb.mfmc(data, problem, reference_policy, p).value for data in samples] for p in SETTINGS
        },
        ("k-NN FQI-PE", "neighbours k"): {
            k: [lb.knn_fqi_pe(data, problem, reference_policy, k).value for data in samples] for k in SETTINGS
        },
        ("evaluate", ""): {"nothing to tune": [lb.evaluate(data, problem, reference_policy).value for data in samples]},
    }
    figure, panels = new_figure(columns=3, size=(4.2, 3.7))
    numbers, comparisons = [], [Comparison("true value", truth, 0.74104, "computed", 5e-4)]
    for axes, ((method, label), values) in zip(panels, found.items(), strict=True):
        box_plot(axes, values, truth)
        axes.set(xlabel=label, ylabel="estimate", title=method, ylim=(0.45, 0.95))
        numbers += [
            {"method": method, "setting": setting, "estimate": v} for setting, some in values.items() for v in some
        ]
        errors = {setting: float(np.sqrt(np.mean(np.subtract(some, truth) ** 2))) for setting, some in values.items()}
        best = min(errors, key=errors.__getitem__)
        at_its_best = f", at its best ({label} = {best})" if label else ""
        comparisons.append(Comparison(f"RMSE of {method}{at_its_best}", errors[best]))
    panels[0].legend(frameon=False)
    return Reproduction(figure, numbers, comparisons)
