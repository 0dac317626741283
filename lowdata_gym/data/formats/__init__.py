"""Other people's formats, in and out: one file a format, and here the choice among them."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from lowdata_gym.core import LowDataError, Transitions
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.data.formats import d3rlpy, d4rl, minari
from lowdata_gym.data.hdf5.access import is_hdf5, opened

HDF5_FORMATS = (d3rlpy, minari, d4rl)
"""Each has `recognises(file)` and `read(file, **options)`. The first that recognises a file reads it."""

_HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")
_PICKLE_SUFFIXES = (".pkl", ".pickle", ".pt", ".pth", ".joblib")
_UNREAD = {
    ".xls": "an Excel 97 workbook",
    ".xlsb": "a binary Excel workbook",
    ".ods": "an OpenDocument spreadsheet",
    ".numbers": "a Numbers spreadsheet",
    ".sav": "an SPSS file",
    ".mat": "a MATLAB file",
    ".npy": "a single NumPy array",
    **dict.fromkeys((".sas7bdat", ".xpt"), "a SAS file"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "an R file"),
    **dict.fromkeys((".feather", ".arrow"), "an Arrow file"),
    **dict.fromkeys((".db", ".sqlite"), "a database"),
    **dict.fromkeys((".zip", ".tar", ".7z"), "an archive"),
    **dict.fromkeys((".pdf", ".docx", ".html", ".xml"), "a document"),
    ".tfrecord": "a TensorFlow record",
}


def read(source: Any, **options: Any) -> Transitions:
    """Transitions from a DataFrame, or from a path in any format but our own."""
    if isinstance(source, Path):
        suffix = source.suffix.lower()
        if (source.is_dir() and not _holds_shards(source)) or source.name == "metadata.json":
            return _called(minari.read_folder, source if source.is_dir() else source.parent, options)
        if suffix in _UNREAD and source.is_file():
            raise LowDataError(f"{source} is {_UNREAD[suffix]}, which is not read; save it as CSV, .xlsx or Parquet.")
        if suffix == ".npz":
            return _called(d4rl.read_npz, source, options)
        if suffix in _PICKLE_SUFFIXES:
            raise LowDataError(f"{source} is a pickle, which could run code; save its rows as CSV or HDF5.")
        if source.is_file() and (suffix in _HDF5_SUFFIXES or is_hdf5(source)):
            return _read_hdf5(source, options)
    from lowdata_gym.data.formats import table

    return table.read(source, **options)


def _holds_shards(folder: Path) -> bool:
    is_minari = (folder / "metadata.json").exists() or (folder / "data" / "metadata.json").exists()
    return not is_minari and any(folder.rglob("*.parquet"))


def _read_hdf5(path: Path, options: dict[str, Any]) -> Transitions:
    with opened(path) as file:
        for reader in HDF5_FORMATS:
            if reader.recognises(file):
                return _called(reader.read, file, options)
        raise LowDataError(
            f"{path} holds {', '.join(list(file)[:12]) or 'nothing'}. Expected a lowdata file, a Minari dataset, "
            "a d3rlpy dump, or D4RL's observations, actions, rewards and terminals."
        )


def _called(reader: Callable[..., Transitions], source: Any, options: dict[str, Any]) -> Transitions:
    known = list(inspect.signature(reader).parameters)[1:]
    for name in options.keys() - known:
        raise unknown_name("option for this format called", name, known)
    return reader(source, **options)
