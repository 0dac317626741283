"""The LowData/* ids."""

import gymnasium as gym

from lowdata_gym.systems import SYSTEMS


def register_systems() -> None:
    """Register every system for `gym.make` and `gym.make_vec`, without importing any."""
    for name, system in SYSTEMS.items():
        gym.register(
            f"LowData/{name}",
            entry_point="lowdata_gym.envs.single:SystemEnv",
            vector_entry_point="lowdata_gym.envs.vector:SystemVectorEnv",
            kwargs={"system": system},
        )
