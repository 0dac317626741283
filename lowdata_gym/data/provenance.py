"""Where a dataset came from, as plain JSON values."""

import json
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np
from gymnasium.wrappers import TimeLimit

from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.wrappers import layers, simulation_of
from lowdata_gym.envs.single import SystemEnv

DESCRIBED = ("env_id", "env_kwargs", "unstored_arguments", "wrappers")
"""What `provenance` says about an environment."""

Arguments = bool | Collection[str]
"""The arguments of an environment to store whatever they hold: their names, or True for all."""

_VECTOR_ARGUMENTS = ("num_envs", "vectorization_mode", "vector_kwargs", "wrappers")  # make_vec's own
_MOST_NUMBERS = 32  # a longer list is data, not a setting


def plain(value: Any) -> Any:
    """`value` as JSON would give it back. What JSON cannot hold becomes its repr."""
    return json.loads(json.dumps(value, default=_fallback, skipkeys=True))


def provenance(env: Any, store_arguments: Arguments = False, **more: Any) -> dict[str, Any]:
    """An environment's id, arguments and wrappers, with `more`.

    Anyone else's environment may be given keys, addresses or patients' data. So only numbers are stored unasked,
    and the other arguments are named.
    """
    spec = env.unwrapped.spec
    arguments = dict(spec.kwargs) if spec else {}
    own_horizon = env.unwrapped.system.problem.known_horizon if isinstance(env.unwrapped, SystemEnv) else None
    asked_for = [layer for layer in layers(env) if not _is_limit(layer, own_horizon)]
    wrappers = [type(layer).__name__ for layer in asked_for[:-1]]
    if hasattr(env, "num_envs") and spec:
        wrappers += [getattr(w, "__name__", type(w).__name__) for w in reversed(arguments.get("wrappers", ()))]
        arguments = {name: value for name, value in arguments.items() if name not in _VECTOR_ARGUMENTS}
        if arguments.get("max_episode_steps") == spec.max_episode_steps:
            arguments.pop("max_episode_steps", None)
    if spec and str(spec.entry_point).startswith("lowdata_gym."):
        arguments.pop("system", None)
        store_arguments = True
        more = _names(env) | more
    if isinstance(store_arguments, bool):
        asked = set(arguments if store_arguments else ())
    else:
        asked = {store_arguments} if isinstance(store_arguments, str) else set(store_arguments)
    for name in asked - arguments.keys():
        raise unknown_name("argument of the environment called", name, arguments)
    stored = {name: value for name, value in arguments.items() if name in asked or _is_setting(value)}
    described = {"env_id": spec.id if spec else None, "env_kwargs": stored, "wrappers": wrappers}
    if unstored := [name for name in arguments if name not in stored]:
        described["unstored_arguments"] = unstored
    return dict(plain(described | more))


def _names(env: Any) -> dict[str, Any]:
    """What one of our systems calls its states' numbers and its actions."""
    simulation = simulation_of(env)
    if simulation is None or (names := simulation.simulator.problem.names) is None:
        return {}
    named = {"observation_names": names.observations, "action_labels": names.actions}
    return {key: value for key, value in named.items() if value}


def _is_limit(layer: Any, steps: int | None) -> bool:
    return isinstance(layer, TimeLimit) and layer._max_episode_steps == steps


def _is_setting(value: Any) -> bool:
    """Whether a value is a number, a flag, None, or a short list of those."""
    if isinstance(value, list | tuple | np.ndarray):
        entries = value.ravel() if isinstance(value, np.ndarray) else value
        return len(entries) <= _MOST_NUMBERS and all(isinstance(entry, Real | np.bool) for entry in entries)
    return value is None or isinstance(value, Real | np.bool)


def _fallback(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)
