"""Many runs of a bandit strategy, and their regret."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, LowDataError, counting_number
from lowdata_gym.core.actions import as_actions
from lowdata_gym.core.seeds import draw_seed, streams
from lowdata_gym.core.strategies import Agent, started
from lowdata_gym.core.wrappers import Env, is_passive, simulation_of
from lowdata_gym.systems.bandit import Bandit

_BLOCK = 2**16


@dataclass(frozen=True, eq=False)
class BanditRuns:
    """The outcome of `run_bandit`. Curves are cumulative, with an entry for each round.

    Attributes:
        means: Each arm's expected reward.
        pulls: The pulls of each arm in each run, shape (runs, arms).
        regret: Σ_k Δ_k pulls_k, averaged over the runs.
        regret_deviation: Its standard deviation over the runs.
        realised_regret: rounds × best mean - Σ rewards, averaged over the runs.
        realised_regret_deviation: Its standard deviation over the runs.
    """

    means: Array
    pulls: Array = field(repr=False)
    regret: Array = field(repr=False)
    regret_deviation: Array = field(repr=False)
    realised_regret: Array = field(repr=False)
    realised_regret_deviation: Array = field(repr=False)

    @property
    def final_regrets(self) -> Array:
        """Each run's regret after the last round."""
        return np.asarray(self.pulls @ (self.means.max() - self.means))


def run_bandit(
    strategy: Callable[..., Any],
    env: Env,
    rounds: int = 1000,
    runs: int = 1,
    seed: int | None = None,
    *,
    means: Sequence[float] | None = None,
) -> BanditRuns:
    """Run a strategy on a bandit. Memory grows with runs + rounds, not with their product.

    Args:
        strategy: A callable that takes `arms=` and `rng=`, and gives an object with `select()` and
            `update(arm, reward)`; `functools.partial` sets its parameters.
        env: `LowData/Bandit-v0`, or any environment with Discrete actions, of which each run gets a copy.
        rounds: The rounds in each run, whatever the environment's horizon.
        runs: The number of independent runs.
        seed: Fixes the rewards and the strategy's randomness.
        means: The arms' expected rewards, for an environment that has no attribute `means`.

    Examples:
        >>> runs = ld.run_bandit(lb.UCB, gym.make("LowData/Bandit-v0"), rounds=500, runs=20, seed=0)
        >>> int(runs.pulls.sum(axis=0).argmax())  # the means are 0.3, 0.5 and 0.4
        1
    """
    rounds, runs = counting_number("rounds", rounds, 100_000_000), counting_number("runs", runs, 10_000_000)
    random, expected = streams(seed), _means(env, means)
    pay = _payer(env, runs, random.environment)
    agents = _agents(strategy, len(expected), runs, random.algorithm)
    best = expected.max()
    gaps = best - expected
    pulls, every_run = np.zeros(runs * len(expected), np.int64), np.arange(runs) * len(expected)
    regret, realised = np.zeros(runs), np.zeros(runs)
    means_by_round, deviations = np.empty((rounds, 2)), np.empty((rounds, 2))
    length = max(1, _BLOCK // runs)  # rounds are summarised a block at a time, which is far faster than one by one
    for first in range(0, rounds, length):
        block = np.empty((min(length, rounds - first), 2, runs))
        for so_far in block:
            arms = agents.select()
            rewards = pay(arms)
            agents.update(arms, rewards)
            pulls[every_run + arms] += 1
            regret += gaps[arms]
            realised += best - rewards
            so_far[0], so_far[1] = regret, realised
        means_by_round[first : first + length] = block.mean(axis=2)
        deviations[first : first + length] = block.std(axis=2)
    curves = means_by_round[:, 0], deviations[:, 0], means_by_round[:, 1], deviations[:, 1]
    return BanditRuns(expected, pulls.reshape(runs, -1), *curves)


def _agents(strategy: Callable[..., Any], arms: int, runs: int, rng: np.random.Generator) -> Any:
    """All the runs as arrays, if the strategy can be; or else an agent for each."""
    first = started(strategy, arms, rng)
    together = first.many(runs) if hasattr(first, "many") else None
    return together or _OneByOne([started(strategy, arms, own) for own in rng.spawn(runs)], arms)


class _OneByOne:
    """Agents that know nothing of arrays, stepped together."""

    def __init__(self, agents: list[Agent], arms: int) -> None:
        self._agents, self._space = agents, spaces.Discrete(arms)

    def select(self) -> Any:
        return as_actions(self._space, [agent.select() for agent in self._agents], (len(self._agents),))

    def update(self, arms: Array, rewards: Array) -> None:
        for agent, arm, reward in zip(self._agents, arms.tolist(), rewards.tolist(), strict=True):
            agent.update(arm, reward)


def _means(env: Any, stated: Sequence[float] | None) -> Array:
    if not isinstance(getattr(env, "action_space", None), spaces.Discrete):
        raise LowDataError(f"A bandit is a single environment with Discrete actions, and {env} is not.")
    if stated is None and is_passive(env):
        stated = getattr(env.unwrapped.system if simulation_of(env) else env.unwrapped, "means", None)
    if stated is None or np.shape(stated) != (env.action_space.n,):
        raise LowDataError(f"Regret needs the expected reward of each of the {env.action_space.n} arms; give means=.")
    return np.array(stated, float)


def _payer(env: Any, runs: int, rng: np.random.Generator) -> Callable[[Array], Array]:
    """A function from each run's arm to its reward."""
    if simulation_of(env) and isinstance(system := env.unwrapped.system, Bandit):
        states = np.zeros(runs, np.int64)
        return lambda arms: system.step(states, arms, system.disturbances(rng, (runs,)))[1]
    copies = [copy.deepcopy(env) for _ in range(runs)]
    for member in copies:
        member.reset(seed=draw_seed(rng))

    def pull(member: Any, arm: int) -> float:
        _, reward, terminated, truncated, _ = member.step(arm + member.action_space.start)
        if terminated or truncated:
            member.reset()
        return float(reward)

    return lambda arms: np.array(list(map(pull, copies, arms, strict=True)))
