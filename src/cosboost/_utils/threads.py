"""How work is shared among the cores."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Self

from joblib import cpu_count
from threadpoolctl import ThreadpoolController


class Workers:
    """The calling thread and `threads - 1` others, for many short maps.

    They sleep while they wait, and the caller takes whatever no other has begun. So on a busy machine they are about as
    fast as one thread, where OpenMP's, which spin, are many times slower.
    """

    def __init__(self, threads: int) -> None:
        self._pool, self._threads = ThreadPoolExecutor(max(threads - 1, 1)), threads

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._pool.shutdown()

    def map[Item, Result](self, work: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        waiting, results = deque(enumerate(items)), {}

        def take_items() -> None:
            while True:
                try:
                    i, item = waiting.popleft()
                except IndexError:
                    return
                try:
                    results[i] = work(item)
                except BaseException:
                    waiting.clear()
                    raise

        others = [self._pool.submit(take_items) for _ in range(min(self._threads, len(waiting)) - 1)]
        take_items()
        for other in others:
            if not other.cancel():
                other.result()
        return [results[i] for i in range(len(results))]


def thread_map[Item, Result](work: Callable[[Item], Result], items: Iterable[Item], threads: int) -> list[Result]:
    if threads <= 1:
        return [work(item) for item in items]
    with Workers(threads) as workers:
        return workers.map(work, items)


def thread_count(n_jobs: int | None) -> int:
    """By default every core, within a container's quota and what joblib or Slurm give each of their jobs."""
    if n_jobs is not None and n_jobs > 0:
        return n_jobs
    limits = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "SLURM_CPUS_PER_TASK"))
    return min([_cpu_count(), *(int(limit) for limit in limits if limit.isdigit() and int(limit))])


def openmp_thread_count(threads: int) -> int:
    """One in a forked process: GNU OpenMP would wait there for ever for its parent's threads."""
    return threads if os.getpid() == _IMPORTED_IN else 1


class _BlasLimit:
    """The limit holds for the whole process, so the first thread to need it sets it and the last one lifts it."""

    def __init__(self) -> None:
        self._lock, self._holders, self._restore = threading.Lock(), 0, ExitStack()

    @contextmanager
    def __call__(self) -> Iterator[None]:
        with self._lock:
            if not self._holders:
                self._restore.enter_context(_thread_pools().limit(limits=1, user_api="blas"))
            self._holders += 1
        try:
            yield
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    self._restore.close()


# BLAS threads compete with LightGBM's for the cores, and make rounding depend on their number.
single_threaded_blas = _BlasLimit()
_IMPORTED_IN = os.getpid()
_cpu_count = cache(cpu_count)
_thread_pools = cache(ThreadpoolController)
