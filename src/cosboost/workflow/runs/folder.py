"""The files of one run.

`metrics.json` is written last and removed first, so it marks a run that finished. DVC restores each stage's outputs
separately, so `details.json` also holds the digests of the files that it describes.
"""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from cosboost._utils.files import atomic_write
from cosboost.errors import InputError
from cosboost.workflow.project import file_hash
from cosboost.workflow.runs.manifest import Manifest, stays_inside

if TYPE_CHECKING:  # DVC's configure and track stages use this module, and must start without NumPy.
    from cosboost.model.fitted import FittedModel
    from cosboost.model.scaling import Scaling
    from cosboost.workflow.runs.predictions import Predictions

UNFINISHED = ".unfinished"
SPAN = ".span.json"
Span = tuple[float, float]  # when a run started and ended, in seconds since the epoch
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
MODEL_FILES = ("model/model.json", "model/scaler.json", "model/arrays.npz")
# What a run holds in its subfolders when neither a manifest nor details.json lists it, as in release 0.1.0.
_CHARTS = "angles baselines by_group by_length by_time importances learning_curve shares target_skill"
_PLOTS = (*(f"plots/{name}.svg" for name in _CHARTS.split()), "plots/learning_curve.csv", "plots/targets.csv")
_CONFIG_STAMP = "# The settings of the run whose details.json has the SHA-256 "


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

    @property
    def learnt_from(self) -> str:
        """A sentence on which rows the model learnt from. Release 0.1.0 wrote none."""
        return self.read("details.json").get("learnt_from") or ""

    def locked(self) -> AbstractContextManager[object]:
        """Keeps other processes from changing the run. It can be nested."""
        from filelock import FileLock  # It imports asyncio, which `cosboost predict` starts without.

        if self.path.is_dir() and not os.access(self.path, os.W_OK):
            return nullcontext()
        self.path.mkdir(parents=True, exist_ok=True)
        return FileLock(self.path.resolve() / ".cosboost.lock", is_singleton=True)

    def holds(self, name: str, *keys: str) -> bool:
        """Whether `name` is a JSON object with these keys, which tells cosboost's file from another of that name."""
        try:
            content = json.loads((self / name).read_bytes())
        except (OSError, ValueError):
            return False
        return isinstance(content, dict) and content.keys() >= set(keys)

    def files(self) -> list[str]:
        """The files that the run here wrote, going by its details.json."""
        if not self.holds("details.json", "data_hash", "basis", "references"):
            return []
        listed = self.read("details.json").get("files") or [*MODEL_FILES, *_PLOTS, *self._parts()]
        return sorted(name for name in {*RESULTS, *listed} if stays_inside(name) and (self / name).is_file())

    def refuse_mixed(self) -> None:
        """Stop if the folder looks finished, but its files are from different runs."""
        if self.is_complete and self.files() and (odd := next(self._files_of_other_runs(), None)):
            raise InputError(
                f"{self.path} mixes two runs: {odd} does not belong to its scores. "
                "Run the experiment again; under DVC, with dvc repro."
            )

    def _files_of_other_runs(self) -> Iterator[str]:
        digests = self.read("details.json").get("files", {})
        if not digests and (self / "model/scaler.json").is_file():
            digests = {"scaler.json": file_hash(self / "model/scaler.json")}
        for name, digest in digests.items():
            if not name.startswith("plots/") and (self / name).is_file() and file_hash(self / name) != digest:
                yield name
        config = (self / "config.yaml").read_text("utf-8") if (self / "config.yaml").is_file() else ""
        if config.startswith(_CONFIG_STAMP) and not config.startswith(self._config_stamp()):
            yield "config.yaml"

    def _parts(self) -> list[str]:
        """The files of a Dask run's predictions, one from each worker."""
        found = (self.path.glob(f"{name}.parquet/part-[0-9]*.parquet") for name in ("predictions", "validation"))
        return [part.relative_to(self.path).as_posix() for parts in found for part in parts]

    @property
    def span(self) -> Span | None:
        """DVC's stages record none, as their outputs must be the same each time."""
        return tuple(self.read(SPAN)) if (self / SPAN).is_file() else None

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
        manifest, new = Manifest(self.path, "run"), RunFolder(self / UNFINISHED)
        with self.locked():
            self._refuse_others(manifest)
            shutil.rmtree(new.path, ignore_errors=True)
            yield new
            manifest.replace(new.path, manifest.own_files(self.files()), marker="metrics.json")
            shutil.rmtree(new.path)

    def _refuse_others(self, manifest: Manifest) -> None:
        """Stop before the training, for whatever can be known by then to stand in the way."""
        own = manifest.own_files(self.files())
        shared = ("model", "plots") if own else ()  # A run's subfolders may also hold files of the user's.
        manifest.refuse_others([name for name in (*RESULTS, *MODEL_FILES) if name not in shared], own)
        unfinished = (self / UNFINISHED).glob("[!.]*")
        manifest.refuse_others([f"{UNFINISHED}/{path.name}" for path in unfinished if path.name not in RESULTS], own)

    def save_scores(self, metrics: dict[str, float], details: dict[str, Any], plots: list[str]) -> None:
        """Finish the run."""
        inputs = ["scaler.json", "fold_scalers.json", "predictions.parquet", "validation.parquet", *MODEL_FILES]
        names = sorted([*inputs, *self._parts(), *(f"plots/{name}" for name in plots)])
        digests = {name: file_hash(self / name) for name in names if (self / name).is_file()}
        self.write("details.json", details | {"files": digests})
        self.write("metrics.json", metrics)

    def save_config(self, text: str) -> None:
        """Under DVC the config is a later stage's output than the scores, so it names the scores that it is for."""
        self.write("config.yaml", self._config_stamp() + text)

    def _config_stamp(self) -> str:
        return f"{_CONFIG_STAMP}{file_hash(self / 'details.json')}\n"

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
