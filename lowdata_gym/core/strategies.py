"""What a bandit strategy is."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from lowdata_gym.core.errors import LowDataError
from lowdata_gym.core.signatures import signature_of


class Agent(Protocol):
    """One run of a strategy. A strategy is any callable that takes `arms=` and `rng=` and gives one."""

    def select(self) -> Any: ...

    def update(self, arm: Any, reward: Any) -> None: ...


def started(strategy: Callable[..., Any], arms: int, rng: np.random.Generator) -> Agent:
    """A fresh agent of a strategy."""
    try:
        signature_of(strategy).bind(arms=arms, rng=rng)
    except TypeError as error:
        raise LowDataError(
            f"A strategy is a class or function that takes arms= and rng=, such as lb.UCB; "
            f"{strategy!r} is not ({error})."
        ) from None
    agent: Agent = strategy(arms=arms, rng=rng)
    if not (hasattr(agent, "select") and hasattr(agent, "update")):
        raise LowDataError(f"A strategy must give an object with select() and update(arm, reward), not {agent!r}.")
    return agent
