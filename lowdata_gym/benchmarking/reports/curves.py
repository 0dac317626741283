"""Learning curves and performance profiles. An algorithm keeps its colour and marker, and no legend covers a curve."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdata_gym.benchmarking.reports import scores
from lowdata_gym.benchmarking.reports.tables import MEASURES
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.figures import COLOURS, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MARKERS = "osD^vP<X>*"
_PANEL = (4.0, 3.1)
_LEGEND_LINE = 0.2  # inches
_GUIDES = {"goal": {"color": "0.45", "linestyle": ":"}, "behaviour": {"color": "0.2", "linestyle": "--"}}
_NOT_ALGORITHMS = (*_GUIDES, "failed runs")


def learning_curves(summary: Any, settings: Mapping[str, Any]) -> "Figure":
    """Score against size with its interval, a panel for each task. A cross at the edge marks a size with failures."""
    tasks = summary.groupby("task", sort=False)
    styles = _styles(cells["algorithm"] for _, cells in tasks)
    figure, panels = _panels(len(tasks))
    legends = []
    for axes, (name, cells) in zip(panels, tasks, strict=True):
        task, lines = settings["tasks"][name], {}
        for algorithm, line in cells.groupby("algorithm", sort=False):
            lines[algorithm] = _draw(axes, line["size"], line["score"], line, styles[algorithm])
            if len(failed := line["size"][line["failed"] > 0]):
                edge = np.full(len(failed), scores.direction(task["measure"]) < 0)
                at_the_edge = {"transform": axes.get_xaxis_transform(), "clip_on": False}
                axes.plot(failed, edge, "x", color=styles[algorithm]["color"], **at_the_edge)
                (lines["failed runs"],) = axes.plot([], [], "x", color="black")
        for guide, level in (("goal", task["goal"]), ("behaviour", cells["behaviour"].max())):
            if level is not None and not math.isnan(level):
                lines[guide] = axes.axhline(level, linewidth=1, **_GUIDES[guide])
        _scale(axes, cells, task)
        axes.set(xlabel="rounds" if task["kind"] == "bandit" else "transitions")
        axes.set_title(literal(f"{name} v{task['version']}"), fontsize="medium")
        legends.append(lines)
    _add_legends(figure, panels, legends)
    return figure


def profiles(points: Any, needed: Any, size: str) -> "Figure":
    """The share of runs above each score, a panel for each group of tasks."""
    if size not in set(points["size"]):
        raise unknown_name("size with scaled scores called", size, set(points["size"]))
    groups = points[points["size"] == size].groupby("group", sort=False)
    styles = _styles(rows["algorithm"] for _, rows in needed.groupby("group", sort=False))
    figure, panels = _panels(len(groups))
    legends = []
    for axes, (name, rows) in zip(panels, groups, strict=True):
        lines = {}
        for algorithm, line in rows.groupby("algorithm", sort=False):
            lines[algorithm] = _draw(axes, line["threshold"], line["share"], line, styles[algorithm] | {"markevery": 5})
        axes.set(xlabel="scaled score τ", ylabel="share of runs above τ", xlim=(-1, 1), ylim=(-0.02, 1.02))
        axes.set_title(f"{name}, {size} size", fontsize="medium")
        legends.append(lines)
    _add_legends(figure, panels, legends)
    return figure


def _styles(panels: Iterable[Iterable[str]]) -> dict[str, dict[str, Any]]:
    """Each algorithm's: the least used colour among those that share no panel with it."""
    together = [dict.fromkeys(names) for names in panels]
    colours: dict[str, str] = {}
    for name in dict.fromkeys(name for names in together for name in names):
        beside = Counter(colours.get(other) for names in together if name in names for other in names)
        used = Counter(colours.values())
        colours[name] = min(COLOURS, key=lambda colour: (beside[colour], used[colour]))
    return {name: {"color": colours[name], "marker": _MARKERS[i % len(_MARKERS)]} for i, name in enumerate(colours)}


def _panels(count: int) -> tuple["Figure", list[Any]]:
    across = 2 if count == 4 else min(max(count, 1), 3)
    figure, panels = new_figure(max(math.ceil(count / across), 1), across, _PANEL)
    for axes in panels[count:]:
        axes.remove()
    return figure, list(panels[:count])


def _draw(axes: Any, x: Any, y: Any, ends: Any, style: Mapping[str, Any]) -> Any:
    if len(x) == 1:
        axes.vlines(x, ends["low"], ends["high"], color=style["color"], alpha=0.4)
    axes.fill_between(x, ends["low"], ends["high"], color=style["color"], alpha=0.13, linewidth=0)
    return axes.plot(x, y, markersize=4, linewidth=1.4, **style)[0]


def _scale(axes: Any, cells: Any, task: Mapping[str, Any]) -> None:
    found = cells["score"][np.isfinite(cells["score"])]
    axes.set(xscale="log", ylabel=literal(MEASURES.get(task["measure"], task["measure"])))
    if task["measure"] in scores.SCALED:
        bottom, top = axes.get_ylim()
        axes.set_ylim(max(bottom, scores.WORST - 0.05), min(top, max(1, found.max()) + 0.05))
    elif scores.direction(task["measure"]) < 0 and (found > 0).any():
        if (cells[["score", "low"]] <= 0).any(axis=None):
            axes.set_yscale("symlog", linthresh=task["goal"] or found[found > 0].min())
            axes.set_ylim(bottom=0)
        else:
            axes.set_yscale("log")
    elif found.empty:
        axes.set_yticks([])
    sizes = sorted(set(cells["size"]))
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.set_xticks([], minor=True)


def _add_legends(figure: Figure, panels: list[Any], legends: list[dict[str, Any]]) -> None:
    """One under the figure; or, where a colour has to serve two algorithms, one under each panel."""
    lines = {name: line for legend in legends for name, line in legend.items()}
    colours = [line.get_color() for name, line in lines.items() if name not in _NOT_ALGORITHMS]
    width, height = figure.get_size_inches()
    look: dict[str, Any] = {"frameon": False, "fontsize": "small"}

    def entries(legend: Mapping[str, Any]) -> tuple[list[Any], list[str]]:
        names = sorted(legend, key=lambda name: name in _NOT_ALGORITHMS)
        labels = [f" {literal(name)}" for name in names]  # Matplotlib would drop one that began with _
        return [legend[name] for name in names], labels

    if len(set(colours)) == len(colours) and lines:
        across = 2 * round(width / _PANEL[0])
        figure.legend(*entries(lines), loc="outside lower center", ncols=across, **look)
        figure.set_figheight(height + _LEGEND_LINE * math.ceil(len(lines) / across))
        return
    for axes, legend in zip(panels, legends, strict=True):
        axes.legend(*entries(legend), loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=2, **look)
    figure.set_layout_engine("constrained", hspace=0.04)
    longest = max(map(len, legends), default=0)
    figure.set_figheight(height * (1 + _LEGEND_LINE * math.ceil(longest / 2) / _PANEL[1]))
