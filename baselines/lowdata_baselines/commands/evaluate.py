"""`lowdata evaluate`."""

from typing import Any

import click
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.cli import options, output


@click.command("evaluate")
@options.data_and_problem
@click.option("--policy", required=True, help=options.POLICY_HELP)
@click.option(
    "--method", type=click.Choice(["evaluate", "mfmc", "knn-fqi-pe", "fqi-pe"]), default="evaluate", show_default=True
)
@click.option("--level", type=float, default=0.05, show_default=True, help="The level of the value at risk.")
@click.option("--policy-lipschitz", type=float, help="The policy's Lipschitz constant, for guaranteed bounds.")
@click.option("--plot", metavar="PICTURE", help="Draw the distribution of returns into this file.")
@options.seed_option
@options.overwrite_option
@options.json_option
def evaluate(
    data: ld.Transitions,
    problem: ld.Problem,
    policy: str,
    method: str,
    level: float,
    policy_lipschitz: float | None,
    plot: str | None,
    seed: int,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Estimate a policy's value and risk from a dataset.

    Where the problem is deterministic and has Lipschitz constants, guaranteed bounds are given too.
    """
    output.require_new(plot, overwrite)
    (lb.conditional_value_at_risk([0], level), lb.value_at_risk([0], level))  # refuse a bad level before the work
    acting = options.policy(policy, problem)
    estimate = getattr(lb, method.replace("-", "_"))(data, problem, acting, rng=np.random.default_rng(seed))
    result: dict[str, Any] = {"value": estimate.value, "interval": estimate.interval, "level": level}
    notes = [*data.metadata.get("notes", ()), *estimate.notes]
    if estimate.returns is not None:
        result["value_at_risk"] = lb.value_at_risk(estimate.returns, level)
        result["conditional_value_at_risk"] = lb.conditional_value_at_risk(estimate.returns, level)
        if level * len(estimate.returns) < 10:
            notes.append(
                f"The risk rests on {len(estimate.returns)} returns; this level needs about {10 / level:,.0f}."
            )
    if (problem.deterministic and problem.lipschitz) or policy_lipschitz is not None:
        try:
            bounds = lb.certify(data, problem, acting, policy_lipschitz)
            result["bounds"] = bounds.lower, bounds.upper
            notes += [note for note in bounds.notes if note not in notes]
        except ld.LowDataError as error:
            notes.append(f"There are no guaranteed bounds. {error}")
    if plot:
        output.save_figure(lb.plot_returns(estimate, level), plot)
    if as_json:
        output.print_json(result | {"horizon": problem.horizon, "notes": notes})
        return
    labels = {
        "value": f"value over {problem.horizon} steps",
        "interval": "90% interval",
        "value_at_risk": f"{100 * level:g}% value at risk",
        "conditional_value_at_risk": f"mean of the worst {100 * level:g}%",
        "bounds": "guaranteed bounds",
    }
    output.print_table(
        None, None, [(label, result[key]) for key, label in labels.items() if result.get(key) is not None]
    )
    output.print_notes(notes)
