"""`lowdata check`."""

import click

import lowdata_gym as ld
from lowdata_gym.cli import options, output


@click.command("check")
@click.argument("algorithm", metavar="FILE.py:FUNCTION")
@click.option("--task", help="The task to try it on.  [default: a quick one that its arguments fit]")
@options.json_option
def command(algorithm: str, task: str | None, as_json: bool) -> None:
    """Say what is wrong with an algorithm, before a long benchmark."""
    faults = ld.check_algorithm(algorithm, task)
    if as_json:
        output.print_json({"algorithm": algorithm, "faults": faults})
    elif not faults:
        click.echo(f"{algorithm} is ready to benchmark.")
    if faults:
        raise ld.LowDataError(" ".join(faults))
