"""Finite systems: a list of each state and action's outcomes gives both the step and exact values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numba
import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Actor, Array, LowDataError, Problem
from lowdata_gym.core.compiling import cached
from lowdata_gym.core.simulator import Step

_TIE = 1e-9  # actions whose values are this close tie, and the first is taken on every machine
_SETTLED = 1e-12


class Outcomes(NamedTuple):
    """All that can happen, with one entry an outcome. States are numbered in C order."""

    states: Array
    actions: Array
    probabilities: Array
    next_states: Array
    rewards: Array
    terminations: Array


@dataclass(frozen=True)
class Table:
    """A finite Markov decision process.

    Attributes:
        shape: The number of levels of each part of a state.
        actions: The number of actions.
        outcomes: What can follow each state and action.
        start: The probability of starting in each state.
    """

    shape: tuple[int, ...]
    actions: int
    outcomes: Outcomes
    start: Array

    @cached_property
    def states(self) -> Array:
        """The parts of each state, as a line."""
        return np.ascontiguousarray(np.indices(self.shape).reshape(len(self.shape), -1).T)

    @cached_property
    def _pairs(self) -> Array:
        return np.asarray(self.outcomes.states * self.actions + self.outcomes.actions)

    @cached_property
    def rewards(self) -> Array:
        """R[s, a], the expected reward."""
        expected = self.outcomes.probabilities * self.outcomes.rewards
        return np.bincount(self._pairs, expected).reshape(-1, self.actions)

    @cached_property
    def transitions(self) -> Any:
        """P[(s, a), s'], as a sparse matrix. What a line lacks of 1 is the probability of ending."""
        from scipy.sparse import csr_array

        going_on = self.outcomes.probabilities * ~self.outcomes.terminations
        return csr_array((going_on, (self._pairs, self.outcomes.next_states)), (self.rewards.size, len(self.states)))

    def q(self, values: Array, discount: float) -> Array:
        """Q = R + γ P V."""
        return np.asarray(self.rewards + discount * (self.transitions @ values).reshape(self.rewards.shape))

    def best_actions(self, discount: float, horizon: int) -> Array:
        """The optimal action for each step and state, by backward induction."""
        values, actions = np.zeros(len(self.states)), np.empty((horizon, len(self.states)), np.int64)
        for t in reversed(range(horizon)):
            q = self.q(values, discount)
            actions[t], values = _greedy(q), q.max(axis=1)
        return actions

    def best_endless_actions(self, discount: float) -> Array:
        """The optimal action for each state with no horizon, by value iteration; in the shape of the states."""
        values = np.zeros(len(self.states))
        while True:
            q = self.q(values, discount)
            if np.abs(q.max(axis=1) - values).max() < _SETTLED:
                return _greedy(q).reshape(self.shape)
            values = q.max(axis=1)

    @cached_property
    def sampler(self) -> tuple[Array, Array]:
        """Where each pair's outcomes begin; and the outcomes, the likeliest of a pair first."""
        order = np.lexsort((-self.outcomes.probabilities, self._pairs))
        sizes = np.bincount(self._pairs)
        firsts = sizes.cumsum() - sizes
        total = self.outcomes.probabilities[order].cumsum()
        listed = np.empty(len(order), _OUTCOME)
        listed["cumulative"] = total - np.append(0, total)[firsts].repeat(sizes)
        listed["cumulative"][firsts + sizes - 1] = np.inf  # rounding must not lead on to the next pair's
        listed["reward"] = self.outcomes.rewards[order]
        listed["state"] = self.outcomes.next_states[order]
        listed["ends"] = self.outcomes.terminations[order]
        return firsts, listed


_OUTCOME = np.dtype([("cumulative", "f8"), ("reward", "f4"), ("state", "i4"), ("ends", "?")], align=True)


class Tabular:
    """A simulator that follows a `Table`. A state of one part is a number, and any other a line of numbers."""

    steps_singly = True
    problem: Problem

    def __init__(self, table: Table) -> None:
        self.table = table
        self._is_number = len(table.shape) == 1
        self.state_space: Any = (
            spaces.Discrete(len(table.states)) if self._is_number else spaces.MultiDiscrete([*table.shape])
        )
        self.states = table.states[:, 0] if self._is_number else table.states
        strides = np.array(table.shape)[:0:-1].cumprod()[::-1]
        self._strides = np.append(strides, 1) * table.actions

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Any:
        return rng.random(batch or None)

    def step(self, states: Array, actions: Array, disturbances: Any) -> Step:
        firsts, outcomes = self.table.sampler
        if not actions.ndim:
            pair = actions + (states * self.table.actions if self._is_number else self._strides.dot(states))
            reached, reward, ended = _outcome(firsts[pair], disturbances, outcomes)
            return self.states[reached].copy(), reward, ended
        lines = np.ascontiguousarray(states, np.int64).reshape(len(states), -1)
        reached, rewards, ended = _outcomes(lines, self._strides, actions, disturbances, firsts, outcomes)
        return self.states.take(reached, axis=0), rewards, ended

    def occupancies(self, actor: Actor, horizon: int) -> Iterator[Array]:
        """For each step, the probability of each state and action. The policy is asked only where it can be."""
        table, present = self.table, self.table.start
        seen = self.observe(self.states) if hasattr(self, "observe") else self.states
        for t in range(horizon):
            if not (reached := np.flatnonzero(present)).size:
                return
            occupancy = np.zeros(table.rewards.shape)
            occupancy[reached] = present[reached, None] * _chances(actor, t, seen[reached], table.actions)
            yield occupancy
            present = table.transitions.T @ occupancy.ravel()


def _chances(actor: Actor, t: int, states: Array, actions: int) -> Array:
    distribution = actor.distribution(t, states)
    chances = [distribution.probability(np.full(len(states), action)) for action in range(actions)]
    if chances[0] is None:
        raise LowDataError(
            "The policy is random and has no probabilities; write it with ld.categorical, or use ld.monte_carlo."
        )
    return np.transpose(np.array(chances))


def _greedy(q: Array) -> Array:
    return np.asarray((q >= q.max(axis=1, keepdims=True) - _TIE).argmax(axis=1))


@cached(numba.njit)
def _outcome(first: int, uniform: float, outcomes: Array) -> tuple[int, float, bool]:
    while outcomes[first].cumulative <= uniform:
        first += 1
    return outcomes[first].state, outcomes[first].reward, outcomes[first].ends


@cached(numba.njit)
def _outcomes(
    states: Array, strides: Array, actions: Array, uniforms: Array, firsts: Array, outcomes: Array
) -> tuple[Array, Array, Array]:
    count = len(states)
    reached, rewards, ended = np.empty(count, np.int64), np.empty(count), np.empty(count, np.bool_)
    for row in range(count):
        pair = actions[row]
        for part in range(len(strides)):
            pair += strides[part] * states[row, part]
        reached[row], rewards[row], ended[row] = _outcome(firsts[pair], uniforms[row], outcomes)
    return reached, rewards, ended
