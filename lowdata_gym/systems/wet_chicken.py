"""Wet Chicken, after Hans and Udluft, in the discrete form of Scholl et al."""

import functools
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Problem
from lowdata_gym.core.names import Names
from lowdata_gym.core.policies import epsilon_greedy, table_policy
from lowdata_gym.core.simulator import Trail
from lowdata_gym.systems.system import BLUE, RED, Behaviours
from lowdata_gym.systems.tabular import Outcomes, Table, Tabular

SIZE = 5
DISCOUNT = 0.95
MOVES = np.array([[0, 0], [-1, 0], [-2, 0], [0, -1], [0, 1]])
NAMES = Names(("x", "y"), ("drift", "hold", "paddle back", "left", "right"))


class WetChicken(Tabular):
    """`LowData/WetChicken-v0`: keep a canoe near a waterfall, from (0, 0). The reward is the next x.

        v = 0.6 y        x̂ = round(x + a_x + v + (3.5 - v) τ),  τ uniform on (-1, 1)

    From x̂ = 5 the canoe falls, and is back at (0, 0). Otherwise it is at (max(x̂, 0), y + a_y within 0 to 4).

    Args:
        horizon: The number of steps in an episode.
    """

    def __init__(self, horizon: int = 100) -> None:
        super().__init__(river())
        start = np.zeros((1, 2), np.int64)
        self.problem = Problem(
            self.state_space, spaces.Discrete(len(MOVES)), start, horizon, DISCOUNT, deterministic=False, names=NAMES
        )

    def draw(self, axes: Any, trail: Trail) -> None:
        x, y = self.states.T
        axes.imshow(
            3.5 - _current(np.arange(SIZE))[:, None].repeat(SIZE, 1), origin="lower", cmap="Blues", vmin=0, vmax=7
        )
        axes.quiver(x, y, _current(y), 0, color=BLUE, scale=16, pivot="middle", alpha=0.6)
        axes.axvspan(4.5, 5.1, color="#123A5A")
        axes.text(4.8, 2, "waterfall", color="white", rotation=90, ha="center", va="center")
        visits = np.bincount(trail.states @ [SIZE, 1], minlength=SIZE**2)
        axes.scatter(x, y, 900 * visits / visits.sum(), "white", edgecolors="black")
        axes.plot(*trail.states[-6:].T, color="black", linewidth=1)
        axes.plot(*trail.states[-1], "D", color=RED, markeredgecolor="black", markersize=9)
        axes.set(xlim=(-0.5, 5.1), xticks=range(SIZE), xlabel="x, the reward (discs: time spent)")
        axes.set(ylabel="y (arrows: current; dark: turbulent)")


def _current(y: Array) -> Array:
    return 0.6 * y


@functools.cache
def river() -> Table:
    """Each x̂ from 0 or less to 5 or more has the share of τ's range that rounds to it."""
    x, y, action, rounded = np.indices((SIZE, SIZE, len(MOVES), SIZE + 1)).reshape(4, -1)
    centre, turbulence = x + MOVES[action, 0] + _current(y), 3.5 - _current(y)
    edges = np.array([-np.inf, *(np.arange(SIZE) + 0.5), np.inf])
    low, high = (np.clip((edges[rounded + side] - centre) / turbulence, -1, 1) for side in (0, 1))
    stays = rounded < SIZE
    next_x, next_y = stays * rounded, stays * np.clip(y + MOVES[action, 1], 0, SIZE - 1)
    outcomes = Outcomes(SIZE * x + y, action, (high - low) / 2, SIZE * next_x + next_y, next_x, np.zeros(len(x), bool))
    return Table((SIZE, SIZE), len(MOVES), outcomes, start=np.eye(SIZE**2)[0])


def behaviours() -> Behaviours:
    """The usual behaviour of the papers, which makes for (2, 2); and the optimal policy."""
    x, y = np.indices((SIZE, SIZE))
    usual = np.select([x > 2, y < 2, y > 2], [2, 4, 3], x)
    best = river().best_endless_actions(DISCOUNT)
    return Behaviours(epsilon_greedy(table_policy(usual), 0.1), epsilon_greedy(table_policy(best), 0.05))
