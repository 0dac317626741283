"""What the wrappers around an environment do to it."""

from collections.abc import Iterator
from typing import Any

from gymnasium import wrappers

_PASSIVE = (
    wrappers.OrderEnforcing,
    wrappers.PassiveEnvChecker,
    wrappers.RecordEpisodeStatistics,
    wrappers.RenderCollection,
    wrappers.TimeLimit,
)


def layers(env: Any) -> Iterator[Any]:
    """An environment or vector environment and all that it wraps, from the outside in."""
    yield env
    while env is not env.unwrapped:
        env = env.env
        yield env


def system_of(env: Any) -> Any:
    """The system inside `env`, or None where there is none or a wrapper may change what it does."""
    return env.unwrapped.system if _is_ours(env.unwrapped) and is_passive(env) else None


def is_passive(env: Any) -> bool:
    """Whether the wrappers of `env` leave its states, actions and rewards as they are."""
    return all(type(layer) in _PASSIVE or _is_ours(layer) for layer in list(layers(env))[:-1])


def _is_ours(layer: Any) -> bool:
    return "transparent" in vars(type(layer))  # not inherited, as a subclass may override `step`


def step_limit(env: Any) -> int | None:
    """The shortest limit that a `TimeLimit` or the environment's own horizon puts on an episode."""
    limits = [layer._max_episode_steps for layer in layers(env) if isinstance(layer, wrappers.TimeLimit)]
    if _is_ours(env.unwrapped):
        limits.append(env.unwrapped.horizon)
    elif hasattr(env, "num_envs") and env.spec is not None and env.spec.max_episode_steps:
        limits.append(env.spec.max_episode_steps)
    return min(limits, default=None)


def spaces_of(env: Any) -> tuple[Any, Any]:
    """The observation and action spaces of an environment, or of one member of a vector environment."""
    if hasattr(env, "num_envs"):
        return env.single_observation_space, env.single_action_space
    return env.observation_space, env.action_space
