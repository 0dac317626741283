"""Run the leaderboard: `python perf/leaderboard.py FOLDER [baselines | d3rlpy | publish | ALGORITHM]…`.

By default it does the three stages; an algorithm's name runs that baseline alone. Runs are kept in FOLDER as they
end, so it can be stopped and started again. `publish` puts them into the package, in place of the same algorithms'
earlier runs, and writes `docs/leaderboard.md`. The stage `d3rlpy` needs that extra.
"""

import itertools
import shutil
import sys
from functools import partial
from pathlib import Path

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.benchmarking.registry import CORE, ONE_OF_EACH_KIND
from lowdata_gym.benchmarking.reports import ledger
from lowdata_gym.benchmarking.reports.results import LEADERBOARD

SEEDS, NEURAL_SEEDS = 20, 10
BASELINES = {
    "control": [
        *("learn", "behaviour-cloning", "spibb", "lower-spibb", "soft-spibb", "lower-soft-spibb", "ramdp"),
        *("fqi", "fqi-knn", "linear-fqi", "constant-action"),
    ],
    "evaluation": [
        *("evaluate", "fqi-pe", "knn-fqi-pe", "mfmc", "importance-sampling", "doubly-robust"),
        *("linear-fqi-pe", "mean-reward"),
    ],
    "selection": ["choose-policy", "knn-fqi-pe", "importance-sampling", "linear-fqi-pe", "mean-reward"],
}
NEURAL_TASKS = (
    "cartpole-control",
    "wet-chicken-medium-control",
    "sepsis-mixed-control",
    "mobile-health-medium-control",
)
STEPS, HIDDEN_UNITS, LEARNING_RATE = 2000, [64, 64], 3e-3
GRIDS = {
    "DQN": {"learning_rate": (1e-3, 3e-3), "target_update_interval": (100, 200)},
    "CQL": {"alpha": (0.1, 1.0), "target_update_interval": (100, 200)},
}
TUNING = {"seeds": 2, "seed": 1}  # datasets that are not scored
PAGE = Path(__file__).parents[1] / "docs" / "leaderboard.md"
MARK = "<!-- perf/leaderboard.py writes the rest. -->\n"


def run(folder, algorithms, task, **settings):
    return ld.benchmark(algorithms, task, path=folder, resume=folder.exists(), progress=True, **settings)


def baselines(folder, only=None):
    for task in map(ld.task, dict.fromkeys([*CORE, *ONE_OF_EACH_KIND])):
        for name in BASELINES.get(task.kind.name, task.baselines):
            if only in (None, name):
                run(folder / "scored" / f"{task.name}-{name}", name, task, seeds=SEEDS)


def settings_of(name):
    from d3rlpy.models import VectorEncoderFactory

    fixed = {"encoder_factory": VectorEncoderFactory(HIDDEN_UNITS), "learning_rate": LEARNING_RATE}
    grid = [dict(zip(GRIDS[name], values, strict=True)) for values in itertools.product(*GRIDS[name].values())]
    return {str(setting): lb.d3rlpy_learner(name, STEPS, **fixed | setting) for setting in grid}


def d3rlpy(folder):
    for task, name in itertools.product(map(ld.task, NEURAL_TASKS), GRIDS):
        tried = settings_of(name)
        tuning = run(folder / "tuning" / f"{task.name}-{name}", tried, task, sizes=task.sizes[1:2], **TUNING)
        best = tuning.runs.groupby("algorithm", sort=False)["value"].mean().idxmax()
        chosen = {f"d3rlpy-{name.lower()}-tuned": tried[best]}
        run(folder / "scored" / f"{task.name}-{name}", chosen, task, seeds=NEURAL_SEEDS)


def without(shipped, fresh):
    """The shipped results, less those that have been run again or are of another version of their task."""
    tasks = shipped.settings["tasks"]
    for name, task in fresh.settings["tasks"].items():
        if name in tasks and any(task[key] != tasks[name][key] for key in ("version", "data", "goal")):
            del tasks[name]
        for algorithm, key in itertools.product(task["algorithms"], ("algorithms", "hyperparameters", "libraries")):
            tasks.get(name, {}).get(key, {}).pop(algorithm, None)
    runs = shipped.runs.to_dict("records")
    kept = [run for run in runs if run["algorithm"] in tasks.get(run["task"], {}).get("algorithms", ())]
    return ld.Results.of(kept, shipped.settings)


def publish(folder):
    fresh = ld.load_results(*sorted(folder.glob("scored/*")))
    results = fresh.join(without(ld.leaderboard(), fresh))
    order = [*CORE, *ONE_OF_EACH_KIND, *itertools.chain(*BASELINES.values()), *results.runs["algorithm"]]
    runs = results.runs.sort_values(["task", "algorithm"], key=lambda names: names.map(order.index), kind="stable")
    shutil.rmtree(LEADERBOARD, ignore_errors=True)
    ledger.create(LEADERBOARD, results.settings, runs.round({"seconds": 3}).to_dict("records"))
    core = ld.leaderboard("core")
    introduction = PAGE.read_text("utf-8").partition(MARK)[0]
    PAGE.write_text(f"{introduction}{MARK}\n{core.table()}", "utf-8")
    core.plot().savefig(PAGE.with_name("leaderboard.png"), dpi=90)
    core.aggregate().plot().savefig(PAGE.with_name("profiles.png"), dpi=90)


if __name__ == "__main__":
    stages = {"baselines": baselines, "d3rlpy": d3rlpy, "publish": publish}
    for stage in sys.argv[2:] or stages:
        stages.get(stage, partial(baselines, only=stage))(Path(sys.argv[1]))
