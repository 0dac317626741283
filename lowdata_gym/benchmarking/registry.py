"""Tasks and algorithms by name, and which algorithm fits which task."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import entry_points
from typing import Any

from lowdata_gym.benchmarking.code import load_code
from lowdata_gym.benchmarking.tasks.task import Task
from lowdata_gym.core import LowDataError
from lowdata_gym.core.errors import unknown_name

ONE_OF_EACH_KIND = ("sin-evaluation", "sin-risk", "sin-control", "bandit-regret", "toy-sampling")
SIGNATURES = {
    "estimator": "(data, problem, policy, rng)",
    "learner": "(data, problem, rng)",
    "sampler": "(data, problem, rng)",
    "strategy": "(arms, rng)",
}


def known_tasks() -> dict[str, Task]:
    """Every installed task. An entry point of the group `lowdata_gym.tasks` names a task or a list of them."""
    loaded = [entry.load() for entry in entry_points(group="lowdata_gym.tasks")]
    return {task.name: task for found in loaded for task in ([found] if isinstance(found, Task) else found)}


def known_algorithms() -> dict[str, Any]:
    """The entry points of the group `lowdata_gym.algorithms`, not yet loaded."""
    return {entry.name: entry for entry in entry_points(group="lowdata_gym.algorithms")}


def as_tasks(given: Any) -> list[Task]:
    """Tasks from a task, a name or `file.py:name`, or a list of those."""
    tasks = []
    for task in [given] if isinstance(given, str | Task) else given:
        if isinstance(task, str):
            if ":" not in task and task not in known_tasks():
                raise unknown_name("task", task, known_tasks())
            task = load_code(task) if ":" in task else known_tasks()[task]
        if not isinstance(task, Task):
            raise LowDataError(f"{task!r} is not a task; give a name from `lowdata list`, or an ld.EvaluationTask.")
        tasks.append(task)
    _require_distinct("tasks", [task.name for task in tasks])
    return tasks


def as_algorithms(given: Any) -> dict[str, Callable[..., Any]]:
    """Named functions from a dict, a list or one of: a function, a baseline's name or `file.py:function`."""
    if isinstance(given, Mapping):
        pairs = [(str(name), algorithm) for name, algorithm in given.items()]
    else:
        listed = list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        pairs = [(item if isinstance(item, str) else getattr(item, "__name__", "algorithm"), item) for item in listed]
    _require_distinct("algorithms", [name for name, _ in pairs])
    return {name: _algorithm(name, algorithm) for name, algorithm in pairs}


def _algorithm(name: str, given: Any) -> Callable[..., Any]:
    if isinstance(given, str) and ":" in given:
        given = load_code(given)
    elif isinstance(given, str):
        entry = known_algorithms().get(given) or known_algorithms().get(given.replace("_", "-").lower())
        if entry is None:
            raise unknown_name("algorithm", given, [*known_algorithms(), "file.py:function"])
        given = entry.load()
    if not callable(given):
        raise LowDataError(f"The algorithm {name!r} is {given!r}, which cannot be called.")
    return given  # type: ignore[no-any-return]


def roles_of(algorithm: Callable[..., Any]) -> tuple[str, ...]:
    """What an algorithm can be, by its attribute `role` or else by the arguments that it needs."""
    if hasattr(algorithm, "role"):
        return (algorithm.role,)
    parameters = inspect.signature(algorithm).parameters
    if "arms" in parameters:
        return ("strategy",)
    if any(p.kind is p.VAR_POSITIONAL for p in parameters.values()):
        return tuple(SIGNATURES)
    needed = [p for p in parameters.values() if p.name != "rng" and (p.default is p.empty or p.name == "policy")]
    needed = [p for p in needed if p.kind is not p.VAR_KEYWORD]
    return {0: ("strategy",) * (len(parameters) > 0), 2: ("learner", "sampler"), 3: ("estimator",)}.get(len(needed), ())


def pairings(tasks: Any, algorithms: Any) -> list[tuple[Task, dict[str, Callable[..., Any]]]]:
    """Each task with the algorithms that fit it. With no tasks, one of each kind that some algorithm fits."""
    chosen = as_tasks(ONE_OF_EACH_KIND if tasks is None else tasks)
    if algorithms is None:
        return [(task, as_algorithms(task.baselines)) for task in chosen]
    named = as_algorithms(algorithms)
    roles = {name: roles_of(algorithm)[: 1 if tasks is None else None] for name, algorithm in named.items()}
    paired = [(task, {name: named[name] for name in named if task.role in roles[name]}) for task in chosen]
    for name in named.keys() - {name for _, fitting in paired for name in fitting}:
        wanted = dict.fromkeys(
            f"{'an' if task.role[0] == 'e' else 'a'} {task.role} takes {SIGNATURES[task.role]}" for task in chosen
        )
        raise LowDataError(f"{name} takes {_plain(named[name])}, which fits none of the tasks: {'; '.join(wanted)}.")
    if tasks is None:  # only the first task of a role, since an estimator need not give the returns that risk takes
        return list({task.role: (task, fitting) for task, fitting in reversed(paired) if fitting}.values())[::-1]
    for task in (task for task, fitting in paired if not fitting):
        raise LowDataError(f"No algorithm fits the task {task.name}, whose {task.role} takes {SIGNATURES[task.role]}.")
    return paired


def _plain(algorithm: Callable[..., Any]) -> str:
    return f"({', '.join(inspect.signature(algorithm).parameters)})"


def _require_distinct(what: str, names: list[str]) -> None:
    if not names:
        raise LowDataError(f"The list of {what} is empty; name some, or leave it out for the defaults.")
    if twice := {name for name in names if names.count(name) > 1}:
        raise LowDataError(f"Two {what} are called {twice.pop()!r}; give each a name of its own.")
