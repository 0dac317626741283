"""Episodes in blocks of a fixed number, so that they come quickly and a short log is the start of a long one."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lowdata_gym.core import Actor, Array, Problem
from lowdata_gym.core.actions import as_sent
from lowdata_gym.core.policy import KnownPolicy
from lowdata_gym.core.seeds import draw_seed, streams


def blocks(env: Any, problem: Problem, policies: Sequence[KnownPolicy], seed: int) -> Iterator[dict[str, Array]]:
    """For ever, one episode of each member of a vector environment, as the columns of `Transitions`.

    The members take the policies in turn, and the column "policy" has the place of each row's.
    """
    random = streams(seed)
    actors = [Actor.of(policy, problem, random.policy) for policy in policies]
    while True:
        stages = list(_stages(env, problem, actors, draw_seed(random.environment)))
        by_episode = {name: np.stack([stage[name] for stage in stages], axis=1) for name in stages[0]}
        running = by_episode.pop("running")
        yield {name: column[running] for name, column in by_episode.items()}


def _stages(env: Any, problem: Problem, actors: Sequence[Actor], seed: int) -> Iterator[dict[str, Array]]:
    """A member whose episode has ended is stepped with the rest, and is no longer `running`."""
    count = env.num_envs
    states, _ = env.reset(seed=seed)
    running, turns = np.ones(count, bool), np.arange(count) % len(actors)
    for t in range(problem.horizon):
        actions, probabilities = np.empty(env.action_space.shape, env.action_space.dtype), np.empty(count)
        for turn, actor in enumerate(actors):
            members = slice(turn, None, len(actors))
            distribution = actor.distribution(t, states[members])
            actions[members] = as_sent(problem.action_space, distribution.sample(actor.setting.rng))
            probabilities[members] = distribution.probability(actions[members])
        reached, rewards, terminations, truncations, _ = env.step(actions)
        yield {
            "observations": states,
            "actions": actions,
            "rewards": rewards,
            "next_observations": reached,
            "terminations": terminations,
            "truncations": truncations,
            "timesteps": np.full(count, t),
            "probabilities": probabilities,
            "policy": turns,
            "running": running,
        }
        states, running = reached, running & ~(terminations | truncations)
        if not running.any():
            return
