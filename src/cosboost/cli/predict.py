"""`cosboost predict`."""

from pathlib import Path

from cosboost.model.fitted import FittedModel
from cosboost.workflow.batch_prediction import predict_file
from cosboost.workflow.config import ReadOptions, parse
from cosboost.workflow.runs.folder import RunFolder


def predict(
    model: str,
    table: Path,
    out: Path,
    unit: bool,
    id: str | None,
    overwrite: bool,
    verbatim: bool,
    overrides: list[str],
) -> None:
    loaded = _load(model)
    reading = dict(loaded.notes.get("reading", {}))
    if overrides:
        from cosboost.cli.config import data_settings

        reading |= data_settings(overrides)
    id_column = loaded.notes.get("id") if id is None else id
    options = parse(ReadOptions, reading, "data")
    summary = predict_file(loaded, table, out, options, id_column, unit, overwrite=overwrite, verbatim=verbatim)
    print(*summary, sep="\n")


def _load(model: str) -> FittedModel:
    if model.startswith(("runs:/", "models:/")):
        from cosboost.workflow.tracking.models import download_model

        return download_model(model)
    if not Path(model, "model").is_dir():
        return FittedModel.load(Path(model))
    RunFolder(Path(model)).refuse_mixed()
    return FittedModel.load(Path(model, "model"))
