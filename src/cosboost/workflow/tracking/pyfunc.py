"""The model in MLflow's form: the model folder, with this module as its loader. Nothing is pickled."""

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

from cosboost.estimator import CosineRegressor
from cosboost.workflow import project
from cosboost.workflow.tracking import store

NEEDED = ("lightgbm", "mlflow", "numba", "numpy", "pandas", "psutil", "scikit-learn", "scipy", "tqdm", "filelock")


def log_model(run: str, folder: Path) -> None:
    model = CosineRegressor.load(folder)
    # Given types, MLflow would refuse whole numbers for a double, or a gap for a long. The model checks instead.
    inputs = Schema([ColSpec(AnyType(), name) for name in model.schema_.names or ()])
    signature = ModelSignature(inputs, Schema([ColSpec("double", name) for name in model.scaler_.names or ()]))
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


def download_model(uri: str) -> CosineRegressor:
    """The model behind a `runs:/` or `models:/` URI. Only its folder is read; no code is loaded."""
    with store.connected("Check the model's URI."), TemporaryDirectory() as scratch:
        return CosineRegressor.load(Path(mlflow.artifacts.download_artifacts(uri, dst_path=scratch), "data", "model"))


class _Served:
    def __init__(self, model: CosineRegressor) -> None:
        self.model = model

    def predict(self, table: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return pd.DataFrame(self.model.predict(table), table.index, self.model.scaler_.names)


def _load_pyfunc(path: str) -> _Served:
    return _Served(CosineRegressor.load(path))
