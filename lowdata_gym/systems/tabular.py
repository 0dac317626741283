"""Finite systems: a list of each state and action's outcomes gives both the step and exact values."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Actor, Array, LowDataError, Problem
from lowdata_gym.core.simulator import Step
from lowdata_gym.systems import _alias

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
        """The alias tables of each state and action, and last that of the start."""
        outcomes, states = self.outcomes, np.arange(len(self.states))
        pairs = np.append(self._pairs, np.full(len(states), self.rewards.size))
        probabilities = np.append(outcomes.probabilities, self.start)
        slots = np.zeros(len(pairs), _alias.OUTCOME)
        slots["state"] = np.append(outcomes.next_states, states)
        slots["reward"][: -len(states)] = outcomes.rewards
        slots["ends"][: -len(states)] = outcomes.terminations
        possible = np.flatnonzero(probabilities)
        order = possible[np.argsort(pairs[possible], kind="stable")]
        edges, slots = np.append(0, np.bincount(pairs[possible]).cumsum()), slots[order]
        _alias.pair_up(probabilities[order], edges, slots)
        return edges, slots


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
        self._strides = tuple((np.append(strides, 1) * table.actions).tolist())

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Any:
        return rng.random(batch or None)

    def step(self, states: Array, actions: Array, disturbances: Any) -> Step:
        if not actions.ndim:
            pair = actions + (states * self.table.actions if self._is_number else states.dot(self._strides))
            reached, reward, ended = _alias.draw(pair, disturbances, *self.table.sampler)
            return self.states[reached].copy(), reward, ended
        lines = np.ascontiguousarray(states, np.int64).reshape(len(states), -1)
        reached, rewards, ended = _alias.draw_many(
            _alias.pairs_of(lines, self._strides, actions), disturbances, *self.table.sampler
        )
        return self.states.take(reached, axis=0), rewards, ended

    def drawn_starts(self, rng: np.random.Generator, count: int) -> Array:
        """First states, by the table's `start`."""
        last = np.full(count, self.table.rewards.size)
        drawn = _alias.draw_many(last, rng.random(count), *self.table.sampler)[0]
        return np.asarray(self.states.take(drawn, axis=0))

    def occupancies(self, actor: Actor, horizon: int) -> Iterator[Array]:
        """For each step, the probability of each state and action. The policy is asked only where it can be."""
        table, present = self.table, self.table.start
        seen = self.observe(self.states) if hasattr(self, "observe") else self.states
        for t in range(horizon):
            if not (reached := np.flatnonzero(present)).size:
                return
            if (chances := actor.chances(t, seen[reached])) is None:
                raise LowDataError(
                    "The policy is random and has no probabilities; use ld.categorical, or ld.monte_carlo."
                )
            occupancy = np.zeros(table.rewards.shape)
            occupancy[reached] = present[reached, None] * chances
            yield occupancy
            present = table.transitions.T @ occupancy.ravel()


def _greedy(q: Array) -> Array:
    return np.asarray((q >= q.max(axis=1, keepdims=True) - _TIE).argmax(axis=1))
