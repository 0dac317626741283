"""A policy's returns in a model."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from gymnasium import spaces

from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES, UNIFORMS, Dynamics
from lowdata_baselines.neighbours.distance import distinct
from lowdata_gym.core import Actor, Array, Column, Problem, Simulation, columns, features_of
from lowdata_gym.core.distributions import Categorical
from lowdata_gym.core.simulator import Step

_VISITS_KEPT = 50  # trajectories, which is enough to show where a policy goes
_MOST_ACTIONS = 32  # each one's probability is asked for
_NEGLIGIBLE = 1e-9  # the discounted steps that are not worth simulating


@dataclass
class Rollouts:
    """For each trajectory: its return, the start that it took, and how much of it is out of the data's support.

    Attributes:
        returns: The discounted return.
        starts: The number of its start.
        steps: Its discounted steps.
        unsupported: Its out-of-support weight: the greatest novelty that it met.
        unsupported_steps: Its discounted steps up to the horizon, each under the out-of-support weight so far.
        unsupported_return: Its discounted rewards, weighted likewise.
        visited: Some of the states and actions on the way, step by step.
        replicates: The number of equal runs of trajectories whose draws are independent of one another's.
    """

    returns: Array
    starts: Array
    steps: Array
    unsupported: Array
    unsupported_steps: Array
    unsupported_return: Array
    visited: list[tuple[Column, Column]]
    replicates: int


def roll_out(
    dynamics: Dynamics,
    problem: Problem,
    actor: Actor,
    paths: int,
    rng: np.random.Generator,
    posterior: bool = False,
    replicates: int = 1,
) -> Rollouts:
    """Run `paths` trajectories under the posterior mean; or under each posterior sample, with common random numbers.

    Each of the `replicates` is that again, with fresh draws.
    """
    count = replicates * paths * (POSTERIOR_SAMPLES if posterior else 1)
    simulator = _Paths(dynamics, problem, paths, replicates, posterior, rng)
    returns, steps, unsupported, unsupported_steps, unsupported_return = np.zeros((5, count))
    starts = simulator.start_numbers(count)
    result = Rollouts(returns, starts, steps, unsupported, unsupported_steps, unsupported_return, [], replicates)
    weights = problem.discount ** np.arange(problem.horizon)
    remaining = weights[::-1].cumsum()[::-1]
    horizon = min(problem.horizon, int((remaining >= _NEGLIGIBLE).sum()) + 1)
    act = actor if dynamics.generalises else partial(_asked_once, actor, problem)
    if actor.stochastic and actor.knows_probabilities:
        act = partial(simulator.common_actions, actor, rng)
    for stage in Simulation(simulator).rollout(act, simulator.starts(rng, count), horizon, rng):
        running, earned = stage.running, weights[stage.t] * stage.rewards
        further = np.maximum(stage.next_states["novelty"] - result.unsupported[running], 0)
        result.unsupported[running] += further
        result.unsupported_steps[running] += further * remaining[stage.t]
        result.steps[running] += weights[stage.t]
        result.returns[running] += earned
        result.unsupported_return[running] += earned * result.unsupported[running]
        result.visited.append(columns.take((stage.observations, stage.actions), slice(_VISITS_KEPT)))
    return result


class _Paths:
    """A model as a simulator whose hidden state is the trajectory's number, and the novelty of its last step.

    Trajectory i follows path i mod `paths`, which decides its start and its draws, under posterior sample i ÷ `paths`.
    """

    def __init__(
        self,
        dynamics: Dynamics,
        problem: Problem,
        paths: int,
        replicates: int,
        posterior: bool,
        rng: np.random.Generator,
    ) -> None:
        self.problem = problem
        self._dynamics, self._posterior = dynamics, posterior
        self._paths, self._replicates = replicates * paths, replicates
        self._start_numbers = np.resize(rng.permutation(columns.length(problem.starts)), self._paths)

    def start_numbers(self, count: int) -> Array:
        return np.resize(self._start_numbers, count)

    def starts(self, rng: np.random.Generator, count: int) -> Column:
        seen = columns.take(self.problem.starts, self.start_numbers(count))
        return {"seen": seen, "number": np.arange(count), "novelty": np.zeros(count)}

    def observe(self, states: Column) -> Column:
        self._observed = states["number"]
        return states["seen"]

    def common_actions(self, actor: Actor, rng: np.random.Generator, t: int, seen: Column) -> Column:
        """Actions in the states just observed, with one draw a path. Else the policy's own chance hides the model's."""
        space = self.problem.action_space
        if (
            not isinstance(space, spaces.Discrete)
            or space.n > _MOST_ACTIONS
            or (chances := actor.chances(t, seen)) is None
        ):
            return actor(t, seen)
        uniforms = self.disturbances(rng, ())[:, 0]
        return Categorical(chances, int(space.start)).quantiles(uniforms[self._observed % self._paths])

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return np.vstack([stratified_uniforms(rng, self._paths // self._replicates) for _ in range(self._replicates)])

    def step(self, states: Column, actions: Column, uniforms: Array) -> Step:
        samples, paths = np.divmod(states["number"], self._paths)
        outcome = self._dynamics.step(states["seen"], actions, uniforms[paths], samples if self._posterior else None)
        reached = {"seen": outcome.states, "number": states["number"], "novelty": outcome.novelty}
        return reached, outcome.rewards, outcome.terminations


def stratified_uniforms(rng: np.random.Generator, paths: int) -> Array:
    """A Latin hypercube over the paths, which takes most of the noise out of their mean."""
    strata = rng.permuted(np.tile(np.arange(paths), (UNIFORMS, 1)), axis=1).T
    return np.asarray(np.minimum((strata + rng.random((paths, UNIFORMS))) / paths, 1 - 1e-12))


def _asked_once(actor: Actor, problem: Problem, t: int, states: Column) -> Column:
    """The actions at states that recur. A policy that repeats its answers is asked about each only once."""
    if not (actor.stochastic or actor.batched):
        which = distinct(features_of(problem.observation_space, states))[1]
        examples = columns.take(states, np.unique(which, return_index=True)[1])
        if not actor.is_random(t, examples):
            return columns.take(actor(t, examples), which)
    return actor(t, states)
