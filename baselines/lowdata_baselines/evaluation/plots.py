"""An estimate's distribution of returns."""

from typing import TYPE_CHECKING, Any

import numpy as np

from lowdata_baselines.evaluation.risk import value_at_risk
from lowdata_gym.core import Estimate, LowDataError
from lowdata_gym.core.figures import new_figure

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def plot_returns(estimate: Estimate, level: float = 0.05, axes: Any = None) -> "Figure":
    """A histogram of the returns, with the value, its interval and the value at risk."""
    if estimate.returns is None:
        raise LowDataError("This estimate has no sample of returns to draw; lb.evaluate and lb.mfmc give one.")
    axes, returns = axes or new_figure()[1][0], estimate.returns
    pad = max(np.ptp(returns) * 1e-3, np.abs(returns).max() * 1e-4, 1e-9)
    bins = np.linspace(returns.min() - pad, returns.max() + pad, int(np.clip(len(returns) ** 0.5, 8, 50)))
    axes.hist(returns, bins, density=True, color="#9CC7E4", label=f"{len(returns):,} returns")
    if estimate.interval is not None:
        axes.axvspan(*estimate.interval, color="black", alpha=0.12, linewidth=0, label="90% interval")
    axes.axvline(estimate.value, color="black", label=f"value {estimate.value:.4g}")
    risk = value_at_risk(returns, level)
    axes.axvline(risk, color="#D55E00", label=f"{100 * level:g}% VaR {risk:.4g}")
    axes.set(xlabel="return", ylabel="density", ylim=(0, 1.35 * axes.get_ylim()[1]))
    axes.legend(loc="upper left", fontsize="small", framealpha=0.9, edgecolor="none")
    figure: Figure = axes.figure
    return figure
