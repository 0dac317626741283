"""Actions as agents send them, checked and clipped as environments do."""

from typing import Any

import numpy as np
from gymnasium import spaces

from lowdata_gym.core.columns import Array, Space
from lowdata_gym.core.errors import LowDataError


def as_actions(space: Space | None, actions: Any, batch: tuple[int, ...] = ()) -> Any:
    """One action, or a `batch` of them: int64 for a Discrete space, float64 within bounds for a Box.

    Actions of other spaces are returned as they came.
    """
    if isinstance(space, spaces.Discrete):
        if not batch and isinstance(actions, (int, np.integer)) and 0 <= int(actions) - int(space.start) < int(space.n):
            return np.int64(actions)
        return _choices(space, _shaped(actions, batch, ()))
    if isinstance(space, spaces.Box):
        array = _shaped(actions, batch, space.shape).astype(np.float64, copy=False)
        clipped = array.clip(space.low, space.high) if batch else np.minimum(np.maximum(array, space.low), space.high)
        if (total := np.vdot(clipped, clipped)) != total:
            raise LowDataError(f"An action is NaN: {np.array2string(array, threshold=10)}.")
        return clipped
    return actions


def _shaped(actions: Any, batch: tuple[int, ...], shape: tuple[int, ...]) -> Array:
    try:
        array = np.asarray(actions)
    except ValueError:
        raise LowDataError(f"Actions differ in shape; each must have shape {shape}.") from None
    if array.dtype.kind not in "biuf":
        raise LowDataError(f"An action must be made of numbers, not {array.flat[0]!r}.")
    wanted = batch + shape
    if array.shape != wanted:
        if [size for size in array.shape if size != 1] != [size for size in wanted if size != 1]:
            what = f"{batch[0]} actions" if batch else "An action"
            raise LowDataError(f"{what} must have shape {wanted}, not {array.shape}.")
        return array.reshape(wanted)
    return array


def _choices(space: spaces.Discrete[Any], array: Array) -> Any:
    first, last = int(space.start), int(space.start + space.n - 1)
    whole = array.dtype.kind != "f" or bool((array == np.floor(array)).all())
    if not whole or (array.size and (array.min() < first or array.max() > last)):
        wrong = array[~np.isin(array, np.arange(first, last + 1))].flat[0]
        shown = "NaN" if wrong != wrong else wrong
        raise LowDataError(f"Action {shown} is outside {space}; use a whole number from {first} to {last}.")
    return array.astype(np.int64, copy=False)[()]


def as_sent(space: Space | None, actions: Any) -> Any:
    """Checked actions in the dtype that their space declares, as an environment expects them."""
    return np.asarray(actions, space.dtype) if isinstance(space, spaces.Box) else actions
