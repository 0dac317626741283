"""`lowdata list`."""

import itertools
from typing import Any

import click

from lowdata_gym.cli import options, output
from lowdata_launcher import summary

_TOPICS = ("environments", "datasets", "tasks", "algorithms")


@click.command("list")
@click.argument("topic", type=click.Choice(_TOPICS), required=False)
@options.json_option
def command(topic: str | None, as_json: bool) -> None:
    """List the environments, datasets, tasks and algorithms."""
    found = {name: _rows(name) for name in ([topic] if topic else _TOPICS)}
    if as_json:
        output.print_json(found)
        return
    for name, rows in found.items():
        if name == "datasets":
            _print_by_system(rows)
            continue
        output.print_table(name.capitalize(), list(rows[0]) if rows else None, [list(row.values()) for row in rows])
        click.echo()


def _print_by_system(datasets: list[dict[str, Any]]) -> None:
    from lowdata_gym.data.domains import domains

    for system, rows in itertools.groupby(datasets, lambda row: row["system"]):
        domain = domains().get(system)
        title = f"Datasets of {system}" + (f" ({domain.env_id}): {domain.about}" if domain else "")
        cells = [(row["name"], row["rows"], row["behaviour_earns"], row["about"]) for row in rows]
        output.print_table(title, ("name", "rows", "behaviour earns", "about"), cells)
        click.echo()
    click.echo("Random, medium, expert and mixed data come at any size and seed: wet-chicken/medium-400-seed3-v0.\n")


def _rows(topic: str) -> list[dict[str, Any]]:
    from lowdata_gym.benchmarking import registry
    from lowdata_gym.data.catalogue import by_system
    from lowdata_gym.systems import SYSTEMS

    if topic == "environments":
        return [{"id": f"LowData/{name}", "about": summary(code).partition(": ")[2]} for name, code in SYSTEMS.items()]
    if topic == "datasets":
        facts = ("name", "system", "rows", "behaviour_earns", "about")
        return [{fact: getattr(each, fact) for fact in facts} for listed in by_system().values() for each in listed]
    if topic == "tasks":
        return [
            {"name": t.name, "version": t.version, "kind": t.kind.name, "sizes": t.sizes, "about": t.about}
            | {"suite": "core" if t.name in registry.CORE else None}
            for t in sorted(registry.known_tasks().values(), key=lambda task: task.kind.name)
        ]
    return [{"name": name, "code": entry.value} for name, entry in sorted(registry.known_algorithms().items())]
