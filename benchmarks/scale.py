"""cosboost beside ridge on very many sparse features, and on very many targets. python -m benchmarks.scale"""

import argparse
import json
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy import sparse
from threadpoolctl import threadpool_limits

from benchmarks.field_rows import Rows
from benchmarks.field_tables import word_counts
from benchmarks.measure import markdown, process

CONTENDERS = ("cosboost", "ridge")
RANK, ROW_LENGTH = 64, 30
BLOCK_CELLS = 1_000_000
MAX_SECONDS = 300
Draw = Callable[[int], Rows]


def many_features(n_features: int, n_targets: int) -> Draw:
    rng = np.random.default_rng(0)
    effects = rng.standard_normal((n_features, RANK), np.float32) / ROW_LENGTH**0.5
    return _drawer(lambda n_rows: word_counts(rng, n_rows, n_features, ROW_LENGTH), effects, n_targets, rng)


def many_targets(n_features: int, n_targets: int) -> Draw:
    rng = np.random.default_rng(0)
    effects = rng.standard_normal((n_features, RANK), np.float32) / n_features**0.5
    return _drawer(lambda n_rows: rng.standard_normal((n_rows, n_features), np.float32), effects, n_targets, rng)


JOBS = {"sparse": (many_features, 100_000, 200_000, 384), "wide": (many_targets, 10_000, 2000, 20_000)}


def _drawer(features: Callable, effects: np.ndarray, n_targets: int, rng: np.random.Generator) -> Draw:
    """Targets of low rank with as much noise as signal, made in blocks so that making them does not set the peak."""
    mixing = rng.standard_normal((RANK, n_targets), np.float32) / RANK**0.5

    def draw(n_rows: int) -> Rows:
        X, y, step = features(n_rows), np.empty((n_rows, n_targets), np.float32), BLOCK_CELLS // n_targets
        for start in range(0, n_rows, step):
            signal = X[start : start + step] @ effects @ mixing
            y[start : start + step] = signal + rng.standard_normal(signal.shape, np.float32)
        return Rows(X, y)

    return draw


def shape_of(job: str, size: float) -> list[int]:
    return [round(size * side) for side in JOBS[job][1:]]


def megabytes(rows: Rows) -> float:
    features = (rows.X.data, rows.X.indices, rows.X.indptr) if sparse.issparse(rows.X) else (rows.X,)
    return sum(array.nbytes for array in (*features, rows.y)) / 1e6


def stop(*_: object) -> None:
    raise TimeoutError


def run(job: str, contender: str, size: float, threads: int) -> dict:
    """One fit, with a tenth as many validation rows and test rows. The result is empty if the time ran out.

    A process imports only its own contender.
    """
    if contender == "cosboost":
        from benchmarks.field_cosboost import fit, saved_megabytes
    else:
        from benchmarks.field_peers import ridge as fit
    threadpool_limits(threads)
    n_rows, *widths = shape_of(job, size)
    draw = JOBS[job][0](*widths)
    train, valid, test = draw(n_rows), draw(n_rows // 10), draw(n_rows // 10)
    del draw  # It holds the true coefficients, which are no part of the job.
    began = time.perf_counter()
    signal.signal(signal.SIGALRM, stop)
    signal.alarm(MAX_SECONDS)
    try:
        model = fit(train, valid, threads)
    except TimeoutError:
        return {}
    signal.alarm(0)
    result = {"seconds": time.perf_counter() - began, "input": megabytes(train) + megabytes(valid)}
    del train, valid  # Scoring must not set the peak either.
    if contender == "cosboost":
        return result | {"cosine": test.score(model.predict(test.X)), "saved": saved_megabytes(model)}
    return result | {"cosine": test.score(model(test.X))}


def in_own_process(job: str, contender: str, size: float, threads: int) -> list[str]:
    code = f"import json, benchmarks.scale as s; print(json.dumps(s.run{job, contender, size, threads}))"
    _, peak, output = process(sys.executable, "-c", code)
    result, peak = json.loads(output.splitlines()[-1]), peak * 2**20 / 1e6
    row = ["{:,} × {:,} → {:,}".format(*shape_of(job, size)), contender]
    if not result:
        return [*row, f"over {MAX_SECONDS}; stopped", *[""] * 5]
    row += [f"{result['seconds']:.1f}", f"{result['cosine']:.4f}", f"{peak:,.0f}", f"{result['input']:,.0f}"]
    if "saved" not in result:
        return [*row, "", ""]
    return [*row, f"{result['saved']:,.1f}", f"{peak / (result['input'] + result['saved']):.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=float, default=1.0, help="multiplies the numbers of rows, features and targets")
    parser.add_argument("--only", nargs="+", choices=CONTENDERS, default=CONTENDERS)
    parser.add_argument("--jobs", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--out", type=Path, default=Path("outputs/benchmarks"))
    arguments = parser.parse_args()
    rows = []
    for job in arguments.jobs:
        if "cosboost" in arguments.only:  # Numba compiles on first use, and keeps the result on disk.
            in_own_process(job, "cosboost", min(arguments.size, 0.1), arguments.threads)
        for contender in arguments.only:
            rows.append(in_own_process(job, contender, arguments.size, arguments.threads))
            print(*rows[-1], sep="; ", flush=True)
    header = ["Rows × features → targets", "Contender", "Seconds", "Test cosine", "Peak MB", "Input MB", "Saved MB"]
    arguments.out.mkdir(parents=True, exist_ok=True)
    (arguments.out / "scale.md").write_text(text := markdown([*header, "Peak over input and saved"], rows))
    print(f"\n{text}")


if __name__ == "__main__":
    main()
