"""Keeping the true final state in same-step vector environments.

Gymnasium resets a member before it reports `final_obs`, and does not copy it first. If the member reuses one
array for its observations, the reset overwrites the final one.
"""

import copy
from typing import Any

import gymnasium as gym
import numpy as np

from lowdata_gym.core import LowDataError
from lowdata_gym.core.wrappers import transparent


@transparent
class KeepFinalState(gym.Wrapper[Any, Any, Any, Any]):
    """Copies the observation and info of an episode's last step, so that a reset cannot overwrite them.

    The members of a same-step `AsyncVectorEnv` need it to be recorded: `gym.make_vec(..., wrappers=[KeepFinalState])`.
    """

    keeps_final_state = True

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.env.step(action)
        if terminated or truncated:
            observation, info = copy.deepcopy(observation), copied(info)
        return observation, reward, terminated, truncated, info


def require_final_states(vector: Any) -> None:
    """Refuse a same-step environment whose members are out of reach in other processes, unless they are wrapped."""
    if isinstance(vector, gym.vector.AsyncVectorEnv) and not all(vector.call("has_wrapper_attr", "keeps_final_state")):
        raise LowDataError(
            "A same-step AsyncVectorEnv resets each member before it reports the final state, which the reset can "
            "overwrite. Wrap each member in ld.KeepFinalState, as with gym.make_vec(..., "
            "wrappers=[ld.KeepFinalState]), or use the next-step mode."
        )


def step_keeping_final_states(env: Any, actions: Any) -> Any:
    """Step a same-step vector environment. The members of a sync one are wrapped for this call alone."""
    vector = env.unwrapped
    if not isinstance(vector, gym.vector.SyncVectorEnv):
        return env.step(actions)
    members, vector.envs = vector.envs, list(map(KeepFinalState, vector.envs))
    try:
        return env.step(actions)
    finally:
        vector.envs = members


def copied(value: Any) -> Any:
    """The containers and arrays of an info. Other objects are not stored, and may not allow a copy."""
    if type(value) is dict:
        return {key: copied(member) for key, member in value.items()}
    if type(value) is list:
        return list(map(copied, value))
    return value.copy() if isinstance(value, np.ndarray) else value
