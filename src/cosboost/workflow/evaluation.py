"""The evaluate stage: the model's scores beside the baselines', on rows that nothing was fitted or stopped on."""

import json
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cosboost.arrays import Matrix, Vector
from cosboost.baselines import Blind, random_cosines
from cosboost.cosine import Vectors, unit_rows
from cosboost.errors import DataWarning, InputError
from cosboost.intervals import Tally
from cosboost.scalers import TargetScaler
from cosboost.scalers.moments import Columns, reciprocal
from cosboost.totals import Total
from cosboost.workflow.dataset import Dataset
from cosboost.workflow.fitting import Fitted, fit_folds, fit_scaler
from cosboost.workflow.predictions import Predictions
from cosboost.workflow.profile import Profile
from cosboost.workflow.project import text_hash
from cosboost.workflow.settings import Evaluate, Scaler, Weights

RIDGE = {"start": "linear", "n_estimators": 0}
MOST_TARGET_METRICS = 100  # plots/targets.csv has them all


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    targets: pd.DataFrame  # asked_share, real_share and correlation, by target
    references: list[TargetScaler]  # for each fold
    profile: Profile
    facts: dict[str, Any]  # the dataset's
    has_test_rows: bool  # apart from those that runs are ranked on

    def details(self) -> dict[str, Any]:
        """What a comparison needs, beside the metrics and the predictions."""
        references = [reference.to_dict() for reference in self.references]
        return {
            "data_hash": self.facts["data_hash"],
            "basis": self.facts["basis"] | {"reference": text_hash(json.dumps(references))},
            "has_test_rows": self.has_test_rows,
            "correlations": self.targets["correlation"].to_dict(),
            "references": references,
        }


def evaluate(dataset: Dataset, scalers: list[TargetScaler], fitted: Fitted, settings: Evaluate) -> Evaluation:
    test, total = fitted.test, dataset.peers.total
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The earlier stages gave the same ones.
        references = fit_references(dataset, settings)
        ridge = fit_folds(dataset, scalers, RIDGE | {"n_jobs": fitted.model.n_jobs}).test
    blinds = [_blind(dataset, rows, scaler) for rows, scaler in zip(dataset.learning_rows, scalers, strict=True)]
    tallies = _tallies(fitted.valid, test, ridge, scalers, references, blinds)
    tallies = {name: replace(tally, sums=total(tally.sums)) for name, tally in tallies.items()}
    true, pred = (test.pooled(test.scaled(y, references)) for y in (test.true, test.pred))
    targets = pd.DataFrame(
        {
            "asked_share": scalers[-1].wanted_shares(),
            "real_share": scalers[-1].shares(dataset.y(dataset.known), dataset.weight(dataset.known), total),
            "correlation": _correlations(true, pred, total),
        },
        pd.Index(test.targets, name="target"),
    ).round(10)
    metrics = _headline(tallies) | {
        "rows_read": dataset.facts["rows_read"],
        "rows_used": dataset.facts["rows_used"],
        "rows_scored": int(total(len(test.frame))),
        "zero_vectors": int(total(_count_zero_vectors(test, scalers))),
        "rounds": fitted.model.best_iteration_,
    }
    for fold in range(len(scalers) - 1):
        metrics[f"fold_cosine.{fold}"] = round(fitted.valid.only(fitted.valid.fold == fold).tally(scalers).score, 10)
    for name, row in targets.head(MOST_TARGET_METRICS).iterrows():
        metrics |= {f"target_correlation.{name}": row["correlation"], f"target_share.{name}": row["real_share"]}
    profile = Profile() if dataset.peers.network else Profile.of(test, scalers)  # One worker's rows would mislead.
    return Evaluation(metrics, targets, references, profile, dataset.facts, len(dataset.folds[-1].test) > 0)


def fit_references(dataset: Dataset, settings: Evaluate) -> list[TargetScaler]:
    reference = settings.reference
    try:
        return fit_scaler(dataset, Scaler(method=reference.scaler, calibrate=False), Weights(values=reference.weights))
    except InputError as error:
        raise InputError(f"evaluate.reference.{error}") from None


def _tallies(
    valid: Predictions,
    test: Predictions,
    ridge: Predictions,
    scalers: list[TargetScaler],
    references: list[TargetScaler],
    blinds: list[Blind],
) -> dict[str, Tally]:
    z = test.pooled(test.scaled(test.true, scalers))
    constant = np.stack([blind.constant for blind in blinds])[test.fold]
    mean_units = np.stack([blind.mean_unit for blind in blinds])[test.fold]
    return {
        "cosine": test.tally(scalers),
        "baseline_pairwise": Tally.of_cosines(test.vectors, random_cosines(test.vectors, z, mean_units), test.block),
        "baseline_constant": test.tally(scalers, constant),
        "baseline_ridge": ridge.tally(scalers),
        "raw_cosine": Tally.of(test.vectors, test.pooled(test.true), test.pooled(test.pred), test.block),
        "reference_cosine": test.tally(references),
        "valid_cosine": valid.tally(scalers),
        "valid_reference_cosine": valid.tally(references),
    }


def _headline(tallies: dict[str, Tally]) -> dict[str, Any]:
    """The scores, to ten decimals: beyond them, one processor's sums differ from another's."""
    scores = {name: tally.score for name, tally in tallies.items()}
    model, constant = scores["cosine"], scores["baseline_constant"]
    scores["cosine_low"], scores["cosine_high"] = tallies["cosine"].interval()
    scores["lead_low"], scores["lead_high"] = tallies["cosine"].interval(minus=tallies["baseline_constant"])
    scores["skill"] = (model - constant) / (1 - constant) if constant < 1 - 1e-12 else 0.0
    return {name: round(score, 10) + 0.0 for name, score in scores.items()}


def _count_zero_vectors(test: Predictions, scalers: list[TargetScaler]) -> int:
    z = test.scaled(test.true, scalers)
    return int((test.vectors.cosines(z, z) == 0).sum())


def _blind(dataset: Dataset, rows: Vector, scaler: TargetScaler) -> Blind:
    z = scaler.transform(dataset.y(rows))
    return Blind.fit(
        Vectors.of(z.shape, dataset.weight(rows), dataset.groups(rows), dataset.roles.center), z, dataset.peers.total
    )


def _correlations(true: Matrix, pred: Matrix, total: Total) -> Vector:
    """Pearson's r for each target, between its parts in the true and in the predicted directions."""
    standardised = []
    for z in (true, pred):
        columns = Columns.of(unit_rows(z) if z.shape[1] > 1 else z, None, total)
        mean, std = columns.mean_and_std()
        standardised.append((columns.values - mean) * reciprocal(std) * (std > 1e-12 * np.abs(mean)))
    return columns.average(standardised[0] * standardised[1])
