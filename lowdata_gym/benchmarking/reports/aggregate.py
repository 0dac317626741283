"""Statistics across tasks, after Agarwal et al. (2021).

Algorithms are compared only over the same tasks and sizes. Each set of those, of one kind, that some algorithm has
runs on makes a group, which holds every algorithm that has runs on all of them.
So declining a hard task gains nothing.
"""

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from lowdata_gym.benchmarking.reports import curves, intervals, scores
from lowdata_gym.core import Array

if TYPE_CHECKING:
    from matplotlib.figure import Figure

THRESHOLDS = np.linspace(-1, 1, 41).round(2)
NEVER = 2
"""A goal that is never reached counts as this many times the largest size."""
_RESAMPLES = 2000
_GROUP = ["group", "algorithm"]


@dataclass(frozen=True, eq=False, repr=False)
class Aggregate:
    """DataFrames of statistics across tasks, each with a 95% interval from `low` to `high`.

    `group` names a set of tasks, and `size` is each task's "smallest", "middle" or "largest". Scores are scaled: 0 for
    what needs no data and 1 for the best. Tasks with no such scale are left out of `iqm` and `profiles`.

    Attributes:
        groups: Each group's tasks, with their sizes.
        needed: The headline: the geometric mean of the `transitions` needed, and how many tasks' goals are `reached`.
            One that is not counts as twice the largest size.
        iqm: The interquartile mean of the scores of all tasks' runs.
        profiles: The `share` of runs whose score is above each `threshold`.
        improvement: The `probability` that a run of `first` beats one of `second` on a random task. Ties count half.
    """

    groups: dict[str, dict[str, list[int]]]
    needed: Any
    iqm: Any
    profiles: Any
    improvement: Any

    def plot(self, size: str = "largest") -> "Figure":
        """The performance profiles, a panel for each group."""
        return curves.profiles(self.profiles, self.needed, size)

    def __repr__(self) -> str:
        frames = (self.needed, self.iqm, self.improvement)
        titles = ("Transitions needed", "Interquartile mean", "Probability of improvement")
        parts = (
            f"{title}\n{frame.round(3).to_string(index=False)}" for title, frame in zip(titles, frames, strict=True)
        )
        return "\n\n".join(parts)


class _Group(NamedTuple):
    """Some tasks with the sizes that all the algorithms have there."""

    name: str
    sizes: dict[str, list[int]]
    algorithms: list[str]


def aggregate(runs: Any, summary: Any, goals: Mapping[str, float], tasks: Mapping[str, Any]) -> Aggregate:
    """The statistics of runs that were not declined."""
    groups = list(_groups(summary, tasks))
    cells = dict(iter(runs.groupby(["task", "algorithm", "size"])))
    needed, iqm, profiles, improvement = [], [], [], []
    for group in groups:
        needed += [_needed(group, algorithm, summary, goals) for algorithm in group.algorithms]
        for size, places in _places(group).items():
            where = {"group": group.name, "size": size}
            found = {
                algorithm: [(cells[task, algorithm, n], tasks[task]["measure"]) for task, n in places.items()]
                for algorithm in group.algorithms
            }
            for algorithm, own in found.items():
                if by_task := [each for each in itertools.starmap(scores.scaled, own) if each is not None]:
                    iqm.append(where | {"algorithm": algorithm} | interquartile_mean(by_task))
                    profiles += [where | {"algorithm": algorithm} | point for point in profile(by_task)]
            merits = {name: list(itertools.starmap(_merits, own)) for name, own in found.items()}
            for first, second in itertools.permutations(group.algorithms, 2):
                pair = {"first": first, "second": second}
                improvement.append(where | pair | probability_of_improvement(merits[first], merits[second]))
    ends = ["low", "high"]
    return Aggregate(
        {group.name: group.sizes for group in groups},
        pd.DataFrame(needed, columns=[*_GROUP, "transitions", *ends, "reached", "tasks"]),
        pd.DataFrame(iqm, columns=[*_GROUP, "size", "iqm", *ends]),
        pd.DataFrame(profiles, columns=[*_GROUP, "size", "threshold", "share", *ends]),
        pd.DataFrame(improvement, columns=["group", "first", "second", "size", "probability", *ends]),
    )


def interquartile_mean(by_task: list[Array]) -> dict[str, float]:
    """The mean of the middle half of all scores, with each task weighing the same; and its stratified bootstrap."""
    weights = np.concatenate([np.full(len(each), 1 / len(each)) for each in by_task])
    cut = len(weights) // 4 / len(weights)  # whole runs are cut, as by scipy.stats.trim_mean
    estimate = float(scores.share_mean(np.concatenate(by_task), cut, 1 - cut, weights))
    rng = np.random.default_rng(0)
    resampled = np.hstack([rng.choice(each, (_RESAMPLES, len(each))) for each in by_task])
    draws = scores.share_mean(resampled, cut, 1 - cut, weights)
    low, high = intervals.of_bootstrap(estimate, draws, min(map(len, by_task)))
    return {"iqm": estimate, "low": float(np.maximum(low, scores.WORST)), "high": high}


def profile(by_task: list[Array]) -> list[dict[str, float]]:
    """For each threshold, the mean over the tasks of the share of runs above it."""
    shares = np.mean([(each[:, None] > THRESHOLDS).mean(axis=0) for each in by_task], axis=0)
    count = len(by_task) ** 2 / sum(1 / len(each) for each in by_task)
    lines = np.column_stack([THRESHOLDS, shares, *intervals.of_share(shares, count)]).tolist()
    return [dict(zip(("threshold", "share", "low", "high"), line, strict=True)) for line in lines]


def probability_of_improvement(first: list[Array], second: list[Array]) -> dict[str, float]:
    """The mean over the tasks of P(x > y) + P(x = y) / 2, which is Mann and Whitney's U / (m n)."""
    pairs = list(zip(first, second, strict=True))
    chance = float(np.mean([np.mean(x[:, None] > y) + np.mean(x[:, None] == y) / 2 for x, y in pairs]))
    # Between equals, U / (m n) has the variance (m + n + 1) / (12 m n); and a share of N trials has 1 / (4 N).
    variance = sum((len(x) + len(y) + 1) / (12 * len(x) * len(y)) for x, y in pairs) / len(pairs) ** 2
    low, high = intervals.of_share(chance, 1 / (4 * variance))
    return {"probability": chance, "low": float(low), "high": float(high)}


def _merits(runs: Any, measure: str) -> Array:
    return scores.direction(measure) * scores.terms(runs, measure)


def _needed(group: _Group, algorithm: str, summary: Any, goals: Mapping[str, float]) -> dict[str, Any]:
    """The tasks' margins, in logarithms, are added as those of independent errors are."""
    own = summary[summary["algorithm"] == algorithm]
    each = pd.DataFrame(
        scores.headline(own[(own["task"] == task) & own["size"].isin(sizes)], goals[task])
        for task, sizes in group.sizes.items()
    )
    middle, low, high = (
        np.log(np.minimum(each[end], NEVER * each["largest"])) for end in ("transitions", "low", "high")
    )
    margins = [np.linalg.norm(end - middle) / len(each) for end in (low, high)]
    transitions, fewest, most = np.exp(middle.mean() + np.array([0, -margins[0], margins[1]])).round()
    return {
        "group": group.name,
        "algorithm": algorithm,
        "transitions": transitions,
        "low": fewest,
        "high": most,
        "reached": int(np.isfinite(each["transitions"]).sum()),
        "tasks": len(each),
    }


def _groups(summary: Any, tasks: Mapping[str, Any]) -> Iterator[_Group]:
    for kind, cells in summary.groupby(summary["task"].map(lambda name: tasks[name]["kind"]), sort=False):
        order = list(dict.fromkeys(cells["task"]))
        by_algorithm = cells.groupby("algorithm", sort=False)
        own = {name: frozenset(zip(some["task"], some["size"], strict=True)) for name, some in by_algorithm}
        names: list[str] = []
        for chosen in sorted(dict.fromkeys(own.values()), key=len, reverse=True):
            sizes = {task: found for task in order if (found := sorted(n for name, n in chosen if name == task))}
            names.append(f"{len(sizes)} {kind} task{'s' if len(sizes) > 1 else ''}")
            repeats = names.count(names[-1])
            name = f"{names[-1]} ({repeats})" if repeats > 1 else names[-1]
            yield _Group(name, sizes, [algorithm for algorithm in own if own[algorithm] >= chosen])


def _places(group: _Group) -> dict[str, dict[str, int]]:
    """Each task's smallest, middle and largest size, as far as those differ."""
    most = max(map(len, group.sizes.values()))
    places = {
        "smallest": {task: sizes[0] for task, sizes in group.sizes.items()},
        "middle": {task: sizes[(len(sizes) - 1) // 2] for task, sizes in group.sizes.items()},
        "largest": {task: sizes[-1] for task, sizes in group.sizes.items()},
    }
    kept = ["largest"] if most == 1 else ["smallest", "largest"] if most == 2 else list(places)
    return {name: places[name] for name in kept}
