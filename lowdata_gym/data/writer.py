"""Rows in, one commit at a time; an HDF5 file out."""

import errno
import os
import uuid
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np

from lowdata_gym.core import LowDataError, Problem, Space, Transitions
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.data import codec, recording, rows
from lowdata_gym.data.hdf5_access import opened
from lowdata_gym.data.hdf5_read import Stored
from lowdata_gym.data.header import Header
from lowdata_gym.data.journal import Journal

MODES = ("create", "append", "overwrite")
PathLike = str | os.PathLike[str]


class Episode:
    """Where a running episode stands: its next key, and what its next row must carry to begin it."""

    __slots__ = ("first", "info", "key")

    def __init__(self, key: int, first: Any, info: Any) -> None:
        self.key, self.first, self.info = key, first, info


class Writer:
    """Saves transitions as they arrive, for measurements that come from no environment.

    Once `add` has returned, its row survives a crash. `Recorder` is built on this.

    Args:
        path: The HDF5 file to make. With None, the rows stay in memory for `data`.
        observation_space: The space of states.
        action_space: The space of actions.
        mode: "create" refuses an existing file or crashed recording, "append" continues one, and
            "overwrite" replaces it.
        sync: Wait for the disk at every row, so that it also survives a power cut.
        problem: The `Problem` to store. Appending keeps the stored one, unless this one contradicts it.
        metadata: JSON values to store. Appending keeps the stored ones.
    """

    def __init__(
        self,
        path: PathLike | None,
        observation_space: Space,
        action_space: Space,
        *,
        mode: str = "create",
        sync: bool = False,
        problem: Problem | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> None:
        if mode not in MODES:
            raise unknown_name("mode", mode, MODES)
        self._header = Header(observation_space, action_space, problem, dict(metadata or {}))
        self._header.texts()  # refuses a user-defined space before anything is created
        self.path = None if path is None else Path(path).expanduser().resolve()
        self.snapshot_observation = rows.snapshot_of(observation_space, "observation")
        self.snapshot_action = rows.snapshot_of(action_space, "action")
        self._pack = codec.packer()
        self._unsaved: list[tuple[int, bytes]] = []
        self._journal = Journal(self.path, sync)
        try:
            self._start(mode)
        except BaseException:
            self._journal.close()
            raise
        self._episodes = self._journal.extent()[1] // rows.EPISODE + 1

    def _start(self, mode: str) -> None:
        path, journal = self.path, self._journal
        unfinished = recording.is_unfinished(path, journal)
        if path is not None and mode == "create":
            refuse_existing(path, unfinished, "pass mode='append' to continue it, or mode='overwrite'")
        base = {"id": uuid.uuid4().hex, "base": None, "base_rows": 0}
        if mode == "append" and unfinished:
            assert journal.settings is not None
            self._continue(Header.from_texts(journal.settings["header"]))
            journal.update(journal.settings | {"header": self._header.texts()})
            journal.settle()
            return
        if mode == "append" and path is not None and path.exists():
            with opened(path) as file:
                stored = Stored(file)
                count = sum(len(block["rewards"]) for block in stored.blocks())  # damage shows before we record
            self._continue(stored.header)
            base |= {"base": stored.digest, "base_rows": count}
        journal.begin(base | {"header": self._header.texts()})

    def _continue(self, stored: Header) -> None:
        for name in ("observation_space", "action_space"):
            if getattr(stored, name) != getattr(self._header, name):
                raise LowDataError(
                    f"{self.path} has the {name.replace('_', ' ')} {getattr(stored, name)}, and this recording "
                    f"has {getattr(self._header, name)}; record into another file."
                )
        if self._header.problem not in (None, stored.problem):
            stored.problem = None
        stored.metadata.setdefault("seed", None)
        stored.metadata.pop("references", None)
        self._header = stored

    def add(
        self,
        observation: Any,
        action: Any,
        reward: float,
        next_observation: Any,
        terminated: bool = False,
        info: Mapping[str, Any] | None = None,
    ) -> None:
        """Save one isolated transition."""
        flags = rows.ISOLATED | (rows.TERMINATED if terminated else rows.TRUNCATED)
        self.stage(self.begin(observation), self.snapshot_action(action), reward, next_observation, flags, info)
        self.commit()

    def begin(self, observation: Any, info: Mapping[str, Any] | None = None) -> Episode:
        """Start an episode. Nothing is stored until its first step."""
        self._episodes += 1
        kept = codec.sealed(codec.storable(info, self._leave_out, "reset_info/")) if info else None
        return Episode((self._episodes - 1) * rows.EPISODE, self.snapshot_observation(observation), kept)

    def stage(self, episode: Episode, action: Any, reward: Any, observation: Any, flags: int, info: Any) -> None:
        """Queue the next step of an episode for `commit`. `action` comes from `snapshot_action`."""
        if episode.info is not None:
            info = {"reset_info": episode.info, **(info or {})}
        reward = float(reward) if isinstance(reward, float) else _one_number(reward)
        row = [episode.first, action, reward, self.snapshot_observation(observation), flags, info]
        try:
            packed = self._pack(row)
        except (TypeError, ValueError, RecursionError):
            packed = self._pack([*row[:-1], codec.storable(info, self._leave_out)])
        self._unsaved.append((episode.key, packed))
        episode.key += 1
        episode.first = episode.info = None

    def commit(self) -> None:
        """Make the queued rows safe. If the disk is full they stay queued, and the next commit tries again."""
        self._journal.add(self._unsaved)
        self._unsaved = []

    def note(self, **metadata: Any) -> None:
        """Add to the stored metadata, leaving alone the names that it already has."""
        if metadata.keys() - self._header.metadata.keys():
            self._store(metadata | self._header.metadata)

    def _store(self, metadata: dict[str, Any]) -> None:
        self._header.metadata = metadata
        self._journal.update((self._journal.settings or {}) | {"header": self._header.texts()})

    def _leave_out(self, name: str, value: Any) -> None:
        named = self._header.metadata.get("unstored_infos", [])
        if name not in named:
            self._store(self._header.metadata | {"unstored_infos": [*named, name]})
            warnings.warn(f"The info {name!r} is a {type(value).__name__}, and is not stored.", stacklevel=2)

    def data(self) -> Transitions:
        """The rows so far, while the writer is open."""
        return recording.gathered(self.path, self._journal)

    def close(self) -> None:
        """Write the file and drop the journal. If that fails, the journal keeps every row."""
        try:
            if self._journal.settings is not None and self.path is not None:
                if self._unsaved:
                    self.commit()
                recording.finish(self.path, self._journal)
        finally:
            self._journal.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if failure and self._journal.settings and not self._unsaved and not self._journal.extent()[0]:
            self._journal.remove()  # a failure before the first row leaves things as they were
        self.close()


def refuse_existing(path: Path, unfinished: bool, fix: str) -> None:
    """Raise if `path` holds a file or an unfinished recording."""
    if unfinished or path.exists():
        what = "An unfinished recording" if unfinished else "The file"
        raise FileExistsError(errno.EEXIST, f"{what} exists; {fix}", str(path))


def _one_number(reward: Any) -> float:
    array = np.asarray(reward)
    if array.size != 1 or array.dtype.kind not in "biuf":
        raise LowDataError(f"A reward must be one number, not {reward!r} of shape {array.shape}.")
    return float(array.item())
