"""Results as tables: the headline across tasks, tasks by algorithms, and each task's scores by size."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

MEASURES = {"rmse": "RMSE", "normalised": "normalised score"}
ENOUGH_SEEDS = 10
_EXTRAS = {
    "bias": "bias",
    "coverage": "coverage",
    "worst_tenth": "worst tenth",
    "worse_than_behaviour": "below behaviour",
    "regret_at_1": "regret@1",
    "regret_at_3": "regret@3",
    "seconds": "seconds",
}
_SHARES = ("coverage", "worse_than_behaviour")
_DECIMALS = {"normalised": 2, "rank correlation": 2}


class Table(NamedTuple):
    """A table's text, with sentences that go under it."""

    title: str
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


def headlines(aggregate: Any, intervals: bool) -> Iterator[Table]:
    """For each group of several tasks, the transitions needed and the interquartile means; the best algorithm first."""
    for group, needed in aggregate.needed[aggregate.needed["tasks"] > 1].groupby("group", sort=False):
        means = aggregate.iqm[aggregate.iqm["group"] == group]
        sizes = list(dict.fromkeys(means["size"]))
        by_algorithm = {(row.algorithm, row.size): row for row in means.itertuples()}
        rows = []
        for row in needed.sort_values("transitions", kind="stable").itertuples():
            iqms = [by_algorithm[row.algorithm, size] for size in sizes]
            cells = [_with_interval(each.iqm, each, 2, intervals) for each in iqms]
            transitions = _with_interval(row.transitions, row, 0, intervals)
            rows.append([row.algorithm, transitions, f"{row.reached} of {row.tasks}", *cells])
        header = ["algorithm", "transitions needed", "goals reached", *(f"IQM, {size} n" for size in sizes)]
        listed = (f"{task} (n = {', '.join(map(str, ns))})" for task, ns in aggregate.groups[group].items())
        notes = [f"These are {'; '.join(listed)}."] if _is_a_part(group, aggregate.groups) else []
        if (needed["reached"] < needed["tasks"]).any():
            notes.append("The transitions are a geometric mean, in which a goal not reached is twice the largest n.")
        yield Table(f"Across {group}", header, rows, notes)


def _is_a_part(group: str, groups: Mapping[str, Mapping[str, Any]]) -> bool:
    """Whether an earlier group, which is at least as large, has some of its tasks."""
    earlier = list(groups)[: list(groups).index(group)]
    return any(groups[name].keys() & groups[group].keys() for name in earlier)


def overviews(summary: Any, settings: Mapping[str, Any]) -> Iterator[Table]:
    """For each kind with several tasks, the tasks by the algorithms, at each task's largest size."""
    for kind, cells in summary.groupby(summary["task"].map(lambda name: settings["tasks"][name]["kind"]), sort=False):
        if cells["task"].nunique() < 2:
            continue
        algorithms = list(dict.fromkeys(cells["algorithm"]))
        rows = []
        has_behaviour = cells["behaviour"].notna().any()
        for name, own in cells.groupby("task", sort=False):
            size, task = own["size"].max(), settings["tasks"][name]
            last = {cell.algorithm: _cell(cell, True) for cell in own[own["size"] == size].itertuples()}
            behaviour = [number(own["behaviour"].max(), _DECIMALS.get(task["measure"]))] if has_behaviour else []
            rows.append([f"{name} v{task['version']}", f"{size:,}", *behaviour, *(last.get(a, "") for a in algorithms)])
        measures = " or ".join(MEASURES.get(measure, measure) for measure in dict.fromkeys(cells["measure"]))
        header = ["task", "n", *(["behaviour"] if has_behaviour else []), *algorithms]
        yield Table(f"Tasks of {kind}: {measures} at the largest size", header, rows, [])


def by_task(runs: Any, summary: Any, needed: Any, settings: Mapping[str, Any], intervals: bool) -> Iterator[Table]:
    """A table for each task, with a row for each algorithm."""
    for name, own in runs.groupby("task", sort=False):
        task, cells = settings["tasks"][name], summary[summary["task"] == name]
        header = ["algorithm"]
        rows: list[list[str]] = []
        if len(cells):
            header, rows = _body(task, cells, needed[needed["task"] == name].set_index("algorithm"), intervals)
        yield Table(_title(name, task, own, cells), header, rows, list(_notes(own, cells)))


def _title(name: str, task: Mapping[str, Any], runs: Any, cells: Any) -> str:
    measure = MEASURES.get(task["measure"], task["measure"])
    counts = sorted(set(cells["runs"])) or [0]
    seeds = f"{counts[0]} to {counts[-1]}" if len(counts) > 1 else str(counts[0])
    title = f"{name} v{task['version']}: {measure}, {seeds} seed{'' if seeds == '1' else 's'}"
    if task["measure"] == "rmse":
        title += f"; truth {runs['reference'].iloc[0]:.5g} ± {runs['reference_error'].iloc[0]:.2g}"
    return title


def _body(task: Mapping[str, Any], cells: Any, needed: Any, intervals: bool) -> tuple[list[str], list[list[str]]]:
    sizes, decimals = sorted(set(cells["size"])), _DECIMALS.get(task["measure"])
    largest = cells[cells["size"] == sizes[-1]].set_index("algorithm")
    extras = ({"value": "regret"} if task["kind"] == "bandit" else {}) | _EXTRAS
    extras = {key: label for key, label in extras.items() if largest[key].notna().any()}
    if task["kind"] != "control":
        extras.pop("worst_tenth", None)
    rows = []
    for algorithm, line in cells.groupby("algorithm", sort=False):
        by_size = {cell.size: _cell(cell, intervals) for cell in line.itertuples()}
        last = [_extra(key, largest[key].get(algorithm, math.nan)) for key in extras]
        rows.append([algorithm, *(by_size.get(size, "") for size in sizes), _needed(needed.loc[algorithm]), *last])
    if cells["behaviour"].notna().any():
        behaviour = number(cells["behaviour"].max(), decimals)
        rows.append(["(behaviour)", *[behaviour] * len(sizes), *[""] * (1 + len(extras))])
    goal = f"n for {needed['goal'].iloc[0]:g}"
    return ["algorithm", *(f"n = {size:,}" for size in sizes), goal, *extras.values()], rows


def _notes(runs: Any, cells: Any) -> Iterator[str]:
    for algorithm, own in runs.groupby("algorithm", sort=False):
        if len(errors := own["error"].dropna()):
            yield f"{algorithm} failed {len(errors)} time{'' if len(errors) == 1 else 's'}; first: {errors.iloc[0]}"
        elif own["declined"].notna().all():
            yield f"This task is not for {algorithm}: {own['declined'].iloc[0]}"
    if (runs.groupby(["size", "seed"])["digest"].nunique() > 1).any():
        yield "Some runs of one seed had different datasets, and are not paired."
    counts = cells.groupby("algorithm", sort=False)["runs"].min()
    if counts.nunique() > 1:
        yield f"Seeds: {', '.join(f'{count} for {algorithm}' for algorithm, count in counts.items())}."


def legend(summary: Any, intervals: bool) -> list[str]:
    """How to read the tables."""
    measures = set(summary["measure"])
    said = ['"n for" is the transitions needed to reach that score. The columns after it are for the largest n.']
    if "normalised" in measures:
        said.append("A normalised score is 0 for the best that needs no data, 1 for the best known, and at least -1.")
    if "rmse" in measures:
        said.append("RMSE is the typical error, so lower is better.")
    if summary["behaviour"].notna().any():
        said.append('"below behaviour" is the chance of doing worse than the policy that logged the data.')
    if intervals:
        said.append("Brackets hold 95% intervals.")
    if (summary["runs"] < ENOUGH_SEEDS).any():
        said.append(f"With under {ENOUGH_SEEDS} seeds, the scores and their intervals are rough.")
    return said


def provenance(settings: Mapping[str, Any]) -> str:
    """What made the tables."""
    used = (each for task in settings["tasks"].values() for each in task.get("libraries", {}).values())
    versions = {name: version for libraries in used for name, version in libraries.items()} | settings["versions"]
    return "; ".join([f"Seed {settings['seed']}", *(f"{name} {version}" for name, version in versions.items())]) + "."


def number(value: float, decimals: int | None = None) -> str:
    """With so many decimals, or else three significant digits."""
    if math.isnan(value):
        return ""
    if decimals is None and not 100 <= abs(value) < 1e5:
        return f"{value:.3g}"
    return f"{value:z,.{decimals or 0}f}"


def _extra(key: str, value: float) -> str:
    if key in _SHARES:
        return "" if math.isnan(value) else f"{value:.0%}"
    return number(value, None if key in ("bias", "value") else 2)


def _with_interval(value: float, ends: Any, decimals: int | None, shown: bool) -> str:
    spread = f" [{number(ends.low, decimals)}, {number(ends.high, decimals)}]" if shown and ends.low < ends.high else ""
    return number(value, decimals) + spread


def _cell(cell: Any, interval: bool) -> str:
    text = _with_interval(cell.score, cell, _DECIMALS.get(cell.measure), interval)
    return f"{text} ({cell.failed} failed)" if cell.failed else text


def _needed(headline: Any) -> str:
    if headline["transitions"] == math.inf:
        return f"> {headline['largest']:,.0f}"
    at_most = "<= " if headline["transitions"] == headline["smallest"] else ""
    return f"{at_most}{headline['transitions']:,.0f}"
