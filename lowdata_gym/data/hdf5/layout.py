"""What the writer and the reader of our HDF5 file agree on. `docs/datasets.md` specifies it."""

import json
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import xxhash

STORED_AS = {"terminations": "terminals", "truncations": "timeouts"}
_SPAN_BYTES = 2**20


def datasets(node: Mapping[str, Any]) -> Iterator[str]:
    """The path of every dataset under a node of the layout."""
    for _, member in node.get("members", ()):
        yield from datasets(member)
    yield from (node[part] for part in ("values", "ends", "bytes", "gaps") if part in node)


def row_bytes(dataset: Any) -> int:
    """The size of one row."""
    return int(math.prod(dataset.shape[1:]) * dataset.dtype.itemsize)


def span(dataset: Any) -> int:
    """The number of rows under one checksum."""
    return max(1, _SPAN_BYTES // max(1, row_bytes(dataset)))


def checksum(rows: Any) -> int:
    """XXH3 of the rows' bytes."""
    return xxhash.xxh3_64_intdigest(rows.reshape(-1).view(np.uint8))


def digest(texts: Mapping[str, str], stored: Mapping[str, Any]) -> str:
    """XXH3 of the root attributes, and of each dataset's path, type, shape and checksums."""
    described = [[path, d.dtype.str, d.shape, d.attrs["checksums"].tolist()] for path, d in stored.items()]
    return xxhash.xxh3_128_hexdigest(json.dumps([sorted(texts.items()), described]).encode())
