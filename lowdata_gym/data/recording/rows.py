"""Steps as the journal holds them, and back to columns.

A row's key is episode × 2³² + step, so key order groups rows by episode however they were interleaved. Only
the first row of a run of keys holds its observation; the others continue from the row before.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Column, LowDataError, Space, columns
from lowdata_gym.core.infos import InfoKeys, gather
from lowdata_gym.data import codec
from lowdata_gym.data.blocks import Block
from lowdata_gym.data.header import Header

EPISODE = 2**32
TERMINATED, TRUNCATED, ISOLATED = 1, 2, 4
_WHOLE = (int, np.integer)
_UNREADABLE = (TypeError, ValueError, RecursionError)


def snapshot_of(space: Space, name: str) -> Callable[[Any], Any]:
    """A function that checks a value of `space` and copies it into a form that packs quickly."""
    if isinstance(space, columns.COMPOSITE):
        parts = [(key, snapshot_of(member, f"{name}[{key!r}]")) for key, member in columns.members(space).items()]

        def composite(value: Any) -> Any:
            try:
                if len(value) == len(parts):
                    return [snapshot(value[key]) for key, snapshot in parts]
            except KeyError, IndexError, TypeError:
                pass
            raise LowDataError(f"The {name} does not have the members of its space, {space}: {value!r}.")

        return composite
    if not isinstance(space, columns.FIXED_SHAPE):
        return codec.sealed
    dtype, shape = space.dtype, space.shape

    def fixed(value: Any) -> Any:
        if type(value) is np.ndarray and value.dtype == dtype and value.shape == shape:
            return value.tobytes()
        if np.ma.is_masked(value):
            raise LowDataError(f"The {name} is masked, and a row needs numbers; fill it in, as with NaN.")
        array = columns.as_column(f"The values of the {name}", [value], space)[0, ...]
        return array.tobytes() if array.dtype == dtype else codec.sealed(array)

    def discrete(value: Any) -> Any:
        if not isinstance(value, _WHOLE):
            return fixed(value)
        if not -(2**63) <= (number := int(value)) < 2**63:
            raise LowDataError(f"The {name} does not fit in 64 bits, and is outside its space, {space}.")
        return number

    return discrete if isinstance(space, spaces.Discrete) else fixed


def blocks(header: Header, batches: Iterable[tuple[Array, bytes]]) -> Iterator[Block]:
    """The journal's batches of keys and rows, as blocks."""
    held: Block | None = None
    last_key, state, keys_seen = -2, None, InfoKeys()
    for keys, packed in batches:
        firsts, actions, rewards, successors, flags, infos = zip(*_unpacked(packed, len(keys)), strict=True)
        before = (state, *successors[:-1])
        states = [before[i] if first is None else first for i, first in enumerate(firsts)]
        begins = np.fromiter((first is not None for first in firsts), bool, len(keys))
        if (~begins & (np.diff(keys, prepend=last_key) != 1)).any():
            raise LowDataError("The journal is damaged: a row is missing from the middle of an episode.")
        if held is not None:
            yield _closed(held, bool(begins[0]))
        marks = np.array(flags)
        terminations = marks & TERMINATED > 0
        with_info = [i for i, info in enumerate(infos) if info and isinstance(info, dict)]
        held = {
            "observations": _column(header.observation_space, states),
            "actions": _column(header.action_space, actions),
            "rewards": np.array(rewards, np.float64),
            "next_observations": _column(header.observation_space, successors),
            "terminations": terminations,
            "truncations": (marks & TRUNCATED > 0) | (np.append(begins[1:], False) & ~terminations),
            "timesteps": np.where(marks & ISOLATED, -1, keys % EPISODE),
            "infos": gather(len(keys), with_info, [infos[i] for i in with_info], keys_seen) if with_info else {},
        }
        last_key, state = keys[-1], successors[-1]
    if held is not None:
        yield _closed(held, True)


def _unpacked(packed: bytes, count: int) -> Any:
    """The rows of a batch. An info that packed and does not unpack, such as one keyed by a tensor, costs no row."""
    try:
        return codec.unpack_many(packed, count)
    except _UNREADABLE:
        return [[*map(codec.unpack, row[:-1]), _readable(row[-1])] for row in codec.split(packed)]


def _readable(info: bytes) -> Any:
    try:
        return codec.unpack(info)
    except _UNREADABLE:
        return {"unreadable_info": info}


def _closed(block: Block, episode_ends: bool) -> Block:
    block["truncations"][-1] |= episode_ends and not block["terminations"][-1]
    return block


def _column(space: Space, values: Sequence[Any]) -> Column:
    if isinstance(space, columns.COMPOSITE):
        members = enumerate(columns.members(space).values())
        return columns.assemble(space, (_column(member, [value[i] for value in values]) for i, member in members))
    if not isinstance(space, columns.FIXED_SHAPE):
        return columns.objects(values)
    kinds, shape = set(map(type, values)), space.shape or ()
    if kinds == {bytes}:
        return np.frombuffer(b"".join(values), space.dtype).reshape(len(values), *shape)
    if kinds == {int}:
        array = np.array(values)
        if array.dtype == object:  # a journal of version 1 can hold whole numbers of any size
            return array.astype(np.float64)
        declared = array.astype(space.dtype)
        return declared if (declared == array).all() else array
    return columns.stack(
        space, [np.frombuffer(v, space.dtype).reshape(shape) if type(v) is bytes else v for v in values]
    )
