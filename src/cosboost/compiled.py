"""How inner loops are compiled, and how they share the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

import numba
from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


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


def in_threads(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """`map`, on several threads when there is more than one item to give them."""
    items = list(items)
    if min(threads, len(items)) <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


@cache
def usable_cores() -> int:
    """Within any container's quota, and within the OMP_NUM_THREADS that joblib and Slurm give each of their jobs."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(allowed)) if allowed.isdigit() and int(allowed) else cpu_count()


def serial_blas() -> AbstractContextManager[Any]:
    """BLAS threads fight LightGBM's for the cores, and make rounding depend on their number."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
