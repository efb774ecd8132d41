"""Training one boosted model: fit the ridge, boost from part of it, and blend it back in."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.threads import openmp_thread_count
from cosboost._utils.typing import Matrix, Vector
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.forest import Forest
from cosboost.model.smooth import SmoothModel
from cosboost.training.batches import Batch
from cosboost.training.blending import BLEND_RATIOS, SmoothBlend, batch_score, rms_length
from cosboost.training.boosting import Shard, Validation, boost
from cosboost.training.early_stopping import EVALUATION_PERIOD, EarlyStopping
from cosboost.training.objectives import make_objective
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
    blend: float  # the multiple of the ridge fit that is added after boosting
    forest: Forest
    n_rounds: int
    curve: list[tuple[int, float]]  # (round, validation cosine)
    length: float  # of a typical prediction
    importances: Vector  # of the encoded features
    weight: float = 1.0  # in the average

    @property
    def smooth(self) -> SmoothModel:
        return _initial_model(self.params, self.ridge).plus(self.blend, self.ridge.model)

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

    def train(self, params: BoostingParams, valid: Batch, ridge_valid: Batch) -> Member:
        """`ridge_valid` is `valid`, or as much of it as choosing the ridge fit needs."""
        ridge = self._choose_ridge(params, ridge_valid)
        params = params.adapted_to_signal(ridge.cosine)
        smooth_pred = ridge.model.predict(valid.features)
        initial = _initial_model(params, ridge)
        initial_pred = (smooth_pred - ridge.model.intercept) * np.float32(params.start_shrinkage) + initial.intercept
        blend = SmoothBlend(valid, smooth_pred, BLEND_RATIOS if ridge.model.basis.size else (0,), self.communicator)

        stopping = EarlyStopping(params.early_stopping_rounds, params.tolerance)
        validation = Validation(
            valid.features, valid.targets.shape[1], lambda trees: blend.best(initial_pred + trees)[0], stopping
        )
        forest, gains = self._boost(params, initial, validation)

        tree_pred = validation.best_average
        _, factor = blend.best(initial_pred + tree_pred)
        rounds = [min(k * EVALUATION_PERIOD, params.n_estimators) for k in range(len(stopping.scores))]
        return Member(
            self.seed,
            params,
            ridge,
            factor,
            forest,
            n_rounds=rounds[stopping.best],
            curve=list(zip(rounds, stopping.scores, strict=True)),
            length=rms_length(initial_pred + tree_pred + factor * smooth_pred, self.communicator) or 1.0,
            importances=self._importances(ridge, (params.start_shrinkage + factor) * smooth_pred, gains, tree_pred),
        )

    def retrain(self, member: Member) -> Member:
        """Train on these shards, by the decisions that the validation rows made before."""
        ridge = member.ridge.refit(self.shards, self.communicator)
        params = replace(member.params, n_estimators=member.n_rounds)
        return replace(member, ridge=ridge, forest=self._boost(params, _initial_model(params, ridge), None)[0])

    def _choose_ridge(self, params: BoostingParams, valid: Batch) -> RidgeFit:
        score = partial(batch_score, valid, self.communicator)
        search = RidgeSearch(params, self.shards, valid, score, self.communicator)
        return search.best(self.encoder, np.random.default_rng(self.seed))

    def _boost(
        self, params: BoostingParams, initial: SmoothModel, validation: Validation | None
    ) -> tuple[Forest, Vector]:
        """The trees, and each feature's total gain."""
        objective = make_objective(self.settings.objective, self.settings.scheme, params.softness)
        make_learner = self._learner_factory(params)
        shards = [
            Shard(
                b.features, partial(initial.predict, b.features), partial(objective, b.layout, b.targets), make_learner
            )
            for b in self.shards
        ]
        rng, gains = np.random.default_rng([self.seed, 1]), np.zeros(self.encoder.n_encoded)
        builder = TreeBuilder(self.settings.trees, params, rng, self.communicator, gains)
        trees = boost(shards, builder, params.n_estimators, validation, self.on_round)
        leaf_width = len(initial.intercept) if self.settings.trees == "shared" else 1
        return Forest.concatenate([Forest.empty(leaf_width), *trees]), gains

    def _learner_factory(self, params: BoostingParams) -> Callable[[Matrix], TreeLearner]:
        n_features, n_rows = self.shards[0].features.shape
        n_categories = max(map(len, self.encoder.categories.values()), default=0)
        threads = max(1, min(openmp_thread_count(self.threads), n_rows * n_features // MIN_CELLS_PER_THREAD))
        lightgbm_params = params.for_lightgbm(int(self.communicator.allreduce(n_rows)), n_categories)
        lightgbm_params |= {"num_threads": threads, "seed": self.seed}
        return partial(
            TreeLearner,
            categorical=list(self.encoder.categories),
            params=lightgbm_params,
            communicator=self.communicator,
        )

    def _importances(self, ridge: RidgeFit, smooth_pred: Matrix, gains: Vector, tree_pred: Matrix) -> Vector:
        """The ridge coefficients and the split gains, each weighted by how much its part of the prediction varies."""
        relevance = np.bincount(ridge.model.basis.terms[:, 0], ridge.relevance.astype(np.float64) ** 2, len(gains))
        parts = (relevance, smooth_pred), (gains, tree_pred)
        return np.sum([v / (v.sum() or 1) * rms_length(pred - pred[0], self.communicator) for v, pred in parts], axis=0)


def _initial_model(params: BoostingParams, ridge: RidgeFit) -> SmoothModel:
    """Where boosting begins: part of the way from the best constant to the ridge fit."""
    return ridge.model.scaled_by(params.start_shrinkage, plus=(1 - params.start_shrinkage) * ridge.mean_target)
