"""Rows in, one commit at a time; an HDF5 file out."""

import contextlib
import errno
import os
import uuid
import warnings
from collections.abc import Container, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from lowdata_gym.core import LowDataError, Problem, Space, Transitions
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.core.transitions import PROBABILITY
from lowdata_gym.data import codec
from lowdata_gym.data.hdf5.access import opened
from lowdata_gym.data.hdf5.read import Stored
from lowdata_gym.data.header import Header
from lowdata_gym.data.recording import parts, rows, unfinished
from lowdata_gym.data.recording.constants import Start
from lowdata_gym.data.recording.journal import CLOSED, Journal

MODES = ("create", "append", "overwrite")
TABLE_SUFFIXES = (".csv", ".tsv", ".parquet")
_OTHER_SUFFIXES = (
    *(".xlsx", ".xls", ".ods", ".txt", ".json", ".jsonl", ".npy", ".npz", ".feather", ".arrow", ".dta", ".sav", ".rds"),
    *(".mat", ".pkl", ".pickle", ".pt", ".db", ".sqlite", ".gz", ".zip", ".journal", ".journal-tail"),
)
RESET_INFO = "reset_info"
_MOST_NAMED = 100  # unstored infos, whose names may be ids that never repeat
PathLike = str | os.PathLike[str]


class Episode:
    """Where a running episode stands: its next key, and what its next row must carry to begin it."""

    __slots__ = ("first", "info", "key")

    def __init__(self, key: int, first: Any, info: Any) -> None:
        self.key, self.first, self.info = key, first, info


class Writer:
    """Saves transitions as they arrive, for measurements that come from no environment.

    Once `add` has returned, its row survives a crash. Threads may share one writer. `Recorder` is built on this.

    Args:
        path: The HDF5 file to make. With None, the rows stay in memory for `data`.
        observation_space: The space of states.
        action_space: The space of actions.
        mode: "create" refuses an existing file or crashed recording, "append" continues one, and
            "overwrite" replaces it once there is a new row.
        sync: Wait for the disk at every row, so that it also survives a power cut.
        problem: The `Problem` to store. Appending keeps the stored one, unless this one contradicts it.
        metadata: JSON values to store. Appending other values gives each part its own, in "recording_parts".

    Examples:
        >>> with ld.Writer("lab.h5", gym.spaces.Box(0, 100), gym.spaces.Discrete(2)) as writer:
        ...     writer.add([37.5], 1, 0.8, [37.0])
        >>> ld.load("lab.h5").rewards
        array([0.8])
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
        if self.path is not None:
            require_hdf5_name(self.path)
        self.snapshot_observation = rows.snapshot_of(observation_space, "observation")
        self.snapshot_action = rows.snapshot_of(action_space, "action")
        self._pack = codec.packer()
        self._unsaved: dict[int, bytes] = {}
        self._earlier_rows = 0
        self._constants: dict[str, list[Start]] = {}
        self._journal = Journal(self.path, sync)
        self.mutex, self._lock = self._journal.mutex, self._journal.lock
        try:
            self._start(mode)
            self._episodes = self._journal.extent()[1] // rows.EPISODE + 1
        except BaseException:
            self._journal.close()
            raise

    def _start(self, mode: str) -> None:
        """Begin the journal. Rows that are there already stay as they are until the first new one."""
        path, journal = self.path, self._journal
        if path is not None and mode == "create":
            refuse_existing(path, journal, "pass mode='append' to continue it, or mode='overwrite'")
        crashed = unfinished.has_unsaved_rows(path, journal)
        if crashed and journal.settings is None:
            unfinished.require_whole(path, journal)
        replaces = unfinished.fingerprint(path)
        settings: dict[str, Any] = {"id": uuid.uuid4().hex, "base": None, "base_rows": 0, "replaces": replaces}
        if mode == "append" and crashed:
            unfinished.require_whole(path, journal)
            assert journal.settings is not None
            count = journal.settings["base_rows"] + journal.extent()[0]
            settings = self._continued(settings | journal.settings, unfinished.stored_header(journal), count)
        elif mode == "append" and path is not None and not unfinished.is_vacant(path):
            with opened(path) as file:
                stored = Stored(file)
                count = sum(len(block["rewards"]) for block in stored.blocks())  # damage shows before we record
            settings = self._continued(settings | {"base": stored.digest, "base_rows": count}, stored.header, count)
        settings["header"] = self._header.texts()
        self._replaces_crashed = crashed and mode == "overwrite"
        if crashed:
            journal.defer(settings)
        else:
            journal.begin(settings)

    def _continued(self, settings: dict[str, Any], stored: Header, count: int) -> dict[str, Any]:
        self._header, starts = parts.continued(stored, self._header, count, self.path)
        self._earlier_rows, before = count, settings.get("constants", {})
        self._constants = {
            parts.PART: [*before.get(parts.PART, ()), *starts],
            PROBABILITY: [*before.get(PROBABILITY, ()), (count, None)],
        }
        return settings | {"constants": self._constants}

    def state_probability(self, probability: float) -> None:
        """Give this probability to every row of this writer that is not given its own."""
        self._constants[PROBABILITY] = [*self._constants.get(PROBABILITY, ()), (self._earlier_rows, probability)]
        self._journal.update(constants=self._constants)

    @property
    def inherited(self) -> bool:
        """Whether this process is a forked child of the one that records."""
        return self._lock.inherited

    def require_open(self) -> None:
        """Raise if no row could be kept."""
        if self._lock.inherited:
            raise LowDataError(
                "This recording belongs to the process that opened it, and this is a forked child; give each process "
                "its own recorder and file."
            )
        if self._journal.settings is None:
            raise LowDataError(CLOSED)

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
        if terminated not in (False, True, None):
            raise LowDataError(f"terminated must be True or False, not {terminated!r}.")
        flags = rows.ISOLATED | (rows.TERMINATED if terminated else rows.TRUNCATED)
        self.require_open()
        with self.mutex:
            self.stage(self.begin(observation), self.snapshot_action(action), reward, next_observation, flags, info)
            self.commit()

    # `begin`, `stage` and `commit` are for callers that have passed `require_open`, and hold the `mutex`.

    def begin(self, observation: Any, info: Mapping[str, Any] | None = None) -> Episode:
        """Start an episode. Nothing is stored until its first step."""
        self._episodes += 1
        kept = codec.sealed(codec.storable(named(info), self._leave_out, f"{RESET_INFO}/")) if info else None
        return Episode((self._episodes - 1) * rows.EPISODE, self.snapshot_observation(observation), kept)

    def stage(self, episode: Episode, action: Any, reward: Any, observation: Any, flags: int, info: Any) -> None:
        """Queue the next step of an episode for `commit`. `action` comes from `snapshot_action`."""
        if type(info) is not dict:
            info = named(info)
        if info and (RESET_INFO in info or parts.PART in info):
            info = making_room(info, (RESET_INFO, parts.PART))
        if episode.info is not None:
            info = {RESET_INFO: episode.info, **info}
        reward = float(reward) if isinstance(reward, float) else _one_number(reward)
        row = [episode.first, action, reward, self.snapshot_observation(observation), flags, info]
        try:
            packed = self._pack(row)
        except Exception:  # an info's own conversion to an array can raise anything
            packed = self._pack([*row[:-1], codec.storable(info, self._leave_out)])
        self._unsaved[episode.key] = packed
        episode.key += 1
        episode.first = episode.info = None

    def commit(self) -> None:
        """Make the queued rows safe. If the disk is full they stay queued, and the next commit tries again."""
        if self._unsaved:
            self._journal.add(self._unsaved)
            self._unsaved = {}

    def note(self, **metadata: Any) -> None:
        """Add to the stored metadata, leaving alone the names that it already has."""
        if not metadata.keys() <= self._header.metadata.keys():
            with self.mutex:
                self._store(metadata | self._header.metadata)

    def forget_horizon(self) -> None:
        """Take the horizon out of the stored problem, where it has turned out not to apply."""
        if self._header.problem is not None:
            self._header.problem = replace(self._header.problem, known_horizon=None)
            self._store(self._header.metadata)

    def _store(self, metadata: dict[str, Any]) -> None:
        self.require_open()
        self._header.metadata = metadata
        self._journal.update(header=self._header.texts())

    def _leave_out(self, name: str, value: Any) -> None:
        listed = self._header.metadata.get("unstored_infos", [])
        if name not in listed and len(listed) < _MOST_NAMED:
            self._store(self._header.metadata | {"unstored_infos": [*listed, name]})
            warnings.warn(f"The info {name!r} is a {type(value).__name__}, and is not stored.", stacklevel=2)

    def data(self) -> Transitions:
        """The rows so far, while the writer is open."""
        self.require_open()
        with self.mutex:
            return unfinished.gathered(self.path, self._journal)

    def close(self, failed: bool = False) -> None:
        """Write the file and drop the journal. If that fails, the journal keeps every row.

        With no new row, what was there stays as it was; where nothing was, the file is empty unless the run `failed`.
        In a forked child this does nothing.
        """
        if self.inherited:
            return
        path, journal = self.path, self._journal
        with self.mutex, contextlib.closing(journal):
            if path is None or journal.settings is None:
                return
            self.commit()
            if journal.deferred is not None and (failed or self._replaces_crashed):
                return
            if journal.has_rows() or not (failed or path.exists()):
                unfinished.finish(path, journal)
            else:
                journal.remove()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        self.close(failed=failure is not None)


def refuse_existing(path: Path, journal: Journal, fix: str) -> None:
    """Raise if `path` holds a file or an unfinished recording. A recording with no rows is in nobody's way."""
    crashed = unfinished.has_unsaved_rows(path, journal)
    if crashed or not unfinished.is_vacant(path):
        what = "An unfinished recording" if crashed else "The file"
        raise FileExistsError(errno.EEXIST, f"{what} exists; {fix}", str(path))


def require_hdf5_name(path: Path) -> None:
    """Raise if a name promises another format."""
    if (suffix := path.suffix.lower()) in (*TABLE_SUFFIXES, *_OTHER_SUFFIXES):
        raise LowDataError(
            f"{path.name} would hold HDF5, which its ending {suffix} belies; use .h5. For a table, ld.save and "
            f"`lowdata convert` write {', '.join(TABLE_SUFFIXES)}."
        )


def named(info: Any) -> Mapping[Any, Any]:
    """An info as values by name. One that is not a dict is kept under "info"."""
    return info if isinstance(info, Mapping) else {} if info is None else {"info": info}


def making_room(info: Any, names: Container[str]) -> dict[Any, Any]:
    """An info whose values under some names, which we need, are kept as `env_<name>`."""
    return {f"env_{key}" if key in names else key: value for key, value in named(info).items()}


def _one_number(reward: Any) -> float:
    array = np.asarray(reward)
    if array.size != 1 or array.dtype.kind not in "biuf" or np.ma.is_masked(reward):
        raise LowDataError(f"A reward must be one number, not {reward!r} of shape {array.shape}.")
    return float(array.item())
