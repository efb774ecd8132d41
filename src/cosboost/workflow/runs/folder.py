"""The files of one run. `metrics.json` is written last and removed first, so it marks a run that is whole."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from filelock import FileLock

from cosboost._utils.files import atomic_write
from cosboost.errors import InputError

if TYPE_CHECKING:  # DVC's configure and track stages use this module, and must start without NumPy.
    from cosboost.model.fitted import FittedModel
    from cosboost.model.scaling import Scaling
    from cosboost.workflow.runs.predictions import Predictions

UNFINISHED = ".unfinished"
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


class TrainOutput(NamedTuple):
    model: "FittedModel"
    valid: "Predictions"  # on validation rows; under cross-validation, out of fold
    test: "Predictions"  # on test rows; under cross-validation without a test file, out of fold again

    @property
    def prediction_files(self) -> dict[str, "Predictions"]:
        return {"validation.parquet": self.valid, "predictions.parquet": self.test}


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def __truediv__(self, name: str) -> Path:
        return self.path / name

    @property
    def is_complete(self) -> bool:
        return (self / "metrics.json").is_file()

    def reopen(self) -> None:
        """Mark the run as no longer whole, before any of its files changes."""
        (self / "metrics.json").unlink(missing_ok=True)

    def read(self, name: str) -> Any:
        if not (self / name).is_file():
            raise InputError(f"{self.path} is not a finished run: it has no {name}. Run the experiment again.")
        return json.loads((self / name).read_bytes())

    def write(self, name: str, content: Any) -> None:
        """Text as it is, anything else as JSON."""
        text = content if isinstance(content, str) else json.dumps(content, indent=1, allow_nan=False) + "\n"
        with atomic_write(self / name) as draft:
            draft.write_bytes(text.encode())

    @contextmanager
    def replacing(self) -> Iterator["RunFolder"]:
        """A folder to build a run in. If the block succeeds, its files replace those of the earlier run here.

        So an earlier result stays whole until this one is, and a model that was trained outlives any later failure.
        """
        is_run = any((self / name).exists() for name in ("details.json", UNFINISHED))
        if not is_run and (taken := [name for name in RESULTS if (self / name).exists()]):
            raise InputError(f"{self / taken[0]} exists and is not from a run. Choose another folder for this one.")
        new = RunFolder(self / UNFINISHED)
        self.path.mkdir(parents=True, exist_ok=True)
        with FileLock(self / ".lock"):
            shutil.rmtree(new.path, ignore_errors=True)
            yield new
            self.reopen()
            for name in RESULTS:
                if os.path.lexists(new / name):
                    with atomic_write(self / name) as draft:
                        (new / name).rename(draft)
            shutil.rmtree(new.path)

    def save_scalings(self, scalings: list["Scaling"]) -> None:
        self.reopen()
        self.write("fold_scalers.json", [scaling.to_dict() for scaling in scalings[:-1]])
        scalings[-1].save(self / "scaler.json")

    def scalings(self) -> list["Scaling"]:
        from cosboost.model.scaling import Scaling

        return [*map(Scaling.from_dict, self.read("fold_scalers.json")), Scaling.load(self / "scaler.json")]

    def save_trained(self, trained: TrainOutput) -> None:
        self.reopen()
        trained.model.save(self / "model")
        for name, predictions in trained.prediction_files.items():
            with atomic_write(self / name) as draft:
                predictions.save(draft)

    def trained(self) -> TrainOutput:
        from cosboost.model.fitted import FittedModel

        return TrainOutput(FittedModel.load(self / "model"), self.predictions("validation"), self.predictions())

    def predictions(self, name: str = "predictions") -> "Predictions":
        from cosboost.workflow.runs.predictions import Predictions

        return Predictions.load(self / f"{name}.parquet")
