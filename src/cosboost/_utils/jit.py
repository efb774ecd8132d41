"""Compiling inner loops with Numba, which is imported only when one is first called."""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, update_wrapper
from typing import Any


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use. Sums may be reordered for speed; NaN and infinity keep their meaning."""
    return _Kernel(function, fastmath={"reassoc", "contract"})


def exact_kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use, with every operation in the order written, so that a row's result ignores its batch."""
    return _Kernel(function, fastmath=False)


class _Kernel:
    def __init__(self, function: Callable[..., Any], fastmath: set[str] | bool) -> None:
        update_wrapper(self, function)
        self._function, self._fastmath = function, fastmath

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self._dispatcher(*arguments, **keywords)

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this when one kernel calls another."""
        return self._dispatcher._numba_type_

    @cached_property
    def _dispatcher(self) -> Any:
        import numba

        from cosboost._utils.kernel_cache import KernelCache

        options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
        dispatcher: Any = numba.njit(fastmath=self._fastmath, **options)(self._function)
        with suppress(RuntimeError):  # Neither the package nor the home folder can be written.
            dispatcher._cache = KernelCache(self._function)
        return dispatcher
