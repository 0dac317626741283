"""The car on the hill, after Ernst, Geurts and Wehenkel (2005)."""

import math
from typing import Any

import numba
import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Problem, batched
from lowdata_gym.core.compiling import cached
from lowdata_gym.core.names import Names
from lowdata_gym.core.policies import epsilon_greedy
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems import found
from lowdata_gym.systems.system import BLUE, GREEN, RED, Behaviours, box

FORCES = np.array([-4.0, 4.0])
SECONDS = 0.1
_SUBSTEPS = 10  # they keep a step within 1e-5
_HALVINGS = 12  # of a substep, to find where it crosses p = 0


class CarOnHill:
    """`LowData/CarOnHill-v0`: a weak car must back up one slope to climb the other, from (p, v) = (-0.5, 0).

        dv/dt = (u - 9.81 H' - v² H' H'') / (1 + H'²)        H = p² + p for p < 0, else p / √(1 + 5p²)

    Actions 0 and 1 hold u = -4 or 4 for 0.1 s. It ends with -1 if p < -1 or |v| > 3, or else with 1 if p > 1.

    Args:
        horizon: The most steps in an episode.
    """

    steps_singly = True

    def __init__(self, horizon: int = 100) -> None:
        self.problem = Problem(
            box([-2, -6], [2, 6]),
            spaces.Discrete(2),
            np.array([[-0.5, 0.0]]),
            horizon,
            discount=0.95,
            region=box([-1, -3], [1, 3]),
            deterministic=True,
            names=Names(("position", "speed"), ("left", "right")),
        )

    def step(self, states: Array, actions: Array, disturbances: None) -> Step:
        reached = np.array(states, np.float64, order="C")
        rewards = _drive(reached.reshape(-1, 2), FORCES[actions].reshape(-1))
        rewards = rewards if actions.ndim else rewards[0]
        return reached, rewards, rewards != 0

    def draw(self, axes: Any, trail: Trail) -> None:
        road, (p, v) = np.linspace(-1.15, 1.25, 200), trail.states.T
        axes.fill_between(road, -0.4, height(road), color="#D9CDB8")
        axes.plot(road, height(road), color="black", linewidth=1)
        axes.axvspan(-1.15, -1, color=RED, alpha=0.25)
        axes.axvspan(1, 1.25, color=GREEN, alpha=0.25)
        axes.scatter(p, height(p) + 0.03, 22, np.arange(len(p)), cmap="Greys", vmin=-len(p) / 3)
        axes.plot(p[-1], height(p[-1:])[0] + 0.04, "o", color=RED, markeredgecolor="black", markersize=12)
        axes.set(xlabel="position", ylabel="height", xlim=(-1.15, 1.25), ylim=(-0.4, 0.9))
        phase = axes.inset_axes((0.17, 0.6, 0.36, 0.36))
        phase.plot(p, v, ".-", color=BLUE, markersize=3, linewidth=1)
        phase.set(xlim=(-1.15, 1.25), ylim=(-3.5, 3.5), xticks=[], yticks=[-3, 0, 3])
        phase.text(0.96, 0.05, "speed", ha="right", transform=phase.transAxes)


def height(p: Array) -> Array:
    """H(p)."""
    return np.asarray(np.where(p < 0, p * p + p, p / np.sqrt(1 + 5 * p * p)))


@cached(numba.njit)
def _acceleration(p: float, v: float, u: float, in_valley: bool) -> float:
    if in_valley:
        slope, bend = 2 * p + 1, 2.0
    else:
        flattening = 1 / (1 + 5 * p * p)
        slope = flattening * math.sqrt(flattening)
        bend = -15 * p * flattening * slope
    return (u - 9.81 * slope - v * v * slope * bend) / (1 + slope * slope)


@cached(numba.njit)
def _runge_kutta(p: float, v: float, u: float, h: float) -> tuple[float, float]:
    """One step of length h, all of it by the formula of the side where it begins."""
    in_valley = p < 0
    a1 = _acceleration(p, v, u, in_valley)
    v2 = v + h / 2 * a1
    a2 = _acceleration(p + h / 2 * v, v2, u, in_valley)
    v3 = v + h / 2 * a2
    a3 = _acceleration(p + h / 2 * v2, v3, u, in_valley)
    v4 = v + h * a3
    a4 = _acceleration(p + h * v3, v4, u, in_valley)
    return p + h / 6 * (v + 2 * v2 + 2 * v3 + v4), v + h / 6 * (a1 + 2 * a2 + 2 * a3 + a4)


@cached(numba.njit)
def _substep(p: float, v: float, u: float, h: float) -> tuple[float, float]:
    """H'' jumps at p = 0, so a step that crosses it is cut there."""
    reached, speed = _runge_kutta(p, v, u, h)
    if (reached < 0) == (p < 0):
        return reached, speed
    before, after = 0.0, h
    for _ in range(_HALVINGS):
        middle = (before + after) / 2
        if (_runge_kutta(p, v, u, middle)[0] < 0) == (p < 0):
            before = middle
        else:
            after = middle
    p, v = _runge_kutta(p, v, u, after)
    reached, speed = _runge_kutta(p, v, u, h - after)
    return reached, speed


@cached(numba.njit)
def _drive(states: Array, forces: Array) -> Array:
    """Advance each row in place, and give its reward."""
    rewards = np.empty(len(states))
    for _ in range(_SUBSTEPS):  # the rows are the inner loop, so that the processor overlaps their divisions
        for row in range(len(states)):
            states[row, 0], states[row, 1] = _substep(states[row, 0], states[row, 1], forces[row], SECONDS / _SUBSTEPS)
    for row in range(len(states)):
        p, v = states[row, 0], states[row, 1]
        rewards[row] = -1 if p < -1 or abs(v) > 3 else 1 if p > 1 else 0
    return rewards


@batched
def _rock(t: int, states: Array) -> Array:
    p, v = states.T
    too_far_left, too_fast = p + 0.25 * v < -0.7, (v > 2) & (p > 0.3)
    return np.where(((v > 0) | too_far_left) & ~too_fast, 1, 0)


def behaviours() -> Behaviours:
    """Push the way that the car moves, with a care for the limits; and value iteration's policy."""
    return Behaviours(epsilon_greedy(_rock, 0.1), epsilon_greedy(found.OnGrid("car-on-hill"), 0.05))
