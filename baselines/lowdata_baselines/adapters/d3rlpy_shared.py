"""What d3rlpy's learners and its FQE share: quiet, seeded runs, and settings for a few thousand steps."""

import contextlib
import io
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_baselines.neighbours.boxes import action_range
from lowdata_baselines.neighbours.distance import spread
from lowdata_gym.core import Array, Column, NotApplicable, Problem, Transitions
from lowdata_gym.core.errors import LowDataError, counting_number, optional_package, unknown_name
from lowdata_gym.core.seeds import draw_seed

LIBRARIES = ("d3rlpy", "torch")
LEARNING_RATE = 1e-3
"""d3rlpy's own, down to 6.25e-5, are for a million steps."""


def require_usable(problem: Problem) -> None:
    """Decline what d3rlpy has no network for."""
    if not isinstance(problem.action_space, spaces.Box | spaces.Discrete):
        raise NotApplicable(f"d3rlpy takes Box or Discrete actions, not {problem.action_space}.")


class Encoding:
    """States as d3rlpy's networks take them: an image as it is, and the rest flat and standardised.

    d3rlpy's own scaler depends on units: it follows the cast to float32, and adds 0.001 to each deviation.
    """

    def __init__(self, data: Transitions, problem: Problem) -> None:
        self._space = problem.observation_space
        states = self._plain(data.observations)
        self.is_image = states.ndim > 2
        if not self.is_image:
            self._centre, self._scales = states.mean(axis=0), np.array([spread(column) for column in states.T])

    def _plain(self, states: Column) -> Array:
        from lowdata_gym.data.formats.d3rlpy import as_d3rlpy_observations

        return as_d3rlpy_observations(self._space, states, np.float64)

    def __call__(self, states: Column) -> Array:
        plain = self._plain(states)
        return plain if self.is_image else np.asarray((plain - self._centre) / self._scales, np.float32)


def require_settings(kind: Any, config: Mapping[str, Any]) -> None:
    """Refuse what a d3rlpy configuration lacks, or would fail on obscurely."""
    for key in config.keys() - kind.__dataclass_fields__.keys():
        raise unknown_name(f"setting of {kind.__name__} called", key, kind.__dataclass_fields__)
    counting_number("batch_size", config.get("batch_size", 1))
    if not 0 <= config.get("gamma", 1) <= 1:
        raise LowDataError(f"gamma must be from 0 to 1, not {config['gamma']!r}.")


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
