"""Printing results, as tables for people or JSON for programs. Text is never read as markup."""

import errno
import json
import math
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

from lowdata_gym.core import LowDataError

_OPPOSITES = {"--dayfirst": "--monthfirst", "--deterministic": "--noisy"}


def print_json(result: Any) -> None:
    """Print strict JSON: NaN becomes null, and infinities the strings "inf" and "-inf"."""
    click.echo(json.dumps(strict(result), indent=2))


def print_table(title: str | None, header: Sequence[str] | None, rows: Iterable[Sequence[Any]]) -> None:
    """Print rows of cells, under a title and a header where given."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD if header else None, show_header=bool(header), show_edge=False)
    for name in header or ():
        table.add_column(Text(name), overflow="fold")
    for row in rows:
        table.add_row(*(Text(shown(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = 200
    if title:
        console.print(Text(title, style="bold"))
    console.print(table)


def print_by_action(cells: Sequence[Mapping[str, Any]]) -> None:
    """Print the rows and mean reward of each stage and action, if there are any."""
    if cells:
        print_table(None, [key.replace("_", " ") for key in cells[0]], [list(cell.values()) for cell in cells])


def shown(value: Any) -> str:
    """A value as a person would read it."""
    if isinstance(value, float | np.floating):
        return "" if math.isnan(value) else f"{value:,.6g}"
    if isinstance(value, list | tuple | np.ndarray):
        return f"[{', '.join(map(shown, value))}]" if np.iterable(value) else shown(np.asarray(value).item())
    if isinstance(value, dict):
        return ", ".join(f"{shown(key)} {shown(member)}" for key, member in value.items())
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))


def require_new(path: str | Path | None, overwrite: bool) -> None:
    """Refuse, before any work is done, an output that would replace a file."""
    if path is not None and not overwrite and Path(path).exists():
        raise FileExistsError(errno.EEXIST, f"{os.strerror(errno.EEXIST)}; add --overwrite to replace it", str(path))


def strict(value: Any) -> Any:
    """A value as JSON can hold it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): strict(member) for key, member in value.items()}
    if isinstance(value, list | tuple):
        return [strict(member) for member in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value if isinstance(value, str | int | float | None) else str(value)


def print_notes(notes: Iterable[str]) -> None:
    """Print sentences that qualify a result."""
    for note in notes:
        click.echo(in_command_terms(shown(note)))


def print_written(file: str, rows: int, as_json: bool, notes: Sequence[str] = (), **more: Any) -> None:
    """Say that a file now holds some rows."""
    if as_json:
        print_json({"file": file, "rows": rows, "notes": notes, **more})
    else:
        click.echo(f"{file} holds {rows:,} transition{'s' * (rows != 1)}.")
        print_notes(notes)


def save_figure(figure: Any, path: str | Path) -> None:
    """Save a figure in the format that its name asks for."""
    known = figure.canvas.get_supported_filetypes()
    if Path(path).suffix[1:].lower() not in known:
        raise LowDataError(f"Cannot draw into {path}; end the name in .png, .pdf or .svg.")
    figure.savefig(path)


def in_command_terms(message: str) -> str:
    """A message of the library, with the keywords that the running command has as options spelt so."""
    context = click.get_current_context(silent=True)
    flags = {name for parameter in (context.command.params if context else ()) for name in parameter.opts}

    def spelt(match: re.Match[str]) -> str:
        flag, value = "--" + match[1].replace("_", "-"), (match[2] or "").replace("[]", "''")
        flag = {"--stages": "--stage"}.get(flag, flag)
        if match[1] == "mode" and (mode := "--" + value.strip("'")) in flags:
            return mode
        if flag not in flags:
            return match[0]
        return _OPPOSITES.get(flag, flag) if value == "False" else flag if value in ("", "True") else f"{flag} {value}"

    return re.sub(r"(?:Problem\.of (?:a )?)?\b([a-z_]+)=('[^']*'|\[\w*\]|\w+)?", spelt, message)
