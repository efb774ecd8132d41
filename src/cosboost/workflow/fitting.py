"""The fit_scaler and train stages."""

from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from sklearn.frozen import FrozenEstimator

from cosboost.estimator import CosineRegressor
from cosboost.features import Schema
from cosboost.peers import Peers
from cosboost.scalers import TargetScaler
from cosboost.workflow.dataset import Dataset
from cosboost.workflow.predictions import Predictions
from cosboost.workflow.settings import Model, Objective, Scaler, Weights
from cosboost.workflow.splits import Fold
from cosboost.workflow.tables import find_column


@dataclass(frozen=True)
class Fitted:
    model: CosineRegressor
    valid: Predictions  # on validation rows; under cross-validation, out of fold
    test: Predictions  # on test rows; under cross-validation without a test file, out of fold again


def fit_scaler(dataset: Dataset, scaler: Scaler, weights: Weights) -> list[TargetScaler]:
    """One scaler for each fold, fitted on that fold's training rows alone."""
    return [
        unfitted_scaler(scaler, weights, dataset.roles.targets).fit_part(
            dataset.y(rows), dataset.weight(rows), dataset.peers.total
        )
        for rows in dataset.learning_rows
    ]


def unfitted_scaler(scaler: Scaler, weights: Weights, targets: list[str]) -> TargetScaler:
    values = weights.values
    if isinstance(values, dict):
        values = {find_column(name, targets, setting="weights", noun="target"): w for name, w in values.items()}
    return TargetScaler(scaler.method, values, scaler.calibrate)


def train(dataset: Dataset, scalers: list[TargetScaler], objective: Objective, model: Model) -> Fitted:
    parameters = {"objective": objective.name, "scheme": objective.scheme} | model.parameters
    return fit_folds(dataset, scalers, parameters)


def fit_folds(dataset: Dataset, scalers: list[TargetScaler], parameters: dict[str, Any]) -> Fitted:
    models = [_fit(dataset, fold, scaler, parameters) for fold, scaler in zip(dataset.folds, scalers, strict=True)]
    last, final = len(models) - 1, dataset.folds[-1]

    def predicted(part: str, folds: range | list[int]) -> Predictions:
        rows = {k: getattr(dataset.folds[k], part) for k in folds}
        return Predictions.of(dataset, [(k, rows[k], models[k].predict(dataset.X(rows[k]))) for k in folds])

    if last:
        known = dataset.known
        models[last].refit(dataset.X(known), dataset.y(known), dataset.weight(known), dataset.groups(known))
    valid = predicted("test", range(last)) if last else predicted("valid", [last])
    reading = dataset.facts["reading"]
    codes = pd.to_numeric(pd.Series(reading["missing"], dtype=object), errors="coerce").dropna()
    models[last].schema_ = replace(models[last].schema_, missing=tuple(map(float, codes)))
    models[last].notes_ = {"id": dataset.roles.id, "reading": reading}
    return Fitted(models[last], valid, predicted("test", [last]) if len(final.test) else valid)


def _fit(dataset: Dataset, fold: Fold, scaler: TargetScaler, parameters: dict[str, Any]) -> CosineRegressor:
    train, valid = fold.train, fold.valid
    peers = dataset.peers
    if len(dataset.folds) > 1 and fold is dataset.folds[-1]:  # It is refitted, and needs every category.
        peers = Peers(schema=Schema.fit(dataset.X(dataset.known)))
    eval_set = (dataset.X(valid), dataset.y(valid), dataset.groups(valid))
    return CosineRegressor(FrozenEstimator(scaler), center=dataset.roles.center, **parameters).fit(
        dataset.X(train),
        dataset.y(train),
        dataset.weight(train),
        dataset.groups(train),
        eval_set,
        dataset.weight(valid),
        peers,
    )
