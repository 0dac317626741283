"""The named reference datasets. `lowdata_datasets/catalogue.toml` holds each one's recipe."""

import functools
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import load_env_creator

import lowdata_datasets
from lowdata_gym.core import Transitions
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.data.recording.record import record
from lowdata_gym.data.sampling import sample, sample_at

FOLDER = Path(lowdata_datasets.__file__).parent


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

    def build(self) -> Transitions:
        """Follow the recipe."""
        env = gym.make(self.env, **self.arguments)
        code: Any = self.code and load_env_creator(f"lowdata_gym.systems.{self.code}")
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


@functools.cache
def entries() -> dict[str, Entry]:
    """Every dataset by name. In the catalogue, a list of `rows` stands for one dataset of each length."""
    found = {}
    for system in tomllib.loads((FOLDER / "catalogue.toml").read_text("utf-8"))["system"]:
        shared = {key: value for key, value in system.items() if key != "datasets"}
        for dataset in system["datasets"]:
            for rows in dataset["rows"]:
                name = dataset["name"].format(rows=rows)
                found[name] = Entry(**shared | dataset | {"name": name, "rows": rows})
    return found


def find(name: str) -> Entry | None:
    """The entry of a name; None if it is plainly meant as a path. A near miss is an error that says so."""
    if name in entries():
        return entries()[name]
    if Path(name).suffix or Path(name).is_absolute() or ("/" in name and Path(name).parent.exists()):
        return None
    raise unknown_name("file or catalogue dataset", name, entries())
