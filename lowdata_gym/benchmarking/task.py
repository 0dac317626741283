"""A task is a value: a domain, a recipe for data, and a kind."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np

from lowdata_gym.benchmarking.recipes import Drawn, Recipe, digest, digest_of
from lowdata_gym.benchmarking.testbed import Testbed
from lowdata_gym.core import LowDataError, Problem, Transitions, counting_number
from lowdata_gym.core.seeds import seeded_globals, streams

Call = Callable[..., Any]
MOST_ROWS = 100_000_000
_FIRST_ROWS = 200


@dataclass(frozen=True)
class Reference:
    """What a task's runs are measured against.

    Attributes:
        measure: "rmse"; "normalised" or "rank correlation", which are 0 at the floor and 1 at the value; "return"; or
            the name of a count that is better when lower.
        value: The true or the best value.
        error: The Monte Carlo standard error of the truth, or of the floor.
        floor: The value that is to be had without the data.
        behaviour: What the policy that logged the data earns.
    """

    measure: str
    value: float
    error: float = 0.0
    floor: float = math.nan
    behaviour: float = math.nan


class Outcome(NamedTuple):
    """What one run achieved; `float(outcome)` is its value.

    An estimator may add its 90% interval. A selector's regret@k is what the best of its first k candidates lacks of the
    best of all, as a share of the candidates' range.
    """

    value: float
    lower: float = math.nan
    upper: float = math.nan
    regret_at_1: float = math.nan
    regret_at_3: float = math.nan

    def __float__(self) -> float:
        return self.value


class Trial(NamedTuple):
    """What one run starts from. `data` is None where the task has none."""

    data: Any
    size: int
    seed: int


class Kind(Protocol):
    """What a task asks of an algorithm, and how the answer is scored.

    Attributes:
        name: Such as "control".
        role: What it takes: an "estimator", "learner", "selector", "strategy" or "sampler".
    """

    @property
    def name(self) -> str: ...

    @property
    def role(self) -> str: ...

    def reference(self, task: Task) -> Reference:
        """The truth. Where the task has no data, it is that of one round."""

    def attempt(self, task: Task, trial: Trial, algorithm: Call, rng: np.random.Generator) -> Outcome:
        """Run and score an algorithm."""


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """Data of any size, and a way to score an algorithm on it. `ld.task` gives one by name.

    Attributes:
        name: The name in results.
        domain: The environment that decides the truth, and what algorithms are told of it.
        recipe: How the data is made; None for a bandit.
        kind: What is asked, and how it is scored.
        sizes: The default numbers of transitions.
        seeds: The default number of datasets of each size.
        baselines: The algorithms to run when none is named.
        goal: The score for the headline, "transitions needed".
        version: Raised whenever the data or the reference changes. Results of two versions are never joined.
        about: A line on what it is.
    """

    name: str
    domain: Testbed
    recipe: Recipe | None
    kind: Kind
    sizes: tuple[int, ...] = (100, 400, 1600)
    seeds: int = 20
    baselines: tuple[str, ...] = ()
    goal: float | None = None
    version: int = 0
    about: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise LowDataError(f"A task's name must be text, not {self.name!r}.")
        if self.goal is not None and not (isinstance(self.goal, int | float) and math.isfinite(self.goal)):
            raise LowDataError(f"goal must be a finite number, not {self.goal!r}.")
        vars(self)["sizes"] = as_sizes(self.sizes)
        counting_number("seeds", self.seeds)

    @property
    def problem(self) -> Problem:
        """What algorithms are told."""
        return self.domain.problem

    @property
    def policy(self) -> Any:
        """The policy that an estimator is asked about."""
        return self._asked("given_policy", "policy to evaluate")(self, np.random.default_rng())

    def candidates(self, seed: int = 0) -> list[Any]:
        """The policies that a selector is asked about, in that seed's order."""
        return list(self._asked("given_policies", "candidates")(self, seed, np.random.default_rng()))

    def dataset(self, size: int, seed: int = 0) -> Transitions:
        """Exactly the rows that the benchmark hands to that run. They say nothing of the environment or the answer.

        Examples:
            >>> data = ld.task("wet-chicken-medium-control").dataset(size=400, seed=0)
            >>> np.array_equal(data.rewards, ld.load("wet-chicken/medium-400-v0").rewards)
            True
        """
        if self.recipe is None:
            raise LowDataError(f"{self.name} has no dataset; a strategy pulls the arms itself.")
        if seed is None:
            raise LowDataError("A task's data is fixed by its seed; give a whole number of at least 0.")
        with seeded_globals(streams(seed).design):
            data = self.recipe.rows(self.domain, counting_number("size", size, MOST_ROWS), seed)
        return data.replace(metadata={}, infos={}, probabilities=data.probabilities, problem=self.problem)

    def distinct_seeds(self, size: int, seeds: range) -> Sequence[int]:
        """Those that are run: rows that are drawn from a dataset count once, however many seeds give them."""
        return self.recipe.distinct_seeds(size, seeds) if isinstance(self.recipe, Drawn) else seeds

    def outcome(self, answer: Any, seed: int = 0) -> Outcome:
        """What the benchmark records for an answer made elsewhere: an estimate, a policy or the candidates' scores.

        Examples:
            >>> river = ld.domain("wet-chicken")
            >>> round(ld.task("wet-chicken-medium-control").outcome(river.policies["medium"]).value, 2)
            29.57
        """
        if self.kind.role in ("strategy", "sampler"):
            raise LowDataError(f"{self.name} asks many questions of one algorithm; use ld.benchmark.")

        def algorithm(*arguments: Any, rng: np.random.Generator) -> Any:
            return answer

        return self.kind.attempt(self, Trial(None, 0, seed), algorithm, streams(seed).algorithm)

    def reference(self, size: int = 1) -> Reference:
        """The truth, and the scale of the score. Only a bandit's depends on the size."""
        found = self._reference
        return replace(found, floor=size * found.floor) if self.recipe is None else found

    @cached_property
    def _reference(self) -> Reference:
        with seeded_globals(streams(0).design):
            return self.kind.reference(self)

    @cached_property
    def digest(self) -> str:
        """What tells this task from another of its name: its first rows or its whole dataset, and its problem."""
        if self.recipe is None:
            arguments = self.domain.arguments
            return digest_of([(name, np.ravel(arguments[name]).tolist()) for name in sorted(arguments)])
        rows = self.recipe.pool if isinstance(self.recipe, Drawn) else self.dataset(_FIRST_ROWS)
        return digest_of([digest(rows), self.problem.horizon, float(self.problem.discount)])

    def _asked(self, method: str, what: str) -> Any:
        if not hasattr(self.kind, method):
            raise LowDataError(f"{self.name} is a task of {self.kind.name}, and has no {what}.")
        return getattr(self.kind, method)

    def __repr__(self) -> str:
        return f"Task({self.name} v{self.version}: {self.kind.name}, sizes {list(self.sizes)})"


def as_sizes(given: Any) -> tuple[int, ...]:
    """One number of transitions, or several, in order."""
    sizes = {counting_number("a size", size, MOST_ROWS) for size in (given if np.iterable(given) else [given])}
    if not sizes:
        raise LowDataError("The list of sizes is empty; give some, or leave it out for the task's own.")
    return tuple(sorted(sizes))
