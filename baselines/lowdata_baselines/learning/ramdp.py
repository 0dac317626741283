"""The reward-adjusted MDP (Petrik, Ghavamzadeh and Chow, 2016)."""

from numbers import Real

import numpy as np

from lowdata_baselines.learning.counted import Counted
from lowdata_baselines.learning.policy import LearntPolicy
from lowdata_gym.core import Array, LowDataError, Problem, Transitions


def ramdp(
    data: Transitions, problem: Problem, kappa: float = 2.0, *, rng: np.random.Generator | None = None
) -> LearntPolicy:
    """The best policy in the table of counts n(s, a), once κ / √n is taken off each reward.

    A pair with no rows earns the least logged reward for all the steps that are left, or once if that is less.

    Args:
        data: Rows whose states and actions recur.
        problem: The horizon and discount.
        kappa: κ, in the reward's units.
        rng: Not needed; the answer repeats.

    Raises:
        NotApplicable: The states or the actions are continuous.

    Examples:
        >>> data, env = ld.load("wet-chicken/medium-5000-v0"), gym.make("LowData/WetChicken-v0")
        >>> ld.exact_value(env, lb.ramdp(data, ld.Problem.of(data))) > 30
        True
    """
    if not isinstance(kappa, Real) or not 0 <= kappa < np.inf:
        raise LowDataError(f"kappa must be a finite number of at least 0, not {kappa!r}.")
    table = Counted(data, problem, "RaMDP")
    counts, problem, least = table.outcomes.counts, table.menu.problem, data.rewards.min()
    penalties = kappa / np.sqrt(counts.clip(1))

    def backup(t: int, values: Array) -> tuple[Array, Array]:
        for_ever = least * np.sum(problem.discount ** np.arange(problem.horizon - t))
        unseen = min(for_ever, least) if data.terminations.any() else for_ever
        q = np.where(counts > 0, table.q(values) - penalties, unseen)
        q[~table.offered(t)] = -np.inf
        return np.eye(q.shape[1])[q.argmax(axis=1)], q.max(axis=1)

    return table.policy(backup)
