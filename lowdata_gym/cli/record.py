"""`lowdata record`."""

import click

import lowdata_gym as ld
from lowdata_gym.cli import options, output


@click.command("record")
@click.argument("env_id", metavar="ENV")
@click.argument("file")
@click.option("-n", "--steps", type=int, help="The number of rows.  [default: 1000]")
@click.option("--episodes", type=int, help="The number of episodes.")
@click.option("--policy", help="A saved policy, as policy.h5, or FILE.py:FUNCTION.  [default: random actions]")
@click.option("--append", is_flag=True, help="Continue the file or crashed recording.")
@click.option("--sync", is_flag=True, help="Wait for the disk at every step, against power cuts.")
@click.option("--seed", type=click.IntRange(0), help="Random seed.  [default: 0; fresh with --append]")
@click.option(
    "--store-argument", "stored", multiple=True, metavar="NAME", help="Store this text of --set too; repeatable."
)
@options.settings_option
@options.overwrite_option
@options.json_option
def command(
    env_id: str,
    file: str,
    steps: int | None,
    episodes: int | None,
    policy: str | None,
    append: bool,
    sync: bool,
    seed: int | None,
    stored: tuple[str, ...],
    settings: tuple[str, ...],
    overwrite: bool,
    as_json: bool,
) -> None:
    """Record episodes of any Gymnasium environment."""
    if append and overwrite:
        raise ld.LowDataError("Choose either --append or --overwrite.")
    with options.make_environment(env_id, settings) as env:
        data = ld.record(
            env,
            1000 if steps is None and episodes is None else steps,
            options.policy_in_a_file(policy) if policy else None,
            0 if seed is None and not append else seed,
            file,
            episodes=episodes,
            mode="append" if append else "overwrite" if overwrite else "create",
            sync=sync,
            store_arguments=stored,
        )
    output.print_written(file, len(data), as_json)
