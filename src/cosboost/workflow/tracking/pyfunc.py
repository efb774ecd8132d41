"""The loader of a logged model. It runs in the user's process, so it imports nothing else of this package.

Every logged model names this module and its `_load_pyfunc`, so neither may move.
"""

from pathlib import Path
from typing import Any

import pandas as pd

from cosboost.model.fitted import FittedModel
from cosboost.workflow.data.vectors import regrouped, target_widths


class _PyfuncModel:
    def __init__(self, model: FittedModel) -> None:
        self.model = model

    def predict(self, table: pd.DataFrame, params: Any = None) -> pd.DataFrame:
        return regrouped(self.model.predict(table), target_widths(self.model), table.index)


def _load_pyfunc(path: str) -> _PyfuncModel:
    return _PyfuncModel(FittedModel.load(Path(path)))
