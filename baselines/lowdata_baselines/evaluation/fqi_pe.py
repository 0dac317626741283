"""Policy evaluation by fitted Q iteration."""

from typing import Any

import numpy as np

from lowdata_baselines.evaluation.stages import Stages
from lowdata_baselines.regressors.regression import QFunction, Regression
from lowdata_gym.core import (
    Actor,
    Array,
    Column,
    Estimate,
    LowDataError,
    Policy,
    Problem,
    Transitions,
    checked,
    columns,
    counting_number,
)

_NEIGHBOURS = 5
_DRAWS = 4096
"""A stochastic policy is asked about this many times a step, or once for each state if they are more."""


def fqi_pe(
    data: Transitions,
    problem: Problem,
    policy: Policy,
    regressor: Any = None,
    *,
    rng: np.random.Generator | None = None,
) -> Estimate:
    """Q_T(s0, π(0, s0)), where Q_0 = 0 and Q_{T-t} is fitted to r + γ Q_{T-t-1}(y, π(t + 1, y)).

    Where the stage predicts what follows, each Q is fitted to the rows of its own step.

    Args:
        data: The rows.
        problem: The starts, horizon T and discount γ.
        policy: The policy π.
        regressor: Any scikit-learn regressor; extremely randomised trees by default. Each discrete action gets
            a copy of its own.
        rng: For the regressor and a stochastic policy.

    Examples:
        >>> data = ld.load("sin-system/uniform-400-v0")
        >>> round(lb.fqi_pe(data, ld.Problem.of(data), lambda state: -state / 2, rng=np.random.default_rng(0)).value)
        2
    """
    problem, rng = checked(data, problem), np.random.default_rng(rng)
    actor = Actor.of(policy, problem, rng)
    stages = Stages(data, problem, raw=False)
    regressions: dict[int, Regression] = {}

    def value(fit: tuple[Regression, QFunction], t: int, states: Column) -> Array:
        regression, q = fit
        count = columns.length(states)
        repeated = columns.take(states, np.tile(np.arange(count), _draws(actor, t, states)))
        return np.asarray(q(regression.pairs(repeated, actor(t, repeated))).reshape(-1, count).mean(axis=0))

    fit = None
    for t in filter(stages.has, reversed(range(1 if data.terminations.all() else problem.horizon))):
        pool = stages.at(t)
        targets, going_on = pool.data.rewards.copy(), np.flatnonzero(~pool.data.terminations)
        if fit is not None and going_on.size:
            targets[going_on] += problem.discount * value(fit, t + 1, columns.take(pool.successors, going_on))
        if id(pool) not in regressions:
            regressions[id(pool)] = Regression(pool.data, problem, regressor, rng)
        fit = regressions[id(pool)], regressions[id(pool)].fit(targets)
    assert fit is not None
    return Estimate(float(value(fit, 0, problem.starts).mean()), notes=stages.notes)


def knn_fqi_pe(
    data: Transitions, problem: Problem, policy: Policy, k: int | None = None, *, rng: np.random.Generator | None = None
) -> Estimate:
    """`fqi_pe` with the mean of the k nearest rows under Δ as the regressor.

    That equals the mean return of the k^T artificial trajectories that branch to the k nearest rows at each
    step. It is computed so, forward, carrying each row's share of them: rows that none reaches cost nothing.
    By default k is 5, or as many as an action has if that is fewer.

    Args:
        data: The rows.
        problem: The starts, horizon and discount.
        policy: The policy.
        k: The number of neighbours.
        rng: For a stochastic policy.

    Examples:
        >>> data = ld.load("sin-system/uniform-400-v0")
        >>> round(lb.knn_fqi_pe(data, ld.Problem.of(data), lambda state: -state / 2).value)
        2
    """
    problem, is_stated = checked(data, problem), k is not None
    k = min(_NEIGHBOURS, len(data)) if k is None else counting_number("k", k)
    if k > len(data):
        raise LowDataError(f"k is {k:,}, and the data has {len(data):,} rows.")
    actor, stages = Actor.of(policy, problem, rng), Stages(data, problem)
    states, count = problem.starts, columns.length(problem.starts)
    shares, value = np.full(count, 1 / count), 0.0
    for t in range(problem.horizon):
        if (draws := _draws(actor, t, states)) > 1:
            states, shares = (
                columns.take(states, np.tile(np.arange(len(shares)), draws)),
                np.tile(shares / draws, draws),
            )
        pool = stages.at(t)
        distance = pool.distance
        queries = distance.known_points(states, actor(t, states))
        rows, _ = distance.tree.nearest(queries, k)
        if is_stated and rows.min() < 0:
            group = queries.groups[rows[:, -1].argmin()]
            raise LowDataError(
                f"k is {k}, and action {problem.label(distance.choices[group].squeeze())} has "
                f"{distance.tree.sizes[group]} rows; lower k."
            )
        counts = (rows >= 0).sum(axis=1)
        reached = np.bincount(rows[rows >= 0], np.repeat(shares / counts, counts), len(pool.rows))
        value += problem.discount**t * float(reached @ pool.data.rewards)
        if not (going_on := np.flatnonzero((reached > 0) & ~pool.data.terminations)).size:
            break
        states, shares = columns.take(pool.successors, going_on), reached[going_on]
    return Estimate(float(value), notes=stages.notes)


def _draws(actor: Actor, t: int, states: Column) -> int:
    return max(1, _DRAWS // columns.length(states)) if actor.is_random(t, states) else 1
