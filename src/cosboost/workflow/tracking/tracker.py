"""Logging from a child process, which imports MLflow and opens the store while the command trains.

A thread would gain nothing, since importing holds the interpreter's lock. The child never outlives the command.
"""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor, wait
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import Any

from cosboost.errors import InputError
from cosboost.workflow.tracking import store


class Tracker:
    """Runs functions that use MLflow, in the order given: in `child`, or without one in this process."""

    def __init__(self, child: ProcessPoolExecutor | None = None) -> None:
        self._child = child

    def call[Result](self, function: Callable[..., Result], *arguments: Any) -> Result:
        """The function's result. The first Ctrl-C lets the child finish, so that no run is left half logged."""
        if self._child is None:
            return function(*arguments)
        with _explained():
            future = self._child.submit(function, *arguments)
            try:
                return future.result()
            finally:
                wait([future])

    def send(self, function: Callable[..., None], *arguments: Any) -> None:
        """Go on without waiting. The function must report its own errors, and the next `call` waits for it."""
        if self._child is None:
            function(*arguments)
        else:
            with suppress(BrokenExecutor):  # The next `call` says so.
                self._child.submit(function, *arguments)


@contextmanager
def start_tracker() -> Iterator[Tracker]:
    """Enter this before importing NumPy, whose threads make a fork unsafe, and before taking any file lock."""
    if sys.platform != "linux" or "numpy" in sys.modules:
        yield Tracker()
        return
    reading, writing = os.pipe()
    child = ProcessPoolExecutor(1, multiprocessing.get_context("fork"), _follow_parent, (reading, writing))
    try:
        child.submit(_warm_up)
        yield Tracker(child)
    finally:
        os.close(writing)  # This ends the child at once, so a command that fails early does not wait for MLflow.
        os.close(reading)
        child.shutdown()


def _follow_parent(reading: int, writing: int) -> None:
    """Exit when the parent closes the pipe or is killed, and leave Ctrl-C to the parent."""

    def exit_at_end_of_pipe() -> None:
        os.read(reading, 1)
        os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    os.close(writing)
    threading.Thread(target=exit_at_end_of_pipe, daemon=True).start()


def _warm_up() -> None:
    """It may be ended at any point, so it creates no store. An error here shows again when a run is logged."""
    store.quieten_mlflow()
    for module in ("mlflow.pyfunc", "cosboost.workflow.tracking.models"):
        import_module(module)
    if not store.server_uri():
        import_module("mlflow.store.tracking.sqlalchemy_store")
        if store.database().exists():
            with store.connected():
                pass


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except BrokenExecutor:
        raise InputError(
            "The process that logs to MLflow was killed, perhaps for lack of memory. "
            "Finished runs are safe; log each with: cosboost track RUN_DIR"
        ) from None
