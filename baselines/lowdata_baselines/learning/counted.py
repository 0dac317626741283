"""The table of counts that SPIBB and RaMDP plan in."""

from collections.abc import Callable

import numpy as np

from lowdata_baselines.learning.induction import Backup, induction
from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.learning.outcomes import counted
from lowdata_baselines.learning.policy import LearntPolicy
from lowdata_baselines.learning.states import different
from lowdata_baselines.models.screening import stages_differ
from lowdata_gym.core import Actor, Array, LowDataError, NotApplicable, Policy, Problem, Transitions, checked, columns

_ROWS_A_STATE = 2  # measured states that recur less are continuous


class Counted:
    """The data's outcomes by state and action. `name` is the learner's, for a refusal."""

    def __init__(self, data: Transitions, problem: Problem, name: str) -> None:
        problem = checked(data, problem)
        self._data, self.menu = data, Menu.of(data, problem, by_stage=stages_differ(problem))
        space = problem.observation_space
        is_finite = all(isinstance(leaf, columns.FINITE) for leaf in columns.leaf_spaces(space))
        recur = is_finite or _ROWS_A_STATE * columns.length(different(space, data.observations)[0]) <= len(data)
        if self.menu.choices is None or not recur:
            raise NotApplicable(f"{name} counts the rows of each state and action, which must recur; use lb.learn.")
        self.outcomes = counted(data, self.menu)

    def q(self, values: Array) -> Array:
        """The mean of r + γ V(s') over each pair's rows; 0 where there are none."""
        return self.outcomes.mean(self.outcomes.returns(values))

    def offered(self, t: int) -> Array:
        """Whether a step offers each action in each state."""
        return self.menu.offered(t, self.outcomes.states)

    def behaviour(self, policy: Policy | None) -> Callable[[int], Array]:
        """b at each step: a given policy's probabilities, or each state's frequencies."""
        menu, states, counts = self.menu, self.outcomes.states, self.outcomes.counts
        if policy is None:
            rows = np.where(counts.any(axis=1, keepdims=True), counts, counts.sum(axis=0))
            return lambda t: menu.allowed(t, rows / rows.sum(axis=1, keepdims=True), states)
        actor, actions = Actor.of(policy, menu.problem), menu.actions(menu.tried())

        def chances(t: int) -> Array:
            if (found := actor.chances(t, states, actions)) is None:
                raise LowDataError("behaviour= must know its probabilities; see ld.table_policy and ld.epsilon_greedy.")
            return menu.allowed(t, found, states)

        return chances

    def policy(self, backup: Backup) -> LearntPolicy:
        """The policy that backward induction gives."""
        lessons = induction(self.menu, self.outcomes.states, backup)[0]
        return LearntPolicy.distilled(self._data, self.menu, lessons, np.random.default_rng(0))
