"""One seed, split into independent streams."""

import contextlib
import random
import sys
from collections.abc import Iterator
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
    """The streams of a seed; fresh ones for None.

    Args:
        seed: A whole number, or None.

    Examples:
        >>> ld.streams(0).policy.random() == ld.streams(0).environment.random()
        False
    """
    if seed is not None and (not isinstance(seed, Integral) or seed < 0):
        raise LowDataError(f"seed must be a whole number of at least 0, or None, not {seed!r}.")
    return Streams(*map(np.random.default_rng, np.random.SeedSequence(seed).spawn(4)))


def draw_seed(rng: np.random.Generator) -> int:
    """A seed for something that takes only an int, such as `env.reset`."""
    return int(rng.integers(2**31 - 1))


@contextlib.contextmanager
def seeded_globals(rng: np.random.Generator) -> Iterator[None]:
    """Make code that draws from a global generator repeatable, and then put those generators back."""
    seed, torch = draw_seed(rng), sys.modules.get("torch")
    states = random.getstate(), np.random.get_state()  # noqa: NPY002
    with torch.random.fork_rng(devices=[]) if torch else contextlib.nullcontext():
        random.seed(seed)
        np.random.seed(seed)  # noqa: NPY002
        if torch:
            torch.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(states[0])
            np.random.set_state(states[1])  # noqa: NPY002
