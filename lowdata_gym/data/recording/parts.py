"""Appending rows that were made under other settings, so that each row keeps its own.

`metadata["recording_parts"]` then lists the settings, and `infos["recording_part"]` says which are a row's. The
metadata itself keeps only what all parts share.
"""

from typing import Any

from lowdata_gym.core import LowDataError
from lowdata_gym.data.header import Header
from lowdata_gym.data.provenance import DESCRIBED, plain
from lowdata_gym.data.recording.constants import Start

PARTS, PART = "recording_parts", "recording_part"
_OF_THE_FILE = (PARTS, "seed", "notes", "unstored_infos", "action_labels", "observation_labels", "observation_names")


def continued(stored: Header, new: Header, count: int, name: object) -> tuple[Header, list[Start]]:
    """The header for `count` stored rows and then new ones, and where parts start that no row is labelled with."""
    for space in ("observation_space", "action_space"):
        if getattr(stored, space) != getattr(new, space):
            raise LowDataError(
                f"{name} has the {space.replace('_', ' ')} {getattr(stored, space)}, and this recording "
                f"has {getattr(new, space)}; record into another file."
            )
    metadata: dict[str, Any] = {"seed": None} | stored.metadata  # a later seed does not describe the earlier rows
    metadata.pop("references", None)
    stated = plain(new.metadata)
    settings = [key for key in metadata if key not in _OF_THE_FILE] if stated else [*DESCRIBED, "design"]
    shared = {key: metadata[key] for key in (*stated, *settings) if key in metadata}
    old, latest = shared | _horizon(stored), stated | _horizon(new if new.problem else stored)
    starts: list[Start] = []
    if PARTS in metadata or old != latest:
        if PARTS not in metadata:
            starts.append((0, 0))
        listed = [old | part for part in metadata.get(PARTS, [{}])]
        listed += [] if latest in listed else [latest]
        starts.append((count, listed.index(latest)))
        metadata = {key: value for key, value in metadata.items() if key not in shared or stated.get(key) == value}
        metadata[PARTS] = listed
    problem = stored.problem if new.problem in (None, stored.problem) else None
    return Header(stored.observation_space, stored.action_space, problem, metadata), starts


def _horizon(header: Header) -> dict[str, Any]:
    horizon = header.problem and header.problem.known_horizon
    return {} if horizon is None else {"horizon": horizon}
