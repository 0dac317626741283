"""The exception for bad input, and the refusals that every part shares."""

import difflib
import functools
import importlib
from collections.abc import Callable, Iterable
from numbers import Integral
from typing import Any

from lowdata_gym.core.signatures import signature_of


class LowDataError(ValueError):
    """Bad input. The message names the cause and the fix."""


class NotApplicable(LowDataError):
    """An algorithm is not for this kind of problem. In a benchmark, that is neither a failure nor a score."""


def counting_number(name: str, value: object, most: int | None = None) -> int:
    """`value` as an int, if it is a whole number from 1 to `most`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < 1:
        raise LowDataError(f"{name} must be a whole number of at least 1, not {value!r}.")
    if most is not None and int(value) > most:
        raise LowDataError(f"{name} is {int(value):,}, and the limit is {most:,}.")
    return int(value)


def unknown_name(kind: str, name: str, known: Iterable[str]) -> LowDataError:
    """The error for a name that is not among `known`, with the nearest ones that are."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(name, names):
        return LowDataError(f"There is no {kind} {name!r}; did you mean {' or '.join(nearest)}?")
    return LowDataError(f"There is no {kind} {name!r}; choose from {', '.join(names)}.")


def naming_typos[**Arguments, Result](
    **advice: str,
) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Make a function of many keywords refuse an unknown one with the nearest, or with the advice for that name."""

    def decorate(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @functools.wraps(function)
        def checked(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
            known = signature_of(function).parameters if keywords else {}
            for name in keywords.keys() - known:
                if name in advice:
                    raise LowDataError(f"{function.__name__} has no {name}=. {advice[name]}")
                raise unknown_name(f"{function.__name__} argument", name, known)
            return function(*arguments, **keywords)

        return checked

    return decorate


def optional_package(module: str, extra: str | None = None) -> Any:
    """A module that one of our extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise LowDataError(
            f"This needs {module} ({error}); install lowdata-gym with its [{extra or module}] extra."
        ) from error
