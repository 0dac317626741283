"""Reading any HDF5 file without leaving it."""

import contextlib
import functools
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from lowdata_gym.core import LowDataError
from lowdata_gym.data.memory import require_memory

_BUILT_IN_FILTERS = {
    h5py.h5z.FILTER_DEFLATE,
    h5py.h5z.FILTER_SHUFFLE,
    h5py.h5z.FILTER_FLETCHER32,
    h5py.h5z.FILTER_SZIP,
    h5py.h5z.FILTER_NBIT,
    h5py.h5z.FILTER_SCALEOFFSET,
    h5py.h5z.FILTER_LZF,
}


@contextlib.contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file, read-only. Whatever HDF5 raises for damage becomes one clear error.

    Nothing is read twice, so it has no chunk cache, which would be set up anew for each dataset.
    """
    try:
        with h5py.File(path, "r", rdcc_nslots=1, rdcc_nbytes=0) as file:
            yield file
    except LowDataError, FileNotFoundError, PermissionError, BlockingIOError:
        raise
    except (OSError, LookupError, RuntimeError, ValueError, TypeError, AttributeError, OverflowError) as error:
        raise LowDataError(f"{path} is damaged, cut short or not HDF5: {error}") from error


def is_hdf5(path: Path) -> bool:
    """Whether a file begins as HDF5 files do."""
    return bool(h5py.is_hdf5(path))


def member(group: Any, path: str) -> Any:
    """The dataset at `path`, refused if reading it would open another file or load a plug-in."""
    identifier = group.id
    for name in path.encode().split(b"/"):
        identifier = _child(identifier, name, identifier.links.get_info(name).type)
    return h5py.Dataset(identifier, readonly=True)


def named(group: Any, name: str) -> Any:
    """A member of an h5py file or group, under the same refusals: a dataset as an array, a group as a dict."""
    return _contents(_child(group.id, name.encode(), group.id.links.get_info(name.encode()).type))


# What follows is on h5py's low-level identifiers. A Minari file has six datasets an episode, and the cost of
# making an object for each is most of its loading.


def _child(group: Any, name: bytes, link: int) -> Any:
    if link != h5py.h5l.TYPE_HARD:
        raise LowDataError(f"{name.decode()!r} is a link, and links are not followed; store the data itself.")
    found = h5py.h5o.open(group, name)
    if isinstance(found, h5py.h5d.DatasetID):
        stored = found.get_create_plist()
        if stored.get_external_count() or stored.get_layout() == h5py.h5d.VIRTUAL:
            raise LowDataError(f"{name.decode()!r} is a link to data in other files, which is not followed.")
        for i in range(stored.get_nfilters()):
            if stored.get_filter(i)[0] not in _BUILT_IN_FILTERS:
                raise LowDataError(f"{name.decode()!r} needs an HDF5 plug-in; repack it with `h5repack -f GZIP=4`.")
    return found


def _contents(found: Any) -> Any:
    if not isinstance(found, h5py.h5d.DatasetID):
        links: list[tuple[bytes, int]] = []
        found.links.iterate(lambda name, link: links.append((name, link.type)), info=True)
        return {name.decode(): _contents(_child(found, name, link)) for name, link in links}
    shape, (dtype, memory_type) = found.get_space().shape, _types(found.get_type().encode())
    require_memory("A dataset", math.prod(shape or ()) * dtype.itemsize)
    if memory_type is None or shape is None:
        dataset = h5py.Dataset(found)
        return np.asarray((dataset.asstr() if h5py.check_string_dtype(dtype) else dataset)[()], dtype=object)
    array = np.empty(shape, dtype)
    found.read(h5py.h5s.ALL, h5py.h5s.ALL, array, memory_type)
    return array


@functools.lru_cache
def _types(encoded: bytes) -> tuple[np.dtype[Any], Any]:
    """A stored type as NumPy's, and for numbers as the type to read them into."""
    dtype = h5py.h5t.decode(encoded).dtype
    return dtype, h5py.h5t.py_create(dtype) if dtype.kind in "biuf" else None
