"""`lowdata suggest`."""

from typing import Any

import click

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_baselines.commands.plan import print_plan
from lowdata_gym.cli import options


@click.command("suggest")
@options.data_and_problem
@click.option(
    "--tolerance", type=click.FloatRange(0), default=0.01, show_default=True, help="The gap that is good enough."
)
@click.option("--rule", type=click.Choice(["optimistic", "minmax"]), default="optimistic", show_default=True)
@options.json_option
def suggest(data: ld.Transitions, problem: ld.Problem, tolerance: float, rule: str, as_json: bool) -> None:
    """Say what to measure next, to prove a plan optimal.

    Measure it, add the row to FILE, and ask again until the plan is proven, or the precision of the numbers can
    prove no more.
    """
    from lowdata_baselines.guarantees.assumptions import Assumed
    from lowdata_baselines.sampling.optimism import Outlook

    outlook = Outlook(Assumed(data, problem))
    proven = outlook.proves(tolerance)
    result: dict[str, Any] = {"gap": outlook.gap, "proven": proven, "state": None, "action": None}
    if not proven and not outlook.is_stuck(tolerance):
        state, action = lb.next_sample(data, problem, rule, tolerance=tolerance)
        # Rounded to six digits, the state would be measured beside the gap and never close it.
        result |= {
            "state": state if as_json else ", ".join(f"{x:.12g}" for x in state.ravel()),
            "action": problem.label(action),
        }
    labels = {"gap": "loses to the optimum at most", "state": "measure next at state", "action": "with action"}
    print_plan(data, problem, outlook.plan, result, labels, outlook.notes(tolerance), as_json)
    if proven and not as_json:
        click.echo(f"The plan is proven to within {tolerance:g}; stop measuring.")
