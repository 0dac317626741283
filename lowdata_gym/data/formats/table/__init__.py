"""Tables in and out."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from lowdata_gym.core import Transitions
from lowdata_gym.core.errors import unknown_name
from lowdata_gym.data.formats.steps import Account
from lowdata_gym.data.formats.table import exact, files, logs
from lowdata_gym.data.formats.table.options import Options


def read(source: Any, **options: Any) -> Transitions:
    """Transitions from a path or a DataFrame. `ld.load` explains the keywords."""
    known = [field.name for field in fields(Options)]
    for name in options.keys() - known:
        raise unknown_name("table option", name, known)
    stated = Options(**options)
    frame = files.read_file(source, stated) if isinstance(source, Path) else files.read_frame(source)
    account = Account("table")
    if exact.is_ours(frame):
        if not options and (ours := exact.from_frame(frame)) is not None:
            return ours
        cause = "options were given" if options else "the table was edited, as by a blank cell"
        account.note(f"The stored problem and spaces are not used, as {cause}; state them again with Problem.of.")
    return logs.transitions(frame.drop(columns=exact.DESCRIPTION, errors="ignore"), stated, account)
