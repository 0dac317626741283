"""The ten policies of a selection task. How much noise one has says little of its value."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Actor, Array, batched
from lowdata_gym.core.policies import epsilon_greedy, gaussian
from lowdata_gym.core.policy import KnownPolicy
from lowdata_gym.data.domains import domain

_STEADY, _SHAKY, _WILD, _WILDEST = 0.05, 0.3, 0.6, 0.8  # ε; or the deviation, as a share of the actions' range


def candidates(name: str) -> dict[str, KnownPolicy]:
    """A domain's named policies, those with other noise, and some that turn against the expert for a time."""
    named, problem = domain(name).policies, domain(name).problem
    medium, expert = (Actor.of(vars(named[quality])["usual"], problem) for quality in ("medium", "expert"))
    space: Any = problem.action_space
    turn = max(problem.horizon // 5, 1)

    def contrary(t: int, states: Array) -> Array:
        actions = expert(t, states)
        if isinstance(space, spaces.Discrete):
            return np.asarray((actions + 1) % space.n)
        return np.asarray(space.low + space.high - actions)

    def noisy(policy: Any, noise: float) -> KnownPolicy:
        if isinstance(space, spaces.Discrete):
            return epsilon_greedy(batched(policy), noise)
        return gaussian(batched(policy), noise * (space.high - space.low))

    return named | {
        "steady medium": noisy(medium, _STEADY),
        "wild medium": noisy(medium, _WILDEST),
        "shaky expert": noisy(expert, _SHAKY),
        "wild expert": noisy(expert, _WILD),
        "contrary": noisy(contrary, _STEADY),
        "early expert": noisy(lambda t, states: (expert if t < turn else contrary)(t, states), _STEADY),
        "late expert": noisy(lambda t, states: (contrary if t < turn else expert)(t, states), _STEADY),
    }
