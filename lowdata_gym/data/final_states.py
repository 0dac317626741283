"""Keeping the true final state in same-step vector environments.

Gymnasium resets a member before it reports `final_obs`, and does not copy it first. If the member reuses one
array for its observations, the reset overwrites the final one. So each member's `step` is made to return a
copy when an episode ends.
"""

import copy
import functools
import inspect
from typing import Any

import gymnasium as gym

_HOOK = "copy_final_states"


def protect_final_states(env: Any) -> None:
    """Patch the members of a sync or async vector environment."""
    if isinstance(env, gym.vector.SyncVectorEnv):
        for member in env.envs:
            _patch(member)
    elif isinstance(env, gym.vector.AsyncVectorEnv):
        env.call("__setattr__", _HOOK, _patch_in_worker)
        env.call(_HOOK)


def _patch_in_worker() -> None:
    # A worker calls a member's attribute without passing the member, so it is taken from the caller.
    for value in list(inspect.stack(0)[1].frame.f_locals.values()):
        if isinstance(value, gym.Env) and _HOOK in vars(value):
            _patch(value)


def _patch(member: gym.Env[Any, Any]) -> None:
    vars(member)["step"] = functools.partial(_step_and_copy, member.step)


def _step_and_copy(step: Any, action: Any) -> Any:
    observation, reward, terminated, truncated, info = step(action)
    if terminated or truncated:
        observation, info = copy.deepcopy(observation), dict(info)
    return observation, reward, terminated, truncated, info
