"""Policies that know their probabilities.

Each is callable as `policy(t, state)`, and has `probability(t, states, actions)`. Handed to the library, it gets the
action space and a generator from there; `action_space=` and `rng=` are for using it on its own.
"""

import math
from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces
from numpy.typing import ArrayLike

from lowdata_gym.core import columns
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.actor import Actor
from lowdata_gym.core.columns import Array, Column, Space
from lowdata_gym.core.distributions import (
    Categorical,
    Certain,
    ClippedNormal,
    Distribution,
    EpsilonMixture,
    Uniform,
    finite_range,
)
from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.policy import KnownPolicy, Law, Policy, Setting, calling_convention

Seed = np.random.Generator | int | None

_SUM_TOLERANCE = 1e-3  # probabilities that were typed, as 0.3333 three times, are scaled to sum to 1


def table_policy(array: ArrayLike, *, action_space: Space | None = None, rng: Seed = None) -> KnownPolicy:
    """A policy for discrete states: `array[state]` is the action, or a row with each action's probability.

    A state of several discrete parts, such as (x, y), indexes as many axes.

    Args:
        array: The table.
        action_space: The actions, for using it on its own.
        rng: Its generator then.

    Examples:
        >>> ld.table_policy([[0.9, 0.1], [0.5, 0.5]]).probability(0, [0, 1], [1, 1])
        array([0.1, 0.5])
    """
    return _Table(columns.as_column("The table's entries", array, None), action_space, rng)


def categorical(
    probabilities: Callable[..., ArrayLike], *, action_space: Space | None = None, rng: Seed = None
) -> KnownPolicy:
    """A policy for discrete actions. `probabilities(t, states)`, or `(states)`, gives an (n, actions) array.

    Args:
        probabilities: The function.
        action_space: The actions, for using it on its own.
        rng: Its generator then.

    Examples:
        >>> ld.categorical(lambda t, states: np.tile([0.2, 0.8], (len(states), 1))).probability(0, [[3.0]], [1])
        array([0.8])
    """
    if not callable(probabilities):
        raise LowDataError(f"categorical takes a function of the states, not {probabilities!r}; see ld.table_policy.")
    return _Categorical(probabilities, action_space, rng)


def epsilon_greedy(
    policy: Policy, epsilon: float, *, action_space: Space | None = None, rng: Seed = None
) -> KnownPolicy:
    """`policy`, but with probability `epsilon` any of the discrete actions, its own included.

    Args:
        policy: What it usually does.
        epsilon: ε.
        action_space: The actions, for using it on its own.
        rng: Its generator then.

    Examples:
        >>> ld.epsilon_greedy(lambda state: 1, 0.2, action_space=gym.spaces.Discrete(2)).probability(0, [0], [1])
        array([0.9])
    """
    if not isinstance(epsilon, Real) or not 0 <= epsilon <= 1:
        raise LowDataError(f"epsilon must be from 0 to 1, not {epsilon!r}.")
    return _EpsilonGreedy(policy, float(epsilon), action_space, rng)


def gaussian(
    policy: Policy, deviation: ArrayLike, *, action_space: Space | None = None, rng: Seed = None
) -> KnownPolicy:
    """A deterministic `policy`'s action plus normal noise, clipped to the action space.

    The probability is the product over the coordinates of the density or, for one that lies on a bound, of the mass
    that clipping puts there.

    Args:
        policy: The mean action.
        deviation: One standard deviation, or one for each coordinate.
        action_space: The actions, for using it on its own.
        rng: Its generator then.

    Examples:
        >>> ld.gaussian(lambda state: 1.0, 0.3, action_space=gym.spaces.Box(-1, 1)).probability(0, [0], [[1.0]])
        array([0.5])
    """
    spread = columns.as_column("deviation", [deviation], None)[0]
    if not ((spread > 0) & (spread < math.inf)).all():
        raise LowDataError(f"deviation must be finite and above 0, not {deviation!r}.")
    return _Gaussian(policy, spread, action_space, rng)


def uniform(action_space: Space) -> KnownPolicy:
    """Any action alike, of a Discrete space or a bounded Box."""
    if isinstance(action_space, spaces.Discrete):
        return epsilon_greedy(int(action_space.start), 1.0, action_space=action_space)
    return _Uniform(action_space, None)


class _Uniform(KnownPolicy):
    def law(self, setting: Setting) -> Law:
        if not isinstance(space := setting.action_space, spaces.Box):
            raise LowDataError(f"This policy draws continuous actions, and the actions are {space}.")
        return lambda t, states: Uniform(columns.length(states), space)


class _Table(KnownPolicy):
    def __init__(self, table: Array, action_space: Space | None, rng: Seed) -> None:
        super().__init__(action_space, rng)
        self._table = columns.frozen(table)
        self.stochastic = table.ndim > 1 and bool(((table > 0) & (table < 1)).any())

    def law(self, setting: Setting) -> Law:
        def distribution(t: int, states: Column) -> Distribution:
            if isinstance(states, dict) and setting.observation_space is None:
                states = dict(sorted(states.items()))  # as a Dict space orders them
            parts = np.hstack([part.reshape(len(part), -1) for part in columns.leaves(states)])
            entries = self._entries(parts, setting.observation_space)
            space = setting.action_space
            if entries.ndim == 2 and (space is None or isinstance(space, spaces.Discrete)) and entries.shape[1] > 1:
                return _checked_categorical(entries, len(entries), space)
            return Certain(as_actions(space, entries, (len(entries),)))

        return distribution

    def _entries(self, parts: Array, space: Space | None) -> Array:
        """The table's entry for each line of `parts`."""
        table = self._table
        first, counts = (0, table.shape[: parts.shape[1]]) if space is None else _ranges(space)
        if table.shape[: len(counts)] != counts and len(table) == math.prod(counts):
            table = table.reshape(*counts, *table.shape[1:])
        if table.shape[: parts.shape[1]] != counts or len(counts) != parts.shape[1]:
            raise LowDataError(f"The table has shape {table.shape}, and needs an entry for each state of {space}.")
        index = parts - first
        if (wrong := ((index < 0) | (index >= counts) | (index != np.floor(index))).any(axis=1)).any():
            raise LowDataError(f"State {parts[wrong][0].squeeze()} is not in the table, whose shape is {table.shape}.")
        return np.asarray(table[*index.astype(np.int64).T])


class _Categorical(KnownPolicy):
    def __init__(self, probabilities: Callable[..., ArrayLike], action_space: Space | None, rng: Seed) -> None:
        super().__init__(action_space, rng)
        self._probabilities = probabilities
        self._takes_time = calling_convention(probabilities)[0]

    def law(self, setting: Setting) -> Law:
        if not isinstance(setting.action_space, spaces.Discrete | None):
            raise LowDataError(f"categorical needs Discrete actions, not {setting.action_space}; see ld.gaussian.")

        def distribution(t: int, states: Column) -> Distribution:
            found = self._probabilities(t, states) if self._takes_time else self._probabilities(states)
            return _checked_categorical(found, columns.length(states), setting.action_space)

        return distribution


class _EpsilonGreedy(KnownPolicy):
    def __init__(self, policy: Policy, epsilon: float, action_space: Space | None, rng: Seed) -> None:
        super().__init__(action_space, rng)
        self.usual, self._epsilon = policy, epsilon

    def law(self, setting: Setting) -> Law:
        space = setting.action_space
        if space is None:
            raise LowDataError("On its own, epsilon_greedy must be told the actions; give it action_space=.")
        if not isinstance(space, columns.FINITE):
            raise LowDataError(f"epsilon_greedy needs Discrete, MultiDiscrete or MultiBinary actions, not {space}.")
        usual = Actor(self.usual, *setting)
        return lambda t, states: EpsilonMixture(usual.distribution(t, states), self._epsilon, space)


class _Gaussian(KnownPolicy):
    def __init__(self, policy: Policy, deviation: Array, action_space: Space | None, rng: Seed) -> None:
        super().__init__(action_space, rng)
        self.usual, self._deviation = policy, deviation

    def law(self, setting: Setting) -> Law:
        space, unbounded = setting.action_space, None
        low, high = np.array(-np.inf), np.array(np.inf)
        if space is not None:
            if not isinstance(space, spaces.Box) or space.low.dtype.kind != "f":
                raise LowDataError(f"gaussian needs continuous actions, not {space}; see ld.epsilon_greedy.")
            if self._deviation.size > 1 and self._deviation.shape != space.shape:
                raise LowDataError(f"deviation has shape {self._deviation.shape}, and an action has {space.shape}.")
            low, high, unbounded = space.low, space.high, spaces.Box(-np.inf, np.inf, space.shape, np.float64)
        mean = Actor(self.usual, *setting._replace(action_space=unbounded))

        def distribution(t: int, states: Column) -> Distribution:
            if mean.is_random(t, states):
                raise LowDataError("gaussian adds noise to a deterministic policy, and this one is random.")
            return ClippedNormal(np.asarray(mean(t, states), np.float64), self._deviation.squeeze(), low, high)

        return distribution


def _ranges(space: Space) -> tuple[Any, tuple[int, ...]]:
    """The first value and the number of values of each part of a discrete state."""
    parts = columns.leaf_spaces(space)
    if not all(isinstance(part, columns.FINITE) for part in parts):
        raise LowDataError(f"table_policy needs discrete states, not {space}; write a function, or see ld.categorical.")
    first, counts = (np.concatenate(ends, axis=None) for ends in zip(*map(finite_range, parts), strict=True))
    return first, tuple(counts.tolist())


def _checked_categorical(found: ArrayLike, states: int, space: Any) -> Categorical:
    probabilities = columns.as_column("The probabilities", found, None).astype(np.float64, copy=False)
    if probabilities.ndim == 1:  # the same in every state
        probabilities = np.tile(probabilities, (states, 1))
    wanted = (states, probabilities.shape[-1] if space is None else int(space.n))
    if probabilities.shape != wanted:
        raise LowDataError(
            f"The probabilities have shape {probabilities.shape}; give a row for each state and a column for each "
            f"action, which is {wanted}."
        )
    totals = probabilities @ np.ones(wanted[1])
    excess = np.abs(totals - 1)
    if not (probabilities.min(initial=0) >= 0 and excess.max(initial=0) <= _SUM_TOLERANCE):
        wrong = probabilities[~((probabilities >= 0).all(axis=1) & (excess <= _SUM_TOLERANCE))][0]
        raise LowDataError(f"A state's probabilities must be at least 0 and sum to 1, and one has {wrong}.")
    scaled = probabilities / totals[:, None] if excess.max(initial=0) > 1e-12 else probabilities
    return Categorical(scaled, 0 if space is None else int(space.start))
