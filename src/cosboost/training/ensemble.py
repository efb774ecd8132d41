"""Training the members of a model on one set of rows, and averaging them."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.threads import thread_map
from cosboost._utils.typing import Index, Matrix
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.forest import Forest
from cosboost.model.predictor import Predictor
from cosboost.model.scaling import Scaling
from cosboost.model.smooth import merged
from cosboost.training.batches import Batch, RowSelection
from cosboost.training.blending import member_weights
from cosboost.training.member import Member, MemberTrainer
from cosboost.training.params import SHARD_ROWS, BoostingParams, TableSize
from cosboost.training.ridge import RidgeFit, RidgeSearch
from cosboost.training.settings import TrainingSettings
from cosboost.training.sharpness import Signs, residual_signs
from cosboost.training.split_features import split_features
from cosboost.training.target_basis import basis_of_rank, find_target_basis
from cosboost.training.tree_learner import BinnedFeatures

MAX_SHARDS = 8
SHARP_GAIN = 0.25  # Where trees remove this share of the ridge fit's error, thorough ones remove clearly more.
MIN_THOROUGH_ROUNDS = 200  # A user who allows fewer wants a quick fit.
MAX_VALIDATION_ROWS = 2 * SHARD_ROWS  # More would cost time and change no decision.


@dataclass
class EnsembleTrainer:
    settings: TrainingSettings
    encoder: FeatureEncoder
    scaling: Scaling
    communicator: Communicator
    threads: int
    on_rounds: Callable[[int], object]
    rows: RowSelection
    non_negative: bool
    basis: Matrix | None = None  # of the targets
    _shards: list[Batch] = field(default_factory=list)
    _binned: dict[int, list[BinnedFeatures]] = field(default_factory=dict)

    def train(self, valid: RowSelection) -> list[Member]:
        """The members that count in the average, with their weights."""
        allreduce = self.communicator.allreduce
        n_rows, n_valid = int(allreduce(len(self.rows) * (valid is not self.rows))), int(allreduce(len(valid)))
        self._cut(SHARD_ROWS)
        batch = self._batch(valid.shards(-(-len(valid) // MAX_VALIDATION_ROWS), self._rng())[0])
        if n_rows and not (callable(self.settings.objective) or self.communicator.is_distributed):
            basis = find_target_basis(self.encoder, self._shards, batch, self.threads)
            *self._shards, batch = self._in_basis(basis, [*self._shards, batch])
        chosen = self._split_features()
        n_dense = int((chosen < len(self.encoder.dense)).sum())
        params = self.settings.boosting_params(
            TableSize(n_rows, n_valid, n_dense, len(chosen) - n_dense, batch.targets.shape[1], len(self._shards))
        )
        if self.communicator.is_distributed:  # LightGBM links the processes for one model at a time.
            params = params[:1]
        ridges = self._bin(params, meanwhile=partial(self._search_ridges, params, batch))
        members = self._members(params, ridges, batch, n_rows)
        weights = member_weights([member.score for member in members], params[0].tolerance)
        return [replace(m, weight=float(w / weights.sum())) for m, w in zip(members, weights, strict=True) if w]

    def retrain(self, members: list[Member], rank: int | None) -> list[Member]:
        """By the decisions that the validation rows made before, such as the rank of the targets' basis."""
        self._cut(members[0].params.shard_rows)
        if rank is not None:
            self._shards = self._in_basis(basis_of_rank(self._shards, rank, self.threads), self._shards)
        self._bin([member.params for member in members])
        distinct = {id(member.ridge): member.ridge.with_labels_of(self.encoder) for member in members}
        ridges = {key: ridge.refit(self._shards, self.communicator, self.threads) for key, ridge in distinct.items()}

        def retrain(trainer: MemberTrainer, i: int) -> Member:
            return replace(trainer, seed=members[i].seed).retrain(members[i], ridges[id(members[i].ridge)])

        return self._each(range(len(members)), retrain)

    def averaged(self, members: list[Member]) -> Predictor:
        """The members' weighted mean, with each brought to the same typical length first."""
        smooth = merged([member.smooth(member.weight / member.length) for member in members])
        forest = Forest.concatenate([member.forest.scaled_by(member.weight / member.length) for member in members])
        return Predictor(smooth, forest, self.basis, self.non_negative)

    def _search_ridges(self, params: list[BoostingParams], valid: Batch) -> list[RidgeFit]:
        encoder = self.encoder if params[0].linear else None
        search = RidgeSearch(encoder, self._shards, valid, self.communicator, self.threads)
        return search.best([(each.n_centres, each.gamma) for each in params], self.settings.seed)

    def _members(self, params: list[BoostingParams], ridges: list[RidgeFit], valid: Batch, n_rows: int) -> list[Member]:
        """Trained quickly, unless the ridge fit's residuals or the first members' gain call for more."""
        first, members = params[0], []
        adaptive = first.linear and first.early_stopping_rounds and first.n_estimators >= MIN_THOROUGH_ROUNDS
        found = residual_signs(ridges[0], self._shards[0], valid, first.max_bin) if adaptive else Signs()
        signs = Signs(*(self.communicator.allreduce(np.array(found)) > 0))
        is_sharp = signs.pairs or signs.exceptions
        if signs.fine_detail:
            params = [coarse.for_fine_detail() for coarse in params]
        # LightGBM cannot always bind its port a second time, so a distributed training never begins again.
        max_gain = SHARP_GAIN if adaptive and not self.communicator.is_distributed else 1.0
        if not is_sharp:
            self._bin(params)
            members = self._each(range(len(params))[:2], lambda t, i: t.train(params[i], ridges[i], valid, max_gain))
        if is_sharp or any(member.gain > max_gain for member in members):
            params, members = [quick.thorough(n_rows, signs.exceptions) for quick in params], []
            self._cut(params[0].shard_rows)
            self._bin(params)
        return members + self._each(range(len(members), len(params)), lambda t, i: t.train(params[i], ridges[i], valid))

    def _bin(self, params: list[BoostingParams], meanwhile: Callable[[], Any] = list) -> Any:
        """Bin the shards as these members need them. Returns the result of `meanwhile`."""
        wanted = sorted({each.max_bin for each in params if each.n_estimators} - self._binned.keys())
        chosen = self._split_features() if wanted else np.arange(0)
        jobs: list[Callable[[], Any]] = [
            partial(BinnedFeatures, shard.features, chosen, self.encoder.n_labels, max_bin, self.communicator)
            for max_bin in wanted
            for shard in self._shards
        ]
        result, *binned = thread_map(
            lambda job: job(), [meanwhile, *jobs], 1 if self.communicator.is_distributed else self.threads
        )
        count = len(self._shards)
        self._binned |= {max_bin: binned[k * count : (k + 1) * count] for k, max_bin in enumerate(wanted)}
        return result

    def _split_features(self) -> Index:
        return split_features(self._shards[0], list(self.encoder.n_labels), self.communicator)

    def _cut(self, shard_rows: int) -> None:
        """Cut the rows into shards of at least this size, and into no more than there will be rounds."""
        most = 1 if self.communicator.is_distributed else min(MAX_SHARDS, self.settings.n_estimators or MAX_SHARDS)
        if (count := int(np.clip(len(self.rows) // shard_rows, 1, most))) != len(self._shards):
            self._shards, self._binned = [], {}  # frees their memory first
            self._shards = thread_map(self._batch, self.rows.shards(count, self._rng()), self.threads)

    def _batch(self, rows: RowSelection) -> Batch:
        batch = rows.batch(self.scaling, self.settings.center, self.non_negative, self.threads)
        return batch if self.basis is None else batch.projected(self.basis)

    def _in_basis(self, basis: Matrix | None, batches: list[Batch]) -> list[Batch]:
        self.basis = basis
        return batches if basis is None else thread_map(lambda batch: batch.projected(basis), batches, self.threads)

    def _each(self, numbers: range, work: Callable[[MemberTrainer, int], Member]) -> list[Member]:
        """Members train side by side, which uses the cores better than sharing each one's work."""
        threads = max(1, self.threads // max(len(numbers), 1))
        return thread_map(lambda i: work(self._trainer(i, threads), i), numbers, self.threads)

    def _trainer(self, number: int, threads: int) -> MemberTrainer:
        seed = self.settings.seed + number
        return MemberTrainer(
            self.settings, self.encoder, self._shards, self._binned, threads, seed, self.communicator, self.on_rounds
        )

    def _rng(self) -> np.random.Generator:
        return np.random.default_rng(self.settings.seed)
