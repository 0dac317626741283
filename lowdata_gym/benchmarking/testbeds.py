"""The domains of the tasks that ship with the suite."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.registration import EnvSpec

from lowdata_gym.benchmarking.testbed import Testbed
from lowdata_gym.core import Array
from lowdata_gym.data.domains import domain

READING_NOISE = (0.05, 0.2, 0.02, 0.3)
"""The deviations of the position, its speed, the angle and its speed; the speeds' are one step's push."""
_STARTS = 1000  # resets of Gymnasium's own environments, as a sample of their starts


def testbed(name: str, **stated: Any) -> Testbed:
    """One of the catalogue's domains, with any keywords of `Problem.of`."""
    return Testbed(domain(name).env_id, domain(name).arguments, stated, starts=_STARTS, starts_are_drawn=True)


def noisy_cartpole() -> gym.Env[Any, Any]:
    """CartPole, seen through normal noise."""
    env = gym.make("CartPole-v1").unwrapped

    def read(state: Array) -> Array:
        return np.asarray(state + READING_NOISE * env.np_random.standard_normal(4), np.float32)

    return gym.wrappers.TransformObservation(env, read, gym.spaces.Box(-np.inf, np.inf, (4,), np.float32))


NOISY_CARTPOLE = Testbed(
    EnvSpec("NoisyCartPole-v0", f"{__name__}:noisy_cartpole", max_episode_steps=200, disable_env_checker=True),
    starts=_STARTS,
    starts_are_drawn=True,
)
