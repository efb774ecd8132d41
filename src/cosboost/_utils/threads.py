"""How work is shared among the cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import Any, TypeVar

from joblib import cpu_count
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def thread_map(work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    """`map`, on several threads when there is more than one item to give them."""
    items = list(items)
    if min(threads, len(items)) <= 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, items))


def thread_count(n_jobs: int | None) -> int:
    return n_jobs if n_jobs is not None and n_jobs > 0 else usable_cores()


@cache
def usable_cores() -> int:
    """Within any container's quota, and within the OMP_NUM_THREADS that joblib and Slurm give each of their jobs."""
    allowed = os.environ.get("OMP_NUM_THREADS", "")
    return min(cpu_count(), int(allowed)) if allowed.isdigit() and int(allowed) else cpu_count()


def single_threaded_blas() -> AbstractContextManager[Any]:
    """BLAS threads compete with LightGBM's for the cores, and make rounding depend on their number."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()
