"""The files of one run. `metrics.json` is written last and removed first, so it marks a run that is whole."""

import json
import os
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cosboost.errors import InputError
from cosboost.folders import written_aside

if TYPE_CHECKING:
    from cosboost.scalers import TargetScaler
    from cosboost.workflow.fitting import Fitted
    from cosboost.workflow.predictions import Predictions

RESULTS = (
    "config.yaml",
    "scaler.json",
    "fold_scalers.json",
    "model",
    "predictions.parquet",
    "validation.parquet",
    "plots",
    "report.html",
    "details.json",
    "metrics.json",
)


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    @property
    def is_complete(self) -> bool:
        return (self / "metrics.json").is_file()

    def reopen(self) -> None:
        """Call before changing any file."""
        (self / "metrics.json").unlink(missing_ok=True)

    def read(self, name: str) -> Any:
        if not (self / name).is_file():
            raise InputError(f"{self.path} is not a finished run: it has no {name}. Run the experiment again.")
        return json.loads((self / name).read_bytes())

    def write(self, name: str, content: Any) -> None:
        """Text as it is, anything else as JSON."""
        text = content if isinstance(content, str) else json.dumps(content, indent=1, allow_nan=False) + "\n"
        with written_aside(self / name) as aside:
            aside.write_bytes(text.encode())

    def take_over(self, finished: "RunFolder") -> None:
        """Move a finished run's files here, in place of an earlier run's. Other files stay as they are."""
        self.reopen()
        for name in RESULTS:
            if os.path.lexists(finished / name):
                with written_aside(self / name) as aside:
                    (finished / name).rename(aside)
        shutil.rmtree(finished.path)

    def save_scalers(self, scalers: list["TargetScaler"]) -> None:
        from cosboost.persistence import save_scaler

        self.write("fold_scalers.json", [scaler.to_dict() for scaler in scalers[:-1]])
        save_scaler(scalers[-1], self / "scaler.json")

    def scalers(self) -> list["TargetScaler"]:
        from cosboost.persistence import load_scaler
        from cosboost.scalers import TargetScaler

        return [*map(TargetScaler.from_dict, self.read("fold_scalers.json")), load_scaler(self / "scaler.json")]

    def save_fitted(self, fitted: "Fitted") -> None:
        fitted.model.save(self / "model")
        for name, predictions in (("validation.parquet", fitted.valid), ("predictions.parquet", fitted.test)):
            with written_aside(self / name) as aside:
                predictions.save(aside)

    def fitted(self) -> "Fitted":
        from cosboost.estimator import CosineRegressor
        from cosboost.workflow.fitting import Fitted

        return Fitted(CosineRegressor.load(self / "model"), self.predictions("validation"), self.predictions())

    def predictions(self, name: str = "predictions") -> "Predictions":
        from cosboost.workflow.predictions import Predictions

        return Predictions.load(self / f"{name}.parquet")
