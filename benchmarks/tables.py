"""The tables that the contenders meet, and how they are split."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from cosboost import TargetScaler
from cosboost.metrics.vectors import unit_rows

EXAMPLE = Path(__file__).parents[1] / "data" / "nyc_weather_change.csv"
SMALL, REPEATS = 3000, 5  # Shuffled tables with fewer rows are split this many times.

Part = tuple[pd.DataFrame, np.ndarray]


@dataclass(frozen=True)
class Table:
    name: str
    X: pd.DataFrame
    y: np.ndarray
    scaler: str
    in_time_order: bool

    def splits(self) -> Iterator[tuple[Part, Part, Part]]:
        """64/16/20 into training, validation and test rows. The targets are scaled, and then have length 1."""
        n = len(self.y)
        for seed in range(1 if self.in_time_order or n >= SMALL else REPEATS):
            order = np.arange(n) if self.in_time_order else np.random.default_rng(seed).permutation(n)
            parts = np.split(order, [int(0.64 * n), int(0.8 * n)])
            units = unit_rows(TargetScaler(self.scaler).fit(self.y[parts[0]]).transform(self.y))
            yield tuple((self.X.iloc[rows].copy(), units[rows]) for rows in parts)


def from_folder(folder: Path) -> Iterator[Table]:
    """Each table with several targets that `datasets.json` describes."""
    for entry in json.loads((folder / "datasets.json").read_text()):
        if len(entry["targets"]) > 1:
            frame = pd.read_parquet(folder / f"{entry['name']}.parquet")
            yield _table(entry["name"], frame, entry["targets"], entry["time"], entry["drop"], entry["scaler"])


def built_in() -> Iterator[Table]:
    frame = pd.read_csv(EXAMPLE)
    yield _table(EXAMPLE.stem, frame, list(frame.filter(like="_next6h")), "time_hour", [], "mean_abs")
    for n_rows, n_targets in ((50_000, 2), (20_000, 10), (5000, 100), (3000, 1000)):
        X, y = synthetic(n_rows, 20, n_targets)
        yield Table(f"synthetic_{n_targets}", pd.DataFrame(X).add_prefix("x"), y, "standard", in_time_order=False)


def synthetic(n_rows: int, n_features: int, n_targets: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Targets that mix trends, waves, steps and products of ten features, with as much noise as signal."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n_rows, n_features))
    a, b = X[:, :5], X[:, 5:10]
    causes = np.hstack([a, np.sin(2 * b), (a > 0.5) * (b < 0), np.tanh(a * b[:, ::-1])])
    mixing = rng.standard_normal((20, n_targets)) / np.sqrt(20) / np.repeat([1, 0.7, 0.36, 0.52], 5)[:, None]
    y = causes @ mixing
    for block in np.array_split(y, 20):
        block += rng.standard_normal(block.shape)
    return X, y


def _table(name: str, frame: pd.DataFrame, targets: list[str], time: str | None, drop: list[str], scaler: str) -> Table:
    if time:
        frame = frame.sort_values(time, kind="stable").drop(columns=time)
    X = frame.drop(columns=targets + drop)
    X = X.astype({column: "category" for column in X if not pd.api.types.is_numeric_dtype(X[column])})
    X.columns = [f"x{i}" for i in range(X.shape[1])]  # The peers refuse some names.
    return Table(name, X, frame[targets].to_numpy(float), scaler, in_time_order=bool(time))
