"""Reading our HDF5 file, whole or in part. Every byte returned has passed a checksum."""

import json
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any

import numpy as np

from lowdata_gym.core import Array, LowDataError, columns
from lowdata_gym.data import codec
from lowdata_gym.data.blocks import Block
from lowdata_gym.data.hdf5 import layout as hdf5_layout
from lowdata_gym.data.hdf5.access import member
from lowdata_gym.data.header import Header, require_known_version
from lowdata_gym.data.memory import require_memory

_BLOCK_BYTES = 2**23
_TEXTS = (
    *("observation_space", "action_space", "problem", "metadata", "env_id", "env_kwargs", "seed"),
    *("layout", "summary", "versions", "journal"),
)


def is_ours(file: Any) -> bool:
    """Whether an open HDF5 file claims to be in our format."""
    return "format_version" in file.attrs or ("digest" in file.attrs and "layout" in file.attrs)


class Stored:
    """An open file of ours, whose description has been checked against its digest.

    `rows` is the part that will be read; it is refused before anything else if memory cannot hold it.
    """

    def __init__(self, file: Any, rows: slice = slice(0)) -> None:
        self._name = file.filename
        if not is_ours(file):
            raise LowDataError(f"{self._name} is not a lowdata file; `lowdata convert` makes one from it.")
        require_known_version(self._name, int(file.attrs["format_version"]))
        texts = {name: file.attrs[name].decode() for name in _TEXTS if name in file.attrs}
        self._layout = json.loads(texts["layout"])
        self._datasets = {path: member(file, path) for path in hdf5_layout.datasets(self._layout)}
        self.count = len(self._datasets["rewards"])
        self._size = sum(len(dataset) * hdf5_layout.row_bytes(dataset) for dataset in self._datasets.values())
        wanted = covering(rows, self.count)
        require_memory(
            self._name,
            self._size * len(wanted) // max(self.count, 1),
            "; read a part with ld.load(path, rows=slice(...))",
        )
        self.digest = file.attrs["digest"].decode()
        if hdf5_layout.digest(texts, self._datasets) != self.digest:
            raise LowDataError(f"{self._name} is damaged or was edited: it does not match its digest.")
        self.header = Header.from_texts(texts)
        self.summary, self.versions, self.journal = (json.loads(texts[name]) for name in _TEXTS[-3:])

    def read(self, start: int, stop: int) -> Block:
        """The rows from `start` up to `stop`."""
        block: Block = self._column(self._layout, start, stop)
        return block

    def columns(self, names: Collection[str]) -> Block:
        """All rows of some columns."""
        return {key: self._column(node, 0, self.count) for key, node in self._layout["members"] if key in names}

    def blocks(self) -> Iterator[Block]:
        """All rows, a few megabytes at a time."""
        step = max(1, _BLOCK_BYTES * self.count // max(self._size, 1))
        for start in range(0, self.count, step):
            yield self.read(start, min(start + step, self.count))

    def _column(self, node: dict[str, Any], start: int, stop: int) -> Any:
        if "members" in node:
            parts = {key: self._column(part, start, stop) for key, part in node["members"]}
            return parts if node["kind"] == "dict" else tuple(parts.values())
        if node["kind"] == "array":
            values = self._rows(node["values"], start, stop)
        else:
            ends = [0] * (start == 0) + self._rows(node["ends"], max(start - 1, 0), stop).tolist()
            content = self._rows(node["bytes"], ends[0], ends[-1]).tobytes()
            pieces = [content[a - ends[0] : b - ends[0]] for a, b in pairwise(ends)]
            text = node["kind"] == "text"
            values = columns.objects([p.decode("utf-8", "surrogatepass") if text else codec.unpack(p) for p in pieces])
        return np.ma.MaskedArray(values, self._rows(node["gaps"], start, stop)) if "gaps" in node else values

    def _rows(self, path: str, start: int, stop: int) -> Array:
        dataset = self._datasets[path]
        step, sums = hdf5_layout.span(dataset), dataset.attrs["checksums"]
        first = start // step * step
        spans = dataset[first : -(-stop // step) * step]
        for at in range(0, len(spans), step):
            if hdf5_layout.checksum(spans[at : at + step]) != sums[(first + at) // step]:
                raise LowDataError(f"{self._name} is damaged or was edited: {path!r} fails its checksum.")
        return columns.handed_over(spans[start - first : stop - first])


def covering(rows: slice, count: int) -> range:
    """The shortest run of rows that holds those of a slice."""
    wanted = range(count)[rows]
    return range(min(wanted[0], wanted[-1]), max(wanted[0], wanted[-1]) + 1) if wanted else range(0)
