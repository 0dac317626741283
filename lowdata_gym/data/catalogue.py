"""The named datasets: those that `lowdata_datasets/catalogue.toml` lists, and every domain's recipes."""

import functools
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

from lowdata_gym.core import Transitions
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.data.domains import (
    FOLDER,
    RECIPES,
    USUAL_SIZE,
    Domain,
    about_recipe,
    dataset_name,
    domains,
    references,
)
from lowdata_gym.data.sampling import sample, sample_at

_RECIPE_NAME = re.compile(r"([a-z-]+)/([a-z]+)(?:-(\d{1,18}))?(?:-seed(\d{1,18}))?-v0")


@dataclass(frozen=True)
class Entry:
    """One dataset: how it is made, and the true values of its system.

    Attributes:
        name: Its versioned name.
        about: A line on what it holds.
        env: The id of its environment.
        rows: Its length.
        arguments: The arguments of `gym.make`.
        design: A design of `ld.sample`; or "points", taken from the function `code`; or "episodes", recorded
            under the policy `code`, or at random if there is none.
        seed: Its seed. A dataset with one ships as a file, so that it cannot drift with NumPy.
        references: True values, by name.
    """

    name: str
    about: str
    env: str
    rows: int
    design: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    code: str | None = None
    seed: int | None = None
    references: Mapping[str, float] = field(default_factory=dict)

    @property
    def file(self) -> Path | None:
        """Where it ships, or None if it is built on demand."""
        return None if self.seed is None else FOLDER / f"{self.name}.h5"

    @property
    def system(self) -> str:
        """The first part of its name."""
        return self.name.partition("/")[0]

    @property
    def behaviour_earns(self) -> float | None:
        """The expected return of one of its episodes, if that is known."""
        if self.design != "episodes" or self.system not in domains():
            return None
        stated = references()[self.name]["behaviour"] if self.code else references()[self.system]["random"]
        return float(stated["value"])

    def policy(self) -> Any:
        """What `code` names, or None."""
        return self.code and load_env_creator(f"lowdata_gym.systems.{self.code}")

    def build(self) -> Transitions:
        """Follow the recipe."""
        from lowdata_gym.data.recording.record import record

        env, code = gym.make(self.env, **self.arguments), self.policy()
        if self.design == "episodes":
            data = record(env, self.rows, code, self.seed)
        elif self.design == "points":
            states, actions = code()
            data = sample_at(env, states, actions, self.seed)
        else:
            data = sample(env, self.rows, self.design, self.seed)
        recipe = {"rows": self.rows, "design": self.design, "code": self.code}
        described = {"name": self.name, "about": self.about, "recipe": recipe, "references": dict(self.references)}
        return data.replace(metadata=data.metadata | described)


@dataclass(frozen=True)
class Recipe:
    """A domain's dataset, which is made on demand."""

    domain: Domain
    recipe: str
    rows: int = USUAL_SIZE
    seed: int = 0
    file = None

    @property
    def name(self) -> str:
        return dataset_name(self.domain.name, self.recipe, self.rows, self.seed)

    @property
    def system(self) -> str:
        return self.domain.name

    @property
    def about(self) -> str:
        return about_recipe(self.domain, self.recipe)

    @property
    def behaviour_earns(self) -> float:
        return self.domain.earned(self.recipe)

    def build(self) -> Transitions:
        return self.domain.dataset(self.recipe, self.rows, self.seed)


@functools.cache
def entries() -> dict[str, Entry]:
    """Every listed dataset by name. In the file, a list of `rows` stands for one dataset of each length."""
    found = {}
    for system in tomllib.loads((FOLDER / "catalogue.toml").read_text("utf-8"))["system"]:
        shared = {key: value for key, value in system.items() if key != "datasets"}
        for dataset in system["datasets"]:
            for rows in dataset["rows"]:
                name = dataset["name"].format(rows=rows)
                found[name] = Entry(**shared | dataset | {"name": name, "rows": rows})
    return found


def by_system() -> dict[str, list[Entry | Recipe]]:
    """Each system's datasets, with every recipe at its usual size."""
    found: dict[str, list[Entry | Recipe]] = {
        name: [Recipe(domain, recipe) for recipe in RECIPES] for name, domain in domains().items()
    }
    for entry in entries().values():
        found.setdefault(entry.system, []).append(entry)
    return found


def find(name: str) -> Entry | Recipe | None:
    """The dataset of a name; None if it is plainly meant as a path. A near miss is an error that says so."""
    if name in entries():
        return entries()[name]
    if (parts := _RECIPE_NAME.fullmatch(name)) and parts[1] in domains() and parts[2] in RECIPES:
        return Recipe(domains()[parts[1]], parts[2], int(parts[3] or USUAL_SIZE), int(parts[4] or 0))
    if Path(name).suffix or Path(name).is_absolute() or ("/" in name and Path(name).parent.exists()):
        return None
    known = [each.name for datasets in by_system().values() for each in datasets]
    raise unknown_name("file or catalogue dataset", name, known)
