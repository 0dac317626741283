"""What a benchmark found."""

import csv
import itertools
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lowdata_gym.benchmarking import curves, ledger, scores, tables
from lowdata_gym.core import LowDataError
from lowdata_gym.core.errors import unknown_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The runs of a benchmark, and statistics on them. Intervals are 95% bootstrap intervals over the seeds.

    Attributes:
        runs: A DataFrame with a row for each run: task, algorithm, size, seed, value, reference, seconds, and
            error, which is the reason if the run failed. Then come the algorithm's interval (lower, upper),
            the reference's Monte Carlo error, and the floor of a normalised score.
        settings: The seed, the libraries' versions, and each task's version, sizes and measure.
    """

    runs: Any
    settings: dict[str, Any]

    @staticmethod
    def of(runs: Iterable[ledger.Run], settings: dict[str, Any]) -> "Results":
        """Results from runs as dicts."""
        return Results(pd.DataFrame(list(runs), columns=list(ledger.COLUMNS)), settings)

    def summary(self) -> Any:
        """A DataFrame with a row for each task, algorithm and size.

        `score` is the task's measure, between `low` and `high`. Estimators also have rmse, bias and coverage;
        normalised scores have their interquartile mean (iqm) and worst_tenth. A failed run is counted in
        `failed`, and scores as the worst of its row, and no better than the floor.
        """
        return self._by(["task", "algorithm", "size"], lambda task, runs: [scores.cell(runs, task["measure"])])

    def needed(self, goal: float | Mapping[str, float] | None = None) -> Any:
        """The headline: the transitions that each algorithm needs to reach a score, and keep it.

        `goal` is one score, or one for each task's name; by default each task's own, or failing that the
        median score at the middle size. The answer is interpolated between the sizes, infinite if the largest
        falls short, and the smallest if that is already enough.
        """
        summary = self.summary()

        def headline(task: Mapping[str, Any], runs: Any) -> list[dict[str, Any]]:
            name = runs["task"].iloc[0]
            wanted = goal.get(name) if isinstance(goal, Mapping) else goal
            cells = summary[summary["task"] == name]
            middle = cells[cells["size"] == np.quantile(cells["size"], 0.5, method="lower")]["score"].median()
            return [
                scores.headline(
                    runs, task, next(g for g in (wanted, task["goal"], float(f"{middle:.2g}")) if g is not None)
                )
            ]

        return self._by(["task", "algorithm"], headline)

    def paired(self, first: str | None = None, second: str | None = None) -> Any:
        """The differences in score, first minus second, on the same datasets; for every pair, unless named."""
        for name in {first, second} - {None, *self.runs["algorithm"]}:
            raise unknown_name("algorithm", str(name), set(self.runs["algorithm"]))

        def differences(task: Mapping[str, Any], runs: Any) -> Iterable[dict[str, Any]]:
            by_name = {name: some.set_index("seed") for name, some in runs.groupby("algorithm", sort=False)}
            for a, b in (itertools.permutations if first or second else itertools.combinations)(by_name, 2):
                shared = by_name[a].index.intersection(by_name[b].index)
                if first in (None, a) and second in (None, b) and len(shared):
                    sides = np.array([scores.terms(by_name[name].loc[shared], task["measure"]) for name in (a, b)])
                    with np.errstate(invalid="ignore"):
                        draws = np.subtract(*scores.score(sides[:, scores.resampled(len(shared))], task["measure"]))
                        difference = np.subtract(*scores.score(sides, task["measure"]))
                    low, high = scores.interval(draws, len(shared))
                    failed = sum(int(by_name[name].loc[shared, "value"].isna().sum()) for name in (a, b))
                    yield {
                        "first": a,
                        "second": b,
                        "difference": difference,
                        "low": low,
                        "high": high,
                        "failed": failed,
                    }

        return self._by(["task", "size"], differences)

    def plot(self) -> "Figure":
        """Learning curves with their intervals, a panel for each task."""
        return curves.learning_curves(self.summary(), self.settings)

    def table(self, style: str = "markdown", goal: float | None = None) -> str:
        """Score against size for each task, with the headline, as "markdown" or "latex"."""
        if style not in tables.STYLES:
            raise unknown_name("style", style, tables.STYLES)
        return tables.STYLES[style](self.tables(goal), tables.provenance(self.settings))

    def tables(self, goal: float | None = None, intervals: bool = True) -> list[tables.Table]:
        """The titles and cells behind `table`."""
        return tables.tables_of(self.runs, self.summary(), self.needed(goal), self.settings, intervals)

    def join(self, *others: "Results") -> "Results":
        """These results with others. Their seed, and each shared task's version and truth, must agree."""
        everyone = (self, *others)
        runs = pd.concat([results.runs for results in everyone], ignore_index=True)
        if len({results.settings["seed"] for results in everyone}) > 1:
            raise LowDataError("The results have different seeds, so their algorithms saw different datasets.")
        tasks: dict[str, Any] = {}
        for name, task in (pair for results in everyone for pair in results.settings["tasks"].items()):
            known, truths = tasks.setdefault(name, task), runs["reference"][runs["task"] == name]
            if known["version"] != task["version"] or not np.allclose(truths, truths.iloc[:1], rtol=1e-6):
                raise LowDataError(f"The results are for different versions of the task {name}.")
            for algorithm in known["algorithms"].keys() & task["algorithms"].keys():
                if known["algorithms"][algorithm] != task["algorithms"][algorithm]:
                    raise LowDataError(f"The results have different algorithms called {algorithm!r}; rename one.")
            tasks[name] = known | {
                "sizes": sorted({*known["sizes"], *task["sizes"]}),
                "seeds": max(known["seeds"], task["seeds"]),
                "algorithms": known["algorithms"] | task["algorithms"],
            }
        versions = {
            name: " and ".join(dict.fromkeys(r.settings["versions"][name] for r in everyone))
            for name in self.settings["versions"]
        }
        runs = runs.drop_duplicates(list(ledger.KEY), ignore_index=True)
        return Results(runs, self.settings | {"tasks": tasks, "versions": versions})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the runs, tables and curves into a new folder, for `ld.load_results`."""
        ledger.create(Path(path), self.settings, self.runs.to_dict("records"))
        self.write_report(Path(path))

    def write_report(self, folder: Path) -> None:
        """Write the tables and curves into a folder that holds the runs."""
        for name, frame in (("summary", self.summary()), ("needed", self.needed()), ("paired", self.paired())):
            with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows([frame.columns, *map(ledger.cells_of, frame.itertuples(index=False))])
        shown, figure = self.tables(), self.plot()
        for style, suffix in (("markdown", "md"), ("latex", "tex")):
            (folder / f"table.{suffix}").write_text(
                tables.STYLES[style](shown, tables.provenance(self.settings)), "utf-8"
            )
        for suffix in ("png", "pdf"):
            figure.savefig(folder / f"curves.{suffix}")

    def __repr__(self) -> str:
        failed = int(self.runs["error"].notna().sum())
        return f"Results({len(self.runs):,} runs, {failed:,} failed, on {', '.join(self.settings['tasks'])})"

    def _by(self, keys: list[str], rows_of: Any) -> Any:
        """The rows that `rows_of(task's settings, runs)` gives for each group, with names in the order they came."""
        ranks = [
            self.runs[key] if key == "size" else pd.Series(pd.factorize(self.runs[key])[0], self.runs.index)
            for key in keys
        ]
        groups = (runs.sort_values("seed", kind="stable") for _, runs in self.runs.groupby(ranks))
        return pd.DataFrame(
            [
                runs[keys].iloc[0].to_dict() | row
                for runs in groups
                for row in rows_of(self.settings["tasks"][runs["task"].iloc[0]], runs)
            ]
        )


def load_results(*paths: str | os.PathLike[str]) -> Results:
    """The results saved in one or more folders, joined."""
    loaded = [Results.of(*ledger.read(Path(path).expanduser())[::-1]) for path in paths]
    if not sum(len(results.runs) for results in loaded):
        raise LowDataError("There are no runs to load; name the folder of a benchmark that has finished some.")
    return loaded[0].join(*loaded[1:])
