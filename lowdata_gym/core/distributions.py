"""The distribution of the action in each of some states."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import columns
from lowdata_gym.core.columns import Array, Column, Space


class Distribution(Protocol):
    """One distribution a state."""

    def sample(self, rng: np.random.Generator) -> Column:
        """An action for each state."""

    def probability(self, actions: Column) -> Array | None:
        """The mass or density of each state's given action; None if it is unknown."""


@dataclass
class Certain:
    """One action in each state."""

    actions: Column

    def sample(self, rng: np.random.Generator) -> Column:
        return self.actions

    def probability(self, actions: Column) -> Array | None:
        return columns.equal_rows(columns.apply(_as_stored, self.actions, actions), actions).astype(np.float64)


class Drawn(Certain):
    """One draw in each state, from a distribution that is unknown."""

    def probability(self, actions: Column) -> None:
        return None


@dataclass
class Categorical:
    """A line of `probabilities` for each state, whose first column is action `first`."""

    probabilities: Array
    first: int

    def sample(self, rng: np.random.Generator) -> Array:
        return self.quantiles(rng.random(len(self.probabilities)))

    def quantiles(self, uniforms: Array) -> Array:
        """Each state's action at which the cumulative probability passes its uniform."""
        cumulative = self.probabilities.cumsum(axis=1)
        thresholds = uniforms[:, None] * cumulative[:, -1:]
        return np.asarray(self.first + (cumulative[:, :-1] <= thresholds).sum(axis=1))

    def probability(self, actions: Array) -> Array:
        count, width = self.probabilities.shape
        wanted = np.ravel(actions) - self.first
        column = wanted.clip(0, width - 1).astype(np.int64, copy=False)
        return np.asarray(self.probabilities.take(np.arange(0, count * width, width) + column) * (column == wanted))


@dataclass
class EpsilonMixture:
    """With probability `epsilon` any action of a finite `space`, and otherwise one from `usual`."""

    usual: Distribution
    epsilon: float
    space: spaces.Discrete[np.int64] | spaces.MultiDiscrete | spaces.MultiBinary

    def sample(self, rng: np.random.Generator) -> Array:
        actions = np.array(self.usual.sample(rng))
        explores = rng.random(len(actions)) < self.epsilon
        first, counts = finite_range(self.space)
        actions[explores] = first + rng.integers(counts, size=actions[explores].shape)
        return actions

    def probability(self, actions: Array) -> Array | None:
        if (usual := self.usual.probability(actions)) is None:
            return None
        first, counts = finite_range(self.space)
        exists = ((first <= actions) & (actions < first + counts)).reshape(len(actions), -1).all(axis=1)
        return np.asarray((1 - self.epsilon) * usual + exists * self.epsilon / counts.prod(dtype=float))


@dataclass
class ClippedNormal:
    """Independent normals, clipped to bounds. Each has a density between them, and its tails as masses on them."""

    means: Array
    deviation: Array
    low: Array
    high: Array

    def sample(self, rng: np.random.Generator) -> Array:
        return np.asarray(np.clip(rng.normal(self.means, self.deviation), self.low, self.high))

    def probability(self, actions: Array) -> Array:
        from scipy.special import ndtr

        actions = actions.reshape(self.means.shape)
        with np.errstate(over="ignore"):
            stored = actions.astype(self.low.dtype)  # a bound may be a float32, or an action have been one
        z = (actions - self.means) / self.deviation
        density = np.exp(-(z**2) / 2) / (self.deviation * math.sqrt(2 * math.pi))
        each = np.where(stored == self.low, ndtr(z), density)
        each = np.where(stored == self.high, ndtr(-z), each)
        each = np.where(self.low == self.high, 1, each)
        each = np.where((stored < self.low) | (stored > self.high), 0, each)
        return np.asarray(each.reshape(len(each), -1).prod(axis=1))


@dataclass
class Uniform:
    """Any action of a bounded `space` alike, in each of `count` states."""

    count: int
    space: spaces.Box

    def sample(self, rng: np.random.Generator) -> Array:
        return rng.uniform(self.space.low, self.space.high, (self.count, *self.space.shape))

    def probability(self, actions: Array) -> Array:
        actions = actions.reshape(self.count, *self.space.shape)
        inside = ((self.space.low <= actions) & (actions <= self.space.high)).reshape(self.count, -1).all(axis=1)
        return np.asarray(inside * (uniform_probability(self.space) or 0.0))


def finite_range(space: Space) -> tuple[Array, Array]:
    """The first value and the number of values of each entry of a Discrete, MultiDiscrete or MultiBinary space."""
    if isinstance(space, spaces.Discrete):
        return np.asarray(space.start, np.int64), np.asarray(space.n, np.int64)
    if isinstance(space, spaces.MultiDiscrete):
        return space.start.astype(np.int64), space.nvec.astype(np.int64)
    return np.zeros(space.shape or (), np.int64), np.full(space.shape or (), 2)


def uniform_probability(space: Space) -> float | None:
    """The mass or density of each value of `space.sample()`; None where that is not uniform, or beyond float64."""
    if members := columns.members(space):
        each = [uniform_probability(member) or 0.0 for member in members.values()]
    elif isinstance(space, columns.FINITE):
        each = (1 / finite_range(space)[1]).ravel().tolist()
    elif isinstance(space, spaces.Box) and space.is_bounded():
        widths = space.high.astype(np.float64) - space.low + (space.low.dtype.kind != "f")
        each = (1 / widths[widths > 0]).tolist()
    else:
        return None
    return probability if 0 < (probability := math.prod(each)) < math.inf else None


def _as_stored(chosen: Array, given: Array) -> Array:
    """Chosen actions in the shape and the floating-point type of some that were logged."""
    return (chosen.astype(given.dtype) if given.dtype.kind == "f" else chosen).reshape(given.shape)


@dataclass
class Stated(Certain):
    """One draw in each state, from a policy that has a `probability` of its own."""

    stated: Callable[[Column], Any]

    def probability(self, actions: Column) -> Array | None:
        found = self.stated(actions)
        return None if found is None else np.asarray(found, np.float64).reshape(columns.length(actions))


@dataclass
class GoingOn(Certain):
    """The last actions, but in the states of some `rows`, which have a distribution of their own."""

    rows: Array
    others: Distribution | None

    def sample(self, rng: np.random.Generator) -> Column:
        return self.actions if self.others is None else columns.put(self.actions, self.rows, self.others.sample(rng))

    def probability(self, actions: Column) -> Array | None:
        found = super().probability(actions)
        if self.others is None:
            return found
        others = self.others.probability(actions[self.rows])
        return None if others is None else columns.put(found, self.rows, others)
