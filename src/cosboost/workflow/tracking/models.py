"""The model in MLflow's form: the model folder, with `pyfunc` as its loader. Nothing is pickled."""

import shutil
import time
import warnings
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import pandas as pd

from cosboost.model import storage
from cosboost.model.fitted import FittedModel
from cosboost.workflow import project
from cosboost.workflow.data.vectors import target_widths
from cosboost.workflow.tracking import pyfunc, store

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.models import Model, ModelSignature

# What every model needs to predict. MLflow's skinny package loads and serves models, but has no store and no UI.
REQUIREMENTS = ("mlflow-skinny", "joblib", "numba", "numpy", "pandas", "psutil", "threadpoolctl")


def log_model(client: "MlflowClient", run: str, folder: Path, name: str) -> None:
    """Log the model under `name`, with the run's settings and scores.

    `runs:/RUN_ID/model` finds a logged model only if it is named "model", so the run's artifacts get a copy.
    """
    from mlflow.entities import LoggedModelOutput, Metric
    from mlflow.models import Model

    source, now = client.get_run(run), int(time.time() * 1000)
    logged = client.create_logged_model(source.info.experiment_id, name, run, params=source.data.params)
    model_id, is_ready = logged.model_id, False
    try:
        with TemporaryDirectory() as scratch:
            saved = _save(folder, Path(scratch), Model(logged.artifact_location, run, model_id=model_id))
            client.log_model_artifacts(model_id, saved)
            client.log_artifacts(run, saved, "model")
        client.log_outputs(run, [LoggedModelOutput(model_id, 0)])
        scores = {key: value for key, value in source.data.metrics.items() if key != "learning_curve"}
        metrics = [Metric(key, value, now, 0, model_id=model_id) for key, value in scores.items()]
        client.log_batch(run, metrics, synchronous=True)
        is_ready = True
    finally:
        client.finalize_logged_model(model_id, "READY" if is_ready else "FAILED")


def _save(folder: Path, scratch: Path, description: "Model") -> str:
    import mlflow

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example was not provided")  # It would copy users' rows to the store.
        # The source goes along, so that the model is served by the code that trained it, with nothing more to install.
        unneeded = shutil.ignore_patterns("__pycache__", "shipped")
        code = shutil.copytree(project.PACKAGE, scratch / "cosboost", ignore=unneeded)
        data = shutil.copytree(folder, scratch / "model", ignore=lambda _, names: {*names} - {*storage.FILES})
        model = FittedModel.load(data)
        mlflow.pyfunc.save_model(
            saved := str(scratch / "saved"),
            mlflow_model=description,
            loader_module=pyfunc.__name__,
            data_path=str(data),
            code_paths=[str(code)],
            signature=_signature(model),
            metadata={"input_columns": model.encoder.schema.names},
            pip_requirements=[f"{name}=={version(name)}" for name in _requirements(model)],
        )
    return saved


def download_model(uri: str) -> FittedModel:
    """The model behind a `runs:/` or `models:/` URI. Only its folder is read; no code is loaded."""
    with store.connected("Check the model's URI."), TemporaryDirectory() as scratch:
        from mlflow.artifacts import download_artifacts

        return FittedModel.load(Path(download_artifacts(uri, dst_path=scratch), "data", "model"))


def _requirements(model: FittedModel) -> list[str]:
    has_vectors = bool(model.encoder.schema.widths) or any(target_widths(model).values())
    may_be_sparse = bool(model.encoder.schema.widths) or len(model.encoder.sparse) > 0
    return [*REQUIREMENTS, *["pyarrow"] * has_vectors, *["scipy"] * may_be_sparse]


def _signature(model: FittedModel) -> "ModelSignature":
    """The inputs are declared only where they must be: a served CSV is read as numbers unless its column is a string.

    Given a type, MLflow refuses whole numbers for a double or a string, and a gap for a long. Given `AnyType`, it
    copies the cells one by one, which takes many times as long as predicting. The model checks its columns itself.
    """
    from mlflow.models import ModelSignature
    from mlflow.types.schema import AnyType, Array, ColSpec, Schema

    schema = model.encoder.schema
    as_text = {i for i, labels in schema.categories.items() if _lost_as_numbers(labels)}
    inputs = (ColSpec("string" if i in as_text else AnyType(), name) for i, name in enumerate(schema.names or ()))
    outputs = (ColSpec(Array("double") if width else "double", name) for name, width in target_widths(model).items())
    return ModelSignature(Schema([*inputs]) if as_text else None, Schema([*outputs]))


def _lost_as_numbers(labels: list[str]) -> bool:
    """Whether a float cannot tell which label it was, as with 1.1 and 1.10, or with twenty digits."""
    numbers = pd.to_numeric(pd.Series(labels, dtype=object), errors="coerce").dropna().astype(float)
    return bool(numbers.duplicated().any() or (numbers.abs() >= 2**53).any())
