"""What the wrappers around an environment do to it."""

from collections.abc import Iterable, Iterator
from typing import Any

import gymnasium as gym
from gymnasium import vector, wrappers

type Env = gym.Env[Any, Any]
type VectorEnv = vector.VectorEnv[Any, Any, Any]

_PASSIVE = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)
_OURS: set[type] = set()


def transparent[Class: type](cls: Class) -> Class:
    """Mark a wrapper of ours that changes nothing, or an environment of ours that only hosts a simulator."""
    _OURS.add(cls)
    return cls


def layers(env: Any) -> Iterator[Any]:
    """An environment or vector environment and all that it wraps, from the outside in."""
    yield env
    while env is not env.unwrapped:
        env = env.env
        yield env


def simulation_of(env: Any) -> Any:
    """The `Simulation` inside `env`, or None where there is none or a wrapper may change what it does."""
    return env.unwrapped.simulation if _is_ours(env.unwrapped) and is_passive(env) else None


def is_passive(env: Any) -> bool:
    """Whether the wrappers of `env` leave its states, actions and rewards as they are."""
    return all(type(layer) in _PASSIVE or _is_ours(layer) for layer in list(layers(env))[:-1])


def _is_ours(layer: Any) -> bool:
    return type(layer) in _OURS  # not a subclass, which may override `step`


def step_limit(env: Any) -> int | None:
    """The shortest limit that a `TimeLimit` or the environment's own horizon puts on an episode.

    For a vector environment it is the limit that all members share, if they do.
    """
    inner = env.unwrapped
    limits: list[int | None] = [
        layer._max_episode_steps for layer in layers(env) if isinstance(layer, wrappers.TimeLimit)
    ]
    if _is_ours(inner):
        limits.append(inner.horizon)
    elif isinstance(inner, vector.VectorEnv):
        shared = set(_limits_of_members(inner))
        limits += shared if len(shared) == 1 else ()
    return _shortest(limits)


def own_discount(env: Any) -> float:
    """The discount of the simulator inside `env`, under any wrappers, or the one that all members share; or 1."""
    inner = env.unwrapped
    if _is_ours(inner):
        return float(inner.system.problem.discount)
    found = set()
    if isinstance(inner, vector.SyncVectorEnv):
        found = set(map(own_discount, inner.envs))
    elif isinstance(inner, vector.AsyncVectorEnv) and not inner.closed and _all_have(inner, "<SystemEnv"):
        found = set(inner.get_attr("discount"))
    return found.pop() if len(found) == 1 else 1.0


def _all_have(env: Any, layer: str) -> bool:
    """Asking a worker for an attribute that it lacks would end it, so its wrappers are read from their names."""
    return all(layer in name for name in env.call("__str__"))


def _shortest(limits: Iterable[int | None]) -> int | None:
    return min((limit for limit in limits if limit is not None), default=None)


def _limits_of_members(env: Any) -> list[int | None]:
    if isinstance(env, vector.SyncVectorEnv):
        return [step_limit(member) for member in env.envs]
    made_with = env.spec and env.spec.kwargs.get("max_episode_steps", env.spec.max_episode_steps)
    known = [[made_with] * env.num_envs] if made_with and made_with > 0 else []
    if isinstance(env, vector.AsyncVectorEnv) and not env.closed:
        for layer, attribute in (("<TimeLimit<", "_max_episode_steps"), ("<SystemEnv", "horizon")):
            if _all_have(env, layer):
                known.append(list(env.get_attr(attribute)))
    return [_shortest(limits) for limits in zip(*known, strict=True)] or [None]


def spaces_of(env: Any) -> tuple[Any, Any]:
    """The observation and action spaces of an environment, or of one member of a vector environment."""
    if hasattr(env, "num_envs"):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space
