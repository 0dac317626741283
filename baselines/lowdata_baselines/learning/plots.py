"""A picture of a learnt policy."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lowdata_baselines.learning.policy import LearntPolicy
from lowdata_baselines.learning.rules import logged_decisions
from lowdata_gym.core import Array, Estimate, LowDataError
from lowdata_gym.core.figures import COLOURS, literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 1500
_FEW_VALUES, _JITTER = 12, 0.3  # an axis with so few values has its points spread by this share of their gaps


def plot_policy(policy: LearntPolicy, estimate: bool = True) -> "Figure":
    """The policy's likeliest action in the logged states, by the two features that matter most; and its value and gain.

    Args:
        policy: One that has just been learnt.
        estimate: Whether to draw its estimate and improvement too, which only those of `learn` have.

    Examples:
        >>> data = ld.load("bandit/three-arms-v0")
        >>> lb.plot_policy(lb.learn(data, ld.Problem.of(data, horizon=1))).savefig("policy.png")
    """
    if policy.data is None:
        raise LowDataError("A policy from a file has no logged states to draw; draw it before saving.")
    figure, panels = new_figure(1, 1 + estimate)
    _draw_decisions(panels[0], policy)
    if estimate:
        _draw_values(panels[1], *policy.assessment)
    return figure


def _draw_decisions(axes: Any, policy: LearntPolicy) -> None:
    from sklearn.tree import DecisionTreeRegressor

    assert policy.data is not None
    menu, logged = policy.menu, logged_decisions(policy.menu, policy.decisions, policy.data, _MOST_POINTS)
    importances = DecisionTreeRegressor(max_depth=4, random_state=0).fit(logged.features, logged.decisions)
    first, second = np.lexsort([-np.ptp(logged.features, axis=0), -importances.feature_importances_])[:2]
    x, y = (_spread(logged.features[:, j], seed) for seed, j in enumerate((first, second)))
    if menu.choices is None:
        points = axes.scatter(x, y, c=logged.decisions[:, 0], s=12, cmap="cividis")
        axes.figure.colorbar(points, label="action" if logged.decisions.shape[1] == 1 else "action[0]")
    else:
        places, sure = logged.decisions.argmax(axis=1), logged.decisions.max(axis=1)
        for place in np.argsort(-np.bincount(places))[: min(len(np.unique(places)), len(COLOURS))]:
            label, own = menu.problem.label(menu.actions(menu.choices)[place]), places == place
            axes.scatter(x[own], y[own], s=4 + 16 * sure[own] ** 3, linewidths=0, label=literal(f" {label}"))
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, title="larger is surer")
    for axis, j in ((axes.xaxis, first), (axes.yaxis, second)):
        if len(levels := np.unique(logged.features[:, j])) <= _FEW_VALUES:
            axis.set_ticks(levels)
    axes.set(xlabel=literal(logged.names[first]), ylabel=literal(logged.names[second]), title="Likeliest action")


def _spread(values: Array, seed: int) -> Array:
    if len(levels := np.unique(values)) > _FEW_VALUES:
        return values
    gap = np.diff(levels).min() if len(levels) > 1 else 1
    return np.asarray(values + _JITTER * gap * np.random.default_rng(seed).uniform(-1, 1, len(values)))


def _draw_values(axes: Any, value: Estimate, gain: Estimate) -> None:
    """The gain is drawn at the value too, so that its interval clears the behaviour's line if a gain is claimed."""
    for height, estimate in enumerate((gain, value)):
        assert estimate.interval is not None
        margins = np.abs(np.subtract(estimate.interval, estimate.value))[:, None]
        axes.errorbar(value.value, height, xerr=margins, fmt="o", color=COLOURS[0], capsize=4)
        ends = " to ".join(f"{end:,.4g}" for end in estimate.interval)
        text = f"{'value' if height else 'gain'} {estimate.value:,.4g} ({ends})"
        axes.annotate(
            text, (value.value, height), (0, 14), textcoords="offset points", ha="center", backgroundcolor="white"
        )
    axes.axvline(value.value - gain.value, color="0.5", linestyle="--", label="logged behaviour", zorder=0)
    axes.set(xlabel="expected return", yticks=[], ylim=(-0.7, 1.7), title=f"With {value.level:.0%} intervals")
    axes.spines["left"].set_visible(False)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), frameon=False)
