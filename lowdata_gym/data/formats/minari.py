"""Minari datasets in and out. An episode has T steps and T + 1 observations."""

import io
import json
import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Column, LowDataError, Space, Transitions, columns
from lowdata_gym.core.errors import optional_package
from lowdata_gym.core.infos import join_infos
from lowdata_gym.data.formats import steps
from lowdata_gym.data.hdf5.access import named, opened
from lowdata_gym.data.header import build_space

_STEP_COLUMNS = ("actions", "rewards", "terminations", "truncations")


def recognises(file: Any) -> bool:
    return bool(file.id.links.exists(b"episode_0"))


def read(file: Any, observation_space: Space | None = None, action_space: Space | None = None) -> Transitions:
    """A dataset, given its HDF5 file. Early versions kept the metadata in that file's attributes."""
    folder = Path(file.filename).parent
    metadata = _metadata(folder) if (folder / "metadata.json").exists() else dict(file.attrs)
    numbers = sorted(int(name.removeprefix("episode_")) for name in file if name.startswith("episode_"))
    episodes = (named(file, f"episode_{number}") for number in numbers)
    return _transitions(episodes, metadata, observation_space, action_space)


def read_folder(folder: Path, observation_space: Space | None = None, action_space: Space | None = None) -> Transitions:
    """A dataset, given its folder or the `data` folder inside."""
    folder = folder / "data" if (folder / "data").is_dir() else folder
    if (folder / "main_data.hdf5").exists():
        with opened(folder / "main_data.hdf5") as file:
            return read(file, observation_space, action_space)
    if not (folder / "metadata.json").exists():
        raise LowDataError(f"{folder} is a folder with no data/metadata.json, so not a Minari dataset.")
    metadata = _metadata(folder)
    return _transitions(_through_minari(folder, metadata), metadata, observation_space, action_space)


def _metadata(folder: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / "metadata.json").read_bytes()))
    except (ValueError, TypeError) as error:
        raise LowDataError(f"{folder / 'metadata.json'} is not Minari's metadata: {error}.") from None


def _through_minari(folder: Path, metadata: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    if not all(metadata.get(name) for name in ("observation_space", "action_space")):
        # Minari would find them by importing and running the environment that the file names.
        raise LowDataError(f"{folder} does not state its spaces; save it again with a recent Minari.")
    storage = optional_package("minari").dataset.minari_storage.MinariStorage.read(folder)
    yield from storage.get_episodes(range(storage.total_episodes))


def _transitions(
    episodes: Iterable[dict[str, Any]], metadata: Mapping[str, Any], states: Space | None, actions: Space | None
) -> Transitions:
    account = steps.Account("Minari")
    stated = [
        metadata.get(name) and _space(json.loads(metadata[name])) for name in ("observation_space", "action_space")
    ]
    parts: list[dict[str, Any]] = []
    infos = []
    for episode in episodes:
        count, observations = np.size(episode["rewards"]), _column(stated[0], episode["observations"])
        part = {
            "observations": columns.take(observations, slice(count)),
            "actions": _column(stated[1], episode["actions"]),
            "rewards": np.ravel(episode["rewards"]),
            **{name: np.ravel(episode[name]) != 0 for name in ("terminations", "truncations")},
            "timesteps": np.arange(count),
            "infos": account.aligned(_after_reset(episode.get("infos") or {}, count), count),
        }
        if columns.length(observations) == count + 1:
            part["next_observations"] = columns.take(observations, slice(1, None))
        elif columns.length(observations) == count:
            part = steps.paired(part, np.zeros(count, bool), account)
        else:
            raise LowDataError(f"Episode {len(parts)} has {count} steps, but not {count + 1} observations.")
        infos.append(part.pop("infos"))
        parts.append(part)
    if not parts:
        raise LowDataError("The Minari dataset has no episodes.")
    made = columns.apply(columns.handed_over, columns.join(parts))
    made["infos"] = join_infos(infos, [len(part["rewards"]) for part in parts])
    account.metadata["dataset_id"] = metadata.get("dataset_id")
    account.metadata["env_id"] = json.loads(metadata.get("env_spec") or "{}").get("id")
    declared = (own if given is None else given for given, own in zip((states, actions), stated, strict=True))
    return steps.transitions(made, account, *declared)


def _after_reset(infos: Any, count: int) -> Any:
    """Infos without the entry of the reset, where they have one."""
    if isinstance(infos, Mapping):
        return {key: _after_reset(value, count) for key, value in infos.items()}
    values = columns.objects(infos) if isinstance(infos, list) else np.asarray(infos)
    return values[1:] if values.shape[:1] == (count + 1,) else values


def _column(space: Space | None, stored: Any) -> Column:
    if isinstance(space, columns.COMPOSITE):
        indexed = isinstance(space, spaces.Tuple) and isinstance(stored, Mapping)
        members = columns.members(space).items()
        return columns.assemble(space, (_column(m, stored[f"_index_{k}" if indexed else k]) for k, m in members))
    if (
        isinstance(space, spaces.Box)
        and len(space.shape) > 1
        and np.shape(stored) != space.shape
        and np.ndim(stored[0]) == 1
        and stored[0].dtype == np.uint8
    ):
        image = optional_package("PIL.Image", "minari")
        return np.array([image.open(io.BytesIO(frame.tobytes()), formats=["JPEG"]) for frame in stored])
    if isinstance(space, columns.FIXED_SHAPE) and np.shape(stored) == space.shape:
        return np.asarray(stored)[None]  # Minari 0.5.0 stores the action of a one-step episode with no first axis
    return columns.objects(stored) if isinstance(space, spaces.Text) else stored


def _space(described: Mapping[str, Any]) -> Space:
    """Minari describes spaces as we do, but for the members of a Dict or Tuple and some omitted defaults."""
    if (members := described.get("subspaces")) is None:
        start = np.zeros_like(described.get("nvec", 0)).tolist()
        return build_space({"dtype": "int64", "start": start, **described})
    if isinstance(members, Mapping):
        return spaces.Dict([(key, _space(member)) for key, member in members.items()])
    return spaces.Tuple(map(_space, members))


def to_minari(data: Transitions, dataset_id: str, **details: Any) -> Any:
    """Write the transitions as a local Minari dataset, such as "mine/run-v0", and return it.

    An isolated row becomes an episode of one step. Images are stored exactly. Numeric infos without gaps
    are kept, with a zero for the reset. `details`, such as `author=`, go to Minari.

    Args:
        data: The rows.
        dataset_id: Its name in Minari.
        **details: Minari's further arguments.

    Examples:
        >>> ld.to_minari(ld.load("sin-system/grid-100-v0"), "mine/grid-v0").total_steps
        100
    """
    minari = optional_package("minari")
    create = minari.create_dataset_from_buffers
    details = {"jpeg_encoding": False} | details
    for space in (data.observation_space, data.action_space):
        try:
            minari.serialization.serialize_space(space)
        except NotImplementedError:
            raise LowDataError(f"Minari cannot store values of {space}.") from None
    infos, buffers = _plain_infos(data.infos), list[Any]()
    for rows in data.episode_slices():
        last = slice(rows.stop - 1, rows.stop)
        observations = columns.join([columns.take(data.observations, rows), columns.take(data.next_observations, last)])
        made = {
            "observations": observations,
            **{name: columns.take(getattr(data, name), rows) for name in _STEP_COLUMNS},
        }
        made["infos"] = columns.apply(lambda a: np.concatenate([np.zeros_like(a[:1]), a]), columns.take(infos, rows))
        listed = columns.apply(lambda array: list(array) if array.dtype == object else array, made)
        buffers.append(minari.data_collector.EpisodeBuffer(id=len(buffers), **listed))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*(is set to None|is None)")  # one for each detail left out
        try:
            return create(
                dataset_id, buffers, observation_space=data.observation_space, action_space=data.action_space, **details
            )
        except ValueError as error:
            raise LowDataError(f"Minari refused {dataset_id!r}: {error}") from error


def _plain_infos(infos: Mapping[str, Any]) -> dict[str, Any]:
    kept = {key: _plain_infos(value) if isinstance(value, Mapping) else value for key, value in infos.items()}
    return {
        str(key): value
        for key, value in kept.items()
        if (value if isinstance(value, dict) else type(value) is np.ndarray and value.dtype != object)
    }
