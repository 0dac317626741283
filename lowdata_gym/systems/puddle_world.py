"""The deterministic puddle world, after the one on which CGRL was published."""

import math
from typing import Any

import numba
import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Lipschitz, Problem, batched, counting_number
from lowdata_gym.core.compiling import cached
from lowdata_gym.core.policies import epsilon_greedy
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems import found
from lowdata_gym.systems.system import Behaviours, box, draw_walk, widened

START = np.array([0.35, 0.65])
MOVES = np.array([[-0.1, 0.0], [0.1, 0.0], [0.0, -0.1], [0.0, 0.1]])
BUMPS = (  # weight, mean and variances of the goal and of the two puddles
    (1.0, (1.0, 1.0), (0.005, 0.005)),
    (-20.0, (0.225, 0.75), (0.05, 0.001)),
    (-20.0, (0.45, 0.6), (0.001, 0.05)),
)
_TERMS = np.array(
    [(w / (2 * math.pi * math.sqrt(vx * vy)), mx, -0.5 / vx, my, -0.5 / vy) for w, (mx, my), (vx, vy) in BUMPS]
)
GAPS = (((0.4, 0.25), (0.5, 0.95)), ((-0.1, 0.7), (0.6, 0.8)))  # the corners of what the gap sample leaves out
OPTIMAL_PLAN = tuple("LRDU".index(move) for move in "DDDDDRRRRRUUURUUUUUURLRLR")
"""One of the plans that earn the optimum, 42.454260."""


class PuddleWorld:
    """`LowData/PuddleWorld-v0`: reach a goal at (1, 1) from (0.35, 0.65), past two puddles.

    Actions 0 to 3 move left, right, down and up by 0.1. The reward, on the present state, is
    N1(s) - 20 N2(s) - 20 N3(s), for the Gaussian densities in `BUMPS`.

    Args:
        horizon: The number of steps in an episode.
    """

    steps_singly = True

    def __init__(self, horizon: int = 25) -> None:
        region = box(START - 2.5, START + 2.5)
        self.problem = Problem(
            widened(region, 0.1 * counting_number("horizon", horizon)),
            spaces.Discrete(4),
            START[None],
            horizon,
            region=region,
            deterministic=True,
            lipschitz=Lipschitz(dynamics=1.0, reward=10_000.0),
        )

    def step(self, states: Array, actions: Array, disturbances: None) -> Step:
        return states + MOVES.take(actions, axis=0), reward(states[..., 0], states[..., 1]), False

    def draw(self, axes: Any, trail: Trail) -> None:
        from matplotlib.colors import SymLogNorm

        low, high = min(-0.3, trail.states.min() - 0.1), max(1.3, trail.states.max() + 0.1)
        rewards = reward(*np.mgrid[low:high:240j, low:high:240j])
        scale = SymLogNorm(1, vmin=-500, vmax=500)
        image = axes.imshow(rewards.T, origin="lower", extent=(low, high) * 2, cmap="RdYlGn", norm=scale)
        axes.figure.colorbar(image, ax=axes, label="reward", shrink=0.8)
        draw_walk(axes, trail.states)


@cached(numba.vectorize, ["f8(f8, f8)"])
def reward(x: Any, y: Any) -> Any:
    """Σ weight × exp(-(x - mx)²/2vx - (y - my)²/2vy) / (2π sqrt(vx vy))."""
    total = 0.0
    for bump in range(len(_TERMS)):
        exponent = (x - _TERMS[bump, 1]) ** 2 * _TERMS[bump, 2] + (y - _TERMS[bump, 3]) ** 2 * _TERMS[bump, 4]
        total += _TERMS[bump, 0] * math.exp(max(exponent, -500.0))  # underflow is slow, and this adds under 1e-214
    return total


def full_sample() -> tuple[Array, Array]:
    """The states and actions of the published grid: 203 × 203 states with every action."""
    i, j = np.mgrid[1:204, 1:204].reshape(2, -1)
    states = np.column_stack([-2.15 + 5 * i / 203, -1.85 + 5 * j / 203])
    return np.repeat(states, 4, axis=0), np.tile(np.arange(4), len(states))


def gap_sample() -> tuple[Array, Array]:
    """The full sample without the states in the puddles."""
    states, actions = full_sample()
    dry = np.all([((states < low) | (states > high)).any(axis=1) for low, high in GAPS], axis=0)
    return states[dry], actions[dry]


def starting_rows() -> tuple[Array, Array]:
    """Each action at the start."""
    return np.tile(START, (4, 1)), np.arange(4)


@batched
def _long_way_round(t: int, states: Array) -> Array:
    x, y = states.T
    return np.where(x < 0.8, np.where(y > 0.0, 2, 1), np.where(y < 1.0, 3, 1 * (x < 1)))


def behaviours() -> Behaviours:
    """A wide way round, which comes late to the goal; and value iteration's policy."""
    return Behaviours(epsilon_greedy(_long_way_round, 0.3), epsilon_greedy(found.OnGrid("puddle-world"), 0.05))
