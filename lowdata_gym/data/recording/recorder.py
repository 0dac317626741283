"""A wrapper that records a single environment."""

from collections.abc import Mapping
from typing import Any, Literal

import gymnasium as gym

from lowdata_gym.core import LowDataError, Problem
from lowdata_gym.core.transitions import PROBABILITY
from lowdata_gym.core.wrappers import layers, spaces_of, transparent
from lowdata_gym.data.provenance import Arguments, provenance
from lowdata_gym.data.recording.final_states import copied
from lowdata_gym.data.recording.rows import TERMINATED, TRUNCATED
from lowdata_gym.data.recording.writer import Episode, PathLike, Writer, making_room, named

NEEDS_RESET = "The recorder has not seen the present state, as at the start or after an exception; call reset first."


@transparent
class Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """Records every step of any environment, and changes nothing that the agent sees.

    Once `step` has returned, its row survives an exception, Ctrl-C, `kill -9` and a full disk. `close`
    writes the HDF5 file; until then `ld.load(path)` reads the journal beside it.

    Args:
        env: The environment.
        path: The file to make.
        mode: "create" refuses an existing file or crashed recording, "append" continues one, and
            "overwrite" replaces it once there is a new row.
        sync: Wait for the disk at every step, so that its row also survives a power cut.
        store_arguments: The names of the arguments of `gym.make` to store although they are not numbers, or True
            for all. They could be private, such as a key.

    Examples:
        >>> with ld.Recorder(gym.make("CartPole-v1"), "steps.h5") as env:
        ...     state, info = env.reset(seed=0)
        ...     state, reward, terminated, truncated, info = env.step(1)
        >>> ld.load("steps.h5").actions
        array([1])
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        path: PathLike | None,
        mode: str = "create",
        sync: bool = False,
        *,
        store_arguments: Arguments = False,
    ) -> None:
        if not isinstance(env, gym.Env):
            raise LowDataError(f"Recorder takes a gymnasium.Env, not {type(env).__name__}; see ld.VectorRecorder.")
        super().__init__(env)
        self.writer = writer_for(env, path, mode, sync, store_arguments)
        self._autoresets = [layer for layer in layers(env) if isinstance(layer, gym.wrappers.Autoreset)]
        self._unchecked_limits = [layer for layer in layers(env) if isinstance(layer, gym.wrappers.TimeLimit)]
        self._episode: Episode | None = None
        self._attached: dict[str, Any] = {}

    def attach(self, **values: Any) -> None:
        """Store values with the next step's row. They load as infos, and `probability=` as its probability."""
        self._attached = self._attached | copied(values)

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self.writer.require_open()
        self._episode = None
        observation, info = result = self.env.reset(seed=seed, options=options)
        self.writer.note(seed=seed)
        with self.writer.mutex:
            self._episode = self.writer.begin(observation, info)
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        episode, writer = self._episode, self.writer
        writer.require_open()
        if episode is None:
            raise LowDataError(NEEDS_RESET)
        taken = writer.snapshot_action(action)
        only_resets = self._autoresets and any(layer.autoreset for layer in self._autoresets)
        if attached := self._attached:
            self._attached = {}
        self._episode = None  # after any exception from here on, the environment may have moved unseen
        observation, reward, terminated, truncated, info = result = self.env.step(action)
        flags = flags_of(terminated, truncated) if terminated or truncated else 0
        with writer.mutex:
            if only_resets:
                episode = writer.begin(observation, info)
            elif flags and (final := _final_step(info)):
                writer.stage(episode, taken, reward, final[0], flags, with_attached(final[1], attached))
                episode = writer.begin(observation, final[2])
            else:
                info = with_attached(info, attached) if attached or info else info
                writer.stage(episode, taken, reward, observation, flags, info)
            self._episode = episode
            if self._unchecked_limits:
                self._check_limits()
            writer.commit()
        return result

    def _check_limits(self) -> None:
        """After the first step, drop a horizon that counts other steps than ours, as under a frame skip."""
        if any((limit._elapsed_steps or 0) > 1 for limit in self._unchecked_limits):
            self.writer.forget_horizon()
        self._unchecked_limits = []

    def close(self, failed: bool = False) -> None:
        """Write the file, and close the environment. In a forked child, both are left to the parent."""
        if not self.writer.inherited:
            try:
                self.writer.close(failed)
            finally:
                super().close()

    def __exit__(self, *exception: Any) -> Literal[False]:
        self.close(failed=exception[0] is not None)
        return False


def _final_step(info: Any) -> tuple[Any, Any, dict[str, Any]] | None:
    """If an environment reset itself as its episode ended: the last observation and info, and the reset's info."""
    rest = dict(named(info))
    for name in ("final_obs", "final_observation"):
        if name in rest:
            return rest.pop(name), rest.pop("final_info", {}), rest
    return None


def writer_for(env: Any, path: PathLike | None, mode: str, sync: bool, store_arguments: Arguments) -> Writer:
    """A writer with an environment's spaces, problem and provenance."""
    metadata = provenance(env, store_arguments)
    return Writer(path, *spaces_of(env), mode=mode, sync=sync, problem=Problem.of(env), metadata=metadata)


def flags_of(terminated: Any, truncated: Any) -> int:
    """A step's end flags as the journal holds them."""
    return (TERMINATED if terminated else 0) | (TRUNCATED if truncated else 0)


def with_attached(info: Mapping[str, Any], attached: Mapping[str, Any]) -> dict[str, Any]:
    """An info with attached values. The environment's own of those names, or "probability", is `env_<name>`."""
    if not attached and type(info) is dict and PROBABILITY not in info:
        return info
    return making_room(info, (*attached, PROBABILITY)) | dict(attached)
