"""`lowdata benchmark`."""

from pathlib import Path
from typing import Any

import click

import lowdata_gym as ld
from lowdata_gym.cli import options
from lowdata_gym.cli.report import goal_option, leaderboard_option, print_results, wants_leaderboard


@click.command("benchmark")
@click.argument("tasks", nargs=-1)
@click.option("-a", "--algorithm", "algorithms", multiple=True, help="A baseline or FILE.py:FUNCTION; repeatable.")
@options.sizes_option
@click.option("--seeds", type=int, help="The datasets of each size.")
@click.option("--env", "env_id", metavar="ID", help="Make a task of this Gymnasium environment.")
@click.option("--data", metavar="FILE", help="Make a task that draws its samples from this dataset.")
@click.option("--policy", metavar="FILE.py:FUNCTION", help="Its policy to evaluate; without one, it is a control task.")
@click.option("--behaviour", metavar="FILE.py:FUNCTION", help="Its policy that records data.  [default: random]")
@click.option("--horizon", type=int, help="Its horizon.")
@click.option("--reference", type=float, help="Its policy's true value, or its best known return.")
@goal_option
@leaderboard_option
@click.option("-j", "--jobs", type=int, help="The number of workers.  [default: all cores]")
@click.option("--time-limit", type=float, metavar="SECONDS", help="The longest that one run may take.")
@click.option("-o", "--out", metavar="FOLDER", help="A new folder for the results.  [default: lowdata-benchmark-N]")
@click.option("--resume", is_flag=True, help="Continue the benchmark in --out, or in the latest default folder.")
@options.seed_option
@options.json_option
def command(
    tasks: tuple[str, ...],
    algorithms: tuple[str, ...],
    sizes: list[int] | None,
    goal: float | None,
    leaderboard: bool | None,
    out: str | None,
    as_json: bool,
    **stated: Any,
) -> None:
    """Score algorithms against the truth, as the data shrinks.

    With no arguments, it runs the baselines on one task of each kind. The task "core" is the suite that the
    leaderboard ranks. `lowdata list` shows all tasks and algorithms.
    """
    own = _own_task(*(stated.pop(name) for name in ("env_id", "data", "policy", "behaviour", "horizon", "reference")))
    folder = Path(out) if out else _default_folder(stated["resume"])
    shown = wants_leaderboard(leaderboard, algorithms)
    chosen = [*tasks, *own] or None
    results = ld.benchmark(algorithms or None, chosen, sizes, path=folder, leaderboard=shown, progress=True, **stated)
    print_results(results, goal, shown, as_json, folder)
    if results.runs["error"].notna().all():
        raise ld.LowDataError(f"Every run failed; first: {results.runs['error'].iloc[0]}")


def _own_task(
    env_id: str | None,
    data: str | None,
    policy: str | None,
    behaviour: str | None,
    horizon: int | None,
    reference: float | None,
) -> list[Any]:
    if env_id is None and data is None:
        if any(value is not None for value in (policy, behaviour, horizon, reference)):
            raise ld.LowDataError(
                "--policy, --behaviour, --horizon and --reference describe a task made with --env or --data."
            )
        return []
    name, logging = Path(data).stem if data else str(env_id), ld.load_code(behaviour) if behaviour else None
    if policy is None:
        return [ld.ControlTask(name, env_id, logging, best=reference, data=data, horizon=horizon)]
    return [
        ld.EvaluationTask(name, env_id, ld.load_code(policy), logging, reference=reference, data=data, horizon=horizon)
    ]


def _default_folder(latest: bool) -> Path:
    taken = [int(n) for path in Path().glob("lowdata-benchmark-*") if (n := path.name.rpartition("-")[2]).isdecimal()]
    return Path(f"lowdata-benchmark-{max(taken, default=0) + (not latest)}")
