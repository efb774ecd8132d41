"""The loader of a logged model. It runs in the user's process, so it imports only what prediction needs.

Every logged model names this module and its `_load_pyfunc`, so neither may move.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_list_like

from cosboost.model.fitted import FittedModel
from cosboost.workflow.data.vectors import regrouped, target_widths


class _PyfuncModel:
    def __init__(self, model: FittedModel) -> None:
        self.model = model

    def predict(self, rows: Any, params: Any = None) -> pd.DataFrame:
        schema = self.model.encoder.schema
        table = _as_frame(rows, {name for i, name in enumerate(schema.names or ()) if i in schema.widths})
        return regrouped(self.model.predict(table), target_widths(self.model), table.index)


def _as_frame(rows: Any, vectors: set[str]) -> pd.DataFrame:
    """Besides frames, MLflow passes on a list of records, a dict of columns, or a dict that is one record."""
    if isinstance(rows, dict):
        values = _unwrapped(rows)
        are_columns = all(_is_column(value, name in vectors) for name, value in values.items())
        return pd.DataFrame(values if are_columns else [values])
    if isinstance(rows, list):
        return pd.DataFrame(map(_unwrapped, rows))
    return pd.DataFrame(rows)


def _is_column(value: Any, of_vectors: bool) -> bool:
    if isinstance(value, dict) or not is_list_like(value):  # A dict is a sparse vector.
        return False
    return not of_vectors or any(map(is_list_like, value))


def _unwrapped(value: Any) -> Any:
    """MLflow's server makes an array of each JSON value, even of a single label, and nests such arrays."""
    if isinstance(value, dict):
        return {name: _unwrapped(inner) for name, inner in value.items()}
    if not isinstance(value, np.ndarray):
        return value
    if value.ndim != 1:
        return value.tolist()
    return [*map(_unwrapped, value)] if value.dtype == object else value


def _load_pyfunc(path: str) -> _PyfuncModel:
    return _PyfuncModel(FittedModel.load(Path(path)))
