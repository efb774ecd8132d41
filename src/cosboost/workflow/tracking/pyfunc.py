"""The model in MLflow's form: the model folder, with this module as its loader. Nothing is pickled.

Every logged model names this module and its `_load_pyfunc`, so neither may move.
"""

import shutil
import warnings
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import pandas as pd
from mlflow.models import ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema

from cosboost.model.fitted import FittedModel
from cosboost.workflow import project
from cosboost.workflow.tracking import store

NEEDED = ("lightgbm", "mlflow", "numba", "numpy", "pandas", "psutil", "scikit-learn", "scipy", "tqdm", "filelock")


def log_model(run: str, folder: Path) -> None:
    model = FittedModel.load(folder)
    # Given types, MLflow would refuse whole numbers for a double, or a gap for a long. The model checks instead.
    inputs = Schema([ColSpec(AnyType(), name) for name in model.encoder.names or ()])
    signature = ModelSignature(inputs, Schema([ColSpec("double", name) for name in model.scaling.names or ()]))
    with TemporaryDirectory() as scratch, mlflow.start_run(run), warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*input example was not provided")  # It would copy users' rows to the store.
        # The source goes along, so that the model is served by the code that trained it, with nothing more to install.
        unneeded = shutil.ignore_patterns("__pycache__", "shipped")
        code = shutil.copytree(project.PACKAGE, Path(scratch, "cosboost"), ignore=unneeded)
        mlflow.pyfunc.log_model(
            name="model",
            loader_module=__name__,
            data_path=str(folder),
            code_paths=[str(code)],
            signature=signature,
            pip_requirements=[f"{name}=={version(name)}" for name in NEEDED],
        )


def download_model(uri: str) -> FittedModel:
    """The model behind a `runs:/` or `models:/` URI. Only its folder is read; no code is loaded."""
    with store.connected("Check the model's URI."), TemporaryDirectory() as scratch:
        return FittedModel.load(Path(mlflow.artifacts.download_artifacts(uri, dst_path=scratch), "data", "model"))


class _PyfuncModel:
    def __init__(self, model: FittedModel) -> None:
        self.model = model

    def predict(self, table: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return pd.DataFrame(self.model.predict(table), table.index, self.model.scaling.names)


def _load_pyfunc(path: str) -> _PyfuncModel:
    return _PyfuncModel(FittedModel.load(Path(path)))
