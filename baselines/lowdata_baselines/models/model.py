"""A model fitted to data, as a simulator."""

from dataclasses import dataclass, field, replace

import numpy as np
from gymnasium import spaces
from threadpoolctl import threadpool_limits

from lowdata_baselines.models.choice import chosen_dynamics
from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES, UNIFORMS, Dynamics
from lowdata_baselines.neighbours.distance import Distance
from lowdata_gym.core import Actor, Array, Column, Policy, Problem, Space, Transitions, checked, columns
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.simulator import Step


def fit_model(
    data: Transitions, problem: Problem, *, policy: Policy | None = None, rng: np.random.Generator | None = None
) -> Model:
    """A simulator fitted to the data, with no tuning. `ld.make_env(model)` is a Gymnasium environment.

    Where states and actions recur, it is their table of outcomes. Otherwise it is smoothed counts for each part of a
    discrete state; or Gaussian processes for what is measured, and classifiers for termination and other choices.

    Args:
        data: The rows.
        problem: The starts, horizon and spaces.
        policy: A policy whose trajectories matter most. On large data, the model spends its detail there.
        rng: For the fit and the posterior samples. Without it, the model is the same each time.

    Examples:
        >>> data = ld.load("sin-system/uniform-400-v0")
        >>> env = ld.make_env(lb.fit_model(data, ld.Problem.of(data)))
        >>> round(ld.monte_carlo(env, lambda state: -state / 2, seed=0).value)
        2
    """
    problem = checked(data, problem)
    rng = np.random.default_rng(0 if rng is None else rng)
    distance = Distance(data, problem, raw=False)
    actors = [] if policy is None else [Actor.of(policy, problem, rng)]
    with threadpool_limits(1, "blas"):  # its matrices are small, and results must not depend on the cores
        dynamics = chosen_dynamics(data, distance, actors, rng)
    # The true system's constants and determinism are not the model's, so no guarantee may rest on them.
    own = replace(problem, deterministic=None, lipschitz=None, precision=None)
    return Model(own, dynamics, distance, least_reward=min(float(data.rewards.min()), 0.0))


@dataclass(frozen=True, eq=False)
class Model:
    """A simulator under the posterior mean of a fit, or under one sample from its posterior.

    An action that the data never took leaves the state as it is, and earns the least reward seen, or 0 if that is
    less. So a learner gains nothing by it.

    Attributes:
        problem: The spaces, starts and horizon.
        sample: The number of its posterior sample, or None for the mean.
    """

    problem: Problem = field(repr=False)
    dynamics: Dynamics = field(repr=False)
    distance: Distance = field(repr=False)
    least_reward: float = field(repr=False)
    sample: int | None = None

    @property
    def description(self) -> str:
        """A sentence on what was fitted."""
        return self.dynamics.description

    @property
    def posterior_samples(self) -> list[Model]:
        """128 other simulators that the data allows. Where they disagree, the data does not settle what happens."""
        return [replace(self, sample=sample) for sample in range(POSTERIOR_SAMPLES)]

    def novelty(self, states: Column, actions: Column) -> Array:
        """How far each state and action is from the data: 0 among the rows, rising to 1 far from all of them."""
        states = columns.as_column("states", states, self.problem.observation_space)
        points = self.distance.points(states, as_actions(self.problem.action_space, actions, (columns.length(states),)))
        novelty, taken = np.ones(len(points.groups)), points.groups >= 0
        if taken.any():
            novelty[taken] = self.dynamics.novelty(points.take(taken))
        return novelty

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return rng.random((*batch, UNIFORMS))

    def step(self, states: Column, actions: Column, disturbances: Array) -> Step:
        """The next states, rewards and terminations of some states and actions, stacked along a first axis."""
        states = columns.as_column("states", states, self.problem.observation_space)
        count = columns.length(states)
        actions = as_actions(self.problem.action_space, actions, (count,))
        rewards, terminations = np.full(count, self.least_reward), np.zeros(count, bool)
        taken = np.flatnonzero(self.distance.points(states, actions).groups >= 0)
        if not taken.size:
            return columns.apply(np.copy, states), rewards, terminations
        samples = None if self.sample is None else np.full(len(taken), self.sample)
        known_states, known_actions = columns.take((states, actions), taken)
        outcome = self.dynamics.step(known_states, known_actions, disturbances[taken], samples)
        rewards[taken], terminations[taken] = outcome.rewards, outcome.terminations
        reached = columns.put(states, taken, outcome.states)
        return within(self.problem.observation_space, reached), rewards, terminations


def within(space: Space, states: Column) -> Column:
    """States clipped to the bounds of their space."""
    if members := columns.members(space):
        return columns.assemble(space, (within(member, states[key]) for key, member in members.items()))
    if not isinstance(space, spaces.Box):
        return states
    return np.clip(states if space.low.dtype.kind == "f" else np.rint(states), space.low, space.high)
