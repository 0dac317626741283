"""`lowdata evaluate`."""

from typing import Any

import click
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.cli import options, output
from lowdata_gym.core.estimate import as_level

_WITH_INTERVALS = ("evaluate", "importance-sampling", "doubly-robust", "mfmc")


@click.command("evaluate")
@options.data_and_problem
@click.option("--policy", required=True, help=options.POLICY_HELP)
@click.option(
    "--method", type=click.Choice([*_WITH_INTERVALS, "knn-fqi-pe", "fqi-pe"]), default="evaluate", show_default=True
)
@click.option("--confidence", type=float, default=0.9, show_default=True, help="The level of the interval.")
@click.option("--level", type=float, default=0.05, show_default=True, help="The level of the value at risk.")
@click.option("--policy-lipschitz", type=float, help="The policy's Lipschitz constant, for guaranteed bounds.")
@click.option("--plot", metavar="PICTURE", help="Draw the returns and the evidence into this file.")
@options.seed_option
@options.overwrite_option
@options.json_option
def evaluate(
    data: ld.Transitions,
    problem: ld.Problem,
    policy: str,
    method: str,
    confidence: float,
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
    as_level(level)
    acting = options.policy(policy, problem)
    stated = {"level": confidence} if method in _WITH_INTERVALS else {}
    estimate = getattr(lb, method.replace("-", "_"))(data, problem, acting, **stated, rng=np.random.default_rng(seed))
    result: dict[str, Any] = {"value": estimate.value, "interval": estimate.interval, "level": level}
    notes = [*data.metadata.get("notes", ()), *estimate.notes]
    if estimate.returns is not None:
        result["value_at_risk"] = lb.value_at_risk(estimate.returns, level)
        result["conditional_value_at_risk"] = lb.conditional_value_at_risk(estimate.returns, level)
        if level * len(estimate.returns) < 10:
            notes.append(
                f"The risk rests on {len(estimate.returns)} returns; this level needs about {10 / level:,.0f}."
            )
    if (problem.deterministic and problem.lipschitz and policy != "logged") or policy_lipschitz is not None:
        try:
            bounds = lb.certify(data, problem, acting, policy_lipschitz)
            result["bounds"] = bounds.lower, bounds.upper
            notes += [note for note in bounds.notes if note not in notes]
        except ld.LowDataError as error:
            notes.append(f"There are no guaranteed bounds. {error}")
    if plot:
        output.save_figure((lb.plot_evaluation if method == "evaluate" else lb.plot_returns)(estimate, level), plot)
    if as_json:
        output.print_json(
            result | evidence(estimate) | {"confidence": confidence, "horizon": problem.horizon, "notes": notes}
        )
        return
    labels = {
        "value": f"value over {problem.horizon} steps",
        "interval": f"{100 * confidence:g}% interval",
        "value_at_risk": f"{100 * level:g}% value at risk",
        "conditional_value_at_risk": f"mean of the worst {100 * level:g}%",
        "bounds": "guaranteed bounds",
    }
    rows = [(label, result[key]) for key, label in labels.items() if result.get(key) is not None]
    output.print_table(None, None, [*rows, *evidence_rows(estimate)])
    output.print_notes(notes)


def evidence(estimate: ld.Estimate) -> dict[str, Any]:
    """What an estimate says for itself, as JSON values."""
    found = {name: getattr(estimate, name, None) for name in ("effective_subjects", "unsupported", "description")}
    check = getattr(estimate, "check", None)
    return found | {"check": check and check._asdict()}


def evidence_rows(estimate: ld.Estimate) -> list[tuple[str, Any]]:
    """The same, for a table."""
    found = evidence(estimate)
    rows = []
    if found["effective_subjects"] is not None:
        rows.append(("subjects who followed it, in effect", round(found["effective_subjects"], 1)))
    if check := found["check"]:
        rows += [("logged policy, in the model", check["model"]), ("subjects' own mean", check["subjects"])]
    return rows
