"""The recommended learner."""

from functools import partial

import numpy as np

from lowdata_baselines.learning.assessment import assessed
from lowdata_baselines.learning.improvement import improved
from lowdata_baselines.learning.policy import LearntPolicy
from lowdata_gym.core import Problem, Transitions
from lowdata_gym.core.seeds import draw_seed


def learn(data: Transitions, problem: Problem, *, rng: np.random.Generator | None = None) -> LearntPolicy:
    """A better policy than the log's, with no tuning. Where it cannot tell that a change helps, it does as the log did.

    A trial is regressed stage by stage, and any other system is planned for in a model, as `evaluate` fits them. It
    assumes that the logged actions depended only on what was recorded.

    Args:
        data: The rows.
        problem: The starts, horizon and discount.
        rng: For the fits. Without it, the answer repeats.

    Returns:
        The policy, with its `estimate` and `improvement`, `describe()`, `predict(subjects)` and `save(path)`.

    Raises:
        LowDataError: There are fewer than 5 rows, or a state has more than 200 measurements.
        NotApplicable: The actions are neither a Box nor discrete.

    Examples:
        >>> data = ld.load("bandit/three-arms-v0")
        >>> policy = lb.learn(data, ld.Problem.of(data, horizon=1))
        >>> print(policy.describe())
        Always: 1
        This gives the policy's likeliest action in 100% of the logged states.
        >>> policy.improvement.interval[0] > 0
        True
    """
    rng = np.random.default_rng(0 if rng is None else rng)
    policy = improved(data, problem, rng)
    policy.assess = partial(assessed, data, problem, draw_seed(rng))
    return policy
