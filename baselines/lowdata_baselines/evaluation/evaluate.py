"""The recommended estimator: fit a model of the system, and run the policy in it and in its rivals."""

from dataclasses import dataclass

import numpy as np
from threadpoolctl import threadpool_limits

from lowdata_baselines.models import interval
from lowdata_baselines.models.choice import chosen_model
from lowdata_baselines.models.rollouts import roll_out
from lowdata_baselines.models.worlds import WORLDS
from lowdata_baselines.neighbours.distance import Distance
from lowdata_gym.core import Actor, Estimate, Policy, Problem, Transitions, checked, columns

_NOTEWORTHY = 0.05
_MOST_PATHS = 20_000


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
    from running the policy in that model. The interval comes from running it in other models that the data
    allows, and is widened wherever the policy leaves the data; the notes then say so.

    It assumes that the state holds all that decides what follows. Without `rng`, it repeats its answer.
    """
    problem, rng = checked(data, problem), np.random.default_rng(0 if rng is None else rng)
    actor = Actor(policy, problem.observation_space, problem.action_space, rng)
    distance = Distance(data, problem, raw=False)
    distance.known_points(problem.starts, actor(0, problem.starts))
    with threadpool_limits(1, "blas"):  # its matrices are small, and results must not depend on the cores
        model = chosen_model(data, distance, actor, rng)
        paths = int(np.clip(model.budget // 2 // WORLDS // problem.horizon, 4, 40))
        variance = interval.among_worlds(roll_out(model, problem, actor, paths, rng, worlds=True))
        best = roll_out(model, problem, actor, _paths(model.budget, problem), rng)
        if interval.by_start(best)[1] > variance / 8 and len(best.returns) < _MOST_PATHS:  # chance would dominate
            best = roll_out(model, problem, actor, _paths(8 * model.budget, problem), rng)
    (means, chance), starts = interval.by_start(best), columns.length(problem.starts)
    if starts > 1 and columns.same_value(columns.take(data.observations, data.timesteps == 0), problem.starts):
        variance += means.var(ddof=1) / starts  # the starts are themselves a sample
    below, above = interval.margins(variance + chance, best, data.rewards, model.generalises)
    value, unsupported, notes = (
        float(best.returns.mean()),
        float(best.lostness.mean()),
        [*problem.notes, model.description],
    )
    if unsupported >= _NOTEWORTHY:
        notes.append(
            f"The policy goes where there is no data, in {unsupported:.0%} of its trajectories. From there the value "
            "is a guess, and the interval is widened."
        )
    return Evaluation(value, best.returns, (value - below, value + above), tuple(notes), unsupported=unsupported)


def _paths(steps: int, problem: Problem) -> int:
    """How many trajectories a budget of steps allows, shared equally among the starts unless they are very many."""
    paths, starts = int(np.clip(steps // problem.horizon, 200, _MOST_PATHS)), columns.length(problem.starts)
    return -(-paths // starts) * starts if starts <= 5 * paths else paths
