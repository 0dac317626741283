"""A finite system as its outcomes: counted in the data, or drawn from a model."""

from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from lowdata_baselines.learning.menu import Menu
from lowdata_baselines.learning.states import different, every_state
from lowdata_baselines.models.factored import Factored
from lowdata_baselines.models.posterior import UNIFORMS
from lowdata_baselines.models.rollouts import stratified_uniforms
from lowdata_baselines.neighbours.distance import distinct
from lowdata_gym.core import Array, Column, LowDataError, Transitions, columns, features_of

_MOST_PAIRS = 20_000_000
_DRAWS_IN_ALL, _FEWEST_DRAWS, _MOST_DRAWS = 300_000, 16, 400
_DRAWS_WEIGHED = 8  # of each pair, whose evidence is averaged
_MOST_STATES = 2500  # of a model; any other counts as the nearest of them
_WALKS, _WALK_STEPS = 4000, 3  # at random, to find states that the data lacks


class Outcomes(NamedTuple):
    """What may follow each state and action. Pair p is state p ÷ actions with action p mod actions.

    Attributes:
        states: The distinct states.
        counts: The rows that each pair's outcomes rest on, by state and action.
        pairs: Each outcome's pair.
        chances: Its probability given the pair.
        rewards: Its reward.
        successors: The number of its next state.
        discounts: γ, or 0 if it ends the episode.
    """

    states: Column
    counts: Array
    pairs: Array
    chances: Array
    rewards: Array
    successors: Array
    discounts: Array

    def returns(self, values: Array) -> Array:
        """r + γ V(s'), for each outcome."""
        return np.asarray(self.rewards + self.discounts * values[self.successors])

    def mean(self, numbers: Array) -> Array:
        """The expectation of a number for each outcome, by state and action; 0 for a pair that has none."""
        return np.bincount(self.pairs, self.chances * numbers, self.counts.size).reshape(self.counts.shape)

    def merged(self) -> Outcomes:
        """The same, with one outcome for those that are alike."""
        lines, which = distinct(np.column_stack([self.pairs, self.rewards, self.successors, self.discounts]))
        pairs, rewards, successors, discounts = lines.T
        chances = np.bincount(which, self.chances)
        return Outcomes(
            self.states, self.counts, pairs.astype(int), chances, rewards, successors.astype(int), discounts
        )


def counted(data: Transitions, menu: Menu) -> Outcomes:
    """Each pair leads where its own rows led."""
    problem, actions = menu.problem, len(menu.tried())
    space, listed = problem.observation_space, every_state(problem.observation_space)
    seen = [data.observations, data.next_observations, problem.starts, *([] if listed is None else [listed])]
    states, numbers = different(space, columns.join([columns.as_column("states", each, space) for each in seen]))
    if (size := columns.length(states) * actions) > _MOST_PAIRS:
        raise LowDataError(f"The table has {size:,} pairs of a state and an action, and the limit is {_MOST_PAIRS:,}.")
    pairs = numbers[: len(data)] * actions + menu.places(data.actions)
    counts = np.bincount(pairs, minlength=size)
    successors, discounts = numbers[len(data) : 2 * len(data)], problem.discount * ~data.terminations
    chances = 1 / counts[pairs]
    return Outcomes(states, counts.reshape(-1, actions), pairs, chances, data.rewards, successors, discounts).merged()


def drawn(data: Transitions, menu: Menu, model: Factored, rng: np.random.Generator) -> Outcomes:
    """The outcomes of a model that generalises, from the states that it reaches."""
    space, tried = menu.problem.observation_space, menu.actions(menu.tried())
    states = _reached(data, menu, model, rng)
    size = columns.length(states) * len(tried)
    draws = int(np.clip(_DRAWS_IN_ALL // size, _FEWEST_DRAWS, _MOST_DRAWS))
    pairs = np.arange(size).repeat(draws)
    uniforms = np.tile(stratified_uniforms(rng, draws), (size, 1))
    asked = columns.take(states, pairs // len(tried)), tried[pairs % len(tried)]
    step = model.step(*asked, uniforms, None)

    weighed = np.arange(len(pairs)) % draws < _DRAWS_WEIGHED
    rows = model.evidence(columns.take(asked[0], weighed), asked[1][weighed], uniforms[weighed])
    counts = 1 / np.mean(1 / (1 + rows.reshape(-1, len(tried), _DRAWS_WEIGHED)), axis=2) - 1
    reached, which = different(space, step.states)
    successors = KDTree(features_of(space, states)).query(features_of(space, reached), p=1)[1][which]
    discounts = menu.problem.discount * ~step.terminations
    return Outcomes(states, counts, pairs, np.full(len(pairs), 1 / draws), step.rewards, successors, discounts).merged()


def _reached(data: Transitions, menu: Menu, model: Factored, rng: np.random.Generator) -> Column:
    """The commonest states of the data, and of short walks from them."""
    space, tried = menu.problem.observation_space, menu.actions(menu.tried())
    seen = [menu.problem.starts, data.observations]
    states = columns.take(data.observations, rng.integers(len(data), size=_WALKS))
    for _ in range(_WALK_STEPS):
        if count := columns.length(states):
            step = model.step(states, tried[rng.integers(len(tried), size=count)], rng.random((count, UNIFORMS)), None)
            states = columns.take(step.states, ~step.terminations)
            seen.append(states)
    states, numbers = different(space, columns.join(seen))
    return columns.take(states, np.argsort(-np.bincount(numbers), kind="stable")[:_MOST_STATES])
