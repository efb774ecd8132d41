"""`cosboost predict`."""

from pathlib import Path

from cosboost.model.fitted import FittedModel
from cosboost.workflow.batch_prediction import predict_file
from cosboost.workflow.data.tables import Table
from cosboost.workflow.read_options import Dialect, ReadOptions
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
    loaded = load_model(model)
    reading = dict(loaded.notes.get("reading", {}))
    trained = Dialect(**reading.pop("dialect", {}))
    options = ReadOptions(**reading)
    if overrides:  # Hydra and pydantic are slow to import.
        from cosboost.cli.config import data_settings
        from cosboost.workflow.config import ReadConfig, parse

        options = parse(ReadConfig, reading | data_settings(overrides), "data")
    id_column = loaded.notes.get("id") if id is None else id
    file = Table(table, options, trained)
    summary = predict_file(loaded, file, out, id_column, unit, overwrite=overwrite, verbatim=verbatim)
    print(*summary, sep="\n")


def load_model(model: str) -> FittedModel:
    if model.startswith(("runs:/", "models:/")):
        from cosboost.workflow.tracking.models import download_model

        return download_model(model)
    if not Path(model, "model").is_dir():
        return FittedModel.load(Path(model))
    RunFolder(Path(model)).refuse_mixed()
    return FittedModel.load(Path(model, "model"))
