"""What d3rlpy's learners and its FQE share: quiet, seeded runs, and settings for a few thousand steps."""

import contextlib
import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_baselines.neighbours.boxes import action_range
from lowdata_gym.core import Array, Column, NotApplicable, Problem, Transitions
from lowdata_gym.core.errors import optional_package
from lowdata_gym.core.seeds import draw_seed

LIBRARIES = ("d3rlpy", "torch")
LEARNING_RATE = 1e-3
"""d3rlpy's own, down to 6.25e-5, are for a million steps."""


def require_usable(problem: Problem) -> None:
    """Decline what d3rlpy has no network for."""
    if not isinstance(problem.action_space, spaces.Box | spaces.Discrete):
        raise NotApplicable(f"d3rlpy takes Box or Discrete actions, not {problem.action_space}.")


def encoded(problem: Problem, states: Column) -> Array:
    """States as d3rlpy's networks take them."""
    from lowdata_gym.data.formats.d3rlpy import as_d3rlpy_observations

    return as_d3rlpy_observations(problem.observation_space, states)


def action_ends(data: Transitions, space: spaces.Box) -> tuple[Array, Array]:
    """What each coordinate of an action is scaled between: its bounds, or the data's. One that never varies gets ±1."""
    low, high = action_range(data, space)
    return low - (low == high), high + (low == high)


@contextlib.contextmanager
def quiet_d3rlpy(rng: np.random.Generator | None) -> Iterator[Any]:
    """d3rlpy, seeded, with its console log held back. It has only global generators to seed."""
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        d3rlpy = optional_package("d3rlpy")
    import structlog.testing

    with structlog.testing.capture_logs():
        d3rlpy.seed(draw_seed(np.random.default_rng(rng)))
        yield d3rlpy
