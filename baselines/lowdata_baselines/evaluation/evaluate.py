"""The recommended estimator: fit a model of the system, and run the policy in it and in its posterior samples."""

import math
from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from lowdata_baselines.evaluation import interval
from lowdata_baselines.models.choice import chosen_dynamics
from lowdata_baselines.models.posterior import POSTERIOR_SAMPLES
from lowdata_baselines.models.rollouts import roll_out
from lowdata_baselines.neighbours.distance import Distance
from lowdata_gym.core import Actor, Estimate, Policy, Problem, Transitions, checked, columns

_NOTEWORTHY = 0.05  # the share of trajectories out of support from which the notes say so
_FEWEST_PATHS, _MOST_PATHS = 200, 20_000  # 200 returns give a steady 5% quantile
_PATHS_A_SAMPLE = (4, 40)  # the fewest and the most under each posterior sample
_MORE = 8  # if Monte Carlo error is above an eighth of the posterior variance, eight times the paths are run
_MOST_STARTS_A_PATH = 5  # up to this, paths are added so that every start has its own


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation(Estimate):
    """The estimate of `evaluate`.

    Attributes:
        unsupported: The share of trajectories that went where the data has no rows. It widens the interval.
    """

    unsupported: float


def evaluate(
    data: Transitions, problem: Problem, policy: Policy, *, rng: np.random.Generator | None = None
) -> Evaluation:
    """A policy's value, a sample of its returns and a 90% interval, with no tuning and no logging probabilities.

    Where states and actions recur, the model is their table of outcomes. Otherwise it is Gaussian processes
    for what is measured, and classifiers for termination and other choices. The value and the returns come
    from running the policy in that model. The interval comes from running it in samples from the
    model's posterior, and is widened wherever the policy leaves the data; the notes then say so.

    It assumes that the state holds all that decides what follows. Without `rng`, it repeats its answer.
    """
    problem = checked(data, problem)
    rng = np.random.default_rng(0 if rng is None else rng)
    actor = Actor.of(policy, problem, rng)
    distance = Distance(data, problem, raw=False)
    distance.known_points(problem.starts, actor(0, problem.starts))
    with threadpool_limits(1, "blas"):  # its matrices are small, and results must not depend on the cores
        dynamics = chosen_dynamics(data, distance, actor, rng)
        paths = int(np.clip(dynamics.budget // 2 // POSTERIOR_SAMPLES // problem.horizon, *_PATHS_A_SAMPLE))
        variance = interval.posterior_variance(roll_out(dynamics, problem, actor, paths, rng, posterior=True))
        rollouts = roll_out(dynamics, problem, actor, _paths(dynamics.budget, problem), rng)
        if interval.by_start(rollouts)[1] > variance / _MORE and len(rollouts.returns) < _MOST_PATHS:
            rollouts = roll_out(dynamics, problem, actor, _paths(_MORE * dynamics.budget, problem), rng)

    means, monte_carlo_variance = interval.by_start(rollouts)
    if problem.starts_are_drawn or _starts_are_a_sample(data, problem):
        variance += means.var(ddof=1) / columns.length(problem.starts)
    below, above = interval.margins(variance + monte_carlo_variance, rollouts, data.rewards, dynamics.generalises)
    value = float(rollouts.returns.mean())
    unsupported = float(rollouts.unsupported.mean())
    notes = [*problem.notes, dynamics.description]
    if unsupported >= _NOTEWORTHY:
        notes.append(
            f"The policy goes where there is no data, in {unsupported:.0%} of its trajectories. From there the value "
            "is a guess, and the interval is widened."
        )
    return Evaluation(value, rollouts.returns, (value - below, value + above), tuple(notes), unsupported=unsupported)


def _starts_are_a_sample(data: Transitions, problem: Problem) -> bool:
    first_states = columns.take(data.observations, data.timesteps == 0)
    return columns.length(problem.starts) > 1 and columns.same_value(first_states, problem.starts)


def _paths(steps: int, problem: Problem) -> int:
    """How many trajectories a budget of steps allows, shared equally among the starts unless they are very many."""
    paths = int(np.clip(steps // problem.horizon, _FEWEST_PATHS, _MOST_PATHS))
    starts = columns.length(problem.starts)
    return math.ceil(paths / starts) * starts if starts <= _MOST_STARTS_A_PATH * paths else paths
