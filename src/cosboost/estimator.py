"""The scikit-learn estimator."""

import os
import warnings
from collections.abc import Callable
from dataclasses import fields, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted
from tqdm import tqdm

from cosboost import persistence
from cosboost.arrays import Matrix, Weights, aligned, as_sample_weight, as_targets, is_flat
from cosboost.compiled import in_threads, usable_cores
from cosboost.cosine import cosine_score, group_codes, unit_rows
from cosboost.errors import DataWarning, InputError
from cosboost.features import Schema
from cosboost.limits import MOST_TARGETS, refuse_above, refuse_beyond_memory
from cosboost.objectives import ObjectiveName, make_objective
from cosboost.objectives.differences import Scheme
from cosboost.objectives.losses import Loss
from cosboost.parameters import check_parameters
from cosboost.peers import NO_PEERS, Peers
from cosboost.recipes import Preset, Recipe, StartKind, recipes
from cosboost.samples import HELD_OUT, Rows
from cosboost.scalers import Method, TargetScaler
from cosboost.training import Trained, Trainer
from cosboost.trees.rounds import Trees

FEWEST_ROWS = 10  # to learn more than a constant from


class CosineRegressor(RegressorMixin, BaseEstimator):
    """Gradient-boosted trees whose predictions point the way the targets do.

    Several targets are scored row by row; a single one down its column, or within each of `groups`.

    Parameters
    ----------
    scaler : a `TargetScaler` or the name of its method. It is fitted on the training rows, unless it comes
        fitted inside scikit-learn's `FrozenEstimator`.
    weights : the targets' relative weights, as a list or by column name.
    center : learn the centred cosine, which is Pearson correlation.
    objective : cosine, cosine_fd, cosine_textbook, squared_error, or `loss(y_true, y_pred)` with one value per row.
        Such a loss gets scaled targets of unit length (a single target: of unit mean square), in two dimensions.
    scheme : the finite differences of those objectives that use them.
    trees : one tree a round that all targets share, or one for each target.
    preset : `best` averages several unlike models, and takes about ten times as long.
    start : what the trees start from. `auto` lets validation choose between a linear and a curved ridge fit.
    n_estimators : the most rounds. `early_stopping_rounds=0` runs them all.
    learning_rate, num_leaves, ... : as in LightGBM. None follows the size of the table.
    verbose : above 0, a progress bar shows on a terminal.

    Attributes
    ----------
    scaler_, schema_ : the fitted target scaler, and what is known of the features.
    best_iteration_ : the rounds that were kept.
    learning_curve_ : (round, validation cosine) pairs. Where several models are averaged, both are the first's.
    feature_importances_ : each column's approximate share in the predictions.
    notes_ : plain values that are saved with the model. The pipeline keeps the id column's name here.
    """

    def __init__(
        self,
        scaler: Method | TargetScaler | FrozenEstimator = "none",
        weights: Weights = None,
        center: bool = False,
        objective: ObjectiveName | Loss = "cosine",
        trees: Trees = "shared",
        preset: Preset = "default",
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        *,
        scheme: Scheme = "central",
        start: StartKind = "auto",
        n_estimators: int | None = None,
        early_stopping_rounds: int | None = None,
        learning_rate: float | None = None,
        num_leaves: int | None = None,
        max_depth: int | None = None,
        min_child_samples: int | None = None,
        colsample_bytree: float | None = None,
        subsample: float | None = None,
        reg_lambda: float | None = None,
        max_bin: int | None = None,
        extra_trees: bool | None = None,
        verbose: int = 1,
    ) -> None:
        self.scaler = scaler
        self.weights = weights
        self.center = center
        self.objective = objective
        self.trees = trees
        self.preset = preset
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.scheme = scheme
        self.start = start
        self.n_estimators = n_estimators
        self.early_stopping_rounds = early_stopping_rounds
        self.learning_rate = learning_rate
        self.num_leaves = num_leaves
        self.max_depth = max_depth
        self.min_child_samples = min_child_samples
        self.colsample_bytree = colsample_bytree
        self.subsample = subsample
        self.reg_lambda = reg_lambda
        self.max_bin = max_bin
        self.extra_trees = extra_trees
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        eval_set: tuple[Any, ...] | list[tuple[Any, ...]] | None = None,
        eval_sample_weight: ArrayLike | None = None,
        peers: Peers = NO_PEERS,
    ) -> Self:
        """Train, stopping on `eval_set`: (X, y) or (X, y, groups). Its rows are never trained on.

        Without one, a random fifth of the rows (whole groups, if there are groups) finds the number of rounds, and the
        model is then trained again on every row. Rows that follow time need an `eval_set` of later rows.
        `peers` is for the pipeline's training on Dask.
        """
        check_parameters(self.get_params(deep=False))
        self._forget()
        schema, scaler = peers.schema or Schema.fit(X), self._fit_scaler(y, sample_weight)
        rows = self._rows(schema, scaler, X, y, sample_weight, groups)
        if eval_set is not None:
            X_valid, y_valid, groups_valid = _unpack(eval_set, needs_groups=groups is not None)
            train, valid = rows, self._rows(schema, scaler, X_valid, y_valid, eval_sample_weight, groups_valid)
        elif len(rows) * (1 - HELD_OUT) >= FEWEST_ROWS + 1:
            train, valid = rows.hold_out(np.random.default_rng(self._seed()))
        else:
            train = valid = rows
        n_train, n_valid = int(peers.total(0 if valid is train else len(train))), int(peers.total(len(valid)))
        with _progress(self.verbose) as bar:
            trainer = self._trainer(schema, scaler, bar.update, peers)
            trained = trainer.train(self._recipes(n_train, n_valid, schema, scaler), train, valid)
            if train is not rows:
                trained = trainer.retrain(trained, rows)
        return self._adopt(schema, scaler, trained, is_flat(y))

    def refit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Train again on more rows, with the scaler, the start and the number of rounds that `fit` found."""
        check_is_fitted(self)
        if not hasattr(self, "_trained"):
            raise InputError("A loaded model cannot be refitted. Call fit instead.")
        rows = self._rows(self.schema_, self.scaler_, X, y, sample_weight, groups)
        with _progress(self.verbose) as bar:
            trained = self._trainer(self.schema_, self.scaler_, bar.update, NO_PEERS).retrain(self._trained, rows)
        return self._adopt(self.schema_, self.scaler_, trained, self.flat_)

    def predict(self, X: Any) -> Matrix:
        """Predictions in the targets' own units."""
        y = self._map(X, lambda z: self.scaler_.restore(z))
        return y.ravel() if self.flat_ else y

    def predict_direction(self, X: Any) -> Matrix:
        """Unit rows in the scaled space."""
        check_is_fitted(self)
        if self.scaler_.n_features_in_ == 1:
            raise InputError("A single target has no direction per row. Use predict.")
        return self._map(X, unit_rows)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> float:
        """The cosine in the scaled space."""
        z = self._map(X, np.asarray)
        true = as_targets(self.scaler_.transform(y))
        return cosine_score(true, z, sample_weight=sample_weight, groups=groups, center=self.center)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model as JSON and plain arrays. The folder appears whole or not at all."""
        check_is_fitted(self)
        persistence.save(self, folder)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Read a saved model. No code in the folder is ever run."""
        return persistence.load(cls, folder)

    def _recipes(self, n_rows: int, n_valid: int, schema: Schema, scaler: TargetScaler) -> list[Recipe]:
        """The preset's settings for a table of this size, overridden by those parameters that are not None."""
        given = {f.name: value for f in fields(Recipe) if (value := getattr(self, f.name, None)) is not None}
        start = self.start
        if n_rows < FEWEST_ROWS:
            start, given = "constant", given | {"n_estimators": 0}
        n_outputs = scaler.n_features_in_ if self.trees == "shared" else 1
        usual = recipes(self.preset, start, n_rows, n_valid, len(schema.centre), n_outputs)
        return [replace(recipe, **given, given=frozenset(given)) for recipe in usual]

    def _trainer(self, schema: Schema, scaler: TargetScaler, tick: Callable[[], object], peers: Peers) -> Trainer:
        objective = partial(make_objective, self.objective, self.scheme)
        threads, seed = self._threads(), self._seed()
        return Trainer(
            schema, scaler, self.center, objective, self.trees, threads, seed, tick, peers.total, peers.network
        )

    def _adopt(self, schema: Schema, scaler: TargetScaler, trained: Trained, flat: bool) -> Self:
        self._trained, self.predictor_ = trained, trained.predictor
        self.schema_, self.scaler_, self.flat_ = schema, scaler, flat
        self.best_iteration_ = trained.members[0].n_rounds
        self.notes_: dict[str, Any] = {}
        self.learning_curve_ = trained.members[0].curve
        shares = np.bincount(schema.sources, sum(member.importances / member.size for member in trained.members))
        self.feature_importances_ = shares / (shares.sum() or 1)
        if not shares.any() and self.n_estimators != 0:
            message = "Nothing was learnt from the features, so the model predicts one constant."
            warnings.warn(f"{message} It needs more rows, or features that vary with the targets.", DataWarning, 3)
        return self

    @property
    def n_features_in_(self) -> int:
        return len(self.schema_.kinds)

    @property
    def feature_names_in_(self) -> Matrix:
        if self.schema_.names is None:
            raise AttributeError("The model was fitted on features without names.")
        return np.array(self.schema_.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "predictor_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.target_tags.multi_output = True
        return tags

    def _forget(self) -> None:
        """A fit that fails must not leave the earlier model to answer for it."""
        for name in [name for name in vars(self) if name.endswith("_") or name == "_trained"]:
            delattr(self, name)

    def _fit_scaler(self, y: ArrayLike, sample_weight: ArrayLike | None) -> TargetScaler:
        frozen = isinstance(self.scaler, FrozenEstimator)
        scaler = self.scaler.estimator if frozen else self.scaler  # type: ignore[union-attr]
        scaler = scaler if isinstance(scaler, TargetScaler) else TargetScaler(scaler)
        ready = frozen or not scaler.needs_data
        if self.weights is not None and (ready or scaler.weights is not None):
            raise InputError("weights are set on the estimator, but its scaler has its own. Set them on one.")
        if not ready:
            weights = scaler.weights if self.weights is None else self.weights
            scaler = clone(scaler).set_params(weights=weights).fit(y, sample_weight=sample_weight)
        refuse_above(scaler.n_features_in_, MOST_TARGETS, "targets", "Reduce them first, for example with a PCA.")
        if self.center and not scaler.scale_.all():
            raise InputError(
                "A target of weight zero would still enter each row's mean. Leave that column out instead."
            )
        return scaler

    def _rows(
        self, schema: Schema, scaler: TargetScaler, X: Any, y: Any, weight: ArrayLike | None, groups: ArrayLike | None
    ) -> Rows:
        table, targets = schema.align(X), as_targets(aligned(y, scaler.names, "y"))
        if targets.shape != (len(table), scaler.n_features_in_):
            raise InputError(
                f"y has shape {targets.shape}, but must be {(len(table), scaler.n_features_in_)} to match."
            )
        _refuse_leak(table, schema.names or [], targets, scaler.names or [])
        refuse_beyond_memory(len(table), len(schema.centre), targets.shape[1])
        codes = None if groups is None else group_codes(groups, len(table))
        return Rows.of(schema.encode(table, self._threads()), targets, as_sample_weight(weight, len(table)), codes)

    def _map(self, X: Any, finish: Callable[[Matrix], Matrix]) -> Matrix:
        """`finish` of the scaled predictions, a block of rows at a time."""
        check_is_fitted(self)
        table = self.schema_.align(X)
        rows, result = getattr(table, "iloc", table), np.empty((len(table), self.scaler_.n_features_in_))
        threads = 1 if len(table) < 2048 else self._threads()
        height = min(-(-len(table) // threads), max(1024, 2**22 // (table.shape[1] + result.shape[1])))

        def fill(first: int) -> None:
            block = table if height == len(table) else rows[first : first + height]
            result[first : first + height] = finish(self.predictor_.scaled(self.schema_.encode(block)))

        in_threads(fill, range(0, len(table), height), threads)
        return result

    def _threads(self) -> int:
        return self.n_jobs if self.n_jobs is not None and self.n_jobs > 0 else usable_cores()

    def _seed(self) -> int:
        if isinstance(self.random_state, int | np.integer):
            return int(self.random_state) % 2**30
        return int(check_random_state(self.random_state).randint(2**30))


def _refuse_leak(table: Any, features: list[str], y: Matrix, targets: list[str]) -> None:
    for name in set(features) & set(targets):
        # Unnamed columns are numbered in both tables, so a shared number proves nothing.
        column, target = table.take([features.index(name)], axis=1), y[:, [targets.index(name)]]
        if not name.isdigit() or np.array_equal(column, target):
            raise InputError(f"{name!r} is both a target and a feature, which gives a false score. Drop it from X.")


def _progress(verbose: int) -> tqdm:
    return tqdm(desc="boosting", unit=" rounds", disable=None if verbose > 0 else True, delay=0.5, leave=False)


def _unpack(eval_set: Any, needs_groups: bool) -> tuple[Any, ...]:
    if isinstance(eval_set, list) and len(eval_set) == 1:  # LightGBM's spelling
        eval_set = eval_set[0]
    parts = (*eval_set, None)[:3] if isinstance(eval_set, tuple | list) and len(eval_set) in (2, 3) else ()
    if not parts or isinstance(parts[0], tuple) or needs_groups != (parts[2] is not None):
        wanted = "(X, y, groups), as the training rows have groups" if needs_groups else "(X, y)"
        raise InputError(f"eval_set must be one tuple {wanted}.")
    return parts
