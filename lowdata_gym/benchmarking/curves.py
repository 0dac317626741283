"""Learning curves."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from lowdata_gym.benchmarking.tables import MEASURES
from lowdata_gym.core.figures import COLOURS, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKERS = "osD^vP<X>*"


def learning_curves(summary: Any, settings: Mapping[str, Any]) -> "Figure":
    """Score against size with its interval, a panel for each task. A red cross marks a size with failed runs."""
    tasks = summary.groupby("task", sort=False)
    across = 2 if len(tasks) == 4 else min(len(tasks), 3)
    figure, panels = new_figure(math.ceil(len(tasks) / across), across, (4.8, 3.7))
    for axes, (name, cells) in zip(panels, tasks, strict=False):
        task, lines = settings["tasks"][name], {}
        for i, (algorithm, line) in enumerate(cells.groupby("algorithm", sort=False)):
            colour, failed = COLOURS[i % len(COLOURS)], line[line["failed"] > 0]
            label = literal(algorithm) + f" ({failed['failed'].sum()} failed)" * bool(len(failed))
            (lines[label],) = axes.plot(
                line["size"], line["score"], marker=_MARKERS[i % len(_MARKERS)], markersize=4, color=colour
            )
            axes.fill_between(line["size"], line["low"], line["high"], color=colour, alpha=0.15, linewidth=0)
            axes.plot(failed["size"], failed["score"], "x", color="red", markersize=9)
        if task["goal"] is not None:
            lines["goal"] = axes.axhline(task["goal"], color="0.5", linestyle=":", linewidth=1)
        logarithmic = task["measure"] != "normalised" and (cells["score"] > 0).any()
        axes.set(
            xscale="log",
            yscale="log" if logarithmic else "linear",
            ylabel=MEASURES.get(task["measure"], task["measure"]),
        )
        if logarithmic and (cells["score"] == 0).any():
            axes.set_yscale("symlog", linthresh=task["goal"] or cells["score"][cells["score"] > 0].min())
            axes.set_ylim(bottom=0)
        sizes = sorted(set(cells["size"]))
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.set_xticks([], minor=True)
        axes.set(xlabel="transitions", title=literal(f"{name} v{task['version']}"))
        axes.legend(lines.values(), [f" {label}" for label in lines], frameon=False, fontsize="small")
    for axes in panels[len(tasks) :]:
        axes.set_visible(False)
    return figure
