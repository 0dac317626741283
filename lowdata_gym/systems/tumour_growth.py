"""Chemotherapy for low-grade glioma, after Ribba et al. (2012) and Gottesman et al. (2020)."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core import Array, Problem, batched
from lowdata_gym.core.names import Names
from lowdata_gym.core.policies import epsilon_greedy
from lowdata_gym.core.simulator import Step, Trail
from lowdata_gym.systems.system import Behaviours, box, non_negative

NAMES = Names(("drug", "proliferative", "quiescent", "damaged"), ("rest", "dose"))
_LARGEST = 1000.0  # ten times the size at which growth stops; only heavy noise comes near it


class TumourGrowth:
    """`LowData/TumourGrowth-v0`: each month, give a dose of chemotherapy or none.

    The state is the drug's concentration C, and the proliferative, quiescent and damaged quiescent tissue P, Q and Z.
    The reward is how much P + Q + Z shrinks, less `dose_cost` × the new C.

    Args:
        dose_cost: The cost of the drug's side effects. At 0, it is best to treat always.
        noise: Each number of the next state is multiplied by its own 1 + noise × N(0, 1), and kept within 0 to 1,000.
        horizon: The number of months in an episode.
    """

    steps_singly = True

    def __init__(self, dose_cost: float = 0.5, noise: float = 0.0, horizon: int = 30) -> None:
        self.dose_cost, self.noise = non_negative("dose_cost", dose_cost), non_negative("noise", noise)
        self.problem = Problem(
            box([0] * 4, [_LARGEST] * 4),
            spaces.Discrete(2),
            np.array([[0, 7.13, 41.2, 0]]),
            horizon,
            discount=0.95,
            region=box([0] * 4, [3.2, 25, 55, 45]),
            deterministic=self.noise == 0,
            names=NAMES,
        )

    def disturbances(self, rng: np.random.Generator, batch: tuple[int, ...]) -> Array | None:
        return rng.normal(1, self.noise, (*batch, 4)) if self.noise else None

    def step(self, states: Array, actions: Array, disturbances: Array | None) -> Step:
        c, p, q, z = states.T
        size = p + q + z
        c = 0.76 * (c + actions)
        killed = 0.729 * 0.24 * c
        p = p + 0.121 * p * (1 - size / 100) + 0.0031 * z - 0.0295 * p - killed * p
        q = q + 0.0295 * p - killed * q
        z = z + killed * q - (0.0031 + 0.00867) * z
        rewards = size - (p + q + z) - self.dose_cost * c
        reached = np.array([c, p, q, z]).T
        if disturbances is not None:
            reached = np.minimum(np.maximum(reached * disturbances, 0.0), _LARGEST)
        return reached, rewards, False

    def draw(self, axes: Any, trail: Trail) -> None:
        months = np.arange(len(trail.states))
        tissue = trail.states[:, 1:].T
        axes.stackplot(months, tissue, labels=NAMES.observations[1:], colors=["#D55E00", "#E69F00", "#BBBBBB"])
        axes.plot(months, tissue.sum(axis=0), color="black", marker="o", markevery=[-1])
        axes.bar(months[:-1][trail.actions > 0] + 0.5, 3, 0.8, bottom=-4.5, color="#0072B2", label="dose")
        axes.set(xlabel="month", ylabel="tumour diameter, mm", xlim=(0, max(self.problem.horizon, months[-1])))
        axes.set_ylim(-5, max(90, 1.25 * tissue.sum(axis=0).max()))
        axes.legend(loc="upper left", ncols=2, frameon=False)


@batched
def best_plan(t: int, states: Array) -> Array:
    """Treat in the first six months and the last three."""
    return np.full(len(states), int(t < 6 or t >= 27))


@batched
def _while_large(t: int, states: Array) -> Array:
    return 1 * (states[:, 2] > 15)


def behaviours() -> Behaviours:
    """Treat while much of the tissue is quiescent; and the best plan known."""
    return Behaviours(epsilon_greedy(_while_large, 0.5), epsilon_greedy(best_plan, 0.05))
