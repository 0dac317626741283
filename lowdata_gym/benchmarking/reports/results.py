"""What a benchmark found."""

import copy
import csv
import itertools
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lowdata_gym.benchmarking.reports import curves, joining, ledger, scores, tables
from lowdata_gym.benchmarking.reports.aggregate import Aggregate, aggregate
from lowdata_gym.benchmarking.reports.styles import STYLES
from lowdata_gym.benchmarking.reports.tables import Table
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.data.domains import FOLDER

if TYPE_CHECKING:
    from matplotlib.figure import Figure

LEADERBOARD = FOLDER / "leaderboard"
Goal = float | Mapping[str, float] | None

_CELL = ["task", "algorithm", "size"]
_NEEDED = ["task", "algorithm", "goal", "transitions", "low", "high", "smallest", "largest"]
_PAIRED = ["task", "size", "first", "second", "difference", "low", "high", "failed", "pairs"]


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The runs of a benchmark, and statistics on them. Intervals are 95% intervals over the seeds.

    Attributes:
        runs: A DataFrame with a row for each run: task, algorithm, size, seed, value, reference, seconds, and
            error, which is the reason if the run failed. Then come the algorithm's interval (lower, upper), the
            reference's Monte Carlo error, the floor, what the behaviour earns, a selector's regrets, the reason if the
            algorithm declined the task, and the dataset's digest.
        settings: The seed and the libraries' versions; and for each task its version, sizes and measure, and each
            algorithm's hyperparameters and libraries.

    Examples:
        >>> results = ld.leaderboard("sin-evaluation")
        >>> results.paired("evaluate", "mfmc").columns.tolist()
        ['task', 'size', 'first', 'second', 'difference', 'low', 'high', 'failed', 'pairs']
    """

    runs: Any
    settings: dict[str, Any]

    def __post_init__(self) -> None:
        """An algorithm that declines only some of a task's runs has failed those, or it could pick its datasets."""
        runs = self.runs.astype(dict.fromkeys(("error", "declined", "digest"), object))
        declined = runs["declined"].notna()
        picked = declined & ~declined.groupby([runs["task"], runs["algorithm"]]).transform("all")
        runs.loc[picked, "error"] = "declined only some datasets: " + runs.loc[picked, "declined"].astype(str)
        runs.loc[picked, "declined"] = None
        vars(self)["runs"] = runs

    @staticmethod
    def of(runs: Iterable[ledger.Run], settings: dict[str, Any]) -> Results:
        """Results from runs as dicts."""
        return Results(pd.DataFrame(list(runs), columns=list(ledger.COLUMNS)), settings)

    def summary(self) -> Any:
        """A DataFrame with a row for each task, algorithm and size, unless the algorithm declined the task.

        `score` is the task's measure, between `low` and `high`. Estimators also have rmse, bias and coverage; learners
        their interquartile mean (iqm), worst_tenth, the behaviour's score and the share that is worse_than_behaviour;
        selectors regret_at_1 and regret_at_3. A failed run scores -1 where the score has a scale, and else infinitely
        badly.
        """
        return self._summary.copy()

    def needed(self, goal: Goal = None) -> Any:
        """The transitions that each algorithm needs on each task to reach a score, and keep it.

        `goal` is one score, or one for each task's name; by default each task's own, or failing that the
        median score at the middle size. The answer is interpolated between the sizes, infinite if the largest
        falls short, and the smallest if that is already enough.
        """
        goals, lines = self._goals(goal), self._summary.groupby(_CELL[:2], sort=False)
        rows = [{"task": task, "algorithm": name} | scores.headline(own, goals[task]) for (task, name), own in lines]
        return pd.DataFrame(rows, columns=_NEEDED)

    def paired(self, first: str | None = None, second: str | None = None) -> Any:
        """The differences in score, first minus second, on the same datasets; for every pair, unless named."""
        for name in {first, second} - {None, *self.runs["algorithm"]}:
            raise unknown_name("algorithm", str(name), set(self.runs["algorithm"]))
        rows = []
        for (task, size), runs in self._grouped(["task", "size"]):
            by_name = {name: own.set_index("seed") for name, own in runs.groupby("algorithm", sort=False)}
            for a, b in (itertools.permutations if first or second else itertools.combinations)(by_name, 2):
                if first in (None, a) and second in (None, b):
                    found = _difference(by_name[a], by_name[b], self.settings["tasks"][task]["measure"])
                    rows += [(task, size, a, b, *found)] if found else []
        return pd.DataFrame(rows, columns=_PAIRED)

    def aggregate(self, goal: Goal = None) -> Aggregate:
        """Across tasks: the transitions needed, interquartile means, profiles and probabilities of improvement.

        Examples:
            >>> ld.leaderboard().aggregate().needed.columns.tolist()
            ['group', 'algorithm', 'transitions', 'low', 'high', 'reached', 'tasks']
        """
        goals = self._goals(goal)
        if (key := tuple(goals.values())) not in self._aggregates:
            self._aggregates[key] = aggregate(self._scored, self._summary, goals, self.settings["tasks"])
        return copy.deepcopy(self._aggregates[key])

    def plot(self) -> "Figure":
        """Learning curves with their intervals, a panel for each task."""
        return curves.learning_curves(self._summary, self.settings)

    def table(self, style: str = "markdown", goal: Goal = None) -> str:
        """The `tables`, as "markdown" or "latex"."""
        if style not in STYLES:
            raise unknown_name("style", style, STYLES)
        return STYLES[style](self.tables(goal), self._footer)

    def tables(self, goal: Goal = None, intervals: bool = True) -> list[Table]:
        """Where a kind has several tasks, the headline and the tasks by algorithms; then each task's scores by size."""
        across = []
        if self._has_several_of_a_kind:
            across = [*tables.headlines(self.aggregate(goal), intervals)]
            across += tables.overviews(self._summary, self.settings) if intervals else ()
        return [*across, *tables.by_task(self.runs, self._summary, self.needed(goal), self.settings, intervals)]

    def join(self, *others: Results) -> Results:
        """These results with others. Their seed, and each shared task's version, data and truth, must agree."""
        return Results(*joining.joined([(each.runs, each.settings) for each in (self, *others)]))

    def with_leaderboard(self) -> Results:
        """These results, and the leaderboard's other algorithms on the same tasks, sizes and seeds. Nothing is run."""
        settings, stored = ledger.read(LEADERBOARD)
        same = {
            name: task
            for name, task in settings["tasks"].items()
            if _identity(task) == _identity(self.settings["tasks"].get(name, {})) and not self.settings["seed"]
        }
        trials = set(self.runs[["task", "size", "seed"]].itertuples(index=False, name=None))
        own = set(self.runs[["task", "algorithm"]].itertuples(index=False, name=None))
        wanted = (run for run in stored if run["task"] in same and (run["task"], run["size"], run["seed"]) in trials)
        if not (runs := [run for run in wanted if (run["task"], run["algorithm"]) not in own]):
            return self
        theirs = Results.of(runs, settings | {"tasks": same, "versions": {}})
        return Results(*joining.merged([(self.runs, self.settings), (theirs.runs, theirs.settings)]))

    def save(self, path: str | os.PathLike[str], leaderboard: bool = False) -> None:
        """Write the runs, tables and curves into a new folder, for `ld.load_results`."""
        ledger.create(folder := Path(path).expanduser(), self.settings, self.runs.to_dict("records"))
        self.write_report(folder, leaderboard)

    def write_report(self, folder: Path, leaderboard: bool = False) -> None:
        """Write the tables and curves into a folder that holds the runs; those for people with the leaderboard's."""
        frames = {"summary": self._summary, "needed": self.needed(), "paired": self.paired()}
        shown = self.with_leaderboard() if leaderboard else self
        figures = {"curves": shown.plot()}
        if shown is not self:
            frames["paired-with-leaderboard"] = shown.paired()
        if shown._has_several_of_a_kind:
            across = shown.aggregate()
            frames |= {f"aggregate-{name}": getattr(across, name) for name in ("needed", "iqm", "improvement")}
            figures |= {"profiles": across.plot()} if len(across.profiles) else {}
        for name, frame in frames.items():
            with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([frame.columns, *map(ledger.cells_of, frame.itertuples(index=False))])
        made = shown.tables()
        for style, suffix in (("markdown", "md"), ("latex", "tex")):
            (folder / f"table.{suffix}").write_text(STYLES[style](made, shown._footer), "utf-8")
        for (name, figure), suffix in itertools.product(figures.items(), ("png", "pdf")):
            figure.savefig(folder / f"{name}.{suffix}")

    def __repr__(self) -> str:
        failed = int(self.runs["error"].notna().sum())
        return f"Results({len(self.runs):,} runs, {failed:,} failed, on {', '.join(self.settings['tasks'])})"

    @cached_property
    def _aggregates(self) -> dict[tuple[float, ...], Aggregate]:
        """Those made so far, by the tasks' goals. A report asks for the same one several times."""
        return {}

    @cached_property
    def _scored(self) -> Any:
        return self.runs[self.runs["declined"].isna()]

    @cached_property
    def _summary(self) -> Any:
        tasks = self.settings["tasks"]
        rows = [(*key, *scores.cell(runs, tasks[key[0]]["measure"]).values()) for key, runs in self._grouped(_CELL)]
        return pd.DataFrame(rows, columns=[*_CELL, *scores.STATISTICS])

    @property
    def _has_several_of_a_kind(self) -> bool:
        kinds = [self.settings["tasks"][name]["kind"] for name in set(self._summary["task"])]
        return len(set(kinds)) < len(kinds)

    @property
    def _footer(self) -> str:
        return " ".join([*tables.legend(self._summary, intervals=True), tables.provenance(self.settings)])

    def _goals(self, goal: Goal) -> dict[str, float]:
        for name in goal.keys() - self.settings["tasks"].keys() if isinstance(goal, Mapping) else ():
            raise unknown_name("task", name, self.settings["tasks"])
        goals = {}
        for name, cells in self._summary.groupby("task"):
            middle = cells[cells["size"] == np.quantile(cells["size"], 0.5, method="lower")]["score"]
            finite = middle[np.isfinite(middle)]
            typical = float(f"{finite.median():.2g}") if len(finite) else np.nan
            choices = goal.get(name) if isinstance(goal, Mapping) else goal, self.settings["tasks"][name]["goal"]
            goals[name] = next((choice for choice in choices if choice is not None), typical)
        return goals

    def _grouped(self, keys: list[str]) -> Iterator[tuple[tuple[Any, ...], Any]]:
        """The scored runs by some columns: names in the order that they came, and sizes and seeds rising."""
        runs = self._scored
        ranks = [runs[key] if key == "size" else pd.Series(pd.factorize(runs[key])[0], runs.index) for key in keys]
        for _, some in runs.groupby(ranks):
            yield tuple(some[key].iloc[0] for key in keys), some.sort_values("seed", kind="stable")


def _identity(task: Mapping[str, Any]) -> tuple[Any, ...]:
    """What the leaderboard's task must share with one of its name. Rows may differ by a library's version."""
    return task.get("version"), task.get("kind"), task.get("shipped", False)


def _difference(first: Any, second: Any, measure: str) -> tuple[float, ...] | None:
    """Over the seeds that both have, unless their datasets are known to differ."""
    first, second = first.align(second, join="inner", axis=0)
    alike = (first["digest"] == second["digest"]) | first["digest"].isna() | second["digest"].isna()
    if not alike.any():
        return None
    sides = first[alike], second[alike]
    failed = sum(int(side["value"].isna().sum()) for side in sides)
    return (
        *scores.difference(scores.terms(sides[0], measure), scores.terms(sides[1], measure), measure),
        failed,
        alike.sum(),
    )
