"""What the runner needs of a task."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from lowdata_gym.core import LowDataError


class Reference(NamedTuple):
    """The true or best value, its Monte Carlo standard error, and for a normalised score the value that counts as 0."""

    value: float
    error: float = 0.0
    floor: float | None = None


class Outcome(NamedTuple):
    """What one run achieved, with the algorithm's 90% interval if it gave one."""

    value: float
    lower: float = np.nan
    upper: float = np.nan


Call = Callable[..., Any]


@dataclass(kw_only=True, eq=False)
class Task:
    """A recipe for data of any size, and a way to score an algorithm on it.

    Attributes:
        name: The name in results. Data seeds derive from it.
        version: Raised whenever the recipe or the reference changes. Results of two versions cannot be joined.
        about: A line on what it is.
        sizes: The default numbers of transitions.
        seeds: The default number of datasets of each size.
        baselines: The algorithms to run when none is named.
        goal: The score for the headline, "transitions needed".
        kind: "evaluation", "risk", "control", "bandit" or "sampling".
        role: What it takes: an "estimator", "learner", "strategy" or "sampler".
        measure: "rmse"; "normalised", from 0 at the floor to 1 at the reference; or the name of a value that is
            better when lower.
    """

    name: str
    version: int = 0
    about: str = ""
    sizes: tuple[int, ...] = (100, 400, 1600)
    seeds: int = 20
    baselines: tuple[str, ...] = ()
    goal: float | None = None
    kind: str = ""
    role: str = ""
    measure: str = ""

    def __post_init__(self) -> None:
        if not isinstance(self.name, str) or not self.name:
            raise LowDataError(f"A task's name must be text, not {self.name!r}.")

    def reference(self, size: int) -> Reference:
        """The truth. It is asked for before the task goes to the workers, so what it caches goes along."""
        raise NotImplementedError

    def inputs(self, size: int, seed: int) -> Any:
        """What one trial starts from. Each algorithm gets a copy of its own."""
        raise NotImplementedError

    def attempt(self, algorithm: Call, inputs: Any, rng: np.random.Generator) -> Outcome:
        """Run and score an algorithm. Only the time spent inside `algorithm` counts as its own."""
        raise NotImplementedError
