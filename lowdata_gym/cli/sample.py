"""`lowdata sample`."""

import click

import lowdata_gym as ld
from lowdata_gym.cli import options, output


@click.command("sample")
@click.argument("env_id", metavar="ENV")
@click.argument("file")
@click.option("-n", "--rows", type=int, default=2500, show_default=True, help="The number of rows.")
@click.option("--design", type=click.Choice(["uniform", "grid", "sobol"]), default="uniform", show_default=True)
@options.seed_option
@options.settings_option
@options.overwrite_option
@options.json_option
def command(
    env_id: str, file: str, rows: int, design: str, seed: int, settings: tuple[str, ...], overwrite: bool, as_json: bool
) -> None:
    """Sample isolated transitions from a LowData environment."""
    output.require_new(file, overwrite)
    ld.save(ld.sample(options.make_environment(env_id, settings), rows, design, seed), file, overwrite)
    output.print_written(file, rows, as_json)
