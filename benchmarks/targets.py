"""Single features beside what people would use instead. python -m benchmarks.targets [--only NAME ...]"""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from sklearn.metrics.pairwise import paired_cosine_distances
from sklearn.preprocessing import StandardScaler

from benchmarks import tables
from benchmarks.measure import markdown, process, seconds
from cosboost import CosineObjective, CosineRegressor, TargetScaler, cosine_score, finite_difference

Results = Iterator[tuple[str, str, str]]  # what, cosboost's figure, and what it stands against
FIT = """
import sys, time
from benchmarks.tables import synthetic
from cosboost import CosineRegressor
X, y = synthetic(*map(int, sys.argv[1:]))
for _ in range(2 if len(y) < 10_000 else 1):
    began = time.perf_counter()
    CosineRegressor("standard").fit(X, y).predict(X[:10])
    print(time.perf_counter() - began)
"""


def versus(what: str, ours: float, other: str, theirs: float) -> tuple[str, str, str]:
    return what, f"{ours:.3g} s", f"{other}: {theirs:.3g} s, {theirs / ours:,.2f} times as long"


def numerics(_: Path) -> Results:
    true, pred = np.random.default_rng(0).normal(size=(2, 1_000_000, 12))
    ours, theirs = (seconds(partial(score, true, pred), 7) for score in (cosine_score, paired_cosine_distances))
    yield versus("`cosine_score`, 1,000,000 × 12", ours, "`paired_cosine_distances`", theirs)
    ours, theirs = (
        seconds(partial(scaler.fit_transform, true), 7) for scaler in (TargetScaler("standard"), StandardScaler())
    )
    yield versus('`TargetScaler("standard")`, the same table', ours, "`StandardScaler`", theirs)


def objectives(_: Path) -> Results:
    X, y = tables.synthetic(300_000, 20, 1)
    data = lightgbm.Dataset(X, y[:, 0], params={"verbosity": -1}).construct()
    trainings = [
        partial(lightgbm.train, {"objective": o, "verbosity": -1}, data, 100) for o in (CosineObjective(), "l2")
    ]
    ours, theirs = np.min([[seconds(training, 1) for training in trainings] for _ in range(5)], axis=0)
    yield versus("`CosineObjective`, 100 rounds on 300,000 × 20", ours, "built-in squared error", theirs)
    t, p = y[:32_000, 0] / np.linalg.norm(y[:32_000]), X[:32_000, 0].copy()
    loop = seconds(lambda: finite_difference(lambda p: 1 - p @ t / np.sqrt(p @ p), p), 1)
    yield versus(
        "Finite differences of 32,000 rows",
        seconds(partial(CosineObjective("central"), t, p), 20),
        "element by element",
        loop,
    )


def one_row(_: Path) -> Results:
    X, y = tables.synthetic(20_000, 20, 8)
    for kind, features in (("an array", X), ("a DataFrame", pd.DataFrame(X).add_prefix("x"))):
        models = CosineRegressor().fit(features, y), lightgbm.LGBMRegressor(verbosity=-1).fit(features, y[:, 0])
        ours, theirs = (seconds(partial(model.predict, features[:1]), 500) for model in models)
        yield versus(f"Predicting one row of {kind}, 8 targets", ours, "`LGBMRegressor`, one target", theirs)


def growth(_: Path) -> Results:
    def per_round(n_rows: int) -> float:
        X, y = tables.synthetic(n_rows * 5 // 4, 20, 8)
        fits = [CosineRegressor(n_estimators=n, early_stopping_rounds=0).fit for n in (100, 300)]
        few, many = (
            seconds(partial(fit, X[:n_rows], y[:n_rows], eval_set=(X[n_rows:], y[n_rows:])), 2) for fit in fits
        )
        return (many - few) / 200

    times = {n_rows: per_round(n_rows) for n_rows in (10_000, 100_000, 1_000_000)}
    for n_rows in (10_000, 100_000):
        yield versus(f"A round on {n_rows:,} rows", times[n_rows], f"{10 * n_rows:,} rows", times[10 * n_rows])
    _, peak, printed = process(sys.executable, "-c", FIT, 1_000_000, 50, 100)
    size = 1_000_000 * 150 * 8 / 2**20
    yield (
        "Fitting 1,000,000 × 50 → 100",
        f"{float(printed):.0f} s, peak {peak:,.0f} MB",
        f"the input: {size:,.0f} MB; the peak is {peak / size:.2f} times that",
    )


def busy_machine(_: Path) -> Results:
    spin = [sys.executable, "-c", "while True: pass"]
    for n_rows in (5000, 100_000):
        X, y = tables.synthetic(n_rows, 30, 8)
        CosineRegressor().fit(X[:2000], y[:2000])
        others = [subprocess.Popen(spin) for _ in range(os.cpu_count())]
        try:
            ours, theirs = (seconds(partial(CosineRegressor(n_jobs=n).fit, X, y), 2) for n in (None, 1))
        finally:
            for other in others:
                other.kill()
        yield versus(f"Fitting {n_rows:,} rows while other processes take every core", ours, "`n_jobs=1`", theirs)


def compiling(scratch: Path) -> Results:
    for which in ("the first process", "later processes"):
        first, second = map(
            float, process(sys.executable, "-c", FIT, 2000, 20, 8, NUMBA_CACHE_DIR=str(scratch))[2].split()
        )
        yield f"Compiling in {which}", f"{first - second:.2f} s", ""


def files(scratch: Path) -> Results:
    from cosboost.workflow.data.tables import read_table

    X, y = tables.synthetic(500_000, 20, 3)
    frame = pd.DataFrame(X).add_prefix("x").round(7).assign(kind=np.where(y[:, 0] > 0, "high", "low"))
    CosineRegressor().fit(frame, y).save(scratch / "model")
    peaks, table = [], pa.Table.from_pandas(frame)
    for copies in (1, 3, 10):
        pyarrow.csv.write_csv(pa.concat_tables([table] * copies), scratch / "big.csv")
        spent, peak, _ = process("cosboost", "predict", "model", "big.csv", "-o", "out.parquet", cwd=scratch)
        peaks.append(f"{peak:.0f} MB")
    yield (
        "`cosboost predict` on 5,000,000 rows",
        f"{spent:.0f} s, peak {peaks[2]}",
        f"500,000 rows: {peaks[0]}; 1,500,000: {peaks[1]}",
    )
    for holding, columns in (("numbers and a quoted label", table), ("numbers", table.drop_columns("kind"))):
        pyarrow.csv.write_csv(pa.concat_tables([columns] * 10), path := scratch / "big.csv")
        readings = [partial(read, path) for read in (read_table, pd.read_csv)]
        ours, theirs = np.min([[seconds(reading, 1) for reading in readings] for _ in range(4)], axis=0)
        yield versus(f"Reading {path.stat().st_size / 1e9:.2f} GB of CSV: {holding}", ours, "`pandas.read_csv`", theirs)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    parts = {part.__name__: part for part in (numerics, objectives, one_row, growth, busy_machine, compiling, files)}
    rows = []
    for name in arguments.only or parts:
        with TemporaryDirectory() as scratch:
            rows += parts[name](Path(scratch))
    print(markdown(["What", "cosboost", "Beside"], rows))


if __name__ == "__main__":
    main()
