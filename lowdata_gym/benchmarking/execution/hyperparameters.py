"""An algorithm's settings, as a benchmark's folder keeps them for its readers."""

import contextlib
import dataclasses
import functools
import inspect
import re
from collections.abc import Mapping
from types import FunctionType
from typing import Any

import numpy as np

from lowdata_gym.benchmarking.execution.fingerprint import is_ours, unwrapped
from lowdata_gym.core.signatures import signature_of

_LONGEST_SETTING = 200
_SECRET = re.compile(r"key|token|secret|passw|credential|auth", re.IGNORECASE)


def hyperparameters(algorithm: Any) -> dict[str, Any]:
    """An algorithm's defaults and bound keywords, its attributes, and the numbers that its own code names."""
    found = {name: p.default for name, p in signature_of(algorithm).parameters.items() if p.default is not p.empty}
    found.pop("rng", None)
    inner = unwrapped(algorithm)
    if isinstance(inner, FunctionType) and not is_ours(inner):
        with contextlib.suppress(ValueError):  # a name that it encloses has no value yet
            named = inspect.getclosurevars(inner)
            found |= _numbers({**named.globals, **named.nonlocals}) or {}
    elif not inspect.isroutine(inner) and not inspect.isclass(inner):
        found |= {name: value for name, value in getattr(inner, "__dict__", {}).items() if not name.startswith("_")}
    if isinstance(algorithm, functools.partial):
        found |= algorithm.keywords
    return dict(_as_json(found))


def _numbers(value: Any) -> Any:
    """Only the numbers in a value, or None. A global's text could be a password or a private path."""
    if dataclasses.is_dataclass(type(value)):
        value = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    if isinstance(value, Mapping) and len(value) <= _LONGEST_SETTING:
        return {key: found for key, member in value.items() if (found := _numbers(member)) is not None} or None
    members = value if isinstance(value, list | tuple) else [value]
    is_short = 0 < len(members) <= _LONGEST_SETTING
    return value if is_short and all(isinstance(each, int | float | np.number) for each in members) else None


def _as_json(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if value is None or isinstance(value, bool | int) or (isinstance(value, float) and np.isfinite(value)):
        return value
    if isinstance(value, Mapping) or (isinstance(value, list | tuple) and len(value) <= _LONGEST_SETTING):
        if not isinstance(value, Mapping):
            return list(map(_as_json, value))
        shown = (key for key, member in value.items() if _numbers(member) is member or not _SECRET.search(str(key)))
        return {str(key): _as_json(value[key]) for key in shown}
    return (value if isinstance(value, str) else repr(value).partition(" at 0x")[0])[:_LONGEST_SETTING]
