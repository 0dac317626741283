"""Run every baseline on every task, and write `docs/leaderboard.md`. It needs the extra `d3rlpy`."""

from pathlib import Path

import lowdata_gym as ld
from lowdata_gym.benchmarking.registry import known_tasks

SEEDS, NEURAL_SEEDS = 3, 2
MORE = {"sin-evaluation": ["fqi-pe"], "toy-sampling": ["minmax"]}
NEURAL = {"sin-evaluation": ["d3rlpy-fqe"], "cartpole-control": ["d3rlpy-cql", "d3rlpy-dqn", "d3rlpy-bc"]}
DOCS = Path(__file__).parents[1] / "docs"
INTRODUCTION = f"""# Leaderboard

`python perf/leaderboard.py` makes this page, on two cores. It runs at most {SEEDS} seeds, and {NEURAL_SEEDS} for
d3rlpy, so the intervals are rough; a task's own default is what to cite. d3rlpy's learners take 3,000 gradient
steps and its FQE 10,000, untuned.

![Learning curves](leaderboard.png)

"""

if __name__ == "__main__":
    tasks = sorted(known_tasks().values(), key=lambda task: task.kind)
    parts = [
        ld.benchmark([*task.baselines, *MORE.get(task.name, [])], task, seeds=min(task.seeds, SEEDS), progress=True)
        for task in tasks
    ]
    parts += [ld.benchmark(names, task, seeds=NEURAL_SEEDS, progress=True) for task, names in NEURAL.items()]
    results = parts[0].join(*parts[1:])
    (DOCS / "leaderboard.md").write_text(INTRODUCTION + results.table(), "utf-8")
    results.plot().savefig(DOCS / "leaderboard.png", dpi=80)
