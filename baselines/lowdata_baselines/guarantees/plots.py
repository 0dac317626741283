"""A plan over the rows that it rests on."""

from typing import TYPE_CHECKING

import numpy as np

from lowdata_baselines.guarantees.cgrl import Plan
from lowdata_gym.core import LowDataError, Problem, Transitions
from lowdata_gym.core.figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_plan(data: Transitions, problem: Problem, plan: Plan) -> "Figure":
    """For two-dimensional states: the plan's transitions as arrows, over the rows nearby, coloured by reward.

    Args:
        data: The rows.
        problem: Their problem.
        plan: What `cgrl` gave.

    Examples:
        >>> data = ld.load("puddle-world/random-episodes-v0")
        >>> figure = lb.plot_plan(data, data.problem, lb.cgrl(data, ld.Problem.of(data, horizon=5)))
    """
    from matplotlib.colors import SymLogNorm

    states, successors = (column.reshape(len(data), -1) for column in (data.observations, data.next_observations))
    if states.shape[1] != 2:
        raise LowDataError(f"A plan can be drawn for two-dimensional states, and these have {states.shape[1]}.")
    tails, heads, start = states[list(plan.rows)], successors[list(plan.rows)], np.ravel(problem.start)
    path = np.vstack([start, tails, heads])
    margin = 0.4 * np.where(np.ptp(path, axis=0) > 0, np.ptp(path, axis=0), np.ptp(states, axis=0) + 1e-9)
    low, high = path.min(axis=0) - margin, path.max(axis=0) + margin
    near = np.flatnonzero(((states >= low) & (states <= high)).all(axis=1))
    near, most = near[:: len(near) // 100_000 + 1], np.abs(data.rewards[near]).max() or 1.0
    figure, (axes,) = new_figure(size=(5.8, 4.8))
    scale = SymLogNorm(most / 100, vmin=-most, vmax=most)
    size = np.clip(60_000 / len(np.unique(states[near], axis=0)), 2, 40)
    dots = axes.scatter(
        *states[near].T, c=data.rewards[near], s=size, cmap="RdYlGn", norm=scale, linewidths=0, rasterized=True
    )
    figure.colorbar(dots, ax=axes, label="reward")
    axes.quiver(*tails.T, *(heads - tails).T, angles="xy", scale_units="xy", scale=1, width=0.006)
    axes.plot(*start, "s", color="white", markeredgecolor="black", markersize=8, label="start")
    axes.set(xlabel="state[0]", ylabel="state[1]", xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    axes.set_title(f"The plan earns at least {plan.lower_bound:,.6g}")
    axes.legend(loc="upper left")
    return figure
