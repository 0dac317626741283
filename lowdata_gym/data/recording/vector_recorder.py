"""A wrapper that records a vector environment."""

import math
from collections.abc import Mapping
from typing import Any, Self

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import iterate

from lowdata_gym.core import LowDataError
from lowdata_gym.core.wrappers import VectorEnv, layers, transparent
from lowdata_gym.data.provenance import Arguments
from lowdata_gym.data.recording.final_states import copied, require_final_states, step_keeping_final_states
from lowdata_gym.data.recording.recorder import NEEDS_RESET, flags_of, with_attached, writer_for
from lowdata_gym.data.recording.writer import Episode, PathLike

Step = tuple[Any, Any, Any, Any, dict[str, Any]]


@transparent
class VectorRecorder(gym.vector.VectorWrapper):
    """`Recorder` for vector environments: sync, async or native, in any autoreset mode.

    Rows are grouped by episode, in the order that the episodes began, and end on the true final observation.
    A step that only resets a member is not a row. The arguments are `Recorder`'s. The members of a same-step
    `AsyncVectorEnv` must be wrapped in `KeepFinalState`.

    Attributes:
        autoreset: "NextStep", "SameStep" or "Disabled".
        rows_left: Recording stops after this many more rows.

    Examples:
        >>> with ld.VectorRecorder(gym.make_vec("CartPole-v1", 3), "members.h5") as envs:
        ...     states, infos = envs.reset(seed=0)
        ...     states, rewards, terminations, truncations, infos = envs.step(np.array([0, 1, 1]))
        >>> ld.load("members.h5").actions
        array([0, 1, 1])
    """

    def __init__(
        self,
        env: VectorEnv,
        path: PathLike | None,
        mode: str = "create",
        sync: bool = False,
        *,
        store_arguments: Arguments = False,
    ) -> None:
        if not isinstance(env, gym.vector.VectorEnv):
            raise LowDataError(f"VectorRecorder takes a vector environment, not {type(env).__name__}; see ld.Recorder.")
        super().__init__(env)
        # The attribute comes first: Gymnasium can share one metadata dict among all environments of a class.
        stated = getattr(env.unwrapped, "autoreset_mode", env.metadata.get("autoreset_mode", "NextStep"))
        self.autoreset: str = getattr(stated, "value", stated)
        self.rows_left: float = math.inf
        if self.autoreset == "SameStep":
            require_final_states(env.unwrapped)
        self.writer = writer_for(env, path, mode, sync, store_arguments)
        # Without shared memory, Gymnasium's workers forget that they were reset, and spend the next step on another.
        self._resets_twice = isinstance(env.unwrapped, gym.vector.AsyncVectorEnv) and not env.unwrapped.shared_memory
        # What these wrappers say of an episode that has ended stands among the infos of the next one's reset.
        self._statistics_keys = [
            layer._stats_key for layer in layers(env) if isinstance(layer, gym.wrappers.vector.RecordEpisodeStatistics)
        ]
        self._episodes: dict[int, Episode] = {}
        self._ended = np.zeros(env.num_envs, bool)
        self._attached: dict[str, Any] = {}

    def attach(self, **values: Any) -> None:
        """Store values with the next step's rows. Each has one entry for each member."""
        for name, entries in values.items():
            if np.shape(entries)[:1] != (self.num_envs,):
                raise LowDataError(f"{name} needs one entry for each of {self.num_envs} environments.")
        self._attached |= copied(values)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.writer.require_open()
        chosen = np.array((options or {}).get("reset_mask", np.ones(self.num_envs)), bool)
        episodes, self._episodes = self._episodes, {}
        observations, infos = result = self.env.reset(seed=seed, options=options)
        if not isinstance(self.env.unwrapped, gym.vector.SyncVectorEnv | gym.vector.AsyncVectorEnv):
            chosen |= self.autoreset != "Disabled"  # a native environment that resets itself ignores the mask
        if not hasattr(gym.vector, "AutoresetMode"):
            chosen[:] = True  # and so does all of Gymnasium 1.0
        self.writer.note(seed=seed)
        with self.writer.mutex:
            for i, observation in enumerate(iterate(self.observation_space, observations)):
                if chosen[i]:
                    episodes[i] = self.writer.begin(observation, _info_of(infos, i))
                    self._ended[i] &= self._resets_twice
        self._episodes = episodes
        return result

    def step(self, actions: Any) -> Step:
        writer = self.writer
        writer.require_open()
        if len(self._episodes) < self.num_envs:
            raise LowDataError(NEEDS_RESET)
        taken = [writer.snapshot_action(action) for action in iterate(self.action_space, actions)]
        episodes, self._episodes = self._episodes, {}  # after any failure, some members may have moved
        attached, self._attached = self._attached, {}
        same_step = self.autoreset == "SameStep"
        result: Step = step_keeping_final_states(self.env, actions) if same_step else self.env.step(actions)
        with writer.mutex:
            self._stage(episodes, taken, result, attached)
            self._episodes = episodes
            writer.commit()
        return result

    def _stage(self, episodes: dict[int, Episode], taken: list[Any], result: Step, attached: dict[str, Any]) -> None:
        """Queue each member's row, and begin the episodes of those that were reset."""
        writer = self.writer
        observations, rewards, terminations, truncations, infos = result
        was_ended, self._ended = self._ended, np.logical_or(terminations, truncations)
        for i, observation in enumerate(iterate(self.observation_space, observations)):
            info = _info_of(infos, i)
            if self.autoreset == "NextStep" and was_ended[i]:
                episodes[i] = writer.begin(observation, info)
                continue
            episode = episodes[i]
            if self.autoreset == "SameStep" and self._ended[i]:
                if "final_obs" not in info:
                    raise LowDataError("An episode ended, and the info has no 'final_obs' to give its last state.")
                final, final_info = info.pop("final_obs"), info.pop("final_info", {})
                statistics = {key: info.pop(key) for key in self._statistics_keys if key in info}
                episodes[i] = writer.begin(observation, info)
                observation, info = final, final_info | statistics
            if self.rows_left > 0:
                if attached or info:
                    info = with_attached(info, {name: entries[i] for name, entries in attached.items()})
                flags = flags_of(terminations[i], truncations[i])
                writer.stage(episode, taken[i], rewards[i], observation, flags, info)
                self.rows_left -= 1

    def close(self, failed: bool = False, **kwargs: Any) -> None:
        """Write the file, and close the environment. In a forked child, both are left to the parent."""
        if not self.writer.inherited:
            try:
                self.writer.close(failed)
            finally:
                super().close(**kwargs)

    def __del__(self) -> None:
        """Gymnasium 1.0 closes a wrapper that is collected; the environment is not ours to close then."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        self.close(failed=failure is not None)


def _info_of(infos: Any, member: int) -> dict[str, Any]:
    """One member's info. Gymnasium batches each key, beside a mask `_key` of the members that have it."""
    if not isinstance(infos, Mapping):
        return dict(infos[member])
    info = {}
    for key, values in infos.items():
        is_mask = isinstance(key, str) and key[:1] == "_" and key[1:] in infos
        if not is_mask and (f"_{key}" not in infos or infos[f"_{key}"][member]):
            batched = isinstance(values, list | tuple) or np.ndim(values) > 0
            info[key] = (
                _info_of(values, member) if isinstance(values, Mapping) else values[member] if batched else values
            )
    return info
