"""The published bounds on MFMC's bias and variance."""

import math
from typing import NamedTuple

import numpy as np

from lowdata_baselines.guarantees.assumptions import Assumed
from lowdata_baselines.guarantees.lipschitz_policy import LipschitzPolicy
from lowdata_baselines.guarantees.recursion import times
from lowdata_baselines.neighbours.dispersion import dispersion_over, state_action_box
from lowdata_gym.core import LowDataError, Policy, Problem, Transitions, counting_number


class MfmcBounds(NamedTuple):
    """Bounds on |bias| and on the variance (None without `return_deviation`), and the α_{pT} in them."""

    bias: float
    variance: float | None
    dispersion: float


def mfmc_bounds(
    data: Transitions,
    problem: Problem,
    policy: Policy,
    trajectories: int,
    *,
    policy_lipschitz: float | None = None,
    return_deviation: float | None = None,
) -> MfmcBounds:
    """|bias| <= C α_{pT} and variance <= (σ_R / √p + 2 C α_{pT})², with C = Σ γ^t L_Q(T - t).

    The system may be noisy; the other assumptions are those of `lipschitz_bounds`. α is taken over the region,
    widened to hold the starts, every next state and the policy's actions there. C α is widened for the rounding of
    the data.

    Args:
        data: The rows.
        problem: Their problem, with Lipschitz constants.
        policy: The policy.
        trajectories: p.
        policy_lipschitz: L_π, for a policy that looks at the state.
        return_deviation: σ_R, the standard deviation of the true return, or a bound on it.

    Examples:
        >>> data = ld.load("sin-system/noise-free-grid-100-v0")
        >>> problem = ld.Problem.of(data, horizon=2)
        >>> lb.mfmc_bounds(data, problem, lambda state: -state / 2, 1, policy_lipschitz=0.5).bias < 1
        True
    """
    assumed = Assumed(data, problem, noise_allowed=True)
    rule, problem = LipschitzPolicy(policy, assumed, policy_lipschitz), assumed.problem
    if (needed := counting_number("trajectories", trajectories) * problem.horizon) > len(data):
        raise LowDataError(f"{trajectories} trajectories need {needed:,} transitions, and the data has {len(data):,}.")
    if return_deviation is not None and not return_deviation >= 0:
        raise LowDataError(f"return_deviation must be at least 0, not {return_deviation!r}.")
    low, high = state_action_box(data, problem)
    for t in range(problem.horizon):
        visited = rule.queries(t).coordinates
        low, high = np.minimum(low, visited.min(axis=0)), np.maximum(high, visited.max(axis=0))
    alpha = dispersion_over(data, problem, needed, 1e-2, low, high)
    recursion = assumed.recursion(assumed.rewards, rule.lipschitz)
    rounding = recursion.discounted([recursion.allowance(t).max() for t in range(assumed.horizon)])
    bias = math.inf if alpha == math.inf else float(times(recursion.constant, alpha))
    bias += rounding + rule.margin(recursion)
    if return_deviation is None:
        return MfmcBounds(bias, None, alpha)
    deviation = return_deviation / math.sqrt(trajectories) + 2 * bias
    return MfmcBounds(bias, deviation * deviation, alpha)
