"""`lowdata recover`."""

import click

import lowdata_gym as ld
from lowdata_gym.cli import options, output


@click.command("recover")
@click.argument("file")
@click.option("--without-tail", is_flag=True, help="If the journal's tail is lost or damaged, keep the other rows.")
@options.json_option
def command(file: str, without_tail: bool, as_json: bool) -> None:
    """Turn a crashed recording into a plain HDF5 file."""
    from lowdata_gym.data.files import describe

    recovered = ld.recover(file, without_tail=without_tail)
    notes = [] if recovered else ["It was already a plain file."]
    output.print_written(file.removesuffix(".journal"), describe(file)["rows"], as_json, notes)
