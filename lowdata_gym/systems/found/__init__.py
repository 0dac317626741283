"""Policies that a search found. `datasets/experts.py` writes their files, which lie beside this one."""

from functools import cached_property
from pathlib import Path

import numpy as np

from lowdata_gym.core import Array

FOLDER = Path(__file__).parent


class Found:
    """A batched policy whose numbers are read when it is first asked."""

    def __init__(self, name: str) -> None:
        self.file = FOLDER / f"{name}.npz"

    @cached_property
    def numbers(self) -> dict[str, Array]:
        with np.load(self.file) as stored:
            return dict(stored)

    def __call__(self, states: Array) -> Array:
        return self.act_batch(states)

    def act_batch(self, states: Array) -> Array:
        raise NotImplementedError


class OnGrid(Found):
    """The action `choices[table[i, j]]` of the nearest point of a grid from `low` to `high`."""

    def act_batch(self, states: Array) -> Array:
        low, high, table, choices = (self.numbers[name] for name in ("low", "high", "table", "choices"))
        nearest = np.rint(((states - low) / (high - low)).clip(0, 1) * (np.array(table.shape) - 1))
        return np.asarray(choices[table[*nearest.astype(np.int64).T]])


class Linear(Found):
    """The discrete action with the highest of the scores `states @ weights + offsets`."""

    def act_batch(self, states: Array) -> Array:
        return np.asarray((states @ self.numbers["weights"] + self.numbers["offsets"]).argmax(axis=1))
