"""What a policy can be, and the only place that reads a policy's signature."""

import copy
import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lowdata_gym.core import columns
from lowdata_gym.core.columns import Array, Column, Space
from lowdata_gym.core.distributions import Distribution
from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.names import Names
from lowdata_gym.core.problem import Problem
from lowdata_gym.core.signatures import signature_of

type Policy = Callable[..., Any] | Sequence[Any] | Array | str | int
"""`policy(t, state)` or `policy(state)`, with or without `rng`; a list of actions by time; or one discrete action."""

type Law = Callable[[int, Column], Distribution]
"""The distribution of the action, given the time and some states."""

_TIME_NAMES = ("t", "time", "step", "timestep")


class Setting(NamedTuple):
    """Where a policy acts. On its own, a policy may not know the spaces."""

    observation_space: Space | None
    action_space: Space | None
    rng: np.random.Generator
    names: Names | None = None


class Batched:
    """A policy whose `act_batch` takes many states at once. Any object with that method counts as one."""

    def __init__(self, policy: Callable[..., Any]) -> None:
        self.act_batch = policy

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.act_batch(*args, **kwargs)


def batched(policy: Callable[..., Any]) -> Batched | KnownPolicy:
    """Promise that `policy` takes states stacked along a first axis, and returns one action for each.

    Args:
        policy: A function `(states)` or `(t, states)`.

    Examples:
        >>> ld.batched(lambda states: -states / 2)(np.array([1.0, 4.0]))
        array([-0.5, -2. ])
    """
    return policy if isinstance(policy, KnownPolicy) else Batched(policy)


class KnownPolicy(ABC):
    """A policy that knows its probabilities. The library gives it the spaces and a generator; alone, it uses its own.

    Attributes:
        stochastic: Whether it can take several actions in one state.
    """

    stochastic = True

    def __init__(self, action_space: Space | None, rng: np.random.Generator | int | None) -> None:
        self._own = Setting(None, action_space, np.random.default_rng(rng))

    @abstractmethod
    def law(self, setting: Setting) -> Law:
        """The policy in a setting, which it checks."""

    def within(self, problem: Problem) -> KnownPolicy:
        """A copy that, on its own, has a problem's spaces and a fresh generator."""
        policy = copy.copy(self)
        policy._own = Setting(problem.observation_space, problem.action_space, np.random.default_rng(), problem.names)
        return policy

    @cached_property
    def _alone(self) -> Law:
        return self.law(self._own)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_alone"}  # a closure cannot be pickled

    def __call__(self, t: int, state: Any, rng: np.random.Generator | None = None) -> Any:
        """The action for one state."""
        return columns.take(self.act_batch(t, columns.batch_of_one(state), rng), 0)

    def act_batch(self, t: int, states: Column, rng: np.random.Generator | None = None) -> Column:
        """An action for each of some states, stacked along a first axis."""
        return self._alone(t, columns.apply(np.asarray, states)).sample(rng or self._own.rng)

    def probability(self, t: int, states: Column, actions: Column) -> Array:
        """The mass or density of each state's action."""
        states, actions = columns.apply(np.asarray, states), columns.apply(np.asarray, actions)
        if isinstance(actions, np.ndarray) and not actions.ndim:
            return np.asarray(self.probability(t, columns.batch_of_one(states), actions[None])[0])
        if (count := columns.length(actions)) != columns.length(states):
            raise LowDataError(f"There are {columns.length(states)} states and {count} actions; give one a state.")
        if (found := self._alone(t, states).probability(actions)) is None:
            raise LowDataError("The inner policy is random and has no probabilities; write it with ld.categorical.")
        return found


def flat(state: Any) -> Array:
    """The numbers of one state, in the order of their names."""
    return np.concatenate(list(columns.leaves(state)), axis=None)


def calling_convention(function: Callable[..., Any]) -> tuple[bool, bool]:
    """Whether a policy takes the time before the state, and whether it takes `rng`."""
    signature = signature_of(function)
    parameters = [p for p in signature.parameters.values() if p.name != "rng"]
    keywords = {"rng": None} if "rng" in signature.parameters else {}
    times = [i for i, p in enumerate(parameters) if p.name in _TIME_NAMES and (i == 0 or p.default is p.empty)]
    open_ended = bool(parameters) and parameters[0].kind is inspect.Parameter.VAR_POSITIONAL
    if times in ([], [0]):
        for count in (2,) if times or open_ended else (1, 2):
            try:
                signature.bind(*range(count), **keywords)
            except TypeError:
                continue
            return count == 2, bool(keywords)
    raise LowDataError(f"A policy takes (t, state) or (state), and optionally rng; this one takes {signature}.")
