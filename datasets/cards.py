"""Write the cards in `docs/tasks.md` from the tasks themselves: `python datasets/cards.py`."""

from pathlib import Path

import lowdata_gym as ld
from lowdata_gym.benchmarking.recipes import Drawn, Named, Recorded
from lowdata_gym.benchmarking.registry import CORE, known_tasks
from lowdata_gym.benchmarking.reports.tables import number

PAGE = Path(__file__).parents[1] / "docs" / "tasks.md"
MARK = "<!-- datasets/cards.py writes the rest. -->\n"
HEADER = "| Task | Version | Data | Asked | Sizes | Goal |\n|---|---|---|---|---|---|\n"


def data(task):
    recipe = task.recipe
    if isinstance(recipe, Named):
        return f"{recipe.recipe}, which earns {number(recipe.earned(task.domain))}"
    if isinstance(recipe, Drawn):
        return f"drawn from `{recipe.source}`"
    if isinstance(recipe, Recorded):
        return "episodes"
    return "none" if recipe is None else f"`{recipe.name}`" if hasattr(recipe, "name") else "uniform rows"


def asked(task):
    if not isinstance(task.recipe, Named):
        return task.about
    if task.kind.name == "control":
        reference = task.reference()
        score = (reference.behaviour - reference.floor) / (reference.value - reference.floor)
        return f"a policy; the behaviour scores {max(score, -1):z.2f}"
    if task.kind.name == "evaluation":
        return f"the value of {task.about}, {number(task.reference().value)}"
    return f"{task.about}, worth {number(min(task.kind.values))} to {number(max(task.kind.values))}"


def row(task):
    name = f"**`{task.name}`**" if task.name in CORE else f"`{task.name}`"
    sizes = "; ".join(f"{size:,}" for size in task.sizes)
    return f"| {name} | {task.version} | {data(task)} | {asked(task)} | {sizes} | {task.goal:,g} |\n"


def scale(task):
    """A sentence on what a task's score is measured against."""
    reference, problem = task.reference(), task.problem
    said = f"{problem.horizon} steps, γ = {problem.discount:g}."
    if task.kind.name == "control":
        episodes = task.kind.episodes
        said += f" A return of {number(reference.floor)} scores 0, and {number(reference.value)} scores 1."
        said += f" A learnt policy plays {episodes:,} episode{'s' if episodes > 1 else ''}."
    elif reference.measure == "rmse" and not isinstance(task.recipe, Named):
        said += f" The truth is {reference.value:.4g}."
    return said


def page():
    by_domain, parts = {}, []
    for task in known_tasks().values():
        by_domain.setdefault(task.recipe.domain if isinstance(task.recipe, Named) else None, []).append(task)
    classics = sorted(by_domain.pop(None), key=lambda task: task.kind.name)
    for name, tasks in by_domain.items():
        domain = ld.domain(name)
        said = f"`{domain.env_id}`: {domain.about}.\n{scale(tasks[0])}"
        parts.append(f"### {name}\n\n{said}\n\n{HEADER}{''.join(map(row, tasks))}")
    scales = "".join(
        f"- `{task.name}`: {scale(task)}\n" for task in classics if task.kind.role in ("estimator", "learner")
    )
    parts.append(f"### The classic set-ups\n\n{HEADER}{''.join(map(row, classics))}\n{scales}")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(f"{PAGE.read_text('utf-8').partition(MARK)[0]}{MARK}\n{page()}", "utf-8")
