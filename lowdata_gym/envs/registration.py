"""The LowData/* ids."""

import threading
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec, load_env_creator

from lowdata_gym.systems import SYSTEMS

being_made = threading.local()
"""Its `env` is a weak reference to the environment that this thread has just made, until the next reset."""


class DefaultLimit(int):
    """The step limit that `gym.make_vec` passes on when nobody asked for one."""


class SystemSpec(EnvSpec):
    """A specification whose step limit is the horizon of the system that is being made.

    `gym.make` reads the limit after it has made the environment, and only if it was given none. A fixed number
    would cut `horizon=30` short, and with no number `max_episode_steps=40` could not pass the default horizon.
    """

    @property
    def max_episode_steps(self) -> int:
        reference = getattr(being_made, "env", None)
        env = reference and reference()
        if env is not None and env.spec is not None and env.spec.id == self.id:
            return int(env.system.problem.horizon)
        creator: Any = load_env_creator(SYSTEMS[f"{self.name}-v{self.version}"])
        return DefaultLimit(creator().problem.horizon)

    @max_episode_steps.setter
    def max_episode_steps(self, stated: Any) -> None:
        if stated is not None:
            self.__class__ = EnvSpec  # type: ignore[assignment]
            self.max_episode_steps = stated

    def __getstate__(self) -> object:
        being_made.env = None  # `gym.make_vec` begins with a copy, so an earlier environment is finished by now
        return vars(self)


def register_systems() -> None:
    """Register every system for `gym.make` and `gym.make_vec`, without importing any."""
    for name, system in SYSTEMS.items():
        gym.registry[f"LowData/{name}"] = SystemSpec(
            f"LowData/{name}",
            entry_point="lowdata_gym.envs.single:SystemEnv",
            vector_entry_point="lowdata_gym.envs.vector:SystemVectorEnv",
            kwargs={"system": system},
        )
