"""Named policies for four of Gymnasium's own environments."""

import numpy as np

from lowdata_gym.core import Array, batched
from lowdata_gym.core.policies import epsilon_greedy, gaussian
from lowdata_gym.systems import found
from lowdata_gym.systems.system import Behaviours


def angle_and_speed(observations: Array) -> Array:
    """The pendulum's, with the angle from -π to π and 0 upright."""
    cosine, sine, speed = observations.T
    return np.column_stack([np.arctan2(sine, cosine), speed])


@batched
def _pump_gently(t: int, observations: Array) -> Array:
    angle, speed = angle_and_speed(observations).T
    lacking = 15 * (1 - np.cos(angle)) - speed**2 / 2  # the energy that it needs to come to rest upright
    torque = np.where(np.abs(angle) < 0.4, -6 * angle - speed, 0.7 * np.sign(speed * lacking))
    return np.asarray(torque)[:, None]


def pendulum() -> Behaviours:
    """Swing up with a third of the torque, and then balance; and value iteration's policy."""
    on_grid = found.OnGrid("pendulum")
    best = batched(lambda observations: on_grid(angle_and_speed(observations)))
    return Behaviours(gaussian(_pump_gently, 0.8), gaussian(best, 0.2))


@batched
def _under_the_pole(t: int, observations: Array) -> Array:
    return 1 * (observations[:, 2] + 0.3 * observations[:, 3] > 0)


@batched
def _balance(t: int, observations: Array) -> Array:
    """Keep the cart under the pole, and lean the pole towards the middle."""
    return 1 * (observations @ [0.05, 0.15, 1.0, 0.3] > 0)


def cartpole() -> Behaviours:
    """Push the cart under the pole, clumsily; and mind the track's ends too."""
    return Behaviours(epsilon_greedy(_under_the_pole, 0.5), epsilon_greedy(_balance, 0.05))


@batched
def _with_the_motion(t: int, observations: Array) -> Array:
    return 2 * (observations[:, 1] >= 0)


def mountain_car() -> Behaviours:
    """Push the way that the car moves; and value iteration's policy."""
    return Behaviours(epsilon_greedy(_with_the_motion, 0.25), epsilon_greedy(found.OnGrid("mountain-car"), 0.05))


@batched
def _with_the_elbow(t: int, observations: Array) -> Array:
    return 2 * (observations[:, 5] >= 0)


def acrobot() -> Behaviours:
    """Turn the joint the way that it moves; and the best linear rule found."""
    return Behaviours(epsilon_greedy(_with_the_elbow, 0.65), epsilon_greedy(found.Linear("acrobot"), 0.05))
