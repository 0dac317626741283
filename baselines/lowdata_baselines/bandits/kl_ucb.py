"""KL-UCB (Garivier and Cappé, 2011)."""

import math

import numpy as np

from lowdata_baselines.bandits.strategy import Strategy
from lowdata_baselines.compiled import kernel
from lowdata_gym.core import Array


class KLUCB(Strategy):
    """index = the largest q with pulls × KL(mean, q) <= ln t, for the divergence of Bernoulli distributions.

    Examples:
        >>> runs = ld.run_bandit(lb.KLUCB, gym.make("LowData/Bandit-v0"), rounds=300, runs=20, seed=0)
        >>> int(runs.pulls.sum(axis=0).argmax())  # the means are 0.3, 0.5 and 0.4
        1
    """

    def rule(self, t: int, pulls: Array, means: Array, squares: Array, rng: np.random.Generator) -> Array:
        return _largest_means(means, math.log(t) / pulls)


@kernel
def _largest_means(means: Array, budgets: Array) -> Array:
    """Solve KL(p, q) = budget for q >= p, by Newton's method on u = -ln(1 - q).

    In u the divergence is convex and nearly straight, so a few steps from above converge.
    """
    result = np.ones(means.shape)
    for run in range(means.shape[0]):
        for arm in range(means.shape[1]):
            p, budget = means[run, arm], budgets[run, arm]
            if p >= 1 or budget <= 0:
                result[run, arm] = min(p, 1.0)
                continue
            level = budget - (p * math.log(p) if p > 0 else 0.0) - (1 - p) * math.log(1 - p)
            guess = p + math.sqrt(2 * p * (1 - p) * budget) + budget / 3
            u = -math.log(1 - guess) if guess < 1 else level / (1 - p)
            for _ in range(50):
                q = 1 - math.exp(-u)
                step = ((1 - p) * u - p * math.log(q) - level) * q / (q - p)
                u -= step
                if abs(step) * (1 - q) < 1e-6 * (q - p):
                    break
            result[run, arm] = 1 - math.exp(-u)
    return result
