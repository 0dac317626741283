"""What an algorithm is, by its arguments."""

import inspect
import re
from collections.abc import Callable
from typing import Any

from lowdata_gym.core.signatures import signature_of

SIGNATURES = {
    "estimator": "(data, problem, policy, rng)",
    "learner": "(data, problem, rng)",
    "selector": "(data, problem, policies, rng)",
    "sampler": "(data, problem, rng)",
    "strategy": "(arms, rng)",
}
_ALWAYS_GIVEN = ("data", "problem", "policy", "policies")


def roles_of(algorithm: Callable[..., Any]) -> tuple[str, ...]:
    """What an algorithm can be, the likeliest first: by its attribute `role`, or by the arguments that it needs."""
    if hasattr(algorithm, "role"):
        return (algorithm.role,)
    parameters = signature_of(algorithm).parameters
    if "arms" in parameters:
        return ("strategy",)
    kinds = {p.kind for p in parameters.values()}
    if inspect.Parameter.VAR_POSITIONAL in kinds:
        return tuple(SIGNATURES)
    named = [p for p in parameters.values() if p.name != "rng" and p.kind is not p.VAR_KEYWORD]
    needed = [p.name for p in named if p.default is p.empty or p.name in _ALWAYS_GIVEN]
    if len(needed) == 3:
        if re.search("policies|candidates|list", needed[2]):
            return ("selector",)
        return ("selector", "estimator") if needed[2].endswith("s") else ("estimator",)
    if len(needed) == 2:
        return ("learner", "sampler")
    return ("strategy",) if not needed and inspect.Parameter.VAR_KEYWORD in kinds else ()


def fits(roles: tuple[str, ...], wanted: str) -> bool:
    """Whether an algorithm with these roles serves a task. Any estimator can select."""
    return wanted in roles or (wanted == "selector" and "estimator" in roles)


def as_function(algorithm: Callable[..., Any]) -> Callable[..., Any]:
    """An algorithm as it is called. A class that needs no arguments, and whose objects do the work, is made."""
    is_maker = inspect.isclass(algorithm) and "__call__" in dir(algorithm)
    if not is_maker or {"arms", *_ALWAYS_GIVEN} & signature_of(algorithm).parameters.keys():
        return algorithm
    try:
        signature_of(algorithm).bind()
    except TypeError:
        return algorithm
    return algorithm()  # type: ignore[no-any-return]
