"""Pictures of an estimate: its returns, and the evidence for it."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdata_baselines.evaluation.evaluate import Comparison, Evaluation
from lowdata_baselines.evaluation.risk import value_at_risk
from lowdata_gym.core import Estimate, LowDataError
from lowdata_gym.core.estimate import student_quantile
from lowdata_gym.core.figures import COLOURS, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_returns(estimate: Estimate, level: float = 0.05, axes: Any = None) -> "Figure":
    """A histogram of the returns, with the value, its interval and the value at risk.

    Args:
        estimate: One that has `returns`.
        level: That of the value at risk.
        axes: Matplotlib axes to draw on; by default, a new figure's.

    Examples:
        >>> figure = lb.plot_returns(ld.monte_carlo(gym.make("LowData/SinSystem-v0"), None, seed=0))
    """
    if estimate.returns is None:
        raise LowDataError("This estimate has no sample of returns to draw; lb.evaluate and lb.mfmc give one.")
    axes, returns = axes or new_figure()[1][0], estimate.returns
    pad = max(np.ptp(returns) * 1e-3, np.abs(returns).max() * 1e-4, 1e-9)
    bins = np.linspace(returns.min() - pad, returns.max() + pad, int(np.clip(len(returns) ** 0.5, 8, 50)))
    axes.hist(returns, bins, density=True, color="#9CC7E4", label=f"{len(returns):,} returns")
    if estimate.interval is not None:
        axes.axvspan(
            *estimate.interval, color="black", alpha=0.12, linewidth=0, label=f"{100 * estimate.level:g}% interval"
        )
    axes.axvline(estimate.value, color="black", label=f"value {estimate.value:.4g}")
    risk = value_at_risk(returns, level)
    axes.axvline(risk, color="#D55E00", label=f"{100 * level:g}% VaR {risk:.4g}")
    axes.set(xlabel="return", ylabel="density", ylim=(0, 1.35 * axes.get_ylim()[1]))
    axes.legend(loc="upper left", fontsize="small", framealpha=0.9, edgecolor="none")
    figure: Figure = axes.figure
    return figure


def plot_evaluation(evaluation: Evaluation, level: float = 0.05) -> "Figure":
    """`plot_returns` beside the evidence: the check on the logged policy, who followed the policy, and the model.

    Args:
        evaluation: What `evaluate` gave.
        level: That of the value at risk.

    Examples:
        >>> data = ld.load("bandit/three-arms-v0")
        >>> figure = lb.plot_evaluation(lb.evaluate(data, ld.Problem.of(data, horizon=1), 1))
    """
    figure, (returns, values) = new_figure(columns=2)
    plot_returns(evaluation, level, returns)
    _draw_values(values, {"this policy": evaluation}, evaluation)
    return figure


def plot_comparison(comparison: Comparison, names: Sequence[str] = ("first", "second")) -> "Figure":
    """The two values with the evidence, beside their difference.

    Args:
        comparison: What `compare` gave.
        names: Those of the two policies.

    Examples:
        >>> data = ld.load("bandit/three-arms-v0")
        >>> figure = lb.plot_comparison(lb.compare(data, ld.Problem.of(data, horizon=1), 1, 0), ("new", "old"))
    """
    figure, (values, difference) = new_figure(columns=2)
    labels = [f"{i}. {literal(name)[-30:]}" for i, name in enumerate(names, 1)]
    _draw_values(values, dict(zip(labels, (comparison.first, comparison.second), strict=True)), comparison.first)
    difference.axvline(0, color="0.5", linewidth=1)
    _draw_interval(difference, 0, comparison.value, comparison.interval, COLOURS[1])
    difference.set(yticks=[], xlabel=f"1 minus 2, with its {100 * comparison.level:g}% interval")
    difference.set_title("They differ" if comparison.differs else "The data cannot separate them")
    return figure


def _draw_values(axes: Any, evaluations: Mapping[str, Evaluation], fitted: Evaluation) -> None:
    labels: list[str] = []
    for name, evaluation in evaluations.items():
        _draw_interval(axes, len(labels), evaluation.value, evaluation.interval, COLOURS[0])
        followed = evaluation.effective_subjects
        labels.append(name if followed is None else f"{name}\n({followed:,.0f} followed it, in effect)")
    if (check := fitted.check) is not None:
        margin = student_quantile(np.inf, fitted.level) * check.standard_error
        _draw_interval(axes, len(labels), check.model, None, COLOURS[1] if check.failed else "0.3")
        _draw_interval(axes, len(labels) + 1, check.subjects, (check.subjects - margin, check.subjects + margin), "0.3")
        labels += ["logged policy,\nin the model", "subjects' own mean"]
    axes.set_yticks(range(len(labels)), labels)
    axes.set(ylim=(len(labels) - 0.5, -0.5), xlabel=f"value, with its {100 * fitted.level:g}% interval")
    axes.set_title(textwrap.fill(fitted.description, 48), fontsize="small")


def _draw_interval(axes: Any, place: int, value: float, interval: tuple[float, float] | None, colour: str) -> None:
    axes.plot(value, place, "o", color=colour)
    if interval is not None:
        axes.plot(interval, [place, place], "|-", color=colour)
