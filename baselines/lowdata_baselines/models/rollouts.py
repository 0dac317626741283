"""A policy's returns in a model."""

from dataclasses import dataclass

import numpy as np

from lowdata_baselines.models.worlds import DICE, WORLDS, Model
from lowdata_baselines.neighbours.distance import distinct
from lowdata_gym.core import Actor, Array, Column, Problem, columns, split


@dataclass
class Rollouts:
    """For each trajectory: its return, the start that it took, and how much of it rests on no data.

    Attributes:
        returns: The discounted return.
        starts: The number of its start.
        lostness: The greatest strangeness that it met.
        doubtful_steps: Its discounted steps up to the horizon, each weighted by the lostness so far.
        doubtful_return: Its discounted rewards, weighted likewise.
        visited: Some of the states and actions on the way, step by step.
    """

    returns: Array
    starts: Array
    lostness: Array
    doubtful_steps: Array
    doubtful_return: Array
    visited: list[tuple[Column, Column]]


def roll_out(
    model: Model, problem: Problem, actor: Actor, paths: int, rng: np.random.Generator, worlds: bool = False
) -> Rollouts:
    """Run `paths` trajectories in the best guess; or in every world, world by world, with the same dice in each."""
    count, options = paths * (WORLDS if worlds else 1), columns.length(problem.starts)
    path, running = np.arange(count) % paths, np.arange(count)
    starts = np.resize(rng.permutation(options), paths)[path]
    result, states = (
        Rollouts(np.zeros(count), starts, np.zeros(count), np.zeros(count), np.zeros(count), []),
        columns.take(problem.starts, starts),
    )
    weights = problem.discount ** np.arange(problem.horizon)
    for t, (weight, remaining) in enumerate(zip(weights, weights[::-1].cumsum()[::-1], strict=True)):
        actions = actor(t, states) if model.generalises else _asked_once(actor, problem, t, states)
        result.visited.append(columns.take((states, actions), slice(50)))
        # Each die is stratified over the paths, which takes most of the noise out of their mean.
        dice = (rng.permuted(np.tile(np.arange(paths), (DICE, 1)), axis=1).T + rng.random((paths, DICE))) / paths
        outcome = model.step(
            states, actions, np.minimum(dice, 1 - 1e-12)[path[running]], running // paths if worlds else None
        )
        further = np.maximum(outcome.strangeness - result.lostness[running], 0)
        result.lostness[running] += further
        result.doubtful_steps[running] += further * remaining
        result.returns[running] += weight * outcome.rewards
        result.doubtful_return[running] += weight * outcome.rewards * result.lostness[running]
        states, running = columns.take(outcome.states, ~outcome.terminations), running[~outcome.terminations]
        if not running.size or remaining < 1e-9:
            break
    return result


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
