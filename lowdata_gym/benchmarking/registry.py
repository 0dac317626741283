"""Tasks and algorithms by name, and which algorithm fits which task."""

import functools
from collections.abc import Callable, Iterable, Mapping
from importlib.metadata import entry_points
from typing import Any

from lowdata_gym.benchmarking.code import load_code
from lowdata_gym.benchmarking.roles import SIGNATURES, as_function, fits, roles_of
from lowdata_gym.benchmarking.task import Task
from lowdata_gym.core import LowDataError
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.signatures import signature_of

CORE = (
    "sin-system-random-control",
    "pendulum-random-control",
    "cartpole-control",
    "tumour-growth-random-control",
    "wet-chicken-medium-control",
    "sepsis-mixed-control",
    "mobile-health-medium-control",
    "mountain-car-expert-control",
    "sin-system-medium-evaluation",
    "sepsis-medium-evaluation",
    "mobile-health-random-evaluation",
    "wet-chicken-mixed-selection",
    "two-stage-trial-medium-selection",
)
"""The suite that "core" names, and that the leaderboard ranks."""
ONE_OF_EACH_KIND = (
    "sin-evaluation",
    "sin-risk",
    "sin-control",
    "two-stage-trial-medium-selection",
    "bandit-regret",
    "toy-sampling",
)
type Algorithm = str | Callable[..., Any]
type Tasks = str | Task | Iterable[str | Task]

Algorithms = dict[str, Callable[..., Any]]


@functools.cache
def known_tasks() -> dict[str, Task]:
    """Every installed task. An entry point of the group `lowdata_gym.tasks` names a task or a list of them."""
    loaded = [entry.load() for entry in entry_points(group="lowdata_gym.tasks")]
    return {task.name: task for found in loaded for task in ([found] if isinstance(found, Task) else found)}


def known_algorithms() -> dict[str, Any]:
    """The entry points of the group `lowdata_gym.algorithms`, not yet loaded."""
    return {entry.name: entry for entry in entry_points(group="lowdata_gym.algorithms")}


def task(name: str) -> Task:
    """One of the tasks that `lowdata list tasks` shows.

    Args:
        name: Such as "wet-chicken-medium-control".

    Examples:
        >>> task = ld.task("pendulum-medium-control")
        >>> task.problem.horizon, len(task.dataset(size=400, seed=0))
        (200, 400)
    """
    if not isinstance(name, str) or name not in known_tasks():
        raise unknown_name("task", str(name), known_tasks())
    return known_tasks()[name]


def as_tasks(given: Any) -> list[Task]:
    """Tasks from a task, a name, "core" or `file.py:name`, or a list of those."""
    listed = _listed(given)
    expanded = [name for each in listed for name in (CORE if each == "core" else [each])]
    tasks = []
    for each in dict.fromkeys(expanded) if "core" in listed else expanded:
        if isinstance(each, str):
            each = load_code(each) if ":" in each else task(each)
        if not isinstance(each, Task):
            raise LowDataError(f"{each!r} is not a task; give a name from `lowdata list`, or an ld.EvaluationTask.")
        tasks.append(each)
    _require_distinct("tasks", [each.name for each in tasks])
    return tasks


def as_algorithms(given: Any) -> Algorithms:
    """Named functions from a dict, a list or one of: a function, a baseline's name or `file.py:function`."""
    if isinstance(given, Mapping):
        pairs = [(str(name), algorithm) for name, algorithm in given.items()]
    else:
        pairs = [(each if isinstance(each, str) else _name_of(each), each) for each in _listed(given)]
    _require_distinct("algorithms", [name for name, _ in pairs])
    return {name: _algorithm(name, algorithm) for name, algorithm in pairs}


def _listed(given: Any) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _name_of(algorithm: Any) -> str:
    return str(getattr(algorithm, "__name__", "algorithm"))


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
    return as_function(given)


def pairings(tasks: Any, algorithms: Any) -> list[tuple[Task, Algorithms]]:
    """Each task with the algorithms that fit it. With no tasks, one for each of the algorithms' roles.

    Of "core", those that no algorithm fits are left out.
    """
    chosen = as_tasks(ONE_OF_EACH_KIND if tasks is None else tasks)
    if algorithms is None:
        return [(each, as_algorithms(each.baselines)) for each in chosen]
    named = as_algorithms(algorithms)
    roles = {name: roles_of(algorithm) for name, algorithm in named.items()}
    if tasks is None:  # the first task of a role, since an estimator need not give the returns that risk takes
        first = {each.kind.role: each for each in reversed(chosen)}
        chosen = [each for each in chosen if first[each.kind.role] is each]
        paired = [(each, {n: named[n] for n in named if roles[n][:1] == (each.kind.role,)}) for each in chosen]
    else:
        paired = [(each, {n: named[n] for n in named if fits(roles[n], each.kind.role)}) for each in chosen]
    for name in named.keys() - {name for _, fitting in paired for name in fitting}:
        wanted = "; ".join(dict.fromkeys(_wanted(each) for each in chosen))
        raise LowDataError(f"{name} takes {_plain(named[name])}, which fits none of the tasks: {wanted}.")
    for each, fitting in paired:
        if not fitting and tasks is not None and not (each.name in CORE and "core" in _listed(tasks)):
            raise LowDataError(f"No algorithm fits the task {each.name}: {_wanted(each)}.")
    return [(each, fitting) for each, fitting in paired if fitting]


def _wanted(task: Task) -> str:
    role = task.kind.role
    return f"{'an' if role[0] == 'e' else 'a'} {role} takes {SIGNATURES[role]}"


def _plain(algorithm: Callable[..., Any]) -> str:
    return f"({', '.join(signature_of(algorithm).parameters)})"


def _require_distinct(what: str, names: list[str]) -> None:
    if not names:
        raise LowDataError(f"The list of {what} is empty; name some, or leave it out for the defaults.")
    if twice := {name for name in names if names.count(name) > 1}:
        raise LowDataError(f"Two {what} are called {twice.pop()!r}; give each a name of its own.")
