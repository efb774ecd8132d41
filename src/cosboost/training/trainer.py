"""From tables to a fitted model. The estimator, the pipeline's stages and every Dask worker all train through this."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from cosboost._utils.communicator import LOCAL, Communicator
from cosboost._utils.limits import MAX_TARGETS, refuse_above, refuse_beyond_memory, training_bytes
from cosboost._utils.sparse import is_sparse
from cosboost._utils.threads import single_threaded_blas, thread_count
from cosboost._utils.typing import Matrix, Vector
from cosboost._utils.validation import aligned, as_sample_weight, as_targets, is_flat
from cosboost.errors import DataWarning, InputError
from cosboost.metrics.vectors import group_codes
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.fitted import FittedModel
from cosboost.model.predictor import Predictor
from cosboost.model.scaling import Scaling
from cosboost.training.batches import VALIDATION_SHARE, RowSelection
from cosboost.training.choices import choices_of
from cosboost.training.ensemble import EnsembleTrainer
from cosboost.training.length import fit_length
from cosboost.training.member import Member
from cosboost.training.settings import MIN_ROWS, TrainingSettings

LENGTH_CELLS = 2**21  # of the validation targets, to fit the predictions' length on


class LabelledData(NamedTuple):
    """Rows as the user has them."""

    X: Any
    y: ArrayLike
    sample_weight: ArrayLike | None = None
    groups: ArrayLike | None = None


class TrainingResult(NamedTuple):
    model: FittedModel
    members: list[Member]  # what `refit` needs


@dataclass(frozen=True)
class Trainer:
    settings: TrainingSettings
    encoder: FeatureEncoder
    scaling: Scaling
    communicator: Communicator = LOCAL

    def __post_init__(self) -> None:
        refuse_above(self.scaling.n_outputs, MAX_TARGETS, "targets", "Reduce them first, for example with a PCA.")
        if self.settings.center and not self.scaling.scale.all():
            raise InputError(
                "A target of weight zero would still enter each row's mean. Leave that column out instead."
            )

    def fit(self, data: LabelledData, validation: LabelledData | None) -> TrainingResult:
        """Without `validation`, held-out rows make the choices, and the model is then trained again on every row."""
        rows = self._encode(data)
        if validation is not None:
            train, valid = rows, self._encode(validation)
        elif len(rows) * (1 - VALIDATION_SHARE) >= MIN_ROWS + 1:
            train, valid = rows.hold_out(np.random.default_rng(self.settings.seed))
        else:
            train = valid = rows
        result = self._train(train, valid, is_flat(data.y))
        if not result.model.importances.any() and self.settings.n_estimators != 0:
            message = "Nothing was learnt from the features, so the model predicts one constant."
            warnings.warn(f"{message} It needs more rows, or features that vary with the targets.", DataWarning, 3)
        return result if train is rows else self._retrain(result, rows)

    def refit(self, earlier: TrainingResult, data: LabelledData) -> TrainingResult:
        """Train on other rows, by the choices that the validation rows made in `fit`."""
        trainer = replace(self, encoder=replace(self.encoder, schema=self.encoder.schema.with_labels_of(data.X)))
        rows = trainer._encode(data)
        _refuse_other_job(earlier.model, rows, self.settings.center)
        return trainer._retrain(earlier, rows)

    def _train(self, train: RowSelection, valid: RowSelection, flat: bool) -> TrainingResult:
        with self._ensemble(train, self._is_non_negative(train, valid)) as ensemble:
            members = ensemble.train(valid)
            predictor = ensemble.averaged(members)
        model = self._model(self._with_length(predictor, valid), members, flat, train.groups is not None)
        return TrainingResult(model, members)

    def _retrain(self, earlier: TrainingResult, rows: RowSelection) -> TrainingResult:
        before = earlier.model.predictor
        rank = None if before.target_basis is None else len(before.target_basis)
        with self._ensemble(rows, before.non_negative and self._is_non_negative(rows)) as ensemble:
            members = ensemble.retrain(earlier.members, rank)
            predictor = replace(ensemble.averaged(members), length=before.length, offset=before.offset)
        choices = choices_of(members, predictor, rows.groups is not None)
        return TrainingResult(
            replace(earlier.model, encoder=self.encoder, predictor=predictor, choices=choices), members
        )

    @contextmanager
    def _ensemble(self, rows: RowSelection, non_negative: bool) -> Iterator[EnsembleTrainer]:
        hidden = None if self.settings.verbose > 0 else True  # None: unless on a terminal
        with (
            single_threaded_blas(),
            tqdm(desc="boosting", unit=" rounds", disable=hidden, delay=0.5, leave=False) as bar,
        ):
            shared = self.settings, self.encoder, self.scaling, self.communicator
            yield EnsembleTrainer(*shared, self._threads, bar.update, rows, non_negative)

    def _is_non_negative(self, *tables: RowSelection) -> bool:
        """Whether clipping at zero can only raise the cosine."""
        negatives = sum(int(np.fmin.reduce(rows.y, axis=None) < 0) for rows in tables)
        return not (self.settings.center or self.scaling.shift.any() or self.communicator.allreduce(negatives))

    def _with_length(self, predictor: Predictor, valid: RowSelection) -> Predictor:
        if self.scaling.n_outputs > 1:
            valid = valid.part(slice(None, None, 1 + len(valid) * self.scaling.n_outputs // LENGTH_CELLS))
        raw, z = predictor.raw(valid.features.take(valid.chosen)), valid.scaled_targets(self.scaling)
        length, offset = fit_length(raw, z, valid.layout(self.settings.center), self.communicator)
        return replace(predictor, length=length, offset=offset)

    def _model(self, predictor: Predictor, members: list[Member], flat: bool, is_grouped: bool) -> FittedModel:
        first, scaling = max(members, key=lambda member: member.weight), self.scaling
        return FittedModel(
            self.encoder,
            predictor,
            scaling,
            flat,
            requested_params=self.settings.to_dict(),
            params={"scaler": scaling.method, "weights": scaling.weights} | self.settings.as_used(first.params),
            best_iteration=first.n_rounds,
            learning_curve=first.curve,
            importances=self._importances(members),
            choices=choices_of(members, predictor, is_grouped),
        )

    def _importances(self, members: list[Member]) -> Vector:
        shares = np.bincount(self.encoder.sources, sum(m.importances * m.weight / m.length for m in members))
        return shares / (shares.sum() or 1)

    def _encode(self, data: LabelledData) -> RowSelection:
        table, y = (
            self.encoder.schema.align(data.X),
            as_targets(aligned(data.y, self.scaling.names, "y"), allow_nan=True),
        )
        if y.shape != (shape := (table.shape[0], self.scaling.n_outputs)):
            raise InputError(f"y has shape {y.shape}, but must be {shape} to match.")
        y = self.encoder.schema.without_missing(y)
        if not is_sparse(table):
            _refuse_target_among_features(table, self.encoder.schema.names or [], y, self.scaling.names or [])
        table = self.encoder.schema.sliceable(table)
        target_cells = y.size * (2 if np.isnan(y.min()) else 1)  # With gaps, each cell also has a mask and a hessian.
        needed = training_bytes(len(y) * len(self.encoder.dense), table.nnz if is_sparse(table) else 0, target_cells)
        refuse_beyond_memory(needed, f"Training on {len(y):,} rows")
        groups = None if data.groups is None else group_codes(data.groups, len(y))
        weight = as_sample_weight(data.sample_weight, len(y))
        return RowSelection.of(self.encoder.encode(table, self._threads), y, weight, groups)

    @property
    def _threads(self) -> int:
        return thread_count(self.settings.n_jobs)


def _refuse_other_job(model: FittedModel, rows: RowSelection, center: bool) -> None:
    if center != model.requested_params["center"]:
        raise InputError("center has changed since the model was fitted. Call fit instead of refit.")
    if rows.groups is None and model.choices and model.choices.values["is_grouped"]:
        raise InputError("The model was fitted within groups. Give refit the groups too.")
    if rows.observed is not None and not (seen := rows.observed[rows.chosen].any(axis=0)).all():
        name = model.scaling.names[seen.argmin()] if model.scaling.names else int(seen.argmin())
        raise InputError(f"The target {name!r} has no value in these rows. Give refit rows that have it.")


def _refuse_target_among_features(table: Any, features: list[str], y: Matrix, targets: list[str]) -> None:
    for name in set(features) & set(targets):
        # Unnamed columns are numbered in both tables, so a shared number proves nothing.
        column, target = table.take([features.index(name)], axis=1), y[:, [targets.index(name)]]
        if not name.isdigit() or np.array_equal(column, target):
            raise InputError(f"{name!r} is both a target and a feature, which gives a false score. Drop it from X.")
