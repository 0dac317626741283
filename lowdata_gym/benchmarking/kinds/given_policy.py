"""The policy that an estimator is handed: called in one way, however the task's author wrote it."""

from typing import Any

import numpy as np

from lowdata_gym.core import Actor, Array, Column, Policy, Problem


class GivenPolicy:
    """`policy(t, state)` gives an action, and `policy.act_batch(t, states)` one for each state.

    It draws from the run's own stream, whatever `rng` it is passed.

    Attributes:
        stochastic: Whether the policy is known to be random.
    """

    def __init__(self, policy: Policy, problem: Problem, rng: np.random.Generator) -> None:
        self._actor = Actor.of(policy, problem, rng)
        self._shape = problem.observation_space.shape
        self.stochastic = self._actor.stochastic

    def __call__(self, t: int, state: Any, rng: np.random.Generator | None = None) -> Any:
        if self._shape is not None and np.ndim(state) == len(self._shape) + 1:
            return self._actor(t, np.asarray(state))
        return self._actor.act(t, np.reshape(state, self._shape) if self._shape else state)

    def act_batch(self, t: int, states: Column, rng: np.random.Generator | None = None) -> Column:
        return self._actor(t, states)

    def probability(self, t: int, states: Column, actions: Column) -> Array | None:
        """That of each state's action; None for a random policy that does not know it."""
        return self._actor.distribution(t, states).probability(actions)
