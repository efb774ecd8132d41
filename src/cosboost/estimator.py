"""The scikit-learn estimator."""

import os
from dataclasses import fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.frozen import FrozenEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from cosboost._utils.typing import Matrix, Vector
from cosboost._utils.validation import TargetWeights
from cosboost.errors import InputError
from cosboost.metrics.cosine import cosine_score
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.fitted import FittedModel
from cosboost.model.scaling import Scaling
from cosboost.scalers.fitting import Method
from cosboost.scalers.target_scaler import TargetScaler, as_transformer
from cosboost.training.choices import members_of
from cosboost.training.objectives import ObjectiveName
from cosboost.training.objectives.differences import Scheme
from cosboost.training.objectives.losses import Loss
from cosboost.training.params import Preset, StartKind, Trees
from cosboost.training.settings import OWN_LOSS, TrainingSettings
from cosboost.training.trainer import LabelledData, Trainer, TrainingResult


class CosineRegressor(RegressorMixin, BaseEstimator):
    """Gradient-boosted trees whose predictions point the way the targets do.

    Several targets are scored row by row; a single one down its column, or within each of `groups`. A ridge
    regression learns the smooth part of the signal, trees add the rest, and validation rows decide when to stop.

    Parameters
    ----------
    scaler : str, TargetScaler or FrozenEstimator, default="none"
        How the targets are scaled before the cosine is taken: "none" if they share a unit, "mean_abs" if they do not,
        or "standard", "normal", "normal_keep_mean" or "geometric_median"; see `TargetScaler`. It is fitted on the
        training rows, unless it comes fitted inside scikit-learn's `FrozenEstimator`.
    weights : array-like of shape (n_outputs,) or dict, default=None
        The targets' relative weights, by position or by name. By default they are equal.
    center : bool, default=False
        Learn the centred cosine, which is Pearson correlation.
    objective : {"cosine", "cosine_fd", "cosine_textbook", "squared_error"} or callable, default="cosine"
        The loss. "cosine_fd" takes its gradient by finite differences, and "cosine_textbook" is the unsoftened form.
        A callable `loss(y_true, y_pred)` gets two (n_samples, n_outputs) arrays, with the scaled targets at unit length
        (a single target: at unit mean square), and returns one value for each row.
    trees : {"shared", "per_output"}, default="shared"
        One tree a round that all targets share, or one for each target.
    preset : {"default", "best"}, default="default"
        "best" averages up to eight varied, slower models. It takes 3 to 25 times as long.
    n_jobs : int, default=None
        The number of threads; -1 uses every core. So does None, except that at most two grow trees, which is safe
        on a busy machine. It does not change the model.
    random_state : int, RandomState instance or None, default=0
        The seed of every random choice.
    scheme : {"central", "forward", "backward"}, default="central"
        The finite differences of those objectives that use them.
    start : {"auto", "linear", "constant"}, default="auto"
        What the trees start from. "auto" lets the validation rows choose between a linear ridge fit and one that also
        has RBF features.
    n_estimators : int, default=None
        The most boosting rounds. Here and below, None chooses a value from the data; `params_` shows it.
    early_stopping_rounds : int, default=None
        Stop after so many rounds without a clear gain on the validation rows. 0 runs and keeps every round.
    learning_rate : float, default=None
        Multiplies each tree's leaves.
    num_leaves : int, default=None
        The most leaves in a tree.
    max_depth : int, default=None
        The greatest depth of a tree; -1 sets no limit.
    min_child_samples : int, default=None
        The fewest rows in a leaf.
    colsample_bytree : float, default=None
        The share of the features that each tree may split on.
    subsample : float, default=None
        The share of the rows that each tree's splits are chosen on. Unlike in LightGBM, it needs no `subsample_freq`,
        and the leaf values still come from every row.
    reg_lambda : float, default=None
        Shrinks each leaf towards its parent's value, as if that value had this many rows behind it. LightGBM's
        parameter of this name shrinks towards zero instead.
    max_bin : int, default=None
        The most bins that a feature's values are grouped into.
    extra_trees : bool, default=None
        Try one random threshold for each feature, instead of all.
    verbose : int, default=1
        Above 0, a progress bar shows on a terminal.

    Attributes
    ----------
    params_ : dict
        The settings that training used, under the parameters' names; `start` stays as given. Where several models
        are averaged, this and the next two describe the one that counts most.
    best_iteration_ : int
        The number of rounds that were kept: 0 if trees added nothing to the ridge fit.
    learning_curve_ : list of (int, float)
        The validation cosine after each few rounds. Round 0 is the ridge fit.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's approximate share in the predictions.
    scaler_ : TargetScaler
        The fitted target scaler.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features,)
        Defined if `X` had column names.

    See Also
    --------
    constant_baseline : The score that a model must beat.
    cosine_scorer : The score for choosing among scalers.

    Examples
    --------
    >>> import numpy as np
    >>> from cosboost import CosineRegressor
    >>> X = np.random.default_rng(0).normal(size=(2000, 3))
    >>> y = np.column_stack([np.cos(X[:, 0]), 100 * np.sin(X[:, 0] + X[:, 1])])
    >>> model = CosineRegressor(scaler="mean_abs").fit(X[:1500], y[:1500])
    >>> round(model.score(X[1500:], y[1500:]), 1)
    1.0
    >>> model.predict(X[1500:]).shape
    (500, 2)
    """

    def __init__(
        self,
        scaler: Method | TargetScaler | FrozenEstimator = "none",
        weights: TargetWeights = None,
        center: bool = TrainingSettings.center,
        objective: ObjectiveName | Loss = TrainingSettings.objective,
        trees: Trees = TrainingSettings.trees,
        preset: Preset = TrainingSettings.preset,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = TrainingSettings.random_state,
        *,
        scheme: Scheme = TrainingSettings.scheme,
        start: StartKind = TrainingSettings.start,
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
        verbose: int = TrainingSettings.verbose,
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
        *,
        eval_X: Any = None,
        eval_y: ArrayLike | None = None,
        eval_groups: ArrayLike | None = None,
    ) -> Self:
        """Train a model.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            A DataFrame may hold numbers, text, categories, booleans, times, vectors and gaps, with no preparation.
            Text is read as labels, not words, so vectorise free text first.
        y : array-like or sparse matrix of shape (n_samples,) or (n_samples, n_outputs)
            The targets, in their own units. NaN or a masked cell was not observed.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights, for the scaler, the loss and early stopping.
        groups : array-like of shape (n_samples,), default=None
            For a single target: learn the cosine within each group, such as each day.
        eval_set : (X, y) or (X, y, groups), default=None
            Validation rows, which decide when to stop and are never trained on. By default a random fifth of the rows
            (whole groups, or all copies of a row) decides, and the model is then trained again on every row. Rows that
            follow time need an `eval_set` of later rows.
        eval_sample_weight : array-like, default=None
            The weights of the validation rows.
        eval_X, eval_y, eval_groups : array-like, default=None
            The parts of `eval_set`, given singly. Inside a scikit-learn `Pipeline`, use these with
            `transform_input=["eval_X"]`, since a pipeline cannot transform part of a tuple.

        Returns
        -------
        self : CosineRegressor
        """
        for fitted in ("_model", "_members"):  # A fit that fails must not leave the earlier model to predict.
            self.__dict__.pop(fitted, None)
        if any(part is not None for part in (eval_X, eval_y, eval_groups)):
            if eval_set is not None or eval_X is None or eval_y is None:
                raise InputError("Give the validation rows either as eval_set, or as eval_X with eval_y.")
            eval_set = eval_X, eval_y, eval_groups
        validation = _as_validation(eval_set, eval_sample_weight, needs_groups=groups is not None)
        trainer = Trainer(self._settings(), FeatureEncoder.fit(X), self._fit_scaling(y, sample_weight))
        self._model, self._members = trainer.fit(LabelledData(X, y, sample_weight, groups), validation)
        return self

    def refit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        """Train again on more rows, with the scaler, the kind of ridge fit and the rounds that `fit` chose.

        This also works on a loaded model. Only these rows are learnt from, and labels that are new in them count.
        The features keep their scaling and their importances, so call `fit` if one was empty or constant before.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            All the rows to learn from, usually the training and the validation rows together.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets.
        sample_weight, groups : array-like of shape (n_samples,), default=None
            As in `fit`.

        Returns
        -------
        self : CosineRegressor
        """
        model = replace(self._fitted, learnt_from=None)
        earlier = TrainingResult(model, getattr(self, "_members", None) or members_of(model))
        if str(self.objective).startswith(OWN_LOSS):
            raise InputError("A saved model does not hold your own loss. Give it again: set_params(objective=loss).")
        trainer = Trainer(self._settings(), model.encoder, model.scaling)
        self._model, self._members = trainer.refit(earlier, LabelledData(X, y, sample_weight, groups))
        return self

    def predict(self, X: Any) -> Matrix:
        """Predict the targets in their own units. Only the direction is optimised.

        If no training target was negative, and neither the scaler nor `center` shifts them, no prediction is.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            Named columns are matched by name, and others are ignored. A label that fewer than five training rows had
            counts as missing.

        Returns
        -------
        y : ndarray of shape (n_samples,) or (n_samples, n_outputs)
        """
        y = self._fitted.predict(X, self.n_jobs)
        return y.ravel() if self._model.flat else y

    def predict_direction(self, X: Any) -> Matrix:
        """Predict each row's direction. This needs several targets.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            As in `predict`.

        Returns
        -------
        directions : ndarray of shape (n_samples, n_outputs)
            Rows of length 1, in the scaled space.
        """
        return self._fitted.predict_direction(X, self.n_jobs)

    def score(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> float:
        """The cosine between the scaled targets and the scaled predictions.

        Parameters
        ----------
        X : array-like, sparse matrix or DataFrame of shape (n_samples, n_features)
            Rows that the model was not trained on.
        y : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Their targets, in their own units.
        sample_weight, groups : array-like of shape (n_samples,), default=None
            As in `cosine_score`.

        Returns
        -------
        score : float
            From -1 to 1; higher is better.
        """
        pred, true = self._fitted.predict_scaled(X, self.n_jobs), self.scaler_.transform(y)
        return cosine_score(true, pred, sample_weight=sample_weight, groups=groups, center=self.center)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the model as JSON and plain arrays, with no pickle. The folder appears whole or not at all.

        Parameters
        ----------
        folder : str or path-like
            A new or empty folder, or one that holds only an earlier model.
        """
        self._fitted.save(Path(folder))

    def to_onnx(self, path: str | os.PathLike[str]) -> None:
        """Write the whole model as an ONNX file, which predicts without cosboost. This needs the `onnx` extra.

        The graph has an input for each feature column, under its name: strings for labels, and float64 for numbers,
        vectors and times (as seconds since 1970). Features without names are one matrix, `X`. Its output is that of
        `predict`.

        Parameters
        ----------
        path : str or path-like
            A new file, or an earlier export.
        """
        from cosboost.model.onnx.export import write_onnx

        write_onnx(self._fitted, Path(path))

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> Self:
        """Read a saved model. No code in the folder is ever run.

        Parameters
        ----------
        folder : str or path-like
            A folder that `save` wrote, or the `model` folder of a run.

        Returns
        -------
        model : CosineRegressor
            Its `scaler` parameter is a `TargetScaler` with the saved settings, even if a name was given.

        Examples
        --------
        >>> import numpy as np
        >>> from cosboost import CosineRegressor
        >>> X = np.random.default_rng(0).normal(size=(200, 2))
        >>> CosineRegressor().fit(X, X[:, ::-1]).save("my-model")
        >>> CosineRegressor.load("my-model").predict(X).shape
        (200, 2)
        """
        model = FittedModel.load(Path(folder))
        estimator = cls(clone(as_transformer(model.scaling)), **model.requested_params)
        estimator._model = model
        return estimator

    @property
    def params_(self) -> dict[str, Any]:
        return dict(self._fitted.params)

    @property
    def best_iteration_(self) -> int:
        return self._fitted.best_iteration

    @property
    def learning_curve_(self) -> list[tuple[int, float]]:
        return list(self._fitted.learning_curve)

    @property
    def feature_importances_(self) -> Vector:
        return self._fitted.importances

    @property
    def scaler_(self) -> TargetScaler:
        return as_transformer(self._fitted.scaling)

    @property
    def n_features_in_(self) -> int:
        return len(self._fitted.encoder.schema.kinds)

    @property
    def feature_names_in_(self) -> Vector:
        if self._fitted.encoder.schema.names is None:
            raise AttributeError("The model was fitted on features without names.")
        return np.array(self._model.encoder.schema.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags

    @property
    def _fitted(self) -> FittedModel:
        if not self.__sklearn_is_fitted__():  # Asking scikit-learn every time would slow single-row predictions.
            check_is_fitted(self)
        return self._model

    def _settings(self) -> TrainingSettings:
        values = {field.name: getattr(self, field.name) for field in fields(TrainingSettings)}
        if self.random_state is None or isinstance(self.random_state, np.random.RandomState):
            values["random_state"] = int(check_random_state(self.random_state).randint(2**30))
        return TrainingSettings(**values)

    def _fit_scaling(self, y: ArrayLike, sample_weight: ArrayLike | None) -> Scaling:
        frozen = isinstance(self.scaler, FrozenEstimator)
        scaler = self.scaler.estimator if frozen else self.scaler  # type: ignore[union-attr]
        scaler = scaler if isinstance(scaler, TargetScaler) else TargetScaler(scaler)
        if self.weights is not None and (frozen or scaler.weights is not None):
            raise InputError("weights are set on the estimator, but its scaler has its own. Set them on one.")
        if not frozen:
            scaler = clone(scaler).set_params(weights=scaler.weights if self.weights is None else self.weights)
            if scaler._moments is None:
                scaler.fit(y, sample_weight=sample_weight)
        check_is_fitted(scaler)
        return scaler._scaling


def _as_validation(eval_set: Any, sample_weight: ArrayLike | None, needs_groups: bool) -> LabelledData | None:
    if eval_set is None:
        return None
    if isinstance(eval_set, list) and len(eval_set) == 1:  # LightGBM's spelling
        eval_set = eval_set[0]
    parts: tuple[Any, ...] = (
        (*eval_set, None)[:3] if isinstance(eval_set, tuple | list) and len(eval_set) in (2, 3) else ()
    )
    if not parts or isinstance(parts[0], tuple) or needs_groups != (parts[2] is not None):
        wanted = "(X, y, groups), as the training rows have groups" if needs_groups else "(X, y)"
        raise InputError(f"eval_set must be one tuple {wanted}.")
    return LabelledData(parts[0], parts[1], sample_weight, parts[2])
