"""Policies as users write them, behind one way of calling."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import columns
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.columns import Array, Column, Space
from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.seeds import draw_seed

Policy: TypeAlias = Callable[..., Any] | Sequence[Any] | Array
"""`policy(t, state)` or `policy(state)`, either with an optional `rng`; or a list of actions by time."""


class Batched:
    """A policy whose `act_batch` takes many states at once. Any object with that method counts as one."""

    def __init__(self, policy: Callable[..., Any]) -> None:
        self.act_batch = policy

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.act_batch(*args, **kwargs)


def batched(policy: Callable[..., Any]) -> Batched:
    """Promise that `policy` takes states stacked along a first axis, and returns one action for each."""
    return Batched(policy)


class Actor:
    """Any policy as `actor(t, states)` for a column of states, or `actor.act(t, state)` for one.

    Actions come back checked, and clipped to the action space. A policy of None acts uniformly at random.

    Attributes:
        batched: Whether the policy takes many states at once.
        takes_time: Whether the policy is told the time.
        stochastic: Whether the policy takes a generator.
        open_loop: The actions by time, if the policy is a list of them.
    """

    def __init__(
        self,
        policy: Policy | None,
        observation_space: Space,
        action_space: Space,
        rng: np.random.Generator | None = None,
    ) -> None:
        self._observation_space, self._action_space = observation_space, action_space
        self._rng = np.random.default_rng(rng)
        self.open_loop: Sequence[Any] | Array | None = None
        self.batched = hasattr(policy, "act_batch")
        self._function: Callable[..., Any]
        if policy is None:
            self._random = copy.deepcopy(action_space)
            self._random.seed(draw_seed(self._rng))
            self._function = self._at_random
        elif callable(policy):
            self._function = getattr(policy, "act_batch", policy)
        elif isinstance(policy, list | tuple | range | np.ndarray):
            self.open_loop, self._function = policy, self._in_sequence
        else:
            raise LowDataError(f"A policy is a function (t, state) or a list of actions, not {policy!r}.")
        self.takes_time, self._takes_rng = _calling_convention(self._function)
        self.stochastic = self._takes_rng or policy is None

    def act(self, t: int, state: Any) -> Any:
        """The action for one state."""
        if self.batched:
            return columns.take(self(t, columns.stack(self._observation_space, [state])), 0)
        return as_actions(self._action_space, self._call(t, state))

    def act_blindly(self, t: int, stand_in: object) -> Any:
        """The action when the policy is handed `stand_in`, as it is, for one state or a batch of one."""
        action = as_actions(self._action_space, self._call(t, stand_in), (1,) * self.batched)
        return action[0] if self.batched else action

    def __call__(self, t: int, states: Column) -> Column:
        count, space = columns.length(states), self._action_space
        states = columns.apply(np.array, states)  # the policy may write to what it is given
        if self.batched:
            return as_actions(space, self._call(t, states), (count,))
        if count == 1 and isinstance(space, spaces.Box | spaces.Discrete):
            return np.asarray(self.act(t, columns.take(states, 0)))[None]
        if self.open_loop is not None:
            return columns.take(columns.stack(space, [self.act(t, None)]), np.zeros(count, int))
        if self._function == self._at_random and (drawn := self._many_at_random(count)) is not None:
            return drawn
        rows = states if isinstance(states, np.ndarray) else (columns.take(states, i) for i in range(count))
        if not count or not isinstance(space, spaces.Box | spaces.Discrete):
            return columns.stack(space, [copy.deepcopy(self._call(t, state)) for state in rows])
        chosen = [np.array(self._call(t, state)) for state in rows]
        if len({action.shape for action in chosen}) > 1:
            chosen = [as_actions(space, action) for action in chosen]
        as_actions(space, chosen[0])  # so that an error speaks of one action
        return as_actions(space, chosen, (count,))

    def _call(self, t: int, state: Any) -> Any:
        arguments = (t, state) if self.takes_time else (state,)
        return self._function(*arguments, rng=self._rng) if self._takes_rng else self._function(*arguments)

    def _at_random(self, state: Any) -> Any:
        return self._random.sample()

    def _many_at_random(self, count: int) -> Array | None:
        space = self._action_space
        if isinstance(space, spaces.Discrete):
            return self._rng.integers(space.start, space.start + space.n, count)
        if isinstance(space, spaces.Box) and space.is_bounded() and space.low.dtype.kind == "f":
            return self._rng.uniform(space.low, space.high, (count, *space.shape))
        return None

    def _in_sequence(self, t: int, state: Any) -> Any:
        assert self.open_loop is not None
        if t >= len(self.open_loop):
            raise LowDataError(f"The policy lists {len(self.open_loop)} actions, and step {t + 1} needs one.")
        return self.open_loop[t]


def _calling_convention(function: Callable[..., Any]) -> tuple[bool, bool]:
    """Whether a policy takes the time before the state, and whether it takes `rng`."""
    signature = inspect.signature(function)
    parameters = [p for p in signature.parameters.values() if p.name != "rng"]
    keywords = {"rng": None} if "rng" in signature.parameters else {}
    time_names = ("t", "time", "step", "timestep")
    named_time = [i for i, p in enumerate(parameters) if p.name in time_names and (i == 0 or p.default is p.empty)]
    open_ended = bool(parameters) and parameters[0].kind is inspect.Parameter.VAR_POSITIONAL
    for count in () if any(named_time) else (2,) if named_time or open_ended else (1, 2):
        try:
            signature.bind(*range(count), **keywords)
        except TypeError:
            continue
        return count == 2, bool(keywords)
    raise LowDataError(f"A policy takes (t, state) or (state), and optionally rng; this one takes {signature}.")
