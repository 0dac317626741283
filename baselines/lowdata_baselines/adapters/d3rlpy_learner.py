"""d3rlpy's learners. They need the extra `d3rlpy`."""

import functools
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import spaces

import lowdata_gym as ld
from lowdata_baselines.adapters.d3rlpy_shared import (
    LEARNING_RATE,
    LIBRARIES,
    Encoding,
    action_ends,
    quiet_d3rlpy,
    require_settings,
    require_usable,
)
from lowdata_gym.core import (
    Array,
    Column,
    LowDataError,
    NotApplicable,
    Problem,
    Transitions,
    checked,
    columns,
    counting_number,
)
from lowdata_gym.core.errors import unknown_name

_ENDLESS_DISCOUNT = 0.99
_TARGET_UPDATES = 30  # how often a target network is replaced, in all; with many more, values diverge
_TARGET_TURNOVERS = 100  # τ × steps, for one that follows softly
_WARM_UP = 0.4  # the share of the steps in which PLAS and BEAR only imitate
_UNSUITED = "Transformer|TACR|Random"  # these learn from whole trajectories, or not at all
_SMALLEST_ATARI_SIDE = 36  # d3rlpy's own filters leave nothing of a smaller image


def d3rlpy_learner(name: str, steps: int = 3000, **config: Any) -> Callable[..., Any]:
    """A learner for the benchmark, from the name of a d3rlpy algorithm such as "CQL", "IQL", "BC" or "DQN".

    Its discrete form is used where actions are discrete. Observations are standardised and actions scaled; rewards are
    divided by their root mean square. A discount of 1 becomes 0.99, as d3rlpy has no horizon. d3rlpy's defaults are for
    a million steps, so learning rates are 0.001, a target network is replaced 30 times or has τ = 100 / steps, and a
    warm-up takes 40% of the steps.

    Args:
        name: The algorithm.
        steps: The number of gradient steps.
        **config: Further arguments of its d3rlpy configuration, which replace those.

    Examples:
        >>> lb.d3rlpy_learner("CQL", steps=2000, alpha=0.3).keywords
        {'name': 'CQL', 'steps': 2000, 'alpha': 0.3}
    """
    return functools.partial(_learn, name=name, steps=counting_number("steps", steps), **config)


class _Learnt:
    def __init__(self, algorithm: Any, problem: Problem, encoded: Encoding) -> None:
        self.algorithm, self._problem, self._encoded = algorithm, problem, encoded

    def act_batch(self, t: int, states: Column) -> Array:
        actions, space = self.algorithm.predict(self._encoded(states)), self._problem.action_space
        shaped = np.reshape(actions + getattr(space, "start", 0), (len(actions), *(space.shape or ())))
        return np.clip(shaped, space.low, space.high) if isinstance(space, spaces.Box) else shaped

    def __call__(self, t: int, state: Any) -> Any:
        return self.act_batch(t, columns.stack(self._problem.observation_space, [state]))[0]


def _learn(
    data: Transitions,
    problem: Problem,
    *,
    name: str = "",
    steps: int = 0,
    rng: np.random.Generator | None = None,
    **config: Any,
) -> _Learnt:
    problem = checked(data, problem)
    require_usable(problem)
    discrete = isinstance(problem.action_space, spaces.Discrete)
    with quiet_d3rlpy(rng) as d3rlpy:
        algorithms = {key: kind for key, kind in vars(d3rlpy.algos).items() if not re.search(_UNSUITED, key)}
        kind = (discrete and algorithms.get(f"Discrete{name}Config")) or algorithms.get(f"{name}Config")
        if kind is None:
            names = [key.removesuffix("Config") for key in algorithms if key.endswith("Config")]
            raise unknown_name("d3rlpy algorithm", name, names)
        if (kind().create().get_action_type() == d3rlpy.ActionSpace.DISCRETE) != discrete:
            raise NotApplicable(f"d3rlpy's {name} does not take {'discrete' if discrete else 'continuous'} actions.")
        fields = kind.__dataclass_fields__
        require_settings(kind, config)
        encoded = Encoding(data, problem)
        rows = data.replace(
            observations=encoded(data.observations),
            next_observations=encoded(data.next_observations),
            observation_space=None,
            action_space=problem.action_space,
            problem=None,
        )
        defaults = _for_few_steps(fields, steps) | _for_the_data(d3rlpy, fields, rows, problem)
        algorithm = kind(**defaults | config).create()
        quiet = {"logger_adapter": d3rlpy.logging.NoopAdapterFactory(), "show_progress": False}
        # With fewer steps than an epoch has, d3rlpy would train nothing and say nothing.
        ((_, losses),) = algorithm.fit(ld.to_d3rlpy(rows), n_steps=steps, n_steps_per_epoch=steps, **quiet)
    if not np.isfinite(list(losses.values())).all():
        raise LowDataError(f"d3rlpy's {name} diverged, to a loss that is not finite; lower its learning rate.")
    return _Learnt(algorithm, problem, encoded)


vars(_learn)["libraries"] = LIBRARIES


def _for_few_steps(fields: Any, steps: int) -> dict[str, Any]:
    """Those of the settings that the algorithm has."""
    settings = {
        "target_update_interval": max(steps // _TARGET_UPDATES, 1),
        "tau": min(_TARGET_TURNOVERS / steps, 1.0),
        "warmup_steps": int(_WARM_UP * steps),
    }
    rates = {key: LEARNING_RATE for key in fields if key.endswith("learning_rate")}
    return rates | {key: value for key, value in settings.items() if key in fields}


def _for_the_data(d3rlpy: Any, fields: Any, data: Transitions, problem: Problem) -> dict[str, Any]:
    scalers = d3rlpy.preprocessing
    shape = data.observations.shape[1:]
    is_image = len(shape) > 1
    settings: dict[str, Any] = {}
    if is_image and min(shape[1:]) < _SMALLEST_ATARI_SIDE:
        encoder = d3rlpy.models.PixelEncoderFactory(filters=[[16, min(3, *shape[1:]), 1]], feature_size=64)
        settings |= {key: encoder for key in fields if key.endswith("encoder_factory")}
    settings["gamma"] = problem.discount if problem.discount < 1 else _ENDLESS_DISCOUNT
    settings["observation_scaler"] = scalers.PixelObservationScaler() if is_image else None
    settings["reward_scaler"] = scalers.MultiplyRewardScaler(1 / (float(np.sqrt(np.mean(data.rewards**2))) or 1))
    if isinstance(problem.action_space, spaces.Box):
        settings["action_scaler"] = scalers.MinMaxActionScaler(*action_ends(data, problem.action_space))
    return settings


BC, BCQ, CQL, DQN, IQL = map(d3rlpy_learner, ("BC", "BCQ", "CQL", "DQN", "IQL"))
