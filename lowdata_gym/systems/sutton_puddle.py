"""The noisy puddle world of Sutton (1996)."""

import math
from typing import Any

import numba
import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Problem, batched
from lowdata_gym.core.compiling import cached
from lowdata_gym.core.policies import epsilon_greedy
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems import found
from lowdata_gym.systems.system import Behaviours, box, draw_walk, non_negative

MOVES = np.array([[-0.05, 0.0], [0.05, 0.0], [0.0, -0.05], [0.0, 0.05]])
PUDDLES = (((0.1, 0.45), (0.75, 0.75)), ((0.45, 0.45), (0.4, 0.8)))  # each segment's extent in x and in y


class SuttonPuddle:
    """`LowData/SuttonPuddle-v0`: cross the unit square from (0.25, 0.6) until x + y > 1.9.

    Actions 0 to 3 move left, right, down and up by 0.05. The reward is -1, less 400 times the depth in each
    puddle of the state reached.

    Args:
        noise: The deviation of the Gaussian noise on each axis.
        horizon: The most steps in an episode.
    """

    steps_singly = True

    def __init__(self, noise: float = 0.01, horizon: int = 60) -> None:
        self.noise = non_negative("noise", noise)
        self.problem = Problem(
            box([0, 0], [1, 1]),
            spaces.Discrete(4),
            np.array([[0.25, 0.6]]),
            horizon,
            region=box([0, 0], [1, 1]),
            deterministic=self.noise == 0,
        )

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array:
        return self.noise * rng.standard_normal((*batch, 2))

    def step(self, states: Array, actions: Array, disturbances: Array) -> Step:
        reached = np.minimum(np.maximum(states + MOVES.take(actions, axis=0) + disturbances, 0.0), 1.0)
        x, y = reached.T
        return reached, -1 - 400 * depth(x, y), x + y > 1.9

    def draw(self, axes: Any, trail: Trail) -> None:
        x, y = np.mgrid[0:1:200j, 0:1:200j]
        image = axes.imshow(400 * depth(x, y).T, origin="lower", extent=(0, 1, 0, 1), cmap="Blues")
        axes.figure.colorbar(image, ax=axes, label="cost of the puddles", shrink=0.8)
        axes.fill([0.9, 1, 1], [1, 1, 0.9], color="#009E73")
        draw_walk(axes, trail.states)


@cached(numba.vectorize, ["f8(f8, f8)"])
def depth(x: Any, y: Any) -> Any:
    """The sum over puddles of 0.1 minus the distance to its segment, where that is positive."""
    total = 0.0
    for (left, right), (bottom, top) in PUDDLES:
        across, along = max(left - x, x - right, 0.0), max(bottom - y, y - top, 0.0)
        total += max(0.1 - math.sqrt(across**2 + along**2), 0.0)
    return total


@batched
def good_policy(t: int, states: Array) -> Array:
    """Go down and round the upright puddle, then up to the corner."""
    x, y = states.T
    before_the_corner = np.where(y > 0.29, 2, 1)
    return np.where(x < 0.4, before_the_corner, np.where((x < 0.58) | (x < y), 1, 3))


@batched
def _straight(t: int, states: Array) -> Array:
    return np.where(states[:, 0] < states[:, 1] + 0.2, 1, 3)


def behaviours() -> Behaviours:
    """Right and then up, through a puddle; and value iteration's policy."""
    return Behaviours(epsilon_greedy(_straight, 0.3), epsilon_greedy(found.OnGrid("sutton-puddle"), 0.05))
