"""Small seeded data, and ways to look at a run from outside."""

import json
import os
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import contextmanager, suppress
from importlib import import_module
from pathlib import Path
from signal import SIGKILL
from urllib.parse import quote

import numpy as np
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
REFERENCE = json.loads((ROOT / "tests" / "reference_values.json").read_text())
TARGETS = ["a", "b", "c"]
TABLE = ["data=table", "data.path=table.csv", "data.targets=[a,b,c]", "data.id=id"]


def make_table(n=600, seed=0):
    rng = np.random.default_rng(seed)
    x, colour = rng.normal(size=(n, 3)), rng.choice(["red", "green", "blue"], n)
    signal = np.column_stack([x[:, 0] + (colour == "red"), 2.0 * (x[:, 1] > 0) - 1, x[:, 0] * x[:, 2]])
    y = (signal + 0.3 * rng.normal(size=(n, 3))) * [1, 10, 0.1]
    table = pd.DataFrame(np.hstack([x, y]).round(4), columns=["x0", "x1", "x2", *TARGETS])
    table.loc[rng.random(n) < 0.05, "x2"] = np.nan
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(n) // 10, "D")
    return table.assign(id=[f"{i:04}" for i in range(n)], colour=colour, day=day, site=rng.integers(20, size=n))


def make_xy(n=600, seed=0):
    table = make_table(n, seed)
    return table[["x0", "x1", "x2", "colour"]], table[TARGETS]


def config(*overrides):
    from cosboost.cli.config import composed, plain

    return plain(composed(list(overrides)))


def metrics(folder):
    return json.loads(Path(folder, "metrics.json").read_text())


def shell(*command, cwd=None, check=True, **environment):
    # A command run in this process leaves MLflow's own variables behind.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("MLFLOW_")}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=inherited | environment, capture_output=True, text=True)
    assert not (check and done.returncode), done.stdout + done.stderr
    return done


def client(folder="."):
    from mlflow import MlflowClient

    return MlflowClient(f"sqlite:///{quote(str(Path(folder, 'mlflow.db').absolute()))}")


def logged_runs(folder="."):
    store = client(folder)
    return store.search_runs([experiment.experiment_id for experiment in store.search_experiments()])


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


def answers(url):
    with suppress(OSError), urllib.request.urlopen(url, timeout=5) as response:
        return response.status == 200
    time.sleep(0.2)
    return False


@contextmanager
def started(*command, ready=None, **options):
    """A process, with all its children, that ends with the block."""
    process = subprocess.Popen(list(map(str, command)), start_new_session=True, **options)
    try:
        if ready:
            wait_for(lambda: process.poll() is not None or answers(ready))
            assert process.poll() is None
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, SIGKILL)
        process.wait()


def import_unless_python_is_too_new(name):
    """For a library that has no build for Python 3.15 yet. Under earlier versions it must be there."""
    return pytest.importorskip(name) if sys.version_info >= (3, 15) else import_module(name)
