"""Regret against rounds."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from lowdata_baselines.bandits.ucb import ucb_regret_bound, ucb_worst_case_bound
from lowdata_gym.core.figures import literal, new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_regret(runs: Any, bounds: bool = False, axes: Any = None) -> "Figure":
    """The mean regret of `ld.run_bandit` results, or of a dict of them by name, shaded by one deviation.

    With `bounds`, UCB's two regret bounds are drawn too, on logarithmic axes.

    Args:
        runs: The results.
        bounds: Whether to draw UCB's bounds.
        axes: Matplotlib axes to draw on; by default, a new figure's.

    Examples:
        >>> figure = lb.plot_regret(ld.run_bandit(lb.UCB, gym.make("LowData/Bandit-v0"), 100, runs=5, seed=0))
    """
    named = runs if isinstance(runs, Mapping) else {"regret": runs}
    axes = axes or new_figure()[1][0]
    for name, result in named.items():
        spacing = np.geomspace if bounds else np.linspace
        rounds = np.unique(spacing(1, len(result.regret), 500).round().astype(int))
        mean, spread = result.regret[rounds - 1], result.regret_deviation[rounds - 1]
        colour = axes.plot(rounds, mean, label=literal(name))[0].get_color()
        axes.fill_between(rounds, np.maximum(mean - spread, 0), mean + spread, color=colour, alpha=0.15, linewidth=0)
    if bounds:
        axes.plot(
            rounds, ucb_regret_bound(result.means, rounds), "k--", linewidth=1, label="UCB's bound, given the gaps"
        )
        axes.plot(rounds, ucb_worst_case_bound(len(result.means), rounds), "k:", label="UCB's bound, for any gaps")
        axes.set(xscale="log", yscale="log")
    axes.set(xlabel="round", ylabel="expected regret")
    axes.legend(frameon=False, fontsize="small")
    figure: Figure = axes.figure
    return figure
