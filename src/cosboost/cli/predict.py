"""`cosboost predict`."""

from pathlib import Path

from cosboost.model.fitted import FittedModel
from cosboost.workflow.batch_prediction import predict_file
from cosboost.workflow.config import ReadOptions, parse


def predict(model: str, table: Path, out: Path, unit: bool, id: str | None, overrides: list[str]) -> None:
    loaded = _load(model)
    reading = dict(loaded.notes.get("reading", {}))
    if overrides:
        from cosboost.cli.config import data_settings

        reading |= data_settings(overrides)
    id_column = loaded.notes.get("id") if id is None else id
    rows = predict_file(loaded, table, out, parse(ReadOptions, reading, "data"), id_column, unit)
    print(f"Wrote {rows:,} rows to {out}.")


def _load(model: str) -> FittedModel:
    if model.startswith(("runs:/", "models:/")):
        from cosboost.workflow.tracking.pyfunc import download_model

        return download_model(model)
    return FittedModel.load(Path(model, "model") if Path(model, "model").is_dir() else Path(model))
