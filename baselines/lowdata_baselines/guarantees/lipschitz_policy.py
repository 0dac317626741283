"""A policy that a guarantee can be given for: deterministic, and Lipschitz in the state."""

import math
from functools import cached_property
from numbers import Real

import numpy as np
from gymnasium import spaces

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.digits import Reading
from lowdata_baselines.guarantees.pairs import Pairing, Runs, Slope, Table
from lowdata_baselines.guarantees.recursion import Recursion, times
from lowdata_baselines.guarantees.rounding import ARITHMETIC
from lowdata_baselines.neighbours.tree import Points, Tree, ungrouped
from lowdata_gym.core import Actor, Array, LowDataError, Policy

_STOCHASTIC = "The policy is stochastic, and guarantees need a deterministic one; use lb.evaluate."
_ALL_PAIRS, _SPREAD = 2000, 50  # fewer than for the rows, as a policy may change at every step
_PROBES = 16  # the states at which a policy that seems blind is tried
_FLOAT32_ARITHMETIC = 1e-6
_COARSEST = 1e-3  # an action that jumps by more than this share of its size is a step, not rounding


class LipschitzPolicy:
    """A policy, checked against `policy_lipschitz` wherever it is asked.

    Attributes:
        lipschitz: L_π; 0 for a policy that never looks at the state.
        error: How far the policy has had to be from one with that constant, as it rounds its actions.
    """

    def __init__(self, policy: Policy, assumed: Assumed, stated: float | None) -> None:
        problem = assumed.problem
        self._assumed, self._actor = assumed, Actor.of(policy, problem)
        if stated is not None and (not isinstance(stated, Real) or not 0 <= stated < math.inf):
            raise LowDataError(f"policy_lipschitz must be finite and at least 0, not {stated!r}.")
        if (listed := self._actor.open_loop) is not None and len(listed) != problem.horizon:
            raise LowDataError(f"The policy lists {len(listed)} actions, and the horizon is {problem.horizon}.")
        some = np.vstack([assumed.starts, assumed.successors[:: len(assumed.successors) // _PROBES + 1]])
        self._plan = None if self._actor.stochastic else self._actor.blind_actions(assumed.horizon, self._shaped(some))
        if self._actor.stochastic:
            raise LowDataError(_STOCHASTIC)
        if self._plan is None and isinstance(problem.action_space, spaces.Discrete):
            raise LowDataError(
                "The policy picks discrete actions by state, so it has no Lipschitz constant and the bounds would be "
                "false. Give a list of actions, or use lb.evaluate."
            )
        if self._plan is None and stated is None:
            raise LowDataError("The policy looks at the state; give its Lipschitz constant with policy_lipschitz=.")
        self.lipschitz = 0.0 if self._plan is not None or stated is None else float(stated)
        self.error = 0.0
        self._latest: tuple[Array, Points] | None = None

    def along(self, t: int, states: Array) -> Points:
        """Flat states with the policy's actions, as queries. The policy is checked from each state to the next."""
        actions, rows = self._actions(t, states), np.arange(len(states))
        if self._plan is None:
            self._refuse_steeper(t, states, actions, Runs(rows[:-1], rows[1:], rows[1:] + 1), rows)
        return self._assumed.distance.points(self._shaped(states), actions)

    def margin(self, recursion: Recursion) -> float:
        """What the policy's `error` can move a bound by: once in the true return, and once in the queries."""
        return float(times(recursion.constant, 2 * self.error))

    def queries(self, t: int) -> Points:
        """Where step t can be: at the starts, or after that at the next states in `successor_tree` order."""
        if t == 0 and self._plan is not None:
            return self.along(t, self._assumed.starts)
        visited, first = self._visited, len(self._assumed.starts)
        if self._latest is None or self._actor.takes_time:
            actions = self._actions(t, visited)
            if self._latest is None or not np.array_equal(actions, self._latest[0]):
                if self._plan is None:
                    self._refuse_steeper(t, visited, actions, *self._pairs)
                self._latest = actions, self._assumed.distance.points(self._shaped(visited), actions)
        return self._latest[1].take(slice(first, None) if t else slice(first))

    def _refuse_steeper(self, t: int, states: Array, actions: Array, runs: Runs, order: Array) -> None:
        """Raise if the actions at some pair of states differ by more than L_π allows, or differ when asked again."""
        actions = actions.reshape(len(states), -1)
        some = slice(None, None, len(states) // 64 + 1)
        again = self._actions(t, states[some]).reshape(-1, actions.shape[1])
        values = np.vstack([states.T, actions.T])
        widths = states.shape[1], 0, actions.shape[1]
        sizes = np.abs(values).max(axis=1)

        def steepest(action_errors: Array) -> Slope | None:
            errors = np.append(np.zeros(widths[0]), action_errors) + ARITHMETIC * sizes
            table = Table(values, np.broadcast_to(errors[:, None], values.shape), widths, np.zeros(0), order)
            return table.steepest(runs, [self.lipschitz])[0]

        unsteady = np.abs(again - actions[some])
        slope = steepest(np.zeros(widths[2]))
        if slope is None and unsteady.max() <= ARITHMETIC * sizes[widths[0] :].max():
            return
        errors = np.array([_action_error(column) for column in actions.T])
        errors += self.lipschitz * np.finfo(np.float32).eps * np.linalg.norm(sizes[: widths[0]])
        if (unsteady > 2 * errors).any():
            raise LowDataError(_STOCHASTIC)
        if slope is not None and steepest(errors) is not None:
            first, second = (np.array2string(states[row], precision=6, threshold=8) for row in slope.rows)
            raise LowDataError(
                f"At step {t}, between states {first} and {second}, the policy needs policy_lipschitz >= "
                f"{slope.value:.6g}, and {self.lipschitz:.6g} was stated."
            )
        self.error = max(self.error, float(np.linalg.norm(errors)))

    @cached_property
    def _visited(self) -> Array:
        return np.vstack([self._assumed.starts, self._assumed.successors[self._assumed.successor_tree.order]])

    @cached_property
    def _pairs(self) -> tuple[Runs, Array]:
        tree = Tree(ungrouped(self._visited))
        pairing = Pairing(tree)
        return pairing.every_pair() if len(tree.order) <= _ALL_PAIRS else pairing.near_and_far(_SPREAD), tree.order

    def _actions(self, t: int, states: Array) -> Array:
        if self._plan is not None:
            return np.repeat([self._plan[t]], len(states), axis=0)
        return np.asarray(self._actor(t, self._shaped(states)))

    def _shaped(self, states: Array) -> Array:
        return states.reshape(len(states), *(self._assumed.problem.observation_space.shape or ()))


def _action_error(actions: Array) -> float:
    """The most that a policy which computes in float32, or rounds its answers finely, is off."""
    size = np.abs(actions).max()
    return float(np.clip(Reading(actions).errors().max(), _FLOAT32_ARITHMETIC * size, _COARSEST * size))
