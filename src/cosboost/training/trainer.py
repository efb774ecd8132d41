"""From tables to a fitted model. The estimator, the pipeline's stages and every Dask worker all train through this."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from tqdm import tqdm

from cosboost._utils.communicator import LOCAL, Communicator
from cosboost._utils.limits import MAX_TARGETS, refuse_above, refuse_beyond_memory, training_bytes
from cosboost._utils.sparse import is_sparse
from cosboost._utils.threads import single_threaded_blas, thread_count, thread_map
from cosboost._utils.typing import Matrix, Vector
from cosboost._utils.validation import aligned, as_sample_weight, as_targets, is_flat
from cosboost.errors import DataWarning, InputError
from cosboost.metrics.vectors import group_codes
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.fitted import FittedModel
from cosboost.model.forest import Forest
from cosboost.model.predictor import Predictor
from cosboost.model.scaling import Scaling
from cosboost.model.smooth import SmoothModel, merged
from cosboost.training.ridge import RidgeSearch
from cosboost.training.target_basis import find_target_basis
from cosboost.training.tree_learner import splittable
from cosboost.training.batches import VALIDATION_SHARE, Batch, RowSelection
from cosboost.training.blending import member_weights
from cosboost.training.length import fit_length
from cosboost.training.member import Member, MemberTrainer
from cosboost.training.params import SHARD_ROWS
from cosboost.training.settings import MIN_ROWS, TrainingSettings

MAX_SHARDS = 8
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

    @single_threaded_blas()
    def fit(self, data: LabelledData, validation: LabelledData | None) -> TrainingResult:
        """Without `validation`, held-out rows make the choices, and the model is then trained again on every row."""
        rows = self._encode(data)
        if validation is not None:
            train, valid = rows, self._encode(validation)
        elif len(rows) * (1 - VALIDATION_SHARE) >= MIN_ROWS + 1:
            train, valid = rows.hold_out(np.random.default_rng(self._seed))
        else:
            train = valid = rows
        result = self._train(train, valid, is_flat(data.y))
        if not result.model.importances.any() and self.settings.n_estimators != 0:
            message = "Nothing was learnt from the features, so the model predicts one constant."
            warnings.warn(f"{message} It needs more rows, or features that vary with the targets.", DataWarning, 3)
        return result if train is rows else self._retrain(result, rows)

    @single_threaded_blas()
    def refit(self, earlier: TrainingResult, data: LabelledData) -> TrainingResult:
        """Train on other rows, by the choices that the validation rows made in `fit`."""
        return self._retrain(earlier, self._encode(data))

    def _train(self, train: RowSelection, valid: RowSelection, flat: bool) -> TrainingResult:
        settings, communicator = self.settings, self.communicator
        n_train, n_valid = (int(communicator.allreduce(n)) for n in (len(train) * (valid is not train), len(valid)))
        non_negative = self._is_non_negative(train, valid)
        shards, batch = self._shards(train, non_negative), valid.batch(self.scaling, settings.center, non_negative)
        searched = batch if len(valid) < 2 * SHARD_ROWS else self._shards(valid, non_negative, limit=1)[0]
        basis = None
        if not (callable(settings.objective) or communicator.is_distributed or valid is train):
            basis = find_target_basis(self.encoder, shards, searched, self._threads)
        if basis is not None:
            *shards, batch, searched = thread_map(lambda b: b.projected(basis), (*shards, batch, searched), self._threads)

        n_sparse = len(splittable(shards[0].features, 5))
        n_features = max(len(self.encoder.dense) + n_sparse, 1)
        params = settings.boosting_params(n_train, n_valid, n_features, batch.targets.shape[1], n_sparse / n_features)
        if communicator.is_distributed:  # LightGBM links the processes for one model at a time.
            params = params[:1]
        search = RidgeSearch(self.encoder if params[0].linear else None, shards, searched, communicator, self._threads)
        ridges = search.best([(each.n_centres, each.gamma) for each in params], self._seed)
        del search

        def train_member(trainer: MemberTrainer, i: int) -> Member | None:
            return trainer.train(params[i], ridges[i], batch)

        members = self._each_member(shards, len(params), train_member)
        if None in members:
            params = [quick.thorough(n_train) for quick in params]
            if len(shards) > 1:
                del shards
                shards = [s if basis is None else s.projected(basis) for s in self._shards(train, non_negative, params[0].shard_rows)]
            members = self._each_member(shards, len(params), train_member)
        members = _kept(members)
        predictor = self._with_length(Predictor(*_averaged(members), basis, non_negative), valid)
        return TrainingResult(self._model(predictor, members, flat), members)

    def _retrain(self, earlier: TrainingResult, rows: RowSelection) -> TrainingResult:
        model, members = earlier
        basis, non_negative = model.predictor.target_basis, model.predictor.non_negative and self._is_non_negative(rows)
        shards = [shard if basis is None else shard.projected(basis) for shard in self._shards(rows, non_negative, members[0].params.shard_rows)]
        distinct = {id(member.ridge): member.ridge for member in members}
        ridges = {key: ridge.refit(shards, self.communicator, self._threads) for key, ridge in distinct.items()}

        def retrain(trainer: MemberTrainer, i: int) -> Member:
            return replace(trainer, seed=members[i].seed).retrain(members[i], ridges[id(members[i].ridge)])

        retrained = self._each_member(shards, len(members), retrain)
        predictor = Predictor(*_averaged(retrained), basis, non_negative, model.predictor.length, model.predictor.offset)
        return TrainingResult(replace(model, predictor=predictor), retrained)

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

    def _model(self, predictor: Predictor, members: list[Member], flat: bool) -> FittedModel:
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
        )

    def _importances(self, members: list[Member]) -> Vector:
        shares = np.bincount(self.encoder.sources, sum(m.importances * m.weight / m.length for m in members))
        return shares / (shares.sum() or 1)

    def _each_member(self, shards: list[Batch], count: int, work: Callable[[MemberTrainer, int], Member]) -> list[Member]:
        """Members train side by side, which uses the cores better than sharing each tree among them."""
        threads, hidden = max(1, self._threads // count), None if self.settings.verbose > 0 else True
        # With `disable=None`, the bar shows only on a terminal.
        with tqdm(desc="boosting", unit=" rounds", disable=hidden, delay=0.5, leave=False) as bar:
            trainer = MemberTrainer(self.settings, self.encoder, shards, threads, self._seed, self.communicator, bar.update)
            return thread_map(lambda i: work(replace(trainer, seed=self._seed + i), i), range(count), self._threads)

    def _shards(self, rows: RowSelection, non_negative: bool, shard_rows: int = SHARD_ROWS, limit: int | None = None) -> list[Batch]:
        visited = MAX_SHARDS if not self.settings.n_estimators else self.settings.n_estimators
        count = 1 if self.communicator.is_distributed else max(1, min(len(rows) // shard_rows, MAX_SHARDS, visited))
        shards = rows.shards(count, np.random.default_rng(self._seed))[:limit]
        return thread_map(lambda shard: shard.batch(self.scaling, self.settings.center, non_negative), shards, self._threads)

    def _encode(self, data: LabelledData) -> RowSelection:
        table, y = self.encoder.schema.align(data.X), as_targets(aligned(data.y, self.scaling.names, "y"), allow_nan=True)
        if y.shape != (shape := (table.shape[0], self.scaling.n_outputs)):
            raise InputError(f"y has shape {y.shape}, but must be {shape} to match.")
        if not is_sparse(table):
            _refuse_target_among_features(table, self.encoder.schema.names or [], y, self.scaling.names or [])
        table = self.encoder.schema.sliceable(table)
        needed = training_bytes(len(y) * len(self.encoder.dense), table.nnz if is_sparse(table) else 0, y.size)
        refuse_beyond_memory(needed, f"Training on {len(y):,} rows")
        groups = None if data.groups is None else group_codes(data.groups, len(y))
        weight = as_sample_weight(data.sample_weight, len(y))
        return RowSelection.of(self.encoder.encode(table, self._threads), y, weight, groups)

    @property
    def _threads(self) -> int:
        return thread_count(self.settings.n_jobs)

    @property
    def _seed(self) -> int:
        return int(self.settings.random_state) % 2**30  # LightGBM's seeds are 32-bit integers.


def _kept(members: list[Member]) -> list[Member]:
    """Those that count in the average, with their weights."""
    weights = member_weights([member.score for member in members], members[0].params.tolerance)
    return [
        replace(m, weight=float(weight / weights.sum())) for m, weight in zip(members, weights, strict=True) if weight
    ]


def _averaged(members: list[Member]) -> tuple[list[SmoothModel], Forest]:
    """The members' weighted mean, with each brought to the same typical length first."""
    forest = Forest.concatenate([member.forest.scaled_by(member.weight / member.length) for member in members])
    return merged([member.smooth(member.weight / member.length) for member in members]), forest


def _refuse_target_among_features(table: Any, features: list[str], y: Matrix, targets: list[str]) -> None:
    for name in set(features) & set(targets):
        # Unnamed columns are numbered in both tables, so a shared number proves nothing.
        column, target = table.take([features.index(name)], axis=1), y[:, [targets.index(name)]]
        if not name.isdigit() or np.array_equal(column, target):
            raise InputError(f"{name!r} is both a target and a feature, which gives a false score. Drop it from X.")
