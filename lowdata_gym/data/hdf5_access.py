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
    except (LowDataError, FileNotFoundError, PermissionError, BlockingIOError):
        raise
    except (
        OSError,
        LookupError,
        RuntimeError,
        ValueError,
        TypeError,
        AttributeError,
        OverflowError,
    ) as error:
        raise LowDataError(f"{path} is damaged, cut short or not HDF5: {error}") from error


def member(group: Any, path: str) -> Any:
    """The group or dataset at `path`, refused if reading it would open another file or load a plug-in."""
    identifier = group.id
    for name in path.encode().split(b"/"):
        identifier = child(identifier, name)
    return (
        h5py.Dataset(identifier, readonly=True)
        if isinstance(identifier, h5py.h5d.DatasetID)
        else h5py.Group(identifier)
    )


def child(group: Any, name: bytes) -> Any:
    """`member` on h5py's low-level identifiers, which cost a fraction of its objects."""
    if group.links.get_info(name).type != h5py.h5l.TYPE_HARD:
        raise LowDataError(f"{name.decode()!r} is a link, and links are not followed; store the data itself.")
    found = h5py.h5o.open(group, name)
    if isinstance(found, h5py.h5d.DatasetID):
        stored = found.get_create_plist()
        if stored.get_external_count() or stored.get_layout() == h5py.h5d.VIRTUAL:
            raise LowDataError(f"{name.decode()!r} is a link to data in other files, which is not followed.")
        if not {stored.get_filter(i)[0] for i in range(stored.get_nfilters())} <= _BUILT_IN_FILTERS:
            raise LowDataError(
                f"{name.decode()!r} needs an HDF5 plug-in; repack it with `h5repack -f GZIP=4`."
            )
    return found


def is_hdf5(path: Path) -> bool:
    """Whether a file begins as HDF5 files do."""
    return bool(h5py.is_hdf5(path))


def contents(found: Any) -> Any:
    """All that `child` found: a dataset as an array, or a group as a dict of the same."""
    if not isinstance(found, h5py.h5d.DatasetID):
        names: list[bytes] = []
        found.links.iterate(names.append)
        return {name.decode(): contents(child(found, name)) for name in names}
    shape, dtype = found.shape, found.dtype
    require_memory("A dataset", math.prod(shape or ()) * dtype.itemsize)
    if dtype.kind not in "biuf" or shape is None:
        dataset = h5py.Dataset(found)
        return np.asarray((dataset.asstr() if h5py.check_string_dtype(dtype) else dataset)[()], dtype=object)
    array = np.empty(shape, dtype)
    found.read(h5py.h5s.ALL, h5py.h5s.ALL, array, _memory_type(dtype))
    return array


_memory_type = functools.cache(h5py.h5t.py_create)


def named(group: Any, name: str) -> Any:
    """The `contents` of a member of an h5py file or group."""
    return contents(child(group.id, name.encode()))
