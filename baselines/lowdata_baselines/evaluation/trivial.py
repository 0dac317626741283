"""Estimators that a task must leave behind, to be worth having."""

import numpy as np

from lowdata_baselines.evaluation.fqi_pe import fqi_pe
from lowdata_baselines.regressors.least_squares import LeastSquares
from lowdata_gym.core import Estimate, Policy, Problem, Transitions, checked


def mean_reward(data: Transitions, problem: Problem, policy: Policy) -> float:
    """Whatever the policy, each step earns the mean logged reward, and ends as often as a logged one does."""
    problem = checked(data, problem)
    going_on = problem.discount * (1 - data.terminations.mean())
    return float(data.rewards.mean() * np.sum(going_on ** np.arange(problem.horizon)))


def linear_fqi_pe(
    data: Transitions, problem: Problem, policy: Policy, *, rng: np.random.Generator | None = None
) -> Estimate:
    """`fqi_pe` with a Q that is linear in the state."""
    return fqi_pe(data, problem, policy, LeastSquares(), rng=rng)
