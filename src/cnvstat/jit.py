"""Decorators that compile inner loops with numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Loops are serial and release the GIL, so `parallel_map` can run them concurrently. Unlike
# numba's parallel loops, their sums do not depend on the thread count. Inf and NaN are preserved.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"contract", "reassoc", "nsz"}}


def jit(function: Function) -> Function:
    """Compile `function` on first use, and cache the machine code if a directory is writable."""
    try:
        return cast(Function, numba.njit(cache=True, **_OPTIONS)(function))
    except RuntimeError:
        return cast(Function, numba.njit(**_OPTIONS)(function))


def jit_inline(function: Function) -> Function:
    """Inline `function` into its compiled callers, which must be in the same module."""
    return cast(Function, numba.njit(inline="always", **_OPTIONS)(function))
