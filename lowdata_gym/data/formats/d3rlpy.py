"""d3rlpy's dumps in, and its replay buffer out. It keeps no next observations."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Column, LowDataError, Space, Transitions, columns
from lowdata_gym.core.errors import optional_package
from lowdata_gym.data.formats import steps
from lowdata_gym.data.hdf5.access import named

_MOST_CHANNELS = 4


def recognises(file: Any) -> bool:
    names = set(file)
    return "num_episodes" in names or bool({"discrete_action", "episode_terminals"} & names)


def read(file: Any, observation_space: Space | None = None, action_space: Space | None = None) -> Transitions:
    second = "num_episodes" in set(file)
    account = steps.Account(f"d3rlpy {2 if second else 1}.x")
    made = steps.paired(*(_episodes(file) if second else _flat(file)), account)
    if observation_space is None and isinstance(made["observations"], tuple):
        observation_space = spaces.Tuple(map(columns.space_of, made["observations"]))
    if "discrete_action" in set(file) and named(file, "discrete_action"):
        made["actions"] = made["actions"].astype(np.int64)
    return steps.transitions(made, account, observation_space, action_space)


def _flat(file: Any) -> tuple[dict[str, Any], Array]:
    """Version 1. It can set `terminals` a row early, so that counts only where the episode ends."""
    made = {name: named(file, name) for name in ("observations", "actions", "rewards")}
    terminals = steps.flags(named(file, "terminals"))
    ends = steps.flags(named(file, "episode_terminals")) if "episode_terminals" in set(file) else terminals
    return made | {"terminations": terminals & ends}, ends


def _episodes(file: Any) -> tuple[dict[str, Any], Array]:
    """Version 2: `<column>_<episode>`, or `<column>_<episode>_<member>` for a list of observations."""
    names, parts = set(file), []
    for i in range(int(named(file, "num_episodes"))):
        members = [f"observations_{i}_{j}" for j in range(0 if f"observations_{i}" in names else len(names))]
        listed = tuple(named(file, name) for name in members if name in names)
        rewards = named(file, f"rewards_{i}")
        last = np.arange(len(rewards)) == len(rewards) - 1
        parts.append(
            {
                "observations": listed or named(file, f"observations_{i}"),
                "actions": named(file, f"actions_{i}"),
                "rewards": rewards,
                "terminations": last & bool(named(file, f"terminated_{i}")),
                "ends": last,
            }
        )
    made = columns.join(parts)
    return made, made.pop("ends")


def to_d3rlpy(data: Transitions) -> Any:
    """The transitions as a d3rlpy `ReplayBuffer`, in which every row is one transition.

    Observations are encoded by `as_d3rlpy_observations`. Discrete actions are counted from 0. d3rlpy gives
    zeros as the next observation of a terminated row.

    Args:
        data: The rows.

    Examples:
        >>> ld.to_d3rlpy(ld.load("sin-system/grid-100-v0")).transition_count  # doctest: +SKIP
        100
    """
    d3rlpy = optional_package("d3rlpy")
    space = data.action_space
    if not len(data) or not isinstance(space, spaces.Box | spaces.Discrete):
        raise LowDataError(f"d3rlpy needs at least one row, and Box or Discrete actions; this is {data}.")
    discrete = isinstance(space, spaces.Discrete)
    actions = data.actions - space.start if isinstance(space, spaces.Discrete) else data.actions
    actions = actions.reshape(len(data), -1).astype(np.int64 if discrete else np.float32)
    rewards = data.rewards[:, None].astype(np.float32)
    states, successors = (
        as_d3rlpy_observations(data.observation_space, c) for c in (data.observations, data.next_observations)
    )
    episodes = []
    for rows in data.episode_slices():
        last = slice(rows.stop - 1, rows.stop)
        parts = [states[rows], actions[rows], rewards[rows]]
        terminated = bool(data.terminations[rows.stop - 1])
        if not terminated:  # the final observation goes on a step of its own, whose action and reward are unused
            final = successors[last], actions[last], 0 * rewards[last]
            parts = [np.concatenate(pair) for pair in zip(parts, final, strict=True)]
        episodes.append(d3rlpy.dataset.Episode(*parts, terminated))
    return d3rlpy.dataset.ReplayBuffer(
        d3rlpy.dataset.InfiniteBuffer(),
        episodes=episodes,
        observation_signature=episodes[0].observation_signature,
        action_signature=episodes[0].action_signature,
        reward_signature=episodes[0].reward_signature,
        action_space=d3rlpy.ActionSpace.DISCRETE if discrete else d3rlpy.ActionSpace.CONTINUOUS,
        action_size=int(space.n) if isinstance(space, spaces.Discrete) else actions.shape[1],
    )


def as_d3rlpy_observations(space: Space, states: Column, dtype: type = np.float32) -> Array:
    """States as d3rlpy's networks take them: uint8 images with their channels first, the rest as flat vectors.

    Discrete parts become one-hot, as in `gymnasium.spaces.flatten`.
    """
    if isinstance(space, spaces.Box):
        image = states.dtype == np.uint8 and states.ndim == 4
        if image and states.shape[3] <= _MOST_CHANNELS < states.shape[1]:
            return np.array(np.moveaxis(states, 3, 1), order="C")
        return np.array(states) if image else np.array(states, dtype).reshape(len(states), -1)
    if not space.is_np_flattenable:
        raise LowDataError(f"d3rlpy cannot take observations from {space}, which have no fixed size.")
    return np.array([spaces.flatten(space, columns.take(states, i)) for i in range(columns.length(states))], dtype)
