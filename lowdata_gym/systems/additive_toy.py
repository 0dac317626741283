"""The toy on which bound-driven sampling was published."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Lipschitz, Problem, counting_number
from lowdata_gym.core.policies import epsilon_greedy
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems.system import Behaviours, box, widened

MOVES = np.array([-0.2, -0.1, 0.0, 0.1, 0.2])
OPTIMAL_PLAN = (4, 4, 4)
"""It earns -0.75; the second best earns -0.85."""


class AdditiveToy:
    """`LowData/AdditiveToy-v0`: y = r = s + move, from s = -0.65. Actions 0 to 4 move by -0.2 to 0.2.

    Args:
        horizon: The number of steps in an episode.
    """

    steps_singly = True

    def __init__(self, horizon: int = 3) -> None:
        region = box([-1], [1])
        self.problem = Problem(
            widened(region, 0.2 * counting_number("horizon", horizon)),
            spaces.Discrete(5),
            np.array([[-0.65]]),
            horizon,
            region=region,
            deterministic=True,
            lipschitz=Lipschitz(dynamics=1.0, reward=1.0),
        )

    def step(self, states: Array, actions: Array, disturbances: None) -> Step:
        y = states.T[0] + MOVES.take(actions)
        return y[..., None].copy(), y, False

    def draw(self, axes: Any, trail: Trail) -> None:
        time, start = np.arange(self.problem.horizon + 1), trail.states[0, 0]
        axes.fill_between(time, start - 0.2 * time, start + 0.2 * time, color="#CFE3F0", label="reachable")
        axes.plot(trail.states[:, 0], "o-", color="black")
        for move in MOVES if len(trail.actions) < time[-1] else ():
            t, s = len(trail.actions), trail.states[-1, 0]
            axes.plot([t, t + 1], [s, s + move], ":", color="#D55E00")
        axes.set(xlabel="step", ylabel="state, which is also the reward")
        axes.xaxis.get_major_locator().set_params(integer=True)
        axes.legend(loc="upper left", frameon=False)


def starting_rows() -> tuple[Array, Array]:
    """Each action at s = 0."""
    return np.zeros((5, 1)), np.arange(5)


def behaviours() -> Behaviours:
    """The second best move; and the best."""
    return Behaviours(epsilon_greedy(3, 0.3), epsilon_greedy(4, 0.05))
