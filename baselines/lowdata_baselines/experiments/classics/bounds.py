"""The published and the certified bounds, closing as the dispersion falls."""

from typing import Any

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.experiments.classics import Comparison, Reproduction
from lowdata_baselines.experiments.classics.sin_samples import sin_system
from lowdata_gym.core.figures import new_figure
from lowdata_gym.systems.sin_system import reference_policy

SIDES = (5, 10, 20, 40, 80, 160)
COMPUTED: dict[tuple[int, int], Any] = {
    (100, 5): ((-0.21, 1.67), (0.685, 0.799), 0.005),
    (1600, 5): ((0.487, 0.995), (0.731, 0.756), 0.001),
    (100, 15): ((-5165, 5165), (2.054, 2.573), 3),
    (1600, 15): ((-1405, 1405), (2.292, 2.368), 3),
}
"""By (n, T): the published bounds, those by reachable sets, and how closely the first are stated."""


def reproduce() -> Reproduction:
    figure, panels = new_figure(columns=3, size=(4.4, 3.7))
    numbers, comparisons = [], []
    for axes, horizon in zip(panels, (5, 15), strict=False):
        env, rows = sin_system(noise_width=0, horizon=horizon), []
        problem, truth = ld.Problem.of(env), ld.monte_carlo(env, reference_policy, 1).value
        for side in SIDES:
            data = ld.sample(env, side**2, "grid")
            row = {
                "horizon": horizon,
                "rows": len(data),
                "dispersion": lb.dispersion(data, problem, tolerance=0.01),
                "truth": truth,
            }
            for i, (name, method) in enumerate((("published", lb.lipschitz_bounds), ("certified", lb.certify))):
                bounds = method(data, problem, reference_policy, 0.5)
                row |= {f"{name}_lower": bounds.lower, f"{name}_upper": bounds.upper}
                if known := COMPUTED.get((len(data), horizon)):
                    for end, ours, expected in zip(
                        ("lower", "upper"), (bounds.lower, bounds.upper), known[i], strict=True
                    ):
                        comparisons.append(
                            Comparison(
                                f"{name} {end}, n = {len(data):,}, T = {horizon}",
                                ours,
                                expected,
                                "computed",
                                0.002 if i else known[2],
                            )
                        )
            rows.append(row)
        alpha = [row["dispersion"] for row in rows]
        for name, colour in (("published", "#9CC7E4"), ("certified", "#009E73")):
            lower, upper = ([row[f"{name}_{end}"] for row in rows] for end in ("lower", "upper"))
            axes.fill_between(alpha, lower, upper, color=colour, label=name)
            widths = [b - a for a, b in zip(lower, upper, strict=True)]
            panels[2].loglog(
                alpha, widths, "o-" if horizon == 5 else "s--", color=colour, label=f"{name}, T = {horizon}"
            )
        axes.axhline(truth, color="#D55E00", linewidth=1, label="truth")
        axes.set(
            xscale="log", xlabel="dispersion", ylabel="return", title=f"T = {horizon}", ylim=(truth - 1, truth + 1)
        )
        axes.legend(loc="upper left", fontsize="small")
        numbers += rows
    panels[2].set(xlabel="dispersion", ylabel="width", title="Widths")
    panels[2].legend(frameon=False, fontsize="small")
    for axes in panels:
        axes.set_xticks([0.02, 0.05, 0.1, 0.2, 0.5], ["0.02", "0.05", "0.1", "0.2", "0.5"])
        axes.set_xticks([], minor=True)
    return Reproduction(figure, numbers, comparisons)
