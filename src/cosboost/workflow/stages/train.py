"""The train stage."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cosboost._utils.typing import Index
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.fitted import FittedModel
from cosboost.model.scaling import Scaling
from cosboost.training.settings import TrainingSettings
from cosboost.training.trainer import LabelledData, Trainer, TrainingResult
from cosboost.workflow.config import ModelConfig, ObjectiveConfig
from cosboost.workflow.data.dataset import Dataset
from cosboost.workflow.runs.folder import TrainOutput
from cosboost.workflow.runs.predictions import Predictions
from cosboost.workflow.stages.learnt_from import learnt_from


def train(dataset: Dataset, scalings: list[Scaling], objective: ObjectiveConfig, model: ModelConfig) -> TrainOutput:
    settings = TrainingSettings(dataset.roles.center, objective.name, objective.scheme, **model.parameters)
    models = FoldModels(dataset, scalings, settings)
    valid = models.validation_predictions()
    test = models.test_predictions() if dataset.has_test_rows else valid
    rows = np.arange(len(dataset.table)) if model.refit else dataset.fitting_rows[-1]
    kept = replace(models.kept(rows), notes=_notes(dataset), learnt_from=learnt_from(dataset, rows))
    return TrainOutput(kept, valid, test)


def _notes(dataset: Dataset) -> dict[str, Any]:
    """What predicting needs in order to read and write as this run did."""
    roles = dataset.roles
    notes: dict[str, Any] = {"id": roles.id, "reading": dataset.facts.reading}
    if vectors := {name: roles.vectors[name] for name in roles.used if name in roles.vectors}:
        notes |= {"vectors": vectors, "target_widths": dataset.target_widths}
    return notes


@dataclass
class FoldModels:
    """A model for each fold, trained only when something is asked of it."""

    dataset: Dataset
    scalings: list[Scaling]
    settings: TrainingSettings
    _last: TrainingResult | None = None  # cached_property's lock would deadlock Dask workers that share a process.

    def kept(self, rows: Index) -> FittedModel:
        """The last fold's model, refitted if these rows are more than its own."""
        model = self._final.model
        if len(rows) == len(self.dataset.fitting_rows[-1]):
            return model
        return Trainer(self.settings, model.encoder, model.scaling).refit(self._final, self._data(rows)).model

    def validation_predictions(self) -> Predictions:
        """On the validation rows; under cross-validation, out of fold."""
        *folds, final = self.dataset.folds
        if not folds:
            return self._predictions([(0, self._final.model, final.valid)])
        return self._predictions([(k, self._fit(k).model, fold.test) for k, fold in enumerate(folds)])

    def test_predictions(self) -> Predictions:
        """On the test rows; under cross-validation without a test file, out of fold."""
        if not self.dataset.has_test_rows:
            return self.validation_predictions()
        *folds, final = self.dataset.folds
        return self._predictions([(len(folds), self._final.model, final.test)])

    @property
    def _final(self) -> TrainingResult:
        self._last = self._last or self._fit(len(self.dataset.folds) - 1)
        return self._last

    def _fit(self, k: int) -> TrainingResult:
        dataset, fold, all_rows = self.dataset, self.dataset.folds[k], self.dataset.fitting_rows[k]
        encoder = dataset.encoder or fit_encoder(dataset.X(all_rows), dataset.facts.reading["missing"])
        trainer = Trainer(self.settings, encoder, self.scalings[k], dataset.communicator)
        result = trainer.fit(self._data(fold.train), self._data(fold.valid))
        if len(all_rows) > len(fold.train):  # The last model of a cross-validation learns from every row.
            result = trainer.refit(result, self._data(all_rows))
        return result

    def _data(self, rows: Index) -> LabelledData:
        return LabelledData(
            self.dataset.X(rows), self.dataset.y(rows), self.dataset.weight(rows), self.dataset.groups(rows)
        )

    def _predictions(self, parts: list[tuple[int, FittedModel, Index]]) -> Predictions:
        predicted = [(k, rows, model.predict(self.dataset.X(rows), self.settings.n_jobs)) for k, model, rows in parts]
        return Predictions.of(self.dataset, predicted)


def fit_encoder(
    X: pd.DataFrame,
    missing: list[str | float],
    label_counts: dict[str, Counter[str]] | None = None,
    all_dense: bool = False,
) -> FeatureEncoder:
    """The model keeps the numbers that stand for an empty cell, since served rows pass through no reader."""
    codes = pd.to_numeric(pd.Series(missing, dtype=object), errors="coerce").dropna()
    return FeatureEncoder.fit(X, tuple(map(float, codes)), label_counts, all_dense)
