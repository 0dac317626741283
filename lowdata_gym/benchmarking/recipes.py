"""How a task's data is made. Tasks with one recipe share their datasets, whatever their kind."""

import contextlib
import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from lowdata_gym.benchmarking.testbed import Testbed
from lowdata_gym.core import Array, LowDataError, Policy, Transitions, columns
from lowdata_gym.core.seeds import streams
from lowdata_gym.data.domains import domain as named_domain

_BEHAVIOUR_EFFORT = 0.5


class Recipe(Protocol):
    """Rows of any number, fixed by a seed."""

    def rows(self, domain: Testbed, size: int, seed: int) -> Transitions: ...

    def earned(self, domain: Testbed) -> float:
        """The expected return of the behaviour; NaN where no policy made the rows."""


@dataclass(frozen=True)
class Named:
    """One of the catalogue's recipes, such as "medium", for one of its domains."""

    domain: str
    recipe: str

    def rows(self, domain: Testbed, size: int, seed: int) -> Transitions:
        return named_domain(self.domain).dataset(self.recipe, size, seed)

    def earned(self, domain: Testbed) -> float:
        return named_domain(self.domain).earned(self.recipe)


@dataclass(frozen=True, eq=False)
class Recorded:
    """Episodes of a behaviour; None acts at random. What it `earns` is measured unless it is stated."""

    behaviour: Policy | None = None
    earns: float | None = None

    def rows(self, domain: Testbed, size: int, seed: int) -> Transitions:
        from lowdata_gym.data.recording.record import record

        with contextlib.closing(domain.make()) as env:
            return record(env, size, self.behaviour, seed)

    def earned(self, domain: Testbed) -> float:
        return domain.measured(self.behaviour, _BEHAVIOUR_EFFORT)[0] if self.earns is None else self.earns


@dataclass(frozen=True)
class Sampled:
    """Isolated transitions, by a design of `ld.sample`."""

    design: str = "uniform"

    def rows(self, domain: Testbed, size: int, seed: int) -> Transitions:
        from lowdata_gym.data.sampling import sample

        with contextlib.closing(domain.make()) as env:
            return sample(env, size, self.design, seed)

    def earned(self, domain: Testbed) -> float:
        return math.nan


@dataclass(frozen=True, eq=False)
class Drawn:
    """Whole episodes of a dataset, in a random order, and cut at the size.

    Attributes:
        source: Transitions, a file or a catalogue name.
    """

    source: Any

    @cached_property
    def pool(self) -> Transitions:
        from lowdata_gym.data.files import load

        return self.source if isinstance(self.source, Transitions) else load(self.source)

    def rows(self, domain: Testbed, size: int, seed: int) -> Transitions:
        return self.pool[self._chosen(size, seed)]

    def earned(self, domain: Testbed) -> float:
        """The mean return of the episodes that are whole."""
        pool, problem = self.pool, domain.problem
        ends = np.flatnonzero(pool.terminations | pool.truncations)
        firsts = np.append(0, ends[:-1] + 1)[: len(ends)]
        is_whole = (pool.timesteps[firsts] == 0) & (pool.terminations[ends] | (ends - firsts + 1 >= problem.horizon))
        weights = problem.discount ** pool.timesteps.clip(0) * (pool.timesteps < problem.horizon)
        earned = np.append(0, np.cumsum(weights * pool.rewards))
        return float((earned[ends + 1] - earned[firsts])[is_whole].mean()) if is_whole.any() else math.nan

    def distinct_seeds(self, size: int, seeds: range) -> list[int]:
        """Those that give rows that no earlier one gave. At the dataset's own size, there is one."""
        first: dict[bytes, int] = {}
        for seed in seeds:
            first.setdefault(hashlib.sha256(np.sort(self._chosen(size, seed)).tobytes()).digest(), seed)
        return list(first.values())

    def _chosen(self, size: int, seed: int) -> Array:
        pool = self.pool
        if size > len(pool):
            raise LowDataError(f"A size of {size:,} was asked for, and the dataset has {len(pool):,} rows.")
        episode = np.cumsum(np.append(0, (pool.terminations | pool.truncations)[:-1]))
        turn = streams(seed).design.permutation(episode[-1] + 1)
        return np.argsort(turn[episode], kind="stable")[:size]


def digest(data: Transitions) -> str:
    """Sixteen characters that tell datasets apart. It ignores a number's last bits, in which machines differ."""
    found = hashlib.sha256()
    for column in columns.leaves((data.observations, data.actions, data.rewards, data.next_observations)):
        if column.dtype.kind == "f":
            found.update((column.astype(np.float32) + 0.0).tobytes())  # -0.0 becomes 0.0
        else:
            found.update(column.tobytes() if column.dtype.kind in "biu" else repr(column.tolist()).encode())
    found.update(np.column_stack([data.terminations, data.truncations]).data)
    return found.hexdigest()[:16]


def digest_of(facts: object) -> str:
    """The same for some plain values."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:16]
