"""Where a dataset came from, as plain JSON values."""

import json
from typing import Any

import numpy as np

from lowdata_gym.core.wrappers import layers


def plain(value: Any) -> Any:
    """`value` as JSON would give it back. What JSON cannot hold becomes its repr."""
    return json.loads(json.dumps(value, default=_fallback, skipkeys=True))


def provenance(env: Any, **more: Any) -> dict[str, Any]:
    """An environment's id, arguments and wrappers, with `more`."""
    spec = env.unwrapped.spec
    described = {
        "env_id": spec.id if spec else None,
        "env_kwargs": {key: value for key, value in spec.kwargs.items() if key != "system"} if spec else {},
        "wrappers": [type(layer).__name__ for layer in layers(env)][:-1],
    }
    return dict(plain(described | more))


def _fallback(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else repr(value)
