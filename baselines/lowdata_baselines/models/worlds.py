"""What `evaluate` asks of a model: a best guess at the system, and other worlds that the data allows."""

from typing import NamedTuple, Protocol

import numpy as np

from lowdata_gym.core import Array, Column

WORLDS = 128
DICE = 5
"""The uniform numbers that one step of one trajectory may use."""


class Outcome(NamedTuple):
    """One step of many trajectories. `strangeness` runs from 0 among the rows to 1 far from all of them."""

    states: Column
    rewards: Array
    terminations: Array
    strangeness: Array


class Model(Protocol):
    """A simulator made from data.

    Attributes:
        description: A sentence on what was fitted.
        budget: The number of steps worth simulating for the best guess.
        generalises: Whether it has something to say a little way off the data.
    """

    description: str
    budget: int
    generalises: bool

    def step(self, states: Column, actions: Column, dice: Array, worlds: Array | None) -> Outcome:
        """The outcomes in the best guess, or in each trajectory's world. All chance comes from `dice`."""


def paired_normals(rng: np.random.Generator, size: int) -> Array:
    """Standard normals with a line for each world. Worlds come in opposite pairs, so their mean is exact."""
    half = rng.standard_normal((WORLDS // 2, size))
    return np.asarray(np.vstack([half, -half]) / np.sqrt((half**2).mean(axis=0)))
