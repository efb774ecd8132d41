"""The evaluate stage: the model's scores beside the baselines', on rows that nothing was fitted or stopped on."""

import json
import warnings
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from cosboost._utils.communicator import Communicator
from cosboost._utils.typing import Index, Vector
from cosboost.baselines import ConstantBaseline
from cosboost.errors import DataWarning, InputError
from cosboost.metrics.intervals import BlockScores
from cosboost.metrics.vectors import VectorLayout, observed_cells
from cosboost.model.scaling import Scaling
from cosboost.scalers.fitting import real_shares
from cosboost.scalers.moments import WeightedColumns, reciprocal
from cosboost.training.settings import TrainingSettings
from cosboost.workflow.config import EvaluateConfig, ScalerConfig, WeightsConfig
from cosboost.workflow.data.dataset import DataFacts, Dataset
from cosboost.workflow.data.roles import ColumnRoles
from cosboost.workflow.project import text_hash
from cosboost.workflow.runs.folder import TrainOutput
from cosboost.workflow.runs.predictions import ScaledPredictions
from cosboost.workflow.stages.breakdown import Breakdown
from cosboost.workflow.stages.fit_scaler import fit_scaler
from cosboost.workflow.stages.train import FoldModels

MAX_TARGET_METRICS = 100  # plots/targets.csv has them all
DECIMALS = 10  # Beyond them, one processor's sums differ from another's.


@dataclass(frozen=True)
class Evaluation:
    metrics: dict[str, float]
    targets: pd.DataFrame  # asked_share, real_share and correlation, by target
    references: list[Scaling]  # for each fold
    breakdown: Breakdown
    facts: DataFacts
    roles: ColumnRoles
    n_folds: int  # 0 without cross-validation
    has_test_rows: bool  # apart from those that runs are ranked on

    @property
    def metric_name(self) -> str:
        where = {"rows": "within each row", "column": "over all rows", "groups": f"within each {self.roles.group}"}
        return f"{'Pearson' if self.roles.center else 'Cosine'} {where[self.roles.metric]}"

    def details(self) -> dict[str, Any]:
        """What a comparison needs, beside the metrics and the predictions."""
        references = [reference.to_dict() for reference in self.references]
        return {
            "data_hash": self.facts.data_hash,
            "basis": self.facts.basis | {"reference": text_hash(json.dumps(references))},
            "metric": self.metric_name,
            "has_test_rows": self.has_test_rows,
            "correlations": self.targets["correlation"].to_dict(),
            "references": references,
        }


def evaluate(dataset: Dataset, scalings: list[Scaling], trained: TrainOutput, config: EvaluateConfig) -> Evaluation:
    with warnings.catch_warnings(action="ignore", category=DataWarning):  # The earlier stages gave the same ones.
        references = fit_references(dataset, config)
        own, reference = trained.test.scaled(scalings), trained.test.scaled(references)
        baselines = _baseline_scores(dataset, own, scalings, trained.model.requested_params["n_jobs"])
    valid = trained.valid.scaled(scalings)
    scores = {
        "cosine": own.scores(),
        **baselines,
        "raw_cosine": trained.test.unscaled().scores(),
        "reference_cosine": reference.scores(),
        "valid_cosine": valid.scores(),
        "valid_reference_cosine": trained.valid.scaled(references).scores(),
    }
    targets = _target_table(dataset, scalings[-1], reference)
    metrics = _score_metrics(scores, dataset.communicator) | _counts(dataset, own)
    metrics["rounds"] = trained.model.best_iteration
    for fold in range(len(scalings) - 1):
        metrics[f"fold_cosine.{fold}"] = round(trained.valid.of_fold(fold).scaled(scalings).scores().score, DECIMALS)
    for name, row in targets.head(MAX_TARGET_METRICS).iterrows():
        metrics |= {f"target_correlation.{name}": row["correlation"], f"target_share.{name}": row["real_share"]}
    # One worker's rows would not stand for the whole table.
    breakdown = Breakdown() if dataset.communicator.is_distributed else Breakdown.of(own)
    return Evaluation(
        metrics,
        targets,
        references,
        breakdown,
        dataset.facts,
        dataset.roles,
        len(dataset.folds) - 1,
        dataset.has_test_rows,
    )


def fit_references(dataset: Dataset, config: EvaluateConfig) -> list[Scaling]:
    scaler = ScalerConfig(method=config.reference.scaler, calibrate=False)
    try:
        return fit_scaler(dataset, scaler, WeightsConfig(values=config.reference.weights))
    except InputError as error:
        raise InputError(f"evaluate.reference.{error}") from None


def _baseline_scores(
    dataset: Dataset, test: ScaledPredictions, scalings: list[Scaling], n_jobs: int | None
) -> dict[str, BlockScores]:
    linear = TrainingSettings(dataset.roles.center, start="linear", n_estimators=0, n_jobs=n_jobs)
    constants = [_fit_constant(dataset, rows, s) for rows, s in zip(dataset.fitting_rows, scalings, strict=True)]
    layout, fold, block = test.source.layout, test.source.fold, test.source.block
    random = np.zeros(len(layout.sizes))
    for k in np.unique(fold):
        in_fold = layout.per_vector(fold) == k
        random[in_fold] = constants[k].random_cosines(layout, test.pooled_true)[in_fold]
    return {
        "baseline_pairwise": BlockScores.of_cosines(layout, random, block),
        "baseline_constant": test.scores(np.stack([baseline.constant for baseline in constants])[fold]),
        "baseline_ridge": test.scores(FoldModels(dataset, scalings, linear).test_predictions().scaled(scalings).pred),
    }


def _fit_constant(dataset: Dataset, rows: Index, scaling: Scaling) -> ConstantBaseline:
    z = scaling.transform(np.ascontiguousarray(dataset.y(rows), np.float64))
    layout = VectorLayout.of(
        z.shape, dataset.weight(rows), dataset.groups(rows), dataset.roles.center, observed_cells(z)
    )
    return ConstantBaseline.fit(layout, z, dataset.communicator)


def _score_metrics(own_rows: dict[str, BlockScores], communicator: Communicator) -> dict[str, float]:
    """Each score over all processes' rows, with the model's intervals and skill."""
    blocks = {name: replace(scores, sums=communicator.allreduce(scores.sums)) for name, scores in own_rows.items()}
    metrics = {name: scores.score for name, scores in blocks.items()}
    model, constant = metrics["cosine"], metrics["baseline_constant"]
    metrics["cosine_low"], metrics["cosine_high"] = blocks["cosine"].interval()
    metrics["lead_low"], metrics["lead_high"] = blocks["cosine"].interval(minus=blocks["baseline_constant"])
    metrics["ridge_lead_low"], metrics["ridge_lead_high"] = blocks["cosine"].interval(minus=blocks["baseline_ridge"])
    metrics["skill"] = (model - constant) / (1 - constant) if constant < 1 - 1e-12 else 0.0
    return {name: round(value, DECIMALS) + 0.0 for name, value in metrics.items()}  # + 0.0 turns −0.0 into 0.0


def _counts(dataset: Dataset, test: ScaledPredictions) -> dict[str, float]:
    zero_vectors = (test.source.layout.cosines(test.true, test.true) == 0).sum()
    return {
        "rows_read": dataset.facts.rows_read,
        "rows_used": dataset.facts.rows_used,
        "rows_scored": int(dataset.communicator.allreduce(len(test.true))),
        "zero_vectors": int(dataset.communicator.allreduce(zero_vectors)),
    }


def _target_table(dataset: Dataset, scaling: Scaling, reference: ScaledPredictions) -> pd.DataFrame:
    rows, communicator = dataset.fitting_rows[-1], dataset.communicator
    columns = {
        "asked_share": scaling.requested_shares,
        "real_share": real_shares(scaling, dataset.y(rows), dataset.weight(rows), communicator),
        "correlation": _correlations(reference, communicator),
    }
    return pd.DataFrame(columns, pd.Index(dataset.target_names, name="target")).round(DECIMALS)


def _correlations(test: ScaledPredictions, communicator: Communicator) -> Vector:
    """Pearson's r for each target: between its parts in the true and the predicted directions, or within groups."""
    if test.source.metric != "rows":
        return np.array([replace(test, source=replace(test.source, center=True)).scores().score])
    standardised, gaps = [], np.isnan(test.true)
    layout = VectorLayout.of(gaps.shape, observed=observed_cells(test.true))
    for z in (test.true, test.pred):
        columns = WeightedColumns.of(np.where(gaps, np.nan, layout.standardised(z)), None, communicator)
        mean, std = columns.mean_and_std()
        standardised.append((columns.values - mean) * reciprocal(std) * (std > 1e-12 * np.abs(mean)))
    return columns.average(standardised[0] * standardised[1])
