"""Running a policy in any environment, and keeping what happened."""

import math
from collections.abc import Callable, Mapping
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array, iterate

from lowdata_gym.core import Actor, Array, Column, LowDataError, Policy, Problem, Transitions, columns, counting_number
from lowdata_gym.core.actions import as_sent
from lowdata_gym.core.distributions import uniform_probability
from lowdata_gym.core.seeds import draw_seed, streams
from lowdata_gym.core.wrappers import Env, VectorEnv, spaces_of
from lowdata_gym.data.provenance import Arguments
from lowdata_gym.data.recording.own import read_own
from lowdata_gym.data.recording.recorder import Recorder
from lowdata_gym.data.recording.vector_recorder import VectorRecorder
from lowdata_gym.data.recording.writer import PathLike

Attach = Callable[[int, Any, Any], Mapping[str, Any]]


class Choose:
    """A policy's actions as an environment expects them; and their probabilities, or None."""

    def __init__(self, actor: Actor, with_probabilities: bool) -> None:
        self._actor, self._space, self._with_probabilities = actor, actor.setting.action_space, with_probabilities

    def one(self, t: int, state: Any) -> tuple[Any, float | None]:
        if not self._with_probabilities:
            return as_sent(self._space, self._actor.act(t, state)), None
        actions, probabilities = self.many(t, self._actor.stacked(state))
        return columns.take(actions, 0), None if probabilities is None else float(probabilities[0])

    def many(self, t: int, states: Column) -> tuple[Column, Array | None]:
        if not self._with_probabilities:
            return as_sent(self._space, self._actor(t, states)), None
        distribution = self._actor.distribution(t, states)
        actions = as_sent(self._space, distribution.sample(self._actor.setting.rng))
        return actions, distribution.probability(actions)


def record(
    env: Env | VectorEnv,
    steps: int | None = None,
    policy: Policy | None = None,
    seed: int | None = None,
    path: PathLike | None = None,
    *,
    episodes: int | None = None,
    mode: str = "create",
    sync: bool = False,
    attach: Attach | None = None,
    store_arguments: Arguments = False,
) -> Transitions:
    """Run a policy in any environment or vector environment, and return the transitions.

    They have `probabilities` if the actions are random, or the policy has a `probability`.

    Args:
        env: The environment. It is reset, and left open.
        steps: Stop at this many rows, counted over all members of a vector environment.
        policy: The policy; None acts at random.
        seed: Fixes the environment's and the policy's randomness, in separate streams.
        path: A file to record into, safely against crashes. The result is then the whole file.
        episodes: For a single environment, stop after this many episodes.
        mode: As for `Recorder`.
        sync: As for `Recorder`.
        attach: A function `(t, state, action)` that gives a dict of values to store with that row.
        store_arguments: As for `Recorder`.

    Examples:
        >>> len(ld.record(gym.make("CartPole-v1"), 100, seed=0, path="run.h5"))
        100
    """
    vector = isinstance(env, gym.vector.VectorEnv)
    if not vector and not isinstance(env, gym.Env):
        raise LowDataError(f"record takes an environment, such as gym.make('CartPole-v1'), not {env!r}.")
    if (steps is None and episodes is None) or (vector and episodes is not None):
        raise LowDataError("Say how much to record: steps=, or for a single environment episodes=.")
    most_steps = math.inf if steps is None else counting_number("steps", steps)
    most_episodes = math.inf if episodes is None else counting_number("episodes", episodes)
    random = streams(seed)
    actor, first = Actor.of(policy, Problem.of(env), random.policy), draw_seed(random.environment)
    choose = Choose(actor, with_probabilities=policy is not None and actor.knows_probabilities)
    recorder: Any = VectorRecorder if vector else Recorder
    recorded: Recorder | VectorRecorder = recorder(env, path, mode, sync, store_arguments=store_arguments)
    with recorded.writer:
        recorded.writer.note(seed=seed)
        if policy is None and (probability := uniform_probability(spaces_of(env)[1])) is not None:
            recorded.writer.state_probability(probability)
        if isinstance(recorded, VectorRecorder):
            _run_vector(recorded, choose, first, most_steps, attach)
        else:
            _run_single(recorded, choose, first, most_steps, most_episodes, attach)
        if recorded.writer.path is None:
            return recorded.writer.data()
    data = read_own(recorded.writer.path)
    assert data is not None
    return data


def _run_single(
    env: Recorder, choose: Choose, seed: int | None, steps: float, episodes: float, attach: Attach | None
) -> None:
    while steps > 0 and episodes > 0:
        (state, _), seed, t, ended = env.reset(seed=seed), None, 0, False
        while steps > 0 and not ended:
            action, probability = choose.one(t, state)
            if probability is not None:
                env.attach(probability=probability)
            if attach:
                env.attach(**attach(t, state, action))
            state, _, terminated, truncated, _ = env.step(action)
            t, steps, ended = t + 1, steps - 1, terminated or truncated
        episodes -= 1


def _run_vector(env: VectorRecorder, choose: Choose, seed: int, steps: float, attach: Attach | None) -> None:
    env.rows_left, space = steps, env.single_action_space
    observations, _ = env.reset(seed=seed)
    times = np.zeros(env.num_envs, int)  # -1 for a member whose next step only resets it
    while env.rows_left > 0:
        states, now = list(iterate(env.observation_space, observations)), np.maximum(times, 0)
        actions: list[Any] = [None] * env.num_envs
        probabilities = np.full(env.num_envs, np.nan)
        for t in np.unique(now).tolist():
            members = np.flatnonzero(now == t).tolist()
            chosen, known = choose.many(t, columns.stack(env.single_observation_space, [states[i] for i in members]))
            if known is not None:
                probabilities[members] = known
            for row, i in enumerate(members):
                actions[i] = columns.take(chosen, row)
        if not np.isnan(probabilities).any():
            env.attach(probability=probabilities.tolist())
        if attach:
            values = list(map(attach, now.tolist(), states, actions, strict=True))
            env.attach(**{name: [value[name] for value in values] for name in values[0]})
        batch = concatenate(space, actions, cast(Any, create_empty_array(space, env.num_envs)))
        observations, _, terminations, truncations, _ = env.step(batch)
        ended = np.logical_or(terminations, truncations)
        times = np.where(ended, -1 if env.autoreset == "NextStep" else 0, times + 1)
        if env.autoreset == "Disabled" and ended.any():
            observations, _ = env.reset(options={"reset_mask": ended})
