"""`cosboost predict`."""

from pathlib import Path

from cosboost.estimator import CosineRegressor
from cosboost.workflow.predicting import predict_file
from cosboost.workflow.settings import parse
from cosboost.workflow.tables import ReadOptions


def predict(model: str, table: Path, out: Path, unit: bool, id: str | None, overrides: list[str]) -> None:
    loaded = _load(model)
    reading = dict(loaded.notes_.get("reading", {}))
    if overrides:
        from cosboost.cli.config import data_settings

        reading |= data_settings(overrides)
    id_column = loaded.notes_.get("id") if id is None else id
    rows = predict_file(loaded, table, out, parse(ReadOptions, reading, "data"), id_column, unit)
    print(f"Wrote {rows:,} rows to {out}.")


def _load(model: str) -> CosineRegressor:
    if model.startswith(("runs:/", "models:/")):
        from cosboost.workflow.tracking.pyfunc import download_model

        return download_model(model)
    return CosineRegressor.load(Path(model, "model") if Path(model, "model").is_dir() else model)
