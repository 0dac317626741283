"""A wrapper that records a single environment."""

from collections.abc import Mapping
from typing import Any

import gymnasium as gym

from lowdata_gym.core import LowDataError, Problem
from lowdata_gym.core.wrappers import layers, spaces_of
from lowdata_gym.data.provenance import provenance
from lowdata_gym.data.rows import TERMINATED, TRUNCATED
from lowdata_gym.data.writer import Episode, PathLike, Writer

NEEDS_RESET = "The recorder has not seen the present state; call reset before step."


class Recorder(gym.Wrapper[Any, Any, Any, Any]):
    """Records every step of any environment, and changes nothing that the agent sees.

    Once `step` has returned, its row survives an exception, Ctrl-C, `kill -9` and a full disk. `close`
    writes the HDF5 file; until then `ld.load(path)` reads the journal beside it.

    Args:
        env: The environment.
        path: The file to make.
        mode: "create" refuses an existing file or crashed recording, "append" continues one, and
            "overwrite" replaces it.
        sync: Wait for the disk at every step, so that its row also survives a power cut.
    """

    transparent = True

    def __init__(self, env: gym.Env[Any, Any], path: PathLike | None, mode: str = "create", sync: bool = False) -> None:
        if not isinstance(env, gym.Env):
            raise LowDataError(f"Recorder takes a gymnasium.Env, not {type(env).__name__}; see ld.VectorRecorder.")
        super().__init__(env)
        self.writer = writer_for(env, path, mode, sync)
        self._resets_itself = any(isinstance(layer, gym.wrappers.Autoreset) for layer in layers(env))
        self._episode: Episode | None = None
        self._ended = False
        self._attached: dict[str, Any] = {}

    def attach(self, **values: Any) -> None:
        """Store values with the next step's row, such as `probability=0.25`. They load as infos."""
        self._attached |= values

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._episode, self._ended = None, False
        observation, info = result = self.env.reset(seed=seed, options=options)
        self.writer.note(seed=seed)
        self._episode = self.writer.begin(observation, info)
        return result

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        episode, writer = self._episode, self.writer
        if episode is None:
            raise LowDataError(NEEDS_RESET)
        taken = writer.snapshot_action(action)
        self._episode = None  # if we are interrupted from here on, the state is no longer known
        try:
            observation, reward, terminated, truncated, info = result = self.env.step(action)
        except Exception:
            self._episode = episode
            raise
        if self._attached:
            info, self._attached = with_attached(info, self._attached), {}
        if self._ended and self._resets_itself:
            episode = writer.begin(observation, result[4])
        else:
            writer.stage(episode, taken, reward, observation, flags_of(terminated, truncated), info)
        self._episode, self._ended = episode, terminated or truncated
        writer.commit()
        return result

    def close(self) -> None:
        """Write the file, and close the environment."""
        self._episode = None
        try:
            self.writer.close()
        finally:
            super().close()


def writer_for(env: Any, path: PathLike | None, mode: str, sync: bool) -> Writer:
    """A writer with an environment's spaces, problem and provenance."""
    return Writer(path, *spaces_of(env), mode=mode, sync=sync, problem=Problem.of(env), metadata=provenance(env))


def flags_of(terminated: Any, truncated: Any) -> int:
    """A step's end flags as the journal holds them."""
    return (TERMINATED if terminated else 0) | (TRUNCATED if truncated else 0)


def with_attached(info: Mapping[str, Any], attached: Mapping[str, Any]) -> dict[str, Any]:
    """An info with attached values. Where names clash, the environment's is kept as `env_<name>`."""
    return {f"env_{key}" if key in attached else key: value for key, value in info.items()} | dict(attached)
