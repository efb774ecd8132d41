"""Time and peak memory of the library's features at one and ten times the size, as CSV."""

import tracemalloc
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np
import pandas as pd

from benchmarks.measure import seconds
from benchmarks.tables import synthetic
from cosboost import CosineRegressor, TargetScaler, constant_baseline, cosine_score, pairwise_baseline
from cosboost.metrics.intervals import BlockScores, assign_blocks
from cosboost.metrics.vectors import VectorLayout
from cosboost.scalers.fitting import Method
from cosboost.training.objectives import ObjectiveName
from cosboost.workflow.data.tables import read_table

SIZES = (30_000, 300_000)
N_FEATURES, N_TARGETS = 20, 8


def write_table(n_rows: int, folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    X, y = synthetic(n_rows, N_FEATURES, N_TARGETS, seed=7)
    X, y = pd.DataFrame(X).add_prefix("x").round(5), pd.DataFrame(y).add_prefix("y").round(5)
    X["kind"] = pd.qcut(X["x0"], 12, labels=list("abcdefghijkl")).astype(str)
    X.join(y).to_csv(folder / "table.csv", index=False)
    X.join(y).to_parquet(folder / "table.parquet")
    return X, y


def in_python(X: pd.DataFrame, y: pd.DataFrame, folder: Path) -> Iterator[tuple[str, Callable[[], object]]]:
    true, groups, half = y.to_numpy().copy(), np.arange(len(y)) % (len(y) // 100), len(y) // 2
    pred, column = true + 1, true[:, 0].copy()
    for method in get_args(Method):
        yield f"scaler `{method}`", partial(TargetScaler(method).fit_transform, true)
    yield "scaler, calibrated", partial(TargetScaler(calibrate=True).fit_transform, true)
    for center, form in ((False, "cosine"), (True, "centred cosine")):
        yield f"{form} of rows", partial(cosine_score, true, pred, center=center)
        yield f"{form} of a column", partial(cosine_score, column, column + 1, center=center)
        yield f"{form} of groups", partial(cosine_score, column, column + 1, groups=groups, center=center)
    yield "pairwise baseline", partial(pairwise_baseline, true)
    yield "constant baseline", partial(constant_baseline, true[:half], true[half:])
    yield (
        "interval",
        lambda: BlockScores.of(
            VectorLayout.of(true.shape), true, pred, assign_blocks(np.arange(len(y)), False)
        ).interval(),
    )
    fixed = partial(CosineRegressor, n_estimators=60, early_stopping_rounds=0)
    parts = {"X": X[:half], "y": y[:half], "eval_set": (X[half:], y[half:])}
    for objective in get_args(ObjectiveName):
        yield f"60 rounds, `{objective}`", partial(fixed(objective=objective).fit, **parts)
    yield "60 rounds, own loss", partial(fixed(objective=lambda t, p: np.abs(t - p).sum(axis=1)).fit, **parts)
    yield "60 rounds, `per_output`", partial(fixed(trees="per_output").fit, **parts)
    model = fixed().fit(**parts)
    yield "predict", partial(model.predict, X)
    yield "save", partial(model.save, folder / "model")
    yield "load", partial(CosineRegressor.load, folder / "model")
    for suffix in ("csv", "parquet"):
        yield f"read {suffix}", partial(read_table, folder / f"table.{suffix}")


def allocated(work: Callable[[], object]) -> float:
    """Peak MB that Python and NumPy allocate. LightGBM's and Arrow's own memory is not counted."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 2**20


def main() -> None:
    rows = []
    for n_rows in SIZES:
        with TemporaryDirectory() as scratch:
            for name, work in in_python(*write_table(n_rows, Path(scratch)), Path(scratch)):
                peak = allocated(work)
                rows.append({"feature": name, "rows": n_rows, "seconds": seconds(work, 2), "peak_mb": round(peak)})
    print(pd.DataFrame(rows).to_csv(index=False, float_format="%.2g"), end="")


if __name__ == "__main__":
    main()
