"""Numba's cache of machine code, read without starting the compiler."""

from typing import Any

from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class KernelCache(FunctionCache):
    """Before it reads its cache, Numba imports every implementation that it can compile, which takes 0.2 s.

    Compiled code needs only Numba's memory allocator. On a miss, the compiler imports the rest itself.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        return self._load_overload(sig, target_context)
