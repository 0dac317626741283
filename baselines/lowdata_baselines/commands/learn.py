"""`lowdata learn`."""

from pathlib import Path
from typing import Any

import click
import numpy as np

import lowdata_baselines as lb
import lowdata_gym as ld
from lowdata_gym.cli import options, output
from lowdata_gym.core.progress import progress_bar


@click.command("learn")
@options.data_and_problem
@click.argument("out", metavar="POLICY")
@click.option("--plot", metavar="PICTURE", help="Draw the value, the gain and the decisions into this file.")
@click.option("--estimate/--no-estimate", default=True, help="Work out the value and the gain, which takes longest.")
@options.seed_option
@options.overwrite_option
@options.json_option
def learn(
    data: ld.Transitions,
    problem: ld.Problem,
    out: str,
    plot: str | None,
    estimate: bool,
    seed: int,
    overwrite: bool,
    as_json: bool,
) -> None:
    """Learn a better policy from a dataset, and say how good it is.

    The policy is written to the HDF5 file POLICY, which --policy and lb.load_policy take.
    """
    from lowdata_baselines.learning.assessment import FOLDS

    _require_writable(out, plot, overwrite)
    with progress_bar("Learn", 1 + estimate * (FOLDS + 1), not as_json) as advance:
        policy = lb.learn(data, problem, rng=np.random.default_rng(seed))
        policy.save(out, overwrite)  # so that it outlasts an estimate that fails or is stopped
        advance("learnt")
        if estimate:
            assert policy.assess is not None
            policy.assessment = policy.assess(policy, advance)
            policy.save(out, overwrite=True)
    if plot:
        output.save_figure(lb.plot_policy(policy, estimate=estimate), plot)
    result: dict[str, Any] = {"file": out, "rule": policy.describe()}
    rows, notes = [], list(data.metadata.get("notes", ()))
    if estimate:
        value, gain = policy.assessment
        assert gain.interval is not None
        result |= {"value": value.value, "interval": value.interval, "confidence": value.level}
        result |= {"gain": gain.value, "gain_interval": gain.interval, "is_better": gain.interval[0] > 0}
        steps = f"{problem.horizon:,} step{'s' * (problem.horizon > 1)}"
        rows = [(f"value over {steps}", *_rounded(value)), ("gain on the logged behaviour", *_rounded(gain))]
        verdict = "The policy is better than" if gain.interval[0] > 0 else "The data does not show that it beats"
        notes = [f"{verdict} the logged behaviour.", *notes, *dict.fromkeys(value.notes + gain.notes)]
    if as_json:
        output.print_json(result | {"horizon": problem.horizon, "notes": notes})
        return
    for line in [*policy.describe().split("\n"), ""]:
        click.echo(output.shown(line))
    if estimate:
        output.print_table(None, ["", "estimate", f"{value.level:.0%} interval"], rows)
    output.print_notes([*notes, f"The policy is in {out}."])


def _rounded(estimate: ld.Estimate) -> tuple[float, list[float]]:
    """The value and its interval, to three digits of the interval's width."""
    assert estimate.interval is not None
    width = np.ptp(estimate.interval) or abs(estimate.value) or 1
    value, *interval = np.round([estimate.value, *estimate.interval], 2 - int(np.floor(np.log10(width)))).tolist()
    return value, interval


def _require_writable(out: str, plot: str | None, overwrite: bool) -> None:
    """Refuse before the work what could not be written after it, and the loss of anything but an earlier policy."""
    if Path(out).suffix.lower() not in options.POLICY_SUFFIXES:
        raise ld.LowDataError(f"A policy is an HDF5 file; end the name {out} in .h5.")
    for path in filter(None, (out, plot)):
        output.require_new(path, overwrite)
        Path(path).parent.stat()
    if Path(out).exists():
        lb.load_policy(out)
