"""Writing our HDF5 file from a stream of blocks, in memory that does not grow with the file."""

import contextlib
import errno
import json
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

import gymnasium
import h5py
import numpy as np

from lowdata_gym.core import Array, columns
from lowdata_gym.data import codec
from lowdata_gym.data.blocks import Block, empty_block, join_blocks
from lowdata_gym.data.hdf5 import layout as hdf5_layout
from lowdata_gym.data.header import FORMAT_VERSION, Header

Node = dict[str, Any]


def write(path: Path, header: Header, count: int, blocks: Callable[[], Iterable[Block]], journal: str) -> None:
    """Write a file of `count` rows. `journal` is the id of the journal that it makes obsolete.

    A later block may widen a column or bring a new info. The blocks are then read a second time.
    """
    shape = _Shape()
    while True:
        with path.open("w+b", buffering=0) as raw:
            sink = _Sink(raw)
            with h5py.File(sink, "w", libver=("v110", "v110")) as file:
                summary = _write_rows(file, count, shape, blocks() if count else [empty_block(header)])
                if summary is not None and sink.failure is None:
                    _seal(file, shape.layout, header.texts(), summary, journal)
        if sink.failure is not None:
            raise OSError(sink.failure.errno, sink.failure.strerror, str(path))
        if summary is not None:
            return


class _Sink:
    """A file that holds back a failure to write. HDF5 can crash the process if it meets one, as on a full disk."""

    def __init__(self, raw: Any) -> None:
        self._raw = raw
        self.failure: OSError | None = None
        self.seek, self.tell, self.flush = raw.seek, raw.tell, raw.flush
        self.read, self.readinto = raw.read, raw.readinto

    def write(self, content: Any) -> None:
        rest = memoryview(content)
        with self._held_back():
            while rest and self.failure is None:
                rest = rest[self._raw.write(rest) :]

    def truncate(self, size: int) -> None:
        with self._held_back():
            self._raw.truncate(size)

    @contextlib.contextmanager
    def _held_back(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error


class _Shape:
    """The narrowest layout that holds every block seen so far."""

    def __init__(self) -> None:
        self.layout: Node = {}
        self._empty: Block | None = None
        self._not_text: set[str] = set()

    def fit(self, block: Block) -> Block:
        """`block` with every column known so far, in the widest type known so far."""
        if self._empty is not None:
            block = join_blocks([self._empty, block])
        self._empty = columns.apply(lambda array: array[:0].copy(), block)
        roots = [[name, self._node(hdf5_layout.STORED_AS.get(name, name), block[name])] for name in block]
        self.layout = {"kind": "dict", "members": roots}
        return block

    def _node(self, path: str, column: Any) -> Node:
        if isinstance(column, Mapping):
            members = [[_json_key(key), self._node(f"{path}/{_link_name(key)}", column[key])] for key in column]
            return {"kind": "dict", "group": path, "members": members}
        if isinstance(column, tuple):
            members = [[i, self._node(f"{path}/{i}", member)] for i, member in enumerate(column)]
            return {"kind": "tuple", "group": path, "members": members}
        gaps = {"gaps": f"gaps/{path}"} if np.ma.isMaskedArray(column) else {}
        if column.dtype.kind in "biufc":
            return {"kind": "array", "values": path, "dtype": column.dtype.str, "shape": column.shape[1:], **gaps}
        if not all(isinstance(value, str) for value in np.ma.compressed(column)) or column.ndim > 1:
            self._not_text.add(path)
        kind = "msgpack" if path in self._not_text else "text"
        return {"kind": kind, "ends": f"{path}/ends", "bytes": f"{path}/bytes", **gaps}


def _write_rows(file: Any, count: int, shape: _Shape, blocks: Iterable[Block]) -> dict[str, Any] | None:
    """Write the blocks and give their totals, or None if the layout changed on the way."""
    layout = None
    so_far: dict[str, Any] = {"rows": 0}
    for block in map(shape.fit, blocks):
        layout = layout or shape.layout
        if layout == shape.layout:
            _put(file, layout, block, so_far["rows"], count)
        so_far = {name: so_far.get(name, 0) + value for name, value in totals(block).items()}
    if so_far["rows"] != count:
        raise OSError(errno.EIO, f"Expected {count} rows to write, and found {so_far['rows']}")
    return so_far if layout == shape.layout else None


def totals(block: Block) -> dict[str, Any]:
    """The counts and the reward sum of some rows."""
    return {
        "rows": len(block["rewards"]),
        "episodes": int((block["terminations"] | block["truncations"]).sum()),
        "terminated": int(block["terminations"].sum()),
        "reward_sum": float(block["rewards"].sum()),
    }


def _put(file: Any, node: Node, column: Any, at: int, count: int) -> None:
    def rows(path: str, array: Array) -> None:
        dataset = file[path] if at else file.create_dataset(path, (count, *array.shape[1:]), array.dtype)
        if array.size:
            dataset[at : at + len(array)] = array

    if "members" in node:
        file.require_group(node.get("group", "/"))
        parts = column.values() if isinstance(column, Mapping) else column
        for (_, member), part in zip(node["members"], parts, strict=True):
            _put(file, member, part, at, count)
        return
    if "gaps" in node:
        rows(node["gaps"], np.ma.getmaskarray(column))
    values = np.ma.getdata(column)
    if node["kind"] == "array":
        rows(node["values"], values)
        return
    if node["kind"] == "text":
        pieces = [value.encode("utf-8", "surrogatepass") if isinstance(value, str) else b"" for value in values]
    else:
        pieces = list(map(codec.packer(), values))
    content = np.frombuffer(b"".join(pieces), np.uint8)
    if not at:
        file.create_dataset(node["bytes"], (0,), np.uint8, maxshape=(None,), chunks=(16_384,))
    stored = file[node["bytes"]]
    before = len(stored)
    stored.resize((before + len(content),))
    stored[before:] = content
    rows(node["ends"], before + np.cumsum(list(map(len, pieces)), dtype=np.int64))


def _seal(file: Any, layout: Node, texts: dict[str, str], summary: dict[str, Any], journal: str) -> None:
    stored = {path: file[path] for path in hdf5_layout.datasets(layout)}
    for dataset in stored.values():
        step = hdf5_layout.span(dataset)
        sums = [hdf5_layout.checksum(dataset[i : i + step]) for i in range(0, len(dataset), step)]
        dataset.attrs["checksums"] = np.array(sums, np.uint64)
    versions = {module.__name__: module.__version__ for module in (gymnasium, np, h5py)}
    versions |= {"lowdata-gym": version("lowdata-gym"), "python": platform.python_version()}
    described = {"layout": layout, "summary": summary, "versions": versions, "journal": journal}
    texts = texts | {name: json.dumps(value) for name, value in described.items()}
    file.attrs["format_version"] = FORMAT_VERSION
    # Strings of fixed length lie under HDF5's own checksums; those of variable length do not.
    for name, text in (texts | {"digest": hdf5_layout.digest(texts, stored)}).items():
        file.attrs[name] = np.bytes_(text)


def _json_key(key: Any) -> Any:
    return key if isinstance(key, str) else int(key) if isinstance(key, int | np.integer) else repr(key)


def _link_name(key: Any) -> str:
    """A key as an HDF5 name: percent-encoded, and marked with % where it is not text or not a legal name."""
    name = quote(str(key), safe=" ", errors="surrogatepass")
    if not isinstance(key, str):
        return f"%%{name}"
    return f"%%{name}%" if name in ("", ".") else name
