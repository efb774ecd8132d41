"""cosboost on a field table's rows, which it gets as they are."""

from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.field_rows import Rows
from cosboost import CosineRegressor

PRESETS = {"cosboost": "default", "cosboost best": "best"}


def fit(train: Rows, valid: Rows, threads: int, preset: str = "default") -> CosineRegressor:
    model = CosineRegressor(center=train.center, preset=preset, n_jobs=threads, verbose=0)
    if train.groups is None:
        return model.fit(train.X, train.y, eval_set=(valid.X, valid.y))
    return model.fit(train.X, train.y[:, 0], groups=train.groups, eval_set=(valid.X, valid.y[:, 0], valid.groups))


def saved_megabytes(model: CosineRegressor) -> float:
    with TemporaryDirectory() as folder:
        model.save(Path(folder) / "model")
        return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file()) / 1e6
