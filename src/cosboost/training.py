"""Training: fit the start, boost from part of it, blend it back in, and give the predictions a length."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from cosboost.arrays import Matrix, Vector
from cosboost.compiled import in_threads, serial_blas
from cosboost.features import Schema
from cosboost.objectives import Objective
from cosboost.predictor import Predictor
from cosboost.recipes import SHARD_ROWS, Recipe
from cosboost.samples import Rows, Sample
from cosboost.scalers import TargetScaler
from cosboost.start.model import Start
from cosboost.start.ridge import Ridge, choose_ridge
from cosboost.totals import Total
from cosboost.trees.boosting import STRIDE, Shard, Watch, boost
from cosboost.trees.forest import Forest
from cosboost.trees.grower import Grower
from cosboost.trees.rounds import Rounds, Trees

BLENDS = (0.0, 0.4, 1.0, 3.0)  # how long the added start is beside the boosted prediction
LONGEST_ROW = 4  # times the median
MOST_SHARDS = 8
CELLS_PER_THREAD = 80_000  # On less, a thread gains little, and on a busy machine the others wait for it.


@dataclass(frozen=True)
class Member:
    """One boosted model, with all that the validation rows decided about it."""

    recipe: Recipe
    ridge: Ridge
    start: Start
    forest: Forest
    n_rounds: int
    curve: list[tuple[int, float]]  # (round, validation cosine)
    blend: float  # times the start is added after boosting
    size: float  # of the prediction
    importances: Vector


@dataclass(frozen=True)
class Trained:
    predictor: Predictor
    members: list[Member]


@dataclass(frozen=True)
class Trainer:
    schema: Schema
    scaler: TargetScaler
    center: bool
    objective: Callable[[float], Objective]  # for a softness
    trees: Trees
    threads: int
    seed: int
    tick: Callable[[], object]
    total: Total
    network: dict[str, Any]  # LightGBM's settings for growing trees across processes

    def train(self, recipes: list[Recipe], train: Rows, valid: Rows) -> Trained:
        recipes = recipes[:1] if self.network else recipes  # LightGBM links the processes for one model at a time.
        shards, whole = self._samples(train), valid.sample(self.scaler, self.center)
        some = whole if len(valid) < 2 * SHARD_ROWS else self._samples(valid, most=1)[0]
        members = self._each(lambda trainer, i: trainer._member(recipes[i], shards, some, whole), len(recipes))
        predictor = self._joined(members)
        length, offset = self._length(predictor.raw(whole.features), valid.scaled(self.scaler), whole)
        return Trained(replace(predictor, length=length, offset=offset), members)

    def retrain(self, trained: Trained, rows: Rows) -> Trained:
        """Train on more rows, by the decisions that the validation rows made before."""
        shards = self._samples(rows)

        def again(trainer: Trainer, i: int) -> Member:
            member = trained.members[i]
            recipe = replace(member.recipe, n_estimators=member.n_rounds)
            smooth = member.ridge.solve(shards[0], self.total)
            head = trainer._head(recipe, smooth, shards[0])
            trees, _ = trainer._boost(recipe, head, shards, None)
            return replace(member, start=head.plus(member.blend, smooth), forest=trees)

        members = self._each(again, len(trained.members))
        length, offset = trained.predictor.length, trained.predictor.offset
        return Trained(replace(self._joined(members), length=length, offset=offset), members)

    def _each(self, work: Callable[["Trainer", int], Member], count: int) -> list[Member]:
        """Members train side by side, which uses the cores better than sharing each tree among them."""
        threads = max(1, self.threads // count)
        with serial_blas():
            return in_threads(
                lambda i: work(replace(self, threads=threads, seed=self.seed + i), i), range(count), self.threads
            )

    def _samples(self, rows: Rows, most: int | None = None) -> list[Sample]:
        count = 1 if self.network else int(np.clip(len(rows) // SHARD_ROWS, 1, MOST_SHARDS))
        shards = rows.shards(count, np.random.default_rng(self.seed))[:most]
        return in_threads(lambda shard: shard.sample(self.scaler, self.center), shards, self.threads)

    def _member(self, recipe: Recipe, shards: list[Sample], some: Sample, valid: Sample) -> Member:
        rng = np.random.default_rng(self.seed)
        ridge, smooth = choose_ridge(self.schema, recipe, shards[0], some, partial(self._score, some), rng, self.total)
        recipe = recipe.knowing(ridge.cosine)
        head = self._head(recipe, smooth, shards[0])
        smooth_pred = smooth.predict(valid.features)
        head_pred = (smooth_pred - smooth.intercept) * np.float32(recipe.head_start) + head.intercept
        smooth_size = self._size(smooth_pred) or 1.0

        def best_blend(from_trees: Matrix) -> tuple[float, float]:
            boosted = head_pred + from_trees
            factors = np.array(BLENDS if ridge.basis.size else [0], np.float32) * (self._size(boosted) / smooth_size)
            scores = [self._score(valid, factor * smooth_pred + boosted if factor else boosted) for factor in factors]
            return max(scores), float(factors[np.argmax(scores)])

        stopping = recipe.early_stopping_rounds, recipe.tolerance
        watch = Watch(valid.features, lambda pred: best_blend(pred)[0], len(head.intercept), *stopping)
        forest, gains = self._boost(recipe, head, shards, watch)
        from_trees, blend = watch.at_best, best_blend(watch.at_best)[1]
        rounds = [min(look * STRIDE, recipe.n_estimators) for look in range(len(watch.curve))]
        relevance = np.bincount(ridge.basis.terms[:, 0], ridge.relevance.astype(np.float64) ** 2, len(gains))
        parts = (relevance, (recipe.head_start + blend) * smooth_pred), (gains, from_trees)
        return Member(
            recipe=recipe,
            ridge=ridge,
            start=head.plus(blend, smooth),
            forest=forest,
            n_rounds=rounds[watch.best],
            curve=list(zip(rounds, watch.curve, strict=True)),
            blend=blend,
            size=self._size(head_pred + from_trees + blend * smooth_pred) or 1.0,
            importances=np.sum([part / (part.sum() or 1) * self._size(pred - pred[0]) for part, pred in parts], axis=0),
        )

    def _head(self, recipe: Recipe, smooth: Start, train: Sample) -> Start:
        """Where boosting begins: part of the way from the best constant to the ridge fit."""
        weight = train.vectors.row_weight
        constant = self.total(np.einsum("i,ij->j", weight, train.targets)) / self.total(weight.sum())
        return smooth.times(recipe.head_start, plus=(1 - recipe.head_start) * constant)

    def _boost(self, recipe: Recipe, head: Start, samples: list[Sample], watch: Watch | None) -> tuple[Forest, Vector]:
        n_features, n_rows = samples[0].features.shape
        n_categories = max(map(len, self.schema.categories.values()), default=0)
        threads = max(1, min(self.threads, n_rows * n_features // CELLS_PER_THREAD))
        settings = (
            recipe.lightgbm(int(self.total(n_rows)), n_categories)
            | {"num_threads": threads, "seed": self.seed}
            | self.network
        )
        objective = self.objective(recipe.softness)
        shards = [
            Shard(
                sample.features,
                partial(head.predict, sample.features),
                partial(objective, sample.vectors, sample.targets),
                partial(Grower, categorical=list(self.schema.categories), parameters=settings),
            )
            for sample in samples
        ]
        rng, gains = np.random.default_rng([self.seed, 1]), np.zeros(n_features)
        rounds = Rounds(self.trees, recipe.learning_rate, recipe.reg_lambda, recipe.follow, rng, self.total, gains)
        trees = boost(shards, rounds, recipe.n_estimators, watch, self.tick)
        return Forest.join([Forest.empty(len(head.intercept) if self.trees == "shared" else 1), *trees]), gains

    def _joined(self, members: list[Member]) -> Predictor:
        """The members' average, each at the same typical length. One that validates clearly worse counts less."""
        errors = np.array([1 - max(score for _, score in member.curve) for member in members])
        weights = np.exp((errors.min() - errors) / (errors.min() + 1e-9) / (8 * members[0].recipe.tolerance))
        kept = [(m, float(w / weights.sum() / m.size)) for m, w in zip(members, weights, strict=True) if w > 0.02]
        return Predictor([m.start.times(w) for m, w in kept], Forest.join([m.forest.times(w) for m, w in kept]))

    def _length(self, raw: Matrix, z: Matrix, valid: Sample) -> tuple[float, float]:
        """The loss leaves the length of a prediction free, so fit z ≈ length · raw + offset by least squares."""
        vectors, raw = valid.vectors, raw.astype(np.float64)
        weight = np.ones(len(z)) if vectors.weight is None else vectors.weight

        def mean(values: Matrix, weight: Vector) -> float:
            return float(self.total(np.einsum("i,ij->", weight, values)) / self.total(weight.sum() * z.shape[1]))

        p, t = (vectors.cells(values).reshape(z.shape) for values in (raw, z))
        outer = weight if vectors.metric == "rows" else np.ones(len(z))  # A column's cells hold their weights.
        if vectors.metric == "rows":  # A sparse target makes a few rows so long that they would set every row's length.
            sizes = np.abs(t).sum(axis=1, keepdims=True)
            usual = self.total(np.median(sizes[sizes > 0]) if sizes.any() else 1.0) / self.total(1)
            t = t * (LONGEST_ROW * usual / np.maximum(sizes, LONGEST_ROW * usual))
        spread = max(mean(p * p, outer), 1e-6)
        # A model with no skill would get a length of zero or less, which would lose or reverse its directions.
        length = max(mean(t * p, outer) / spread, 1e-3 * mean(np.abs(t), outer) / spread**0.5) or 1.0
        return length, mean(z - length * raw, weight) if self.center else 0.0

    def _score(self, sample: Sample, pred: Matrix) -> float:
        count = len(sample.vectors.sizes)
        score, count = self.total(np.array([sample.vectors.score(sample.targets, pred) * count, count]))
        return float(score / count)

    def _size(self, pred: Matrix) -> float:
        """The root mean square of the rows' lengths, from a few thousand of them."""
        pred = pred[:: 1 + len(pred) // 4096]
        squares, count = self.total(np.array([np.square(pred).sum(), len(pred)]))
        return float(np.sqrt(squares / count))
