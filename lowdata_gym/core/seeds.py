"""One seed, split into independent streams."""

from numbers import Integral
from typing import NamedTuple

import numpy as np

from lowdata_gym.core.errors import LowDataError


class Streams(NamedTuple):
    """Generators that share no numbers.

    `reset(seed=0)`, `action_space.seed(0)` and `default_rng(0)` are one stream, so using a seed as it is
    would tie random actions to the environment's noise.
    """

    environment: np.random.Generator
    policy: np.random.Generator
    design: np.random.Generator
    algorithm: np.random.Generator


def streams(seed: int | None) -> Streams:
    """The streams of a seed; fresh ones for None."""
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise LowDataError(f"seed must be a whole number of at least 0, or None, not {seed!r}.")
    return Streams(*map(np.random.default_rng, np.random.SeedSequence(seed).spawn(4)))


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for something that takes only an int, such as `env.reset`."""
    return int(rng.integers(2**31 - 1))
