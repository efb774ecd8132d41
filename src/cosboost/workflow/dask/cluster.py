"""A connection to a Dask cluster, which runs functions on it and notices a lost worker."""

import secrets
import socket
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlparse

from cosboost._utils.communicator import Communicator
from cosboost.errors import InputError
from cosboost.workflow.dask.allreduce import socket_allreduce

TASK_PREFIX = "cosboost-"
Task = Callable[[Communicator, int], Any]  # of the communicator and the worker's number of threads


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("model.dask needs Dask. Install cosboost with its dask extra.") from None
    try:
        client = Client(address, timeout=10, set_as_default=False)
    except (OSError, ValueError):
        raise InputError(f"No Dask scheduler answers at {address}. Start one, or correct model.dask.") from None
    with client:
        if not (threads := client.nthreads()):
            raise InputError(f"The Dask scheduler at {address} has no workers. Start some.")
        yield Cluster(client, threads)


@dataclass(frozen=True)
class Cluster:
    client: Any
    threads: dict[str, int]  # by the worker's address

    def map(self, function: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
        return self._results([self.client.submit(function, item, pure=False) for item in items])

    def run_on_each(self, task: Task) -> list[Any]:
        """Run the task once on every worker, all at the same time and linked by a communicator."""
        hosts = {worker: socket.gethostbyname(urlparse(worker).hostname or "") for worker in self.threads}
        ports = {w: self.client.run(_free_ports, host, workers=[w])[w] for w, host in hosts.items()}
        first, world_size, token = next(iter(hosts)), len(hosts), secrets.token_bytes(32)
        machines = ",".join(f"{host}:{ports[worker][0]}" for worker, host in hosts.items())
        futures = []
        for rank, (worker, threads) in enumerate(self.threads.items()):
            lightgbm = {"tree_learner": "data", "machines": machines, "num_machines": world_size}
            lightgbm |= {"local_listen_port": ports[worker][0], "time_out": 10}
            link = partial(socket_allreduce, rank, world_size, (hosts[first], ports[first][1]), token)
            work = partial(_run_linked, task, link, world_size, lightgbm if world_size > 1 else {}, rank, threads)
            futures.append(
                self.client.submit(work, workers=[worker], key=f"{TASK_PREFIX}{rank}-{secrets.token_hex(8)}")
            )
        return self._results(futures)

    def _results(self, futures: list[Any]) -> list[Any]:
        """Polls, because Dask would wait for a lost worker to return, and LightGBM would wait for its sums."""
        try:
            while not all(future.status == "finished" for future in futures):
                time.sleep(0.05)
                self._raise_if_failed(futures)
        except BaseException:
            self._abort(futures)
            raise
        return self.client.gather(futures)

    def _raise_if_failed(self, futures: list[Any]) -> None:
        failed = any(future.done() and future.status != "finished" for future in futures)
        if failed:
            time.sleep(2)  # One worker's failure breaks the others' connections, so wait for the original error.
        if lost := set(self.threads) - set(self.client.nthreads()):
            raise InputError(f"The Dask worker {min(lost)} was lost, so no model was made. See its log, and run again.")
        if failed:
            errors = [future.exception() for future in futures if future.status == "error"]
            cause = next((error for error in errors if not isinstance(error, ConnectionError)), "it was interrupted")
            if isinstance(cause, InputError):
                raise cause
            raise InputError(f"A Dask worker failed ({cause}), so no model was made. See its log, and run again.")

    def _abort(self, futures: list[Any]) -> None:
        """Only a restart frees a worker that is waiting inside LightGBM."""
        busy = [worker for worker, keys in self.client.processing().items() if TASK_PREFIX in str(keys)]
        self.client.cancel(futures)
        with suppress(Exception):
            self.client.restart_workers(busy, timeout=20)


def _run_linked(task: Task, link: Any, world_size: int, lightgbm: dict[str, Any], rank: int, threads: int) -> Any:
    with link() as allreduce:
        return task(Communicator(allreduce, world_size, rank, lightgbm), threads)


def _free_ports(host: str) -> list[int]:
    """One for LightGBM and one for `socket_allreduce`."""
    with socket.socket() as first, socket.socket() as second:
        for unused in (first, second):
            unused.bind((host, 0))
        return [first.getsockname()[1], second.getsockname()[1]]
