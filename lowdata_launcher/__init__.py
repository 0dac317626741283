"""The `lowdata` group: finds commands, and turns bad input into one line.

It stands outside `lowdata_gym`, whose import loads Gymnasium and NumPy, so that `lowdata --help` loads neither.
"""

import ast
import gc
import importlib.util
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

import click

_OBJECTS_A_COLLECTION = 200_000


def _commands() -> dict[str, EntryPoint]:
    return {entry.name: entry for entry in entry_points(group="lowdata_gym.commands")}


def summary(code: str) -> str:
    """The first line of the docstring of `package.module:name`, read from its source without running it."""
    module, _, name = code.partition(":")
    package, *inner = module.split(".")
    spec = importlib.util.find_spec(package)
    for folder in (spec and spec.submodule_search_locations) or ():
        if (file := Path(folder, *inner).with_suffix(".py")).is_file():
            for node in ast.parse(file.read_bytes()).body:
                if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
                    return (ast.get_docstring(node) or "").partition("\n")[0]
    return ""


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_commands())

    def get_command(self, ctx: click.Context, cmd_name: str) -> Any:
        entry = _commands().get(cmd_name)
        return None if entry is None else entry.load()

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(sorted((name, summary(entry.value)) for name, entry in _commands().items()))

    def invoke(self, ctx: click.Context) -> Any:
        from lowdata_gym.cli.output import in_command_terms
        from lowdata_gym.core import LowDataError

        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (LowDataError, OSError) as error:
            named = isinstance(error, OSError) and error.filename and f"{error.filename}: {error.strerror}."
            with click.Context(self.get_command(ctx, ctx.invoked_subcommand or "") or self):
                raise click.ClickException(in_command_terms(" ".join(str(named or error).split()))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="lowdata-gym")
def main() -> None:
    """Reinforcement learning when data is rare or costly."""


def run() -> None:
    """The `lowdata` program. Imports make most of its objects, and searching them for garbage takes long."""
    gc.set_threshold(_OBJECTS_A_COLLECTION)
    try:
        main()
    finally:
        gc.freeze()
