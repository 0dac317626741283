"""The policy that an estimator is handed: called in one way, however the task's author wrote it."""

from typing import Any

import numpy as np

from lowdata_gym.core import Actor, Column, Policy, Problem


class GivenPolicy:
    """`policy(t, state)` gives an action, and `policy.act_batch(t, states)` one for each state."""

    def __init__(self, actor: Actor, problem: Problem) -> None:
        self._actor, self._shape = actor, problem.observation_space.shape

    def __call__(self, t: int, state: Any) -> Any:
        if self._shape is not None and np.ndim(state) == len(self._shape) + 1:
            return self._actor(t, np.asarray(state))
        return self._actor.act(t, np.reshape(state, self._shape) if self._shape else state)

    def act_batch(self, t: int, states: Column) -> Column:
        return self._actor(t, states)


class GivenStochasticPolicy(GivenPolicy):
    """The same, with a parameter `rng` to show that it is stochastic. It draws from the run's own stream."""

    def __call__(self, t: int, state: Any, rng: np.random.Generator | None = None) -> Any:
        return super().__call__(t, state)

    def act_batch(self, t: int, states: Column, rng: np.random.Generator | None = None) -> Column:
        return super().act_batch(t, states)


def handed_out(policy: Policy, problem: Problem, rng: np.random.Generator) -> GivenPolicy:
    """`policy` as an estimator gets it."""
    actor = Actor(policy, problem.observation_space, problem.action_space, rng)
    return (GivenStochasticPolicy if actor.stochastic else GivenPolicy)(actor, problem)
