"""How the kernels are compiled."""

from collections.abc import Callable
from typing import Any, cast

import numba

from lowdata_gym.core.compiling import cached


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile on first use, keep the result on disk, and release the interpreter while running."""
    return cast(Function, cached(numba.njit, nogil=True, error_model="numpy")(function))


def inlined[Function: Callable[..., Any]](function: Function) -> Function:
    """A small part of a kernel, compiled into it."""
    return cast(Function, numba.njit(forceinline=True, error_model="numpy")(function))
