"""The default beside the two quickest boosted peers on tall, noisy tables. python -m benchmarks.tall"""

import time

import numpy as np
import pandas as pd

from benchmarks.contenders import BOOSTED_PEERS, OURS, Settings
from benchmarks.measure import markdown
from benchmarks.tables import Table, synthetic
from cosboost import cosine_score

SHAPES = ((5000, 2), (100_000, 2), (100_000, 20), (400_000, 4))  # rows and targets; the first only compiles
CONTENDERS = ("cosboost", "LightGBM per output", "XGBoost reduced")


def row(n_rows: int, n_targets: int) -> list[str]:
    X, y = synthetic(n_rows, 20, n_targets, seed=1)
    train, valid, (X_test, y_test) = next(Table("", pd.DataFrame(X).add_prefix("x"), y, "standard", False).splits())
    cells = [f"{n_rows:,} × 20 → {n_targets}"]
    for name in CONTENDERS:
        began = time.perf_counter()
        predict = (OURS | BOOSTED_PEERS)[name](train, valid, Settings(seconds=np.inf))
        spent = time.perf_counter() - began
        cells.append(f"{cosine_score(y_test, predict(X_test)):.4f} / {spent:.2g}")
    return cells


if __name__ == "__main__":
    print(markdown(["Test cosine / seconds", *CONTENDERS], [row(*shape) for shape in SHAPES][1:]))
