"""Training one boosted model: boost from part of a ridge fit, and blend that back in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.threads import Workers, openmp_thread_count
from cosboost._utils.typing import Matrix, Vector
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.features import Features
from cosboost.model.forest import Forest
from cosboost.model.smooth import SmoothModel
from cosboost.training.batches import Batch
from cosboost.training.blending import BOOSTED_SHARES, SmoothBlend, rms_length
from cosboost.training.boosting import Shard, Validation, boost
from cosboost.training.early_stopping import EVALUATION_PERIOD, EarlyStopping
from cosboost.training.least_squares import rounded
from cosboost.training.objectives import make_objective, with_clipping
from cosboost.training.params import BoostingParams
from cosboost.training.ridge import RidgeFit
from cosboost.training.settings import TrainingSettings
from cosboost.training.tree_builder import TreeBuilder
from cosboost.training.tree_learner import BinnedFeatures, TreeLearner

MIN_CELLS_FOR_THREADS = 20_000  # of the features; with fewer, a tree is grown before another thread wakes
MIN_CELLS_PER_THREAD = 80_000  # of LightGBM's own


@dataclass(frozen=True)
class Member:
    """One of the models that are averaged, with all that the validation rows decided about it."""

    seed: int
    params: BoostingParams
    ridge: RidgeFit
    mean_target: Vector
    blend: float  # the multiple of the ridge fit that is added after boosting
    forest: Forest
    n_rounds: int
    curve: list[tuple[int, float]]  # (round, validation cosine)
    length: float  # of a typical prediction
    importances: Vector  # of the encoded features
    weight: float = 1.0  # in the average

    def smooth(self, factor: float) -> SmoothModel:
        shrinkage = self.params.start_shrinkage
        return self.ridge.model.scaled_by(
            factor * (shrinkage + self.blend), factor * (1 - shrinkage) * self.mean_target
        )

    @property
    def score(self) -> float:
        return max(score for _, score in self.curve)

    @property
    def gain(self) -> float:
        """The share of the ridge fit's error that the trees removed."""
        return (self.score - self.curve[0][1]) / max(1 - self.curve[0][1], 1e-6)


@dataclass(frozen=True)
class MemberTrainer:
    settings: TrainingSettings
    encoder: FeatureEncoder
    shards: list[Batch]
    binned: dict[int, list[BinnedFeatures]]  # the shards' features, by `max_bin`; none are needed for no rounds
    threads: int
    seed: int
    communicator: Communicator
    on_rounds: Callable[[int], object]

    def train(self, params: BoostingParams, ridge: RidgeFit, valid: Batch, max_gain: float = 1.0) -> Member:
        params, mean_target = params.adapted_to_signal(ridge.cosine), self._mean_target(ridge)
        smooth_pred = ridge.model.predict(valid.features)
        initial_pred = _initial_pred(params, smooth_pred, mean_target)
        ridge_score = valid.score(smooth_pred, self.communicator)
        blend = SmoothBlend(valid, smooth_pred, BOOSTED_SHARES if params.linear else (1,), self.communicator)

        def scores(tree_pred: Matrix) -> tuple[float, float]:
            found = blend.best(initial_pred + tree_pred)
            return max(found.score, ridge_score), found.even_score

        is_patient = params.is_thorough or "early_stopping_rounds" in params.given
        stopping = EarlyStopping(params.early_stopping_rounds, params.tolerance, not is_patient, max_gain)
        validation = Validation(valid.features, valid.targets.shape[1], scores, stopping)
        forest, gains = self._boost(params, ridge, mean_target, validation)

        rounds = [min(k * EVALUATION_PERIOD, params.n_estimators) for k in range(len(stopping.scores))]
        n_rounds, tree_pred = rounds[stopping.best], validation.best_average
        factor = blend.best(initial_pred + tree_pred).factor
        if not stopping.keeps_trees:
            params, n_rounds, factor = replace(params, start_shrinkage=1.0), 0, 0.0
            forest, initial_pred, tree_pred = Forest.empty(forest.leaves.shape[1]), smooth_pred, 0 * tree_pred
        parts = (ridge.relevance, (params.start_shrinkage + factor) * smooth_pred), (gains, tree_pred)
        return Member(
            self.seed,
            params,
            ridge,
            mean_target,
            factor,
            forest,
            n_rounds,
            curve=list(zip(rounds, stopping.scores, strict=True)),
            length=rms_length(initial_pred + tree_pred + factor * smooth_pred, self.communicator) or 1.0,
            importances=np.sum([self._importances(*part) for part in parts], axis=0),
        )

    def retrain(self, member: Member, ridge: RidgeFit) -> Member:
        """Train on these shards, by the decisions that the validation rows made before."""
        params, mean_target = replace(member.params, n_estimators=member.n_rounds), self._mean_target(ridge)
        return replace(
            member, ridge=ridge, mean_target=mean_target, forest=self._boost(params, ridge, mean_target, None)[0]
        )

    def _mean_target(self, ridge: RidgeFit) -> Vector:
        sums = weights = np.zeros(self.shards[0].targets.shape[1])
        for batch in self.shards:
            weight, observed = batch.layout.row_weight, batch.layout.observed
            sums = sums + np.einsum("i,ij->j", weight, batch.with_lengths(ridge.length_unit).targets)
            weights = weights + (weight.sum() if observed is None else np.einsum("i,ij->j", weight, observed))
        return rounded(self.communicator.allreduce(sums) / np.maximum(self.communicator.allreduce(weights), 1e-9))

    def _boost(
        self, params: BoostingParams, ridge: RidgeFit, mean_target: Vector, validation: Validation | None
    ) -> tuple[Forest, Vector]:
        """The trees, and each feature's total gain."""
        objective = make_objective(self.settings.objective, self.settings.scheme, params.softness)
        if self.shards[0].non_negative and not callable(self.settings.objective):
            objective = with_clipping(objective)

        def initial_pred(features: Features) -> Matrix:
            return _initial_pred(params, ridge.model.predict(features), mean_target)

        features, is_shared = self.shards[0].features, self.settings.trees == "shared"
        # Two trees grow side by side, unless they would be the same.
        differ = len(mean_target) > 1 or len(self.shards) > 1 or params.colsample_bytree < 0.8 or params.extra_trees
        n_lanes = 2 if differ and not self.communicator.is_distributed else 1
        n_cells = features.dense.size + len(features.sparse_columns[2])
        # In a small or short table, a second thread and its booster cost more than they save.
        in_parallel = n_lanes > 1 and n_cells >= MIN_CELLS_FOR_THREADS and len(features) > len(features.dense)
        has_own_shard = is_shared and len(self.shards) > 1
        n_boosters = n_lanes if in_parallel and not has_own_shard else 1
        lightgbm_params = self._lightgbm_params(params, min(self.threads // n_lanes, n_cells // MIN_CELLS_PER_THREAD))
        shards = [
            Shard(
                batch.features,
                partial(initial_pred, batch.features),
                partial(objective, batch.layout, batch.targets),
                partial(TreeLearner, binned, lightgbm_params, n_boosters),
            )
            for batch, binned in zip(self.shards, self.binned.get(params.max_bin, ()), strict=False)
        ]
        rng, gains = np.random.default_rng([self.seed, 1]), np.zeros(self.encoder.n_encoded)
        with Workers(self.threads if in_parallel else 1) as workers:
            builder = TreeBuilder(self.settings.trees, params, rng, self.communicator, workers, gains)
            trees = boost(shards, builder, params.n_estimators, n_lanes if is_shared else 1, validation, self.on_rounds)
        return Forest.concatenate([Forest.empty(len(mean_target) if is_shared else 1), *trees]), gains

    def _lightgbm_params(self, params: BoostingParams, spare_threads: int) -> dict[str, Any]:
        # OpenMP's threads are very slow on a busy machine, so LightGBM gets them only if the user gave their number.
        threads = 1 if self.settings.n_jobs is None else max(1, openmp_thread_count(spare_threads))
        own = params.for_lightgbm(int(self.communicator.allreduce(len(self.shards[0].features))))
        return own | {"num_threads": threads, "seed": self.seed} | self.communicator.lightgbm_params

    def _importances(self, amounts: Vector, pred: Matrix) -> Vector:
        """Squared ridge coefficients or split gains, weighted by how much their part of the prediction varies."""
        return amounts / (amounts.sum() or 1) * rms_length(pred - pred[0], self.communicator)


def _initial_pred(params: BoostingParams, smooth_pred: Matrix, mean_target: Vector) -> Matrix:
    """Where boosting begins: part of the way from the best constant to the ridge fit."""
    return np.float32(params.start_shrinkage) * smooth_pred + np.float32(1 - params.start_shrinkage) * mean_target
