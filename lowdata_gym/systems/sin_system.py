"""The one-dimensional system on which model-free Monte Carlo was published."""

import math
from typing import Any

import numpy as np

from lowdata_gym.core import Array, Lipschitz, Problem, batched
from lowdata_gym.core.policies import gaussian
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems import found
from lowdata_gym.systems.system import Behaviours, box, non_negative


class SinSystem:
    """`LowData/SinSystem-v0`: states and actions in [-1, 1], from s = -0.5.

        y = sin(π/2 (s + a + w))        r = exp(-(s² + a²)/2) / (2π) + w

    Args:
        noise_width: One w, uniform on ±noise_width/2, enters both. 0 makes the system deterministic.
        horizon: The number of steps in an episode.
    """

    steps_singly = True

    def __init__(self, noise_width: float = 0.1, horizon: int = 15) -> None:
        self.noise_width = non_negative("noise_width", noise_width)
        self.problem = Problem(
            box([-1], [1]),
            box([-1], [1]),
            np.array([[-0.5]]),
            horizon,
            region=box([-1], [1]),
            deterministic=self.noise_width == 0,
            lipschitz=Lipschitz(dynamics=math.pi / 2, reward=math.exp(-0.5) / (2 * math.pi)),
        )

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Any:
        w: Any = rng.random(batch or None)
        w -= 0.5
        w *= self.noise_width
        return w

    def step(self, states: Array, actions: Array, disturbances: Array) -> Step:
        s, a, w = states.T[0], actions.T[0], disturbances
        y = np.sin(math.pi / 2 * (s + a + w))
        r = np.exp(-0.5 * (s * s + a * a)) * (0.5 / math.pi) + w
        return y[..., None], r, False

    def draw(self, axes: Any, trail: Trail) -> None:
        s, a = (axis.reshape(-1, 1) for axis in np.mgrid[-1:1:61j, -1:1:61j])
        rewards = self.step(s, a, np.zeros(len(s)))[1].reshape(61, 61)
        image = axes.imshow(rewards.T, origin="lower", extent=(-1, 1, -1, 1), cmap="Blues", alpha=0.8)
        axes.figure.colorbar(image, ax=axes, label="expected reward", shrink=0.8)
        axes.plot(trail.states[:-1, 0], trail.actions.ravel(), ".-", color="black", linewidth=1)
        axes.axvline(trail.states[-1, 0], color="#D55E00", label="present state")
        axes.set(xlabel="state", ylabel="action")
        axes.legend(loc="upper right")


@batched
def reference_policy(t: int, states: Array) -> Array:
    """π(s) = -s/2, with Lipschitz constant 1/2 and value 2.3227."""
    return -states / 2


def behaviours() -> Behaviours:
    """The reference policy; and value iteration's."""
    return Behaviours(gaussian(reference_policy, 0.3), gaussian(found.OnGrid("sin-system"), 0.05))
