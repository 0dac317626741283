"""The one type that every policy becomes."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Integral
from typing import Any, NoReturn

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import columns
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.columns import Array, Column, Space
from lowdata_gym.core.distributions import (
    Certain,
    Distribution,
    Drawn,
    GoingOn,
    Stated,
    finite_range,
    uniform_probability,
)
from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.names import Names
from lowdata_gym.core.policy import KnownPolicy, Law, Policy, Setting, calling_convention
from lowdata_gym.core.problem import Problem
from lowdata_gym.core.seeds import draw_seed

_MOST_ASKED_AGAIN = 256  # enough to catch a policy that strays once in forty; each later check asks half as many
_FEWEST_ASKED_AGAIN = 16
_ASKED_BLINDLY = 8


class Actor:
    """Any policy as `actor(t, states)` for a column of states, or `actor.act(t, state)` for one.

    Actions come back checked, and clipped to the action space. A policy of None acts uniformly at random.

    Attributes:
        batched: Whether the policy takes many states at once.
        takes_time: Whether the policy is told the time.
        stochastic: Whether the policy is known to be random: it takes a generator, or `is_random` has caught it.
        knows_probabilities: Whether the policy can state them.
        open_loop: The actions by time, if the policy is a list of them.

    Examples:
        >>> actor = ld.Actor.of(lambda state: -4 * state, ld.Problem.of(gym.make("LowData/SinSystem-v0")))
        >>> actor(0, np.array([[0.1], [0.9]])).tolist()
        [[-0.4], [-1.0]]
    """

    def __init__(
        self,
        policy: Policy | None,
        observation_space: Space | None,
        action_space: Space | None,
        rng: np.random.Generator | None = None,
        names: Names | None = None,
    ) -> None:
        self.setting = Setting(observation_space, action_space, np.random.default_rng(rng), names)
        self._repeated_actions = names.repeated_actions if names else {}
        self.open_loop: Sequence[Any] | Array | None = None
        self.batched = hasattr(policy, "act_batch")
        self._law: Law | None = None
        self._probability = getattr(policy, "probability", None)
        self._function: Callable[..., Any]
        if policy is None:
            self._function = self._at_random(action_space)
        elif isinstance(policy, KnownPolicy):
            law = self._law = policy.law(self.setting)
            self._function = lambda t, states: law(t, states).sample(self.setting.rng)
        elif callable(policy):
            self._function = getattr(policy, "act_batch", policy)
        elif isinstance(policy, str) or (isinstance(policy, Integral) and isinstance(action_space, spaces.Discrete)):
            action, self.batched = self._coded(policy), True
            self._function = lambda states: np.full(columns.length(states), action)
        elif isinstance(policy, list | tuple | range | np.ndarray):
            self.open_loop, self._function = policy, self._in_sequence
        else:
            raise LowDataError(f"A policy is a function (t, state) or a list of actions, not {policy!r}.")
        self._is_uniform = policy is None
        self.takes_time, self._takes_rng = calling_convention(self._function)
        stated = getattr(policy, "stochastic", None)
        self.stochastic = stated if isinstance(stated, bool) else self._takes_rng or policy is None
        self.knows_probabilities = callable(self._probability)
        self._asked_again = _MOST_ASKED_AGAIN

    @staticmethod
    def of(policy: Policy | None, problem: Problem, rng: np.random.Generator | None = None) -> Actor:
        """A policy in a problem. A list with an action for each state, and not for each step, is refused."""
        space = problem.observation_space
        if isinstance(policy, list | tuple | np.ndarray) and isinstance(space, columns.FINITE):
            states = math.prod(finite_range(space)[1].ravel().tolist())
            if len(policy) == states > 1 and states != problem.known_horizon:
                raise LowDataError(
                    f"The policy lists {states} actions, one for each state, and a list is a plan with one for each "
                    "step; for actions by state, use ld.table_policy(actions)."
                )
        return Actor(policy, space, problem.action_space, rng, problem.names)

    def act(self, t: int, state: Any) -> Any:
        """The action for one state."""
        if self.batched or t in self._repeated_actions:
            return columns.take(self(t, self.stacked(state)), 0)
        return as_actions(self.setting.action_space, self._call(t, state))

    def stacked(self, state: Any) -> Column:
        """One state as a column."""
        space = self.setting.observation_space
        return columns.batch_of_one(state) if space is None else columns.stack(space, [state])

    def __call__(self, t: int, states: Column) -> Column:
        count, space = columns.length(states), self.setting.action_space
        states = columns.apply(np.array, states)  # the policy may write to what it is given
        if t in self._repeated_actions:
            return self._going_on(t, states).sample(self.setting.rng)
        if self.batched:
            return as_actions(space, self._call(t, states), (count,))
        if count == 1 and isinstance(space, spaces.Box | spaces.Discrete):
            return np.asarray(self.act(t, columns.take(states, 0)))[None]
        if self._is_uniform and (drawn := self._many_at_random(count)) is not None:
            return drawn
        if self.open_loop is not None:
            return columns.take(self._gathered([self.act(t, None)]), np.zeros(count, int))
        rows = states if isinstance(states, np.ndarray) else (columns.take(states, i) for i in range(count))
        snapshot = np.array if isinstance(space, spaces.Box | spaces.Discrete) else copy.deepcopy
        return self._gathered([snapshot(self._call(t, state)) for state in rows])

    def _gathered(self, chosen: list[Any]) -> Column:
        """Single actions as a checked column."""
        space = self.setting.action_space
        if space is None:
            return np.array(chosen)
        if not chosen or not isinstance(space, spaces.Box | spaces.Discrete):
            return columns.stack(space, chosen)
        if len({action.shape for action in chosen}) > 1:
            chosen = [as_actions(space, action) for action in chosen]
        as_actions(space, chosen[0])  # so that an error speaks of one action
        return as_actions(space, chosen, (len(chosen),))

    def distribution(self, t: int, states: Column) -> Distribution:
        """That of the action in each state, as far as it is known."""
        if t in self._repeated_actions:
            return self._going_on(t, states)
        if self._law is not None:
            return self._law(t, columns.apply(np.array, states))
        actions = self(t, states)
        if callable(stated := self._probability):
            return Stated(actions, lambda given: stated(t, states, given))
        return Drawn(actions) if self.is_random(t, states) else Certain(actions)

    def chances(self, t: int, states: Column, actions: Column | None = None) -> Array | None:
        """The probability of each of some actions, as a line for each state; None if they are unknown.

        By default the actions are all those of a Discrete space.
        """
        if actions is None:
            if not isinstance(space := self.setting.action_space, spaces.Discrete):
                return None
            actions = space.start + np.arange(space.n)
        distribution, count = self.distribution(t, states), columns.length(states)
        everywhere = (columns.take(actions, np.full(count, place)) for place in range(columns.length(actions)))
        found = list(map(distribution.probability, everywhere))
        return None if found[0] is None else np.array(found).T

    def is_random(self, t: int, states: Column) -> bool:
        """Whether the policy is stochastic. One that has its own generator is caught by being asked again."""
        if not (self.stochastic or self.open_loop is not None) and (count := columns.length(states)):
            different = min(count, self._asked_again // 2)
            again = np.arange(self._asked_again) % different
            answers = self(t, columns.take(states, again * (count - 1) // max(different - 1, 1)))
            self.stochastic = not all(columns.leaves(columns.apply(_agree, answers, columns.take(answers, again))))
            self._asked_again = max(self._asked_again // 2, _FEWEST_ASKED_AGAIN)
        return self.stochastic

    def blind_actions(self, horizon: int, states: Column) -> list[Any] | None:
        """The actions by time, if the policy gives the same ones without looking at a state as it does in `states`."""
        if self.open_loop is not None:
            return [self.act(t, None) for t in range(horizon)]
        batch = (1,) if self.batched else ()
        stand_in = _Unreadable(batch + states.shape[1:])
        try:
            asked = [
                [as_actions(self.setting.action_space, self._call(t, stand_in), batch) for _ in range(_ASKED_BLINDLY)]
                for t in range(horizon)
            ]
        except Exception:  # a real fault shows when the policy is next asked, with a real state
            self(0, states[:1])
            return None
        self.stochastic |= any(np.ptp(answers, axis=0).any() for answers in asked)
        plan = [answers[0][0] if batch else answers[0] for answers in asked]
        return plan if all((self(t, states) == action).all() for t, action in enumerate(plan)) else None

    def _call(self, t: int, state: Any) -> Any:
        arguments = (t, state) if self.takes_time else (state,)
        action = self._function(*arguments, rng=self.setting.rng) if self._takes_rng else self._function(*arguments)
        return self._coded(action) if self.setting.names else action

    def _coded(self, action: Any) -> Any:
        """An action, or many, with any label turned into its number."""
        names, space = self.setting.names, self.setting.action_space
        if isinstance(action, str):
            if names is None or not names.actions or not isinstance(space, spaces.Discrete):
                if action == "logged":
                    raise LowDataError('"logged" is a policy only for lb.evaluate, lb.compare and importance weights.')
                raise LowDataError(f"The policy gives {action!r}, and the actions have no labels; they are {space}.")
            return int(space.start) + names.action(action)
        if isinstance(action, list | np.ndarray) and np.asarray(action).dtype.kind in "UO":
            return [self._coded(each) for each in np.ravel(action).tolist()]
        return action

    def _going_on(self, t: int, states: Array) -> GoingOn:
        """The distribution at a step where some subjects have no decision. The policy is asked about the others."""
        assert self.setting.names is not None
        undecided, last = self.setting.names.undecided(t, states)
        others = None if undecided.all() else self._deciding.distribution(t, states[~undecided])
        return GoingOn(as_actions(self.setting.action_space, last, (len(states),)), np.flatnonzero(~undecided), others)

    @cached_property
    def _deciding(self) -> Actor:
        actor = copy.copy(self)
        actor._repeated_actions = {}
        return actor

    def _at_random(self, space: Space | None) -> Callable[[Any], Any]:
        if space is None:
            raise LowDataError("Random actions need their space; give action_space=.")
        own = copy.deepcopy(space)
        own.seed(draw_seed(self.setting.rng))
        if (probability := uniform_probability(space)) is not None:
            self._probability = lambda t, states, actions: np.full(columns.length(actions), probability)
        return lambda state: own.sample()

    def _many_at_random(self, count: int) -> Array | None:
        space, rng = self.setting.action_space, self.setting.rng
        if isinstance(space, spaces.Discrete):
            return rng.integers(space.start, space.start + space.n, count)
        if isinstance(space, spaces.Box) and space.is_bounded() and space.low.dtype.kind == "f":
            return rng.uniform(space.low, space.high, (count, *space.shape))
        return None

    def _in_sequence(self, t: int, state: Any) -> Any:
        assert self.open_loop is not None
        if t >= len(self.open_loop):
            raise LowDataError(f"The policy lists {len(self.open_loop)} actions, and step {t + 1} needs one.")
        return self.open_loop[t]


class _Unreadable:
    """A state that has a shape and no values. A policy that acts on it cannot depend on the state."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self.shape = shape

    def __len__(self) -> int:
        return self.shape[0]

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise TypeError("the policy read the state")

    __array__ = __bool__ = __eq__ = __ne__ = __hash__ = __repr__ = __reduce__ = _refuse


def _agree(first: Array, second: Array) -> bool:
    """Whether answers are the same, but for the arithmetic of a network, which can depend on the place in a batch."""
    if first.dtype.kind == "f":
        return bool(np.abs(first - second).max() <= 1e-5 * np.abs(first).max())
    return bool(columns.equal_rows(first, second).all())
