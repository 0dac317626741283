"""The truth on a finite system, by dynamic programming."""

from typing import TYPE_CHECKING

import numpy as np

from lowdata_gym.core import Actor, Array, LowDataError, Policy, Problem
from lowdata_gym.core.policies import categorical
from lowdata_gym.core.policy import KnownPolicy
from lowdata_gym.core.wrappers import Env, simulation_of

if TYPE_CHECKING:
    from lowdata_gym.systems.tabular import Tabular


def exact_value(env: Env, policy: Policy | None, *, horizon: int | None = None, discount: float | None = None) -> float:
    """A policy's expected return on Wet Chicken, sepsis or the graph: Σ_t γ^t Σ_{s, a} P(s_t = s, a_t = a) R(s, a).

    Args:
        env: The environment. It is neither stepped nor reset.
        policy: The policy; None acts at random. A random one must know its probabilities.
        horizon: Stop after this many steps, if the environment's own limit is not shorter.
        discount: γ; by default the system's own.

    Examples:
        >>> round(ld.exact_value(gym.make("LowData/WetChicken-v0"), None), 4)
        20.5326
    """
    system, problem = _finite(env), Problem.of(env).cut(horizon, discount)
    occupancies = system.occupancies(Actor.of(policy, problem, np.random.default_rng(0)), problem.horizon)
    return float(sum(problem.discount**t * np.vdot(each, system.table.rewards) for t, each in enumerate(occupancies)))


def optimal_policy(env: Env, *, horizon: int | None = None, discount: float | None = None) -> KnownPolicy:
    """The best policy on a finite system that hides nothing, by backward induction.

    Args:
        env: Wet Chicken, sepsis or the graph.
        horizon: The steps to be best over, if the environment's own limit is not shorter.
        discount: γ; by default the system's own.

    Examples:
        >>> env = gym.make("LowData/WetChicken-v0")
        >>> round(ld.exact_value(env, ld.optimal_policy(env)), 4)
        42.8091
    """
    system, problem = _finite(env), Problem.of(env).cut(horizon, discount)
    if hasattr(system, "observe"):
        raise LowDataError("The system hides a part of its state, so dynamic programming gives no best policy for it.")
    table = system.table
    actions = table.best_actions(problem.discount, problem.horizon).reshape(-1, *table.shape)

    def chances(t: int, states: Array) -> Array:
        if t >= len(actions):
            raise LowDataError(f"The policy is optimal for {len(actions)} steps, and was asked about step {t}.")
        return np.asarray(np.eye(table.actions)[actions[t][*states.reshape(len(states), -1).T]])

    policy = categorical(chances)
    policy.stochastic = False
    return policy.within(problem)


def _finite(env: Env) -> "Tabular":
    from lowdata_gym.systems.tabular import Tabular

    simulation = simulation_of(env) if hasattr(env, "unwrapped") else None
    if simulation is None or not isinstance(simulation.simulator, Tabular):
        raise LowDataError(
            f"Exact values are for WetChicken, Sepsis and Graph under passive wrappers, not {env}; use ld.monte_carlo."
        )
    return simulation.simulator
