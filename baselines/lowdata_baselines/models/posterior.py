"""What every fitted model provides: the dynamics under its posterior mean, and under samples from its posterior."""

from typing import NamedTuple, Protocol

import numpy as np

from lowdata_baselines.neighbours.tree import Points
from lowdata_gym.core import Array, Column

POSTERIOR_SAMPLES = 128
"""Enough to know the posterior's standard deviation to about a tenth."""
UNIFORMS = 5
"""The uniform draws of one step: for the residual, the regime, the labels, the termination and the reward."""
_LEAST_CONCENTRATION = 0.15


def concentration(rows: Array) -> Array:
    """Each row's in a Bayesian bootstrap of so many: under (c - 2) / c, their mean varies as a fresh sample's would."""
    return np.asarray(np.maximum((rows - 2) / rows, _LEAST_CONCENTRATION))


class Outcome(NamedTuple):
    """One step of many trajectories. `novelty` runs from 0 among the rows to 1 far from all of them."""

    states: Column
    rewards: Array
    terminations: Array
    novelty: Array


class Dynamics(Protocol):
    """A step of a system, as fitted to data.

    Attributes:
        description: A sentence on what was fitted.
        budget: The number of steps that it simulates in about a tenth of a second.
        generalises: Whether it has something to say a little way off the data.
    """

    description: str
    budget: int
    generalises: bool

    def step(self, states: Column, actions: Column, uniforms: Array, samples: Array | None) -> Outcome:
        """The outcomes under the posterior mean, or each under its posterior sample. All chance is in `uniforms`."""

    def novelty(self, points: Points) -> Array:
        """That of some states with actions that the data took."""
