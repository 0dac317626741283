"""A policy's returns in a model."""

from dataclasses import dataclass

import numpy as np

from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES, UNIFORMS, Dynamics
from lowdata_baselines.neighbours.distance import distinct
from lowdata_gym.core import Actor, Array, Column, Problem, columns, split

_VISITS_KEPT = 50  # trajectories, which is enough to show where a policy goes
_NEGLIGIBLE = 1e-9  # the discounted steps that are not worth simulating


@dataclass
class Rollouts:
    """For each trajectory: its return, the start that it took, and how much of it is out of the data's support.

    Attributes:
        returns: The discounted return.
        starts: The number of its start.
        unsupported: Its out-of-support weight: the greatest novelty that it met.
        unsupported_steps: Its discounted steps up to the horizon, each under the out-of-support weight so far.
        unsupported_return: Its discounted rewards, weighted likewise.
        visited: Some of the states and actions on the way, step by step.
    """

    returns: Array
    starts: Array
    unsupported: Array
    unsupported_steps: Array
    unsupported_return: Array
    visited: list[tuple[Column, Column]]


def roll_out(
    model: Dynamics, problem: Problem, actor: Actor, paths: int, rng: np.random.Generator, posterior: bool = False
) -> Rollouts:
    """Run `paths` trajectories under the posterior mean; or under each posterior sample, with common random numbers."""
    count = paths * (POSTERIOR_SAMPLES if posterior else 1)
    running = np.arange(count)
    path = running % paths
    starts = np.resize(rng.permutation(columns.length(problem.starts)), paths)[path]
    states = columns.take(problem.starts, starts)
    result = Rollouts(np.zeros(count), starts, np.zeros(count), np.zeros(count), np.zeros(count), [])
    weights = problem.discount ** np.arange(problem.horizon)
    for t, (weight, remaining) in enumerate(zip(weights, weights[::-1].cumsum()[::-1], strict=True)):
        actions = actor(t, states) if model.generalises else _asked_once(actor, problem, t, states)
        result.visited.append(columns.take((states, actions), slice(_VISITS_KEPT)))
        uniforms = stratified_uniforms(rng, paths)[path[running]]
        outcome = model.step(states, actions, uniforms, running // paths if posterior else None)
        further = np.maximum(outcome.novelty - result.unsupported[running], 0)
        result.unsupported[running] += further
        result.unsupported_steps[running] += further * remaining
        result.returns[running] += weight * outcome.rewards
        result.unsupported_return[running] += weight * outcome.rewards * result.unsupported[running]
        states, running = columns.take(outcome.states, ~outcome.terminations), running[~outcome.terminations]
        if not running.size or remaining < _NEGLIGIBLE:
            break
    return result


def stratified_uniforms(rng: np.random.Generator, paths: int) -> Array:
    """A Latin hypercube over the paths, which takes most of the noise out of their mean."""
    strata = rng.permuted(np.tile(np.arange(paths), (UNIFORMS, 1)), axis=1).T
    return np.asarray(np.minimum((strata + rng.random((paths, UNIFORMS))) / paths, 1 - 1e-12))


def _asked_once(actor: Actor, problem: Problem, t: int, states: Column) -> Column:
    """The actions at states that recur. A policy that repeats its answers is asked about each only a few times."""
    if not (actor.stochastic or actor.batched):
        which = distinct(np.hstack(split(problem.observation_space, states)))[1]
        examples = np.unique(which, return_index=True)[1]
        again = np.arange(max(200, 2 * len(examples))) % len(examples)
        answers = actor(t, columns.take(states, examples[again]))
        if columns.equal_rows(answers, columns.take(answers, again)).all():
            return columns.take(answers, which)
    return actor(t, states)
