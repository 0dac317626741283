"""A picture of where a dataset has rows, and where it has none."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lowdata_gym.core import Array, Transitions, features_of
from lowdata_gym.core.figures import new_figure, plane_of

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 200_000


def plot_coverage(data: Transitions) -> "Figure":
    """The rows over their first two coordinates, coloured by reward, beside the counts of their actions.

    Args:
        data: The rows.

    Examples:
        >>> figure = ld.plot_coverage(ld.load("sutton-puddle/uniform-400-v0"))
    """
    shown = data[:: max(1, -(-len(data) // _MOST_POINTS))]
    (across, x), (up, y) = plane_of(shown)
    figure, (left, right) = new_figure(columns=2)
    dots = left.scatter(
        x, y, c=shown.rewards, s=np.clip(15_000 / max(len(x), 1), 0.6, 25), linewidths=0, rasterized=True
    )
    figure.colorbar(dots, ax=left, label="reward")
    left.set(xlabel=across, ylabel=up, title=f"{len(data):,} transitions")
    _count(right, features_of(data.action_space, data.actions)[:, 0])
    return figure


def _count(axes: Any, actions: Array) -> None:
    values, counts = np.unique(actions[np.isfinite(actions)], return_counts=True)
    if len(values) <= 50 and (values == np.floor(values)).all():
        axes.bar(values, counts)
        axes.xaxis.get_major_locator().set_params(integer=True)
    else:
        axes.hist(values, 30, weights=counts)
    axes.set(xlabel="action", ylabel="rows", title="Actions taken")
