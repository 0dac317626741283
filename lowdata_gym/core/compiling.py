"""Keeping compiled code on the disk, where there is somewhere to keep it."""

from collections.abc import Callable
from typing import Any


def cached(compiler: Callable[..., Any], *signatures: Any, **options: Any) -> Callable[[Callable[..., Any]], Any]:
    """One of numba's decorators with `cache=True`; or without, on a read-only install with no writable home."""

    def compile_(function: Callable[..., Any]) -> Any:
        try:
            return compiler(*signatures, cache=True, **options)(function)
        except RuntimeError:
            return compiler(*signatures, **options)(function)

    return compile_
