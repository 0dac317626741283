"""The graph of Voloshin et al., on which importance sampling is compared."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Problem, counting_number
from lowdata_gym.core.names import Names
from lowdata_gym.core.policies import epsilon_greedy
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems.system import GREEN, RED, Behaviours, flag, non_negative
from lowdata_gym.systems.tabular import Outcomes, Table, Tabular

_MOST_LAYERS = 100_000


class Graph(Tabular):
    """`LowData/Graph-v0`: layers of an upper and a lower state, numbered 2t and 2t + 1, from state 0.

    Action 0 leads to the next upper state, paying 1, and action 1 to the lower, paying -1. The last step pays 1 from
    the upper state or -1 from the lower, and ends.

    Args:
        horizon: The number of layers.
        slip: How often the other state is reached.
        sparse: Only the last step pays.
        reward_noise: The deviation of normal noise on each reward.
        aliased: Only the layer is seen.
    """

    def __init__(
        self,
        horizon: int = 10,
        slip: float = 0.25,
        sparse: bool = False,
        reward_noise: float = 0.0,
        aliased: bool = False,
    ) -> None:
        slip = non_negative("slip", slip, most=1)
        self.reward_noise = non_negative("reward_noise", reward_noise)
        super().__init__(_layers(counting_number("horizon", horizon, _MOST_LAYERS), slip, flag("sparse", sparse)))
        if flag("aliased", aliased):
            self.observe, self.starts = _layer, _first
        self.problem = Problem(
            spaces.Discrete(horizon) if aliased else self.state_space,
            spaces.Discrete(2),
            np.zeros(1, np.int64),
            horizon,
            discount=0.98,
            deterministic=slip in (0, 1) and not reward_noise and not aliased,
            names=Names(actions=("up", "down")),
        )

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Any:
        noise = rng.normal(0, self.reward_noise, batch or None) if self.reward_noise else 0.0
        return super().disturbances(rng, batch), noise

    def step(self, states: Array, actions: Array, disturbances: Any) -> Step:
        uniforms, noise = disturbances
        reached, rewards, ended = super().step(states, actions, uniforms)
        return reached, rewards + noise, ended

    def draw(self, axes: Any, trail: Trail) -> None:
        layers, heights = _layer(self.states), _pay(self.states)
        for sign in (1, -1):
            for other in (1, -1):
                axes.plot([layers[2:-2:2], layers[4::2]], [[sign], [other]], color="0.85", zorder=0)
            axes.plot([0, 1], [1, sign], color="0.85", zorder=0)
        used = self.states != 1
        axes.scatter(layers[used], heights[used], 220, np.where(heights[used] > 0, GREEN, RED), alpha=0.55)
        path = _layer(trail.states), _pay(trail.states)
        axes.plot(*path, "o-", color="black")
        slipped = np.flatnonzero((trail.states[1:] % 2 != trail.actions) & (np.diff(path[0]) > 0)) + 1
        axes.plot(path[0][slipped], path[1][slipped], "x", color="black", markersize=13, label="slipped")
        axes.set(xlabel="layer", ylim=(-1.8, 1.8), yticks=[-1, 1], yticklabels=["lower\n-1", "upper\n+1"])
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.legend(loc="upper right", frameon=False)


def _layer(states: Array) -> Array:
    return states // 2


def _pay(states: Array) -> Array:
    return np.where(states % 2, -1, 1)


def _first(rng: np.random.Generator, count: int) -> Array:
    return np.zeros(count, np.int64)


def _layers(count: int, slip: float, sparse: bool) -> Table:
    state, action, slips = np.indices((2 * count, 2, 2)).reshape(3, -1)
    is_last = _layer(state) == count - 1
    reached = np.where(is_last, state, 2 * (_layer(state) + 1) + (action ^ slips))
    rewards = _pay(reached) * (is_last | (not sparse))
    outcomes = Outcomes(state, action, np.where(slips, slip, 1 - slip), reached, rewards, is_last)
    return Table((2 * count,), 2, outcomes, start=1.0 * (np.arange(2 * count) == 0))


def behaviours() -> Behaviours:
    """Up three times in four; and nearly always."""
    return Behaviours(epsilon_greedy(0, 0.5), epsilon_greedy(0, 0.05))
