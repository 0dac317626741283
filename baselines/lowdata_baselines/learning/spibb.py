"""Safe policy improvement with baseline bootstrapping (Laroche et al., 2019), and its lower and soft forms.

The soft form is after Nadjahi et al. (2019), and the lower forms after Scholl et al. (2022).
"""

from numbers import Real

import numpy as np

from lowdata_baselines.learning.counted import Counted
from lowdata_baselines.learning.policy import LearntPolicy
from lowdata_gym.core import Array, LowDataError, Policy, Problem, Transitions


def spibb(
    data: Transitions,
    problem: Problem,
    threshold: float = 7,
    *,
    lower: bool = False,
    soft: bool = False,
    epsilon: float = 0.5,
    behaviour: Policy | None = None,
    rng: np.random.Generator | None = None,
) -> LearntPolicy:
    """The best policy in the table of counts n(s, a) that keeps near the behaviour b where the counts are small.

        SPIBB       π(a | s) = b(a | s) where n ≤ threshold
        soft        Σ_a e |π - b| ≤ ε, with e = √(2 ln(2 |S| |A|) / n); solved greedily
        lower       either, where only an increase is restricted

    A pair with no rows has Q = 0.

    Args:
        data: Rows whose states and actions recur.
        problem: The horizon and discount.
        threshold: N, the count up to which a pair is in doubt. The soft form does not use it.
        lower: Whether a pair in doubt may lose probability freely.
        soft: Whether to spend the budget `epsilon` in each state, in place of the threshold.
        epsilon: ε.
        behaviour: b, as a policy that knows its probabilities. By default, each state's logged frequencies.
        rng: Not needed; the answer repeats.

    Raises:
        NotApplicable: The states or the actions are continuous.

    Examples:
        >>> data, env = ld.load("wet-chicken/medium-5000-v0"), gym.make("LowData/WetChicken-v0")
        >>> ld.exact_value(env, lb.spibb(data, ld.Problem.of(data), lower=True)) > 30
        True
    """
    for name, number in (("threshold", threshold), ("epsilon", epsilon)):
        if not isinstance(number, Real) or not 0 <= number < np.inf:
            raise LowDataError(f"{name} must be a finite number of at least 0, not {number!r}.")
    table = Counted(data, problem, "SPIBB")
    counts, logged = table.outcomes.counts, table.behaviour(behaviour)
    with np.errstate(divide="ignore"):
        errors = np.sqrt(2 * np.log(2 * counts.size) / counts)

    def backup(t: int, values: Array) -> tuple[Array, Array]:
        q, usual, offered = table.q(values), logged(t), table.offered(t)
        if soft:
            policy = _within_budget(usual, q, np.where(offered, errors, np.inf), epsilon, lower)
        else:
            policy = _bootstrapped(usual, q, (counts > threshold) & offered, lower)
        return policy, (policy * q).sum(axis=1)

    return table.policy(backup)


def lower_spibb(data: Transitions, problem: Problem, threshold: float = 7) -> LearntPolicy:
    """`spibb` with `lower=True`."""
    return spibb(data, problem, threshold, lower=True)


def soft_spibb(data: Transitions, problem: Problem, epsilon: float = 0.5) -> LearntPolicy:
    """`spibb` with `soft=True`."""
    return spibb(data, problem, soft=True, epsilon=epsilon)


def lower_soft_spibb(data: Transitions, problem: Problem, epsilon: float = 0.5) -> LearntPolicy:
    """`spibb` with both."""
    return spibb(data, problem, lower=True, soft=True, epsilon=epsilon)


def _bootstrapped(behaviour: Array, q: Array, trusted: Array, lower: bool) -> Array:
    """The best trusted pair gets all but what pairs in doubt keep; in the lower form only better ones keep any."""
    states, trusted_q = np.arange(len(q)), np.where(trusted, q, -np.inf)
    best = trusted_q.argmax(axis=1)
    kept = ~trusted & (q > trusted_q[states, best, None]) if lower else ~trusted
    policy = behaviour * kept
    policy[states, best] += 1 - policy.sum(axis=1)
    return np.asarray(policy)


def _within_budget(behaviour: Array, q: Array, errors: Array, epsilon: float, lower: bool) -> Array:
    """From the worst action up, move probability to those that gain most for their error, while the budget lasts."""
    states, policy, budget = np.arange(len(q)), behaviour.copy(), np.full(len(q), float(epsilon))
    for giver in np.argsort(q, axis=1).T:
        giving_cost = np.zeros(len(q)) if lower else errors[states, giver]
        gains = (q - q[states, giver, None]) / errors
        for taker in np.argsort(-gains, axis=1).T:
            may = (gains[states, taker] > 0) & np.isfinite(giving_cost) & (policy[states, giver] > 0) & (budget > 1e-12)
            if not may.any():
                break
            cost = np.where(may, giving_cost + errors[states, taker], 1)
            moved = may * np.minimum(policy[states, giver], budget / cost)
            policy[states, giver] -= moved
            policy[states, taker] += moved
            budget -= moved * cost
    return policy
