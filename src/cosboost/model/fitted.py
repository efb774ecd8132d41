"""A fitted model: everything that predicting needs, and what is known of its training."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from cosboost._utils.threads import thread_count, thread_map
from cosboost._utils.typing import Matrix, Vector
from cosboost.errors import InputError
from cosboost.metrics.vectors import unit_rows
from cosboost.model import storage
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.migrations import migrated
from cosboost.model.predictor import Predictor
from cosboost.model.scaling import Scaling
from cosboost.model.schema import row_slice

MIN_ROWS_FOR_THREADS = 2048
BLOCK_CELLS = 2**22  # of features and predictions that one thread holds at a time
_CHOICES = "choices."  # begins the names of their arrays


class Choices(NamedTuple):
    """What the validation rows chose. Only `refit` reads them."""

    values: dict[str, Any]  # for JSON
    arrays: dict[str, Any]


@dataclass(frozen=True)
class FittedModel:
    """X -> `encoder` -> `predictor` -> the inverse of `scaling` -> predictions in the targets' units."""

    encoder: FeatureEncoder
    predictor: Predictor
    scaling: Scaling
    flat: bool  # The targets came as one dimension, and so do the predictions.
    requested_params: dict[str, Any]  # the estimator's parameters as given, with None for an automatic one
    params: dict[str, Any]  # those that training used
    best_iteration: int
    learning_curve: list[tuple[int, float]]  # (round, validation cosine)
    importances: Vector  # for each input column
    choices: Choices | None  # Format 1 had none.
    notes: dict[str, Any] = field(default_factory=dict)  # the pipeline's id column and reading settings
    learnt_from: str | None = None  # the pipeline's sentence on which rows of its table those were

    def predict(self, X: Any, n_jobs: int | None = None) -> Matrix:
        """In the targets' own units, always (n_samples, n_outputs)."""
        return self._predict(X, lambda z: self.scaling.inverse_transform(z, out=z), n_jobs)

    def predict_scaled(self, X: Any, n_jobs: int | None = None) -> Matrix:
        return self._predict(X, np.asarray, n_jobs)

    def predict_direction(self, X: Any, n_jobs: int | None = None) -> Matrix:
        """Unit rows in the scaled space."""
        if self.scaling.n_outputs == 1:
            raise InputError("A single target has no direction per row. Use predict.")
        return self._predict(X, unit_rows, n_jobs)

    def _predict(self, X: Any, finish: Callable[[Matrix], Matrix], n_jobs: int | None) -> Matrix:
        """`finish` of the scaled predictions, a block of rows at a time."""
        table = self.encoder.schema.sliceable(self.encoder.schema.align(X))
        result = np.empty((table.shape[0], self.scaling.n_outputs))
        threads = 1 if len(result) < MIN_ROWS_FOR_THREADS else thread_count(n_jobs)
        height = min(
            -(-len(result) // threads), max(256, BLOCK_CELLS // (self.encoder.row_cells(table) + result.shape[1]))
        )

        def fill(first: int) -> None:
            rows = slice(first, first + height)
            self.predictor.write_scaled(self.encoder.encode(row_slice(table, rows)), result[rows])
            result[rows] = finish(result[rows])

        thread_map(fill, range(0, len(result), height), threads)
        return result

    def save(self, folder: Path) -> None:
        features, encoder_arrays = self.encoder.to_saved()
        predictor, predictor_arrays = self.predictor.to_saved()
        facts = {
            "flat_": self.flat,
            "best_iteration_": self.best_iteration,
            "learning_curve_": self.learning_curve,
            "learnt_from_": self.learnt_from,
            "notes_": self.notes,
            "params_": self.params,
        }
        description = {"parameters": self.requested_params, "features": features, **predictor, "facts": facts}
        arrays = encoder_arrays | predictor_arrays | {"importances": self.importances}
        if self.choices:
            description["choices"] = self.choices.values
            arrays |= {_CHOICES + name: array for name, array in self.choices.arrays.items()}
        storage.write_folder(folder, storage.Contents(description, self.scaling.to_dict(), arrays))

    @classmethod
    def load(cls, folder: Path) -> Self:
        contents = storage.read_folder(folder)
        with storage.refusing_damage(folder):
            description, scaler, arrays = migrated(contents)
            encoder, scaling = FeatureEncoder.from_saved(description["features"], arrays), Scaling.from_dict(scaler)
            predictor, facts = Predictor.from_saved(description, arrays), description["facts"]
            sizes = len(encoder.dense), len(encoder.sparse_scale), scaling.n_outputs
            if not (encoder.is_valid() and predictor.is_valid(*sizes)):
                raise ValueError("its arrays do not fit together")
            chosen = {name.removeprefix(_CHOICES): arrays[name] for name in arrays if name.startswith(_CHOICES)}
            return cls(
                encoder,
                predictor,
                scaling,
                flat=facts["flat_"],
                requested_params=description["parameters"],
                params=facts["params_"],
                best_iteration=facts["best_iteration_"],
                learning_curve=[(rounds, score) for rounds, score in facts["learning_curve_"]],
                importances=arrays["importances"],
                choices=Choices(description["choices"], chosen) if "choices" in description else None,
                notes=facts["notes_"],
                learnt_from=facts.get("learnt_from_"),
            )
