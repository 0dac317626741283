"""The truth: a policy's return, measured by running it."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import gymnasium as gym
import numpy as np

from lowdata_gym.core import Actor, Array, Estimate, LowDataError, Policy, Problem, Simulation, columns, counting_number
from lowdata_gym.core.actions import as_sent
from lowdata_gym.core.estimate import LEVEL, mean_of
from lowdata_gym.core.seeds import draw_seed, streams
from lowdata_gym.core.wrappers import Env, simulation_of

LONGEST_EPISODE = 1_000_000
_ENOUGH_ALIKE = 100


def monte_carlo(
    env: Env,
    policy: Policy | None,
    episodes: int = 1000,
    seed: int | None = None,
    *,
    horizon: int | None = None,
    discount: float | None = None,
    start: Any = None,
    level: float = LEVEL,
) -> Estimate:
    """The mean return of `policy` over fresh episodes of any environment, with an interval.

    A LowData environment, or one from `make_env`, runs all its episodes at once and is left untouched. Any other is
    reset and stepped.

    Args:
        env: The environment.
        policy: The policy; None acts at random.
        episodes: How many episodes to run.
        seed: Fixes the environment's and the policy's randomness.
        horizon: Stop each episode after this many steps, if it has not ended.
        discount: γ; reward t is weighted by γ^t. By default the system's own, or 1.
        start: For a LowData environment, a state or a list of states to start from in turn.
        level: The confidence level of the interval. A few returns that are all alike by chance give none.

    Examples:
        >>> round(ld.monte_carlo(gym.make("LowData/SinSystem-v0"), lambda state: -state / 2, seed=0).value, 1)
        2.3
    """
    problem = Problem.of(env).cut(horizon, discount)
    episodes, random = counting_number("episodes", episodes, 100_000_000), streams(seed)
    actor = Actor.of(policy, problem, random.policy)
    if (simulation := simulation_of(env)) is not None:
        return _mean(_all_at_once(simulation, problem, actor, start, episodes, random.environment), problem, level)
    if isinstance(env, gym.vector.VectorEnv):
        raise LowDataError("monte_carlo takes a single environment; make it with gym.make, not gym.make_vec.")
    if start is not None:
        raise LowDataError(f"{env} cannot be put in a chosen state; leave out start=.")
    first = draw_seed(random.environment)
    returns = one_by_one(env, problem, actor, episodes, lambda i: env.reset(seed=None if i else first)[0])
    return _mean(returns, problem, level)


def _mean(returns: Array, problem: Problem, level: float) -> Estimate:
    estimate = mean_of(returns, level)
    may_be_chance = len(returns) < _ENOUGH_ALIKE and not problem.deterministic and not np.ptp(returns)
    return replace(estimate, interval=None) if may_be_chance else estimate


def one_by_one(env: Any, problem: Problem, actor: Actor, episodes: int, reset: Callable[[int], Any]) -> Array:
    """The returns of stepping `env`. `reset(i)` begins episode i and gives its first state."""
    returns = np.zeros(episodes)
    for episode in range(episodes):
        state, total = reset(episode), 0.0
        for t in itertools.islice(itertools.count(), problem.known_horizon):
            if t == LONGEST_EPISODE and problem.known_horizon is None:
                raise LowDataError(f"An episode has not ended after {t:,} steps; give horizon=.")
            state, reward, terminated, truncated, _ = env.step(as_sent(env.action_space, actor.act(t, state)))
            total += problem.discount**t * np.asarray(reward).item()
            if terminated or truncated:
                break
        returns[episode] = total
    return returns


def side_by_side(
    envs: Sequence[Any], problem: Problem, actor: Actor, episodes: int, reset: Callable[[Any, int], Any]
) -> Array:
    """The same, with one question to the policy for a step of all the `envs`."""
    returns = np.zeros(episodes)
    for first in range(0, episodes, len(envs)):
        running = {i: reset(envs[i - first], i) for i in range(first, min(first + len(envs), episodes))}
        for t in range(problem.horizon):
            actions = actor(t, columns.stack(problem.observation_space, list(running.values())))
            for place, i in enumerate(list(running)):
                action = as_sent(problem.action_space, columns.take(actions, place))
                running[i], reward, terminated, truncated, _ = envs[i - first].step(action)
                returns[i] += problem.discount**t * np.asarray(reward).item()
                if terminated or truncated:
                    del running[i]
            if not running:
                break
    return returns


def _all_at_once(
    simulation: Simulation, problem: Problem, actor: Actor, start: Any, episodes: int, rng: np.random.Generator
) -> Array:
    if start is None and simulation.draws_starts:
        states = simulation.starts(rng, episodes)
    else:
        starts = problem.starts if start is None else simulation.chosen_states("start", start)
        states = columns.take(starts, np.arange(episodes) % columns.length(starts))
        if start is None:  # the starts that an even share leaves over are drawn
            even = episodes - episodes % columns.length(starts)
            states = columns.join([columns.take(states, slice(even)), simulation.starts(rng, episodes - even)])
    returns = np.zeros(episodes)
    for stage in simulation.rollout(actor, states, problem.horizon, rng):
        returns[stage.running] += problem.discount**stage.t * stage.rewards
    return returns
