"""Training one boosted model: fit the ridge, boost from part of it, and blend it back in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import os
import numpy as np
from cosboost.training.least_squares import rounded

from cosboost._utils.communicator import Communicator
from cosboost._utils.threads import openmp_thread_count
from cosboost._utils.typing import Matrix, Vector
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.features import Features
from cosboost.model.forest import Forest
from cosboost.model.smooth import SmoothModel
from cosboost.training.batches import Batch
from cosboost.training.blending import BOOSTED_SHARES, SmoothBlend, rms_length
from cosboost.training.boosting import Shard, Validation, boost
from cosboost.training.early_stopping import EVALUATION_PERIOD, EarlyStopping
from cosboost.training.objectives import make_objective, with_clipping
from cosboost.training.params import BoostingParams
from cosboost.training.ridge import RidgeFit, RidgeSearch
from cosboost.training.settings import TrainingSettings
from cosboost.training.tree_builder import TreeBuilder
from cosboost.training.tree_learner import TreeLearner

MIN_CELLS_PER_THREAD = 80_000  # On less, a thread gains little, and on a busy machine the others wait for it.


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
        return self.ridge.model.scaled_by(factor * (shrinkage + self.blend), factor * (1 - shrinkage) * self.mean_target)

    @property
    def score(self) -> float:
        return max(score for _, score in self.curve)


@dataclass(frozen=True)
class MemberTrainer:
    settings: TrainingSettings
    encoder: FeatureEncoder
    shards: list[Batch]
    threads: int
    seed: int
    communicator: Communicator
    on_round: Callable[[], object]

    def train(self, params: BoostingParams, search: RidgeSearch, valid: Batch) -> Member:
        ridge = search.with_rbf(params.n_centres, params.gamma, np.random.default_rng(self.seed))
        params, mean_target = params.adapted_to_signal(ridge.cosine), self._mean_target()
        smooth_pred = ridge.model.predict(valid.features)
        initial_pred = _initial_pred(params, smooth_pred, mean_target)
        blend = SmoothBlend(valid, smooth_pred, BOOSTED_SHARES if params.linear else (1,), self.communicator)

        stopping = EarlyStopping(params.early_stopping_rounds, params.tolerance)
        validation = Validation(
            valid.features, valid.targets.shape[1], lambda trees: blend.best(initial_pred + trees)[0], stopping
        )
        forest, gains = self._boost(params, ridge, mean_target, validation)

        tree_pred = validation.best_average
        factor = blend.best(initial_pred + tree_pred).factor
        rounds = [min(k * EVALUATION_PERIOD, params.n_estimators) for k in range(len(stopping.scores))]
        parts = (search.relevance(len(self.encoder.dense)), (params.start_shrinkage + factor) * smooth_pred), (gains, tree_pred)
        return Member(
            self.seed,
            params,
            ridge,
            mean_target,
            factor,
            forest,
            n_rounds=rounds[stopping.best],
            curve=list(zip(rounds, stopping.scores, strict=True)),
            length=rms_length(initial_pred + tree_pred + factor * smooth_pred, self.communicator) or 1.0,
            importances=sum(self._importances(*part) for part in parts),
        )

    def retrain(self, member: Member, ridge: RidgeFit) -> Member:
        """Train on these shards, by the decisions that the validation rows made before."""
        params, mean_target = replace(member.params, n_estimators=member.n_rounds), self._mean_target()
        return replace(member, ridge=ridge, mean_target=mean_target, forest=self._boost(params, ridge, mean_target, None)[0])

    def _mean_target(self) -> Vector:
        sums = weights = np.zeros(self.shards[0].targets.shape[1])
        for batch in self.shards:
            weight, observed = batch.layout.row_weight, batch.layout.observed
            sums = sums + np.einsum("i,ij->j", weight, batch.targets)
            weights = weights + (weight.sum() if observed is None else np.einsum("i,ij->j", weight, observed))
        return rounded(self.communicator.allreduce(sums) / np.maximum(self.communicator.allreduce(weights), 1e-9))

    def _boost(
        self, params: BoostingParams, ridge: RidgeFit, mean_target: Vector, validation: Validation | None
    ) -> tuple[Forest, Vector]:
        """The trees, and each feature's total gain."""
        objective = make_objective(self.settings.objective, self.settings.scheme, params.softness)
        if self.shards[0].non_negative and not callable(self.settings.objective) and int(os.environ.get('CLIPG',1)):
            objective = with_clipping(objective)

        def initial_pred(features: Features) -> Matrix:
            return _initial_pred(params, ridge.model.predict(features), mean_target)

        make_learner = self._learner_factory(params)
        shards = [
            Shard(b.features, partial(initial_pred, b.features), partial(objective, b.layout, b.targets), make_learner)
            for b in self.shards
        ]
        rng, gains = np.random.default_rng([self.seed, 1]), np.zeros(self.encoder.n_encoded)
        builder = TreeBuilder(self.settings.trees, params, rng, self.communicator, gains)
        trees = boost(shards, builder, params.n_estimators, validation, self.on_round)
        leaf_width = len(mean_target) if self.settings.trees == "shared" else 1
        return Forest.concatenate([Forest.empty(leaf_width), *trees]), gains

    def _learner_factory(self, params: BoostingParams) -> Callable[[Features], TreeLearner]:
        features = self.shards[0].features
        n_cells = features.dense.size + len(features.sparse_columns[2])
        threads = max(1, min(openmp_thread_count(self.threads), n_cells // MIN_CELLS_PER_THREAD))
        n_categories = max(self.encoder.n_labels.values(), default=0)
        lightgbm_params = params.for_lightgbm(int(self.communicator.allreduce(len(features))), n_categories)
        lightgbm_params |= {"num_threads": threads, "seed": self.seed}
        return partial(
            TreeLearner, categorical=list(self.encoder.n_labels), params=lightgbm_params, communicator=self.communicator
        )

    def _importances(self, amounts: Vector, pred: Matrix) -> Vector:
        """Squared ridge coefficients or split gains, weighted by how much their part of the prediction varies."""
        return amounts / (amounts.sum() or 1) * rms_length(pred - pred[0], self.communicator)


def _initial_pred(params: BoostingParams, smooth_pred: Matrix, mean_target: Vector) -> Matrix:
    """Where boosting begins: part of the way from the best constant to the ridge fit."""
    return np.float32(params.start_shrinkage) * smooth_pred + np.float32(1 - params.start_shrinkage) * mean_target
