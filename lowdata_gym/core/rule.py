"""A policy written with column names and labels."""

from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core.actor import Actor
from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.names import label_key
from lowdata_gym.core.policy import KnownPolicy, Law, Setting, calling_convention, flat


def rule(function: Callable[..., Any]) -> KnownPolicy:
    """A policy that reads the state by column name, and gives an action's label.

    The names come from the data or problem that the rule is used with. On its own, it takes a dict, or a row of a
    DataFrame.

    Args:
        function: It takes `(s)` or `(t, s)`. `s["age"]` is a number, and `s["sex"]` a label; what is missing, or
            belongs to a later stage, is NaN.

    Examples:
        >>> by_age = ld.rule(lambda s: "drug" if s["age"] > 50 else "placebo")
        >>> by_age(0, {"age": 61})
        'drug'
    """
    if not callable(function):
        raise LowDataError(f"rule takes a function of the state, not {function!r}.")
    return _Rule(function)


class _Rule(KnownPolicy):
    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(None, None)
        self._function = function
        self._takes_time, self.stochastic = calling_convention(function)

    def __call__(self, t: int, state: Any, rng: np.random.Generator | None = None) -> Any:
        if not hasattr(state, "keys"):
            raise LowDataError("On its own, a rule takes the state as a dict by name; or hand it to the library.")
        arguments = (t, state) if self._takes_time else (state,)
        return self._function(*arguments, **{"rng": rng or self._own.rng} if self.stochastic else {})

    def law(self, setting: Setting) -> Law:
        names = setting.names
        if names is None and not isinstance(setting.observation_space, spaces.Dict):
            raise LowDataError(
                "A rule reads the state by name, and this one has no names. Load it from a table, or give the "
                "Transitions observation_names=."
            )
        labels = set(map(label_key, names.actions)) if names else set()

        def choose(t: int, state: Any) -> Any:
            by_name = state if isinstance(state, Mapping) or names is None else names.row(t, flat(state))
            action = self(t, by_name, setting.rng)
            if isinstance(action, Real) and f"{action:g}" in labels:
                return f"{action:g}"
            return names.label_of(action) if names else action

        actor = Actor(choose, *setting)
        actor.stochastic = self.stochastic
        return actor.distribution
