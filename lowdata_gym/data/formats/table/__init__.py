"""Tables in and out: CSV, TSV, Parquet and pandas DataFrames."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from lowdata_gym.core import Transitions
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.data.formats.table import exact, files, logs
from lowdata_gym.data.formats.table.options import Options


def read(source: Any, **options: Any) -> Transitions:
    """Transitions from a path or a DataFrame. `Options` lists the keywords."""
    known = [field.name for field in fields(Options)]
    for name in options.keys() - known:
        raise unknown_name("table option", name, known)
    stated = Options(**options)
    frame = files.read_file(source, stated) if isinstance(source, Path) else files.read_frame(source)
    ours = None if options else exact.from_frame(frame)
    return logs.transitions(frame.drop(columns=exact.DESCRIPTION, errors="ignore"), stated) if ours is None else ours
