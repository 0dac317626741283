"""The `lowdata` group: finds commands, and turns bad input into one line."""

import importlib
from importlib.metadata import entry_points
from typing import Any

import click

from lowdata_gym.cli.output import in_command_terms
from lowdata_gym.core import LowDataError

BUILT_IN = ("benchmark", "check", "convert", "info", "list", "record", "recover", "report", "sample")


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted({*BUILT_IN, *entry_points(group="lowdata_gym.commands").names})

    def get_command(self, ctx: click.Context, cmd_name: str) -> Any:
        if cmd_name in BUILT_IN:
            return importlib.import_module(f"lowdata_gym.cli.{cmd_name}").command
        return next((entry.load() for entry in entry_points(group="lowdata_gym.commands", name=cmd_name)), None)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (LowDataError, OSError) as error:
            message = (
                f"{error.filename}: {error.strerror}." if isinstance(error, OSError) and error.filename else str(error)
            )
            with click.Context(self.get_command(ctx, ctx.invoked_subcommand or "") or self):
                raise click.ClickException(in_command_terms(" ".join(message.split()))) from None


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(package_name="lowdata-gym")
def main() -> None:
    """Reinforcement learning when data is rare or costly."""
