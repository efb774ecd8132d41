"""How long each command keeps a user waiting, on the example and on a large table.

The unit T is the time that Python takes to import pandas, LightGBM and MLflow, so the ratios carry over to other
machines. The commands that users repeat most are timed in turns on the example, and their median is reported.
"""

import argparse
import os
import socket
import subprocess
import sys
import time
import urllib.request
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import pandas as pd
import psutil

from benchmarks.measure import markdown, process
from benchmarks.tables import synthetic
from cosboost.workflow.tracking.store import quieten_mlflow

T = "T: `import pandas, lightgbm, mlflow`"
RUN, TUNE = "`cosboost run`", "`cosboost tune --trials 40`"
PYFUNC, PREDICT = "pyfunc: start, load, read and predict", "`cosboost predict`"
PYFUNC_CALL, PREDICT_CALL = "pyfunc's `predict` call", "`CosineRegressor.predict` call"
FIT = """
import sys, time, yaml
from cosboost.workflow.config import Config, parse
from cosboost.workflow.stages.fit_scaler import fit_scaler
from cosboost.workflow.stages.load import load
from cosboost.workflow.stages.train import train

settings, times = yaml.safe_load(open("params.yaml")), []
for seed in sys.argv[1:]:
    config = parse(Config, settings | {"model": settings["model"] | {"random_state": int(seed)}})
    dataset = load(config.data, config.split)
    scalings = fit_scaler(dataset, config.scaler, config.weights)
    began = time.perf_counter()
    train(dataset, scalings, config.objective, config.model)
    times.append(time.perf_counter() - began)
print(sum(times[1:]))
"""
SERVE = """
import sys, mlflow, pandas
model, rows = mlflow.pyfunc.load_model(sys.argv[1]), pandas.read_parquet("rows.parquet")
model.predict(rows)
"""
CALLS = f"""
from timeit import repeat
from cosboost import CosineRegressor
{SERVE}
for each in (model, CosineRegressor.load("out/model")):
    print(min(repeat(lambda: each.predict(rows), number=1, repeat=3)))
"""


def make_project(folder: Path, n_rows: int | None) -> list[object]:
    """A project of the example, or of a synthetic table. Returns the options that `cosboost init` was given."""
    options: list[object] = []
    if n_rows:
        X, y = synthetic(n_rows, 20, 8, seed=7)
        table = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(y).add_prefix("y")).round(5)
        table["kind"] = pd.qcut(table["x0"], 12, labels=list("abcdefghijkl")).astype(str)
        table.to_csv(folder.with_suffix(".csv"), index=False)
        options = ["--data", folder.with_suffix(".csv"), "--targets", "y*"]
    process("cosboost", "init", folder, *options)
    pd.read_csv(next(folder.glob("data/*.csv"))).to_parquet(folder / "rows.parquet")
    return options


def wall_time(folder: Path, *command: object, **environment: str) -> float:
    return process(*command, cwd=folder, **environment)[0]


def frequent_commands(folder: Path, further_jobs: int) -> Iterator[tuple[str, float]]:
    timed, table = partial(wall_time, folder), next(folder.glob("data/*.csv"))
    yield T, timed(sys.executable, "-c", "import pandas, lightgbm, mlflow")
    yield "`dvc repro -f`, with a result that is logged", timed("dvc", "repro", "-f")
    yield RUN, timed("cosboost", "run", "hydra.run.dir=out")
    yield PREDICT, timed("cosboost", "predict", "out", table, "-o", "predictions.csv")
    short, long = (timed("cosboost", "run", "-m", f"model.random_state=range({n})") for n in (1, 1 + further_jobs))
    fits = float(process(sys.executable, "-c", FIT, *range(1 + further_jobs), cwd=folder)[2])
    yield "`cosboost run -m`, one job", short
    yield "the fit of one job", fits / further_jobs
    yield "each further job, beyond its fit", (long - short - fits) / further_jobs


def other_commands(folder: Path, init_options: list[object]) -> Iterator[tuple[str, float]]:
    timed = partial(wall_time, folder)
    yield "`cosboost --help`", timed("cosboost", "--help")
    yield "`cosboost init`", timed("cosboost", "init", folder.with_name("another"), *init_options)
    yield "`cosboost compare`", timed("cosboost", "compare")
    yield TUNE, timed("cosboost", "tune", "--trials", 40)
    yield "`cosboost export`", timed("cosboost", "export", "out", "-o", "model.onnx")
    yield "`cosboost track`", timed("cosboost", "track", "out", MLFLOW_EXPERIMENT_NAME="for track")
    yield "`dvc repro -f`, with a new result to log", timed("dvc", "repro", "-f", MLFLOW_EXPERIMENT_NAME="for DVC")
    yield "`dvc repro`, with nothing to do", timed("dvc", "repro", MLFLOW_EXPERIMENT_NAME="for DVC")
    yield "`cosboost ui`, until it answers", ui_start_time(folder)

    model = max(folder.glob("mlartifacts/models/*/artifacts"), key=os.path.getmtime)  # the one that DVC just logged
    timed(sys.executable, "-c", SERVE, model)  # The model's own copy of the code compiles its kernels once.
    yield PYFUNC, timed(sys.executable, "-c", SERVE, model)
    calls = process(sys.executable, "-c", CALLS, model, cwd=folder)[2].split()
    yield from zip((PYFUNC_CALL, PREDICT_CALL), map(float, calls), strict=True)


def ui_start_time(folder: Path) -> float:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    began = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(["cosboost", "ui", "--port", str(port)], cwd=folder, **quiet) as ui:
        while ui.poll() is None:
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                spent = time.perf_counter() - began
                for each in (*ui.children(recursive=True), ui):
                    each.kill()
                return spent
            time.sleep(0.05)
    raise RuntimeError("cosboost ui ended before it answered.")


def measure(n_rows: int | None, rounds: int, further_jobs: int) -> dict[str, float]:
    with TemporaryDirectory() as scratch:
        options = make_project(folder := Path(scratch, "project"), n_rows)
        timings = []
        for _ in range(rounds):
            process("dvc", "repro", cwd=folder)  # This fills the caches, and notes that the store holds the result.
            timings.append(dict(frequent_commands(folder, further_jobs)))
        medians = {name: median(timing[name] for timing in timings) for name in timings[0]}
        return medians | dict(other_commands(folder, options))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=300_000, help="of the large table")
    parser.add_argument("--rounds", type=int, default=3, help="on the example")
    arguments = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for name in ("PYTHONDONTWRITEBYTECODE", "MLFLOW_TRACKING_URI"):
        os.environ.pop(name, None)
    quieten_mlflow()
    sizes = [measure(None, arguments.rounds, further_jobs=5), measure(arguments.rows, 1, further_jobs=2)]
    rows = [[name, *(f"{size[name]:.3g} s, {size[name] / size[T]:.2f} T" for size in sizes)] for name in sizes[0]]
    for own, other in ((TUNE, RUN), (PYFUNC, PREDICT), (PYFUNC_CALL, PREDICT_CALL)):
        rows.append([f"{own} ÷ {other}", *(f"{size[own] / size[other]:.2f}" for size in sizes)])
    print(markdown(["Command", "The example", f"{arguments.rows:,} rows"], rows))


if __name__ == "__main__":
    main()
