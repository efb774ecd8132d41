"""Compiling inner loops with Numba."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use. Sums may be reordered for speed; NaN and infinity keep their meaning."""
    return _compile(function, fastmath={"reassoc", "contract"})


def exact_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, with every operation in the order written, so that a row's result ignores its batch."""
    return _compile(function, fastmath=False)


def _compile(function: Callable[..., Any], fastmath: set[str] | bool) -> Callable[..., Any]:
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath, "no_cfunc_wrapper": True}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # Neither the package nor the home folder can be written.
        return numba.njit(**options)(function)
