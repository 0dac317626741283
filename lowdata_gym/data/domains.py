"""A control system with its named policies, reference values and recipes for data."""

import contextlib
import functools
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import load_env_creator

import lowdata_datasets
from lowdata_gym.core import Array, LowDataError, Problem, Transitions, counting_number
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.policies import uniform
from lowdata_gym.core.policy import KnownPolicy
from lowdata_gym.data import episodes
from lowdata_gym.data.provenance import provenance

FOLDER = Path(lowdata_datasets.__file__).parent
RECIPES = {
    "random": ("random",),
    "medium": ("medium",),
    "expert": ("expert",),
    "mixed": ("medium", "expert", "random"),
}
"""The policies that take turns, an episode each."""

USUAL_SIZE = 10_000
MOST_ROWS = 20_000_000

# These fix which random numbers an episode gets, so they are part of every released recipe.
_STEPS_A_BLOCK = 4000
_FOREIGN_WIDTH = 6  # each member of Gymnasium's environments costs a Python call


@dataclass(frozen=True, eq=False)
class Domain:
    """A control system with its named policies, reference values and recipes for data. `ld.domain` gives one.

    Attributes:
        name: Its name in the catalogue, such as "wet-chicken".
        env_id: The id of its environment.
        about: A line on what it is.
        code: The function in `lowdata_gym.systems` that gives the medium and expert policies.
        arguments: The arguments of `gym.make`.
        logged_in: For a confounded domain, the one whose policies make its data. They see what this one hides.
    """

    name: str
    env_id: str
    about: str
    code: str
    arguments: Mapping[str, Any] = field(default_factory=dict)
    logged_in: str | None = None

    def make(self, **arguments: Any) -> gym.Env[Any, Any]:
        """A fresh environment, with any further arguments of `gym.make`."""
        return gym.make(self.env_id, **{**self.arguments, **arguments})

    @cached_property
    def problem(self) -> Problem:
        """The spaces, starts, horizon and discount."""
        return Problem.of(self.make())

    @cached_property
    def policies(self) -> dict[str, KnownPolicy]:
        """The "random", "medium" and "expert" policies. Each has `probability`."""
        behaviours: Any = load_env_creator(f"lowdata_gym.systems.{self.code}")
        named = {"random": uniform(self.problem.action_space), **behaviours()._asdict()}
        return {name: policy.within(self.problem) for name, policy in named.items()}

    @property
    def values(self) -> dict[str, float]:
        """The expected return of each of the `policies`, and under "best" the best one known."""
        return {name: float(figure["value"]) for name, figure in references()[self.name].items()}

    def earned(self, recipe: str) -> float:
        """The expected return of an episode of a recipe's data."""
        values = domain(self.logged_in or self.name).values
        return float(np.mean([values[policy] for policy in _turns(recipe)]))

    def dataset(self, recipe: str, size: int = USUAL_SIZE, seed: int = 0) -> Transitions:
        """Episodes with their logged probabilities, cut at `size` rows. A smaller dataset is the start of a larger.

        Args:
            recipe: "random", "medium" or "expert", for that policy; or "mixed", for an episode of each in turn.
            size: The number of rows.
            seed: Fixes the system's and the policy's randomness.
        """
        size, turns = counting_number("size", size, MOST_ROWS), _turns(recipe)
        if seed is None:
            raise LowDataError("A recipe's data is fixed by its seed; give a whole number of at least 0.")
        blocks, count = [], 0
        for block in domain(self.logged_in or self.name)._blocks(recipe, seed):
            blocks.append(block)
            if (count := count + len(block["rewards"])) >= size:
                break
        rows = {name: np.concatenate([block[name] for block in blocks])[:size] for name in blocks[0]}
        if self.logged_in:
            rows = self._as_seen(rows, turns)
        turn = rows.pop("policy")
        described: dict[str, Any] = {
            "name": dataset_name(self.name, recipe, size, seed),
            "about": about_recipe(self, recipe),
            "recipe": {"domain": self.name, "policies": turns, "rows": size},
            "behaviour_earns": self.earned(recipe),
            "references": self.values,
        }
        return Transitions(
            **rows,  # type: ignore[arg-type]
            infos={"policy": np.array(turns)[turn]} if len(turns) > 1 else None,
            metadata=provenance(self.make(), seed=seed, **described),
            problem=self.problem,
        )

    def _blocks(self, recipe: str, seed: int) -> Iterator[dict[str, Array]]:
        policies = [self.policies[name] for name in _turns(recipe)]
        is_ours = self.env_id.startswith("LowData/")
        width = 3 * (_STEPS_A_BLOCK // (3 * self.problem.horizon)) if is_ours else _FOREIGN_WIDTH
        mode = "vector_entry_point" if is_ours else "sync"
        with contextlib.closing(gym.make_vec(self.env_id, width, mode, **self.arguments)) as env:
            yield from episodes.blocks(env, self.problem, policies, seed)

    def _as_seen(self, rows: dict[str, Array], turns: tuple[str, ...]) -> dict[str, Array]:
        """Rows without the hidden parts, and with the probability of each action given only what is seen."""
        system = self.make().unwrapped.system  # type: ignore[attr-defined]
        rows = rows | {name: system.observe(rows[name]) for name in ("observations", "next_observations")}
        chances = [self.policies[name].probability(0, rows["observations"], rows["actions"]) for name in turns]
        return rows | {"probabilities": np.choose(rows["policy"], chances)}


def domain(name: str) -> Domain:
    """A control system by its name in the catalogue, with its policies, reference values and data.

    Args:
        name: Such as "wet-chicken".

    Examples:
        >>> river = ld.domain("wet-chicken")
        >>> river.values["medium"], len(river.dataset("medium", size=400, seed=1))
        (29.567641, 400)
    """
    if name not in domains():
        raise unknown_name("domain", str(name), domains())
    return domains()[name]


@functools.cache
def domains() -> dict[str, Domain]:
    """Every domain by name."""
    return {name: Domain(name, **stated) for name, stated in read_listed("domains.toml").items()}


def references() -> dict[str, Any]:
    """The figures that `datasets/references.py` computed, each with its `value` and its standard `error`."""
    return read_listed("references.toml")


def dataset_name(name: str, recipe: str, size: int = USUAL_SIZE, seed: int = 0) -> str:
    """What the catalogue calls a domain's dataset."""
    sized = "" if size == USUAL_SIZE else f"-{size}"
    seeded = f"-seed{seed}" if seed else ""
    return f"{name}/{recipe}{sized}{seeded}-v0"


def about_recipe(domain: Domain, recipe: str) -> str:
    """A line on what a recipe's data holds."""
    turns = _turns(recipe)
    about = f"the {recipe} policy" if len(turns) == 1 else f"{', '.join(turns)} episodes in turn"
    return f"{about}, chosen with the hidden parts in view" if domain.logged_in and recipe != "random" else about


def _turns(recipe: str) -> tuple[str, ...]:
    if recipe not in RECIPES:
        raise unknown_name("recipe", str(recipe), RECIPES)
    return RECIPES[recipe]


@functools.cache
def read_listed(name: str) -> dict[str, Any]:
    """One of the catalogue's TOML files."""
    return tomllib.loads((FOLDER / name).read_text("utf-8"))
