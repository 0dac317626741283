"""The published and the certified bounds, closing as the dispersion falls."""

from collections.abc import Iterator
from typing import Any

import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.experiments.classics import Comparison, Reproduction
from lowdata_baselines.experiments.classics.sin_samples import sin_system
from lowdata_gym.core.figures import new_figure
from lowdata_gym.systems.sin_system import reference_policy

SIDES = (5, 10, 20, 40, 80, 160)
METHODS = {"published": lb.lipschitz_bounds, "certified": lb.certify}
COLOURS = {"published": "#9CC7E4", "certified": "#009E73"}
COMPUTED = {
    ("published", 100, 5): (-0.21, 1.67, 0.005),
    ("published", 1600, 5): (0.487, 0.995, 0.001),
    ("published", 100, 15): (-5165, 5165, 3),
    ("published", 1600, 15): (-1405, 1405, 3),
    ("certified", 100, 5): (0.685, 0.799, 0.002),
    ("certified", 1600, 5): (0.731, 0.756, 0.002),
    ("certified", 100, 15): (2.054, 2.573, 0.002),
    ("certified", 1600, 15): (2.292, 2.368, 0.002),
}
"""By method, n and T: the lower and upper bound, and how closely they are stated."""
ENDS = ("lower", "upper")


def reproduce() -> Reproduction:
    figure, panels = new_figure(columns=3, size=(4.4, 3.7))
    numbers = []
    for axes, horizon, style in zip(panels, (5, 15), ("o-", "s--"), strict=False):
        rows = _bounds(horizon)
        alpha, truth = [row["dispersion"] for row in rows], rows[0]["truth"]
        for name, colour in COLOURS.items():
            lower, upper = (np.array([row[f"{name}_{end}"] for row in rows]) for end in ENDS)
            axes.fill_between(alpha, lower, upper, color=colour, label=name)
            panels[2].loglog(alpha, upper - lower, style, color=colour, label=f"{name}, T = {horizon}")
        axes.axhline(truth, color="#D55E00", linewidth=1, label="truth")
        axes.set(xscale="log", xlabel="dispersion", ylabel="return", title=f"T = {horizon}")
        axes.set_ylim(truth - 1, truth + 1)
        axes.legend(loc="upper left", fontsize="small")
        numbers += rows
    panels[2].set(xlabel="dispersion", ylabel="width", title="Widths")
    panels[2].legend(frameon=False, fontsize="small")
    for axes in panels:
        axes.set_xticks([0.02, 0.05, 0.1, 0.2, 0.5], ["0.02", "0.05", "0.1", "0.2", "0.5"])
        axes.set_xticks([], minor=True)
    return Reproduction(figure, numbers, list(_comparisons(numbers)))


def _bounds(horizon: int) -> list[dict[str, Any]]:
    """A row for each grid."""
    env, rows = sin_system(noise_width=0, horizon=horizon), []
    problem, truth = ld.Problem.of(env), ld.monte_carlo(env, reference_policy, 1).value
    for side in SIDES:
        data = ld.sample(env, side**2, "grid")
        dispersion = lb.dispersion(data, problem, tolerance=0.01)
        row = {"horizon": horizon, "rows": len(data), "dispersion": dispersion, "truth": truth}
        for name, method in METHODS.items():
            bounds = method(data, problem, reference_policy, 0.5)
            row |= {f"{name}_lower": bounds.lower, f"{name}_upper": bounds.upper}
        rows.append(row)
    return rows


def _comparisons(rows: list[dict[str, Any]]) -> Iterator[Comparison]:
    by_setting = {(row["rows"], row["horizon"]): row for row in rows}
    for (name, n, horizon), (*expected, tolerance) in COMPUTED.items():
        for end, known in zip(ENDS, expected, strict=True):
            ours = by_setting[n, horizon][f"{name}_{end}"]
            yield Comparison(f"{name} {end}, n = {n:,}, T = {horizon}", ours, known, "computed", tolerance)
