"""The scalers as a scikit-learn transformer."""

import os
from copy import copy
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from cosboost._utils.typing import Matrix, Vector
from cosboost._utils.validation import TargetWeights, aligned, as_targets, is_flat
from cosboost.errors import InputError
from cosboost.model.scaling import Scaling
from cosboost.scalers.fitting import Method, fit_scaling, real_shares, scaling_from_moments


class TargetScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Shift and scale target columns, z = (y − shift_) · scale_, so that each counts in a cosine as much as asked.

    A few cells far outside the rest of their column, such as a code of 999999, do not set its shift or scale. NaN
    stands for a target that was not observed: it is left out of fitting, and stays NaN.

    Parameters
    ----------
    method : {"mean_abs", "none", "standard", "normal", "normal_keep_mean", "geometric_median"}, default="mean_abs"
        - "mean_abs" divides by the mean absolute value. Use it where zero means something and the units differ.
        - "none" only applies the weights. Use it where the targets share a unit.
        - "standard" subtracts the mean and divides by the standard deviation.
        - "normal" divides by the mean absolute value of a normal distribution with the column's moments.
        - "normal_keep_mean" does the same while keeping each column's mean.
        - "geometric_median" shifts to the point around which no constant prediction scores above zero.
    weights : array-like of shape (n_outputs,) or dict, default=None
        The targets' relative weights, by position or by name. By default they are equal.
    calibrate : bool, default=False
        Adjust the scales until each target's real share of the cosine (see `shares`) equals its weight.

    Attributes
    ----------
    shift_ : ndarray of shape (n_outputs,)
    scale_ : ndarray of shape (n_outputs,)
        Includes the square roots of the weights.
    mean_ : ndarray of shape (n_outputs,)
        A column of weight zero is transformed to 0, and back to this mean.
    n_features_in_ : int
        The number of targets.
    feature_names_in_ : ndarray of shape (n_outputs,)
        Their names, if they had any.

    Examples
    --------
    >>> from cosboost import TargetScaler
    >>> y = [[1.0, -300.0], [3.0, 100.0]]
    >>> TargetScaler("mean_abs").fit_transform(y)
    array([[ 0.5, -1.5],
           [ 1.5,  0.5]])
    """

    _moments: tuple[Vector, Vector, list[str] | None] | None = None  # mean, std and names, if those were given

    def __init__(self, method: Method = "mean_abs", weights: TargetWeights = None, calibrate: bool = False) -> None:
        self.method = method
        self.weights = weights
        self.calibrate = calibrate

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the shifts and scales.

        Parameters
        ----------
        X : array-like of shape (n_samples,) or (n_samples, n_outputs)
            The training targets, which scikit-learn's transformer interface calls `X`.
        y : None
            Ignored.
        sample_weight : array-like of shape (n_samples,), default=None
            A weight of 2 counts a row twice.

        Returns
        -------
        self : TargetScaler
        """
        self._fitted = fit_scaling(X, self.method, self.weights, self.calibrate, sample_weight)
        self.__dict__.pop("_moments", None)
        return self

    @classmethod
    def from_moments(
        cls, mean: ArrayLike, std: ArrayLike, method: Method = "normal", weights: TargetWeights = None
    ) -> Self:
        """The scaler for a known normal distribution. An estimator uses it as it is, without fitting it.

        Parameters
        ----------
        mean : array-like of shape (n_outputs,) or dict
            The targets' means, by position or by name.
        std : array-like of shape (n_outputs,) or dict
            Their standard deviations.
        method : str, default="normal"
            Any but "geometric_median". Under a normal distribution "mean_abs" and "normal" are the same.
        weights : array-like of shape (n_outputs,) or dict, default=None
            The targets' relative weights.

        Returns
        -------
        scaler : TargetScaler

        Examples
        --------
        >>> from cosboost import TargetScaler
        >>> TargetScaler.from_moments(mean=[0, 10], std=[2, 4], method="standard").transform([[1, 14]])
        array([[0.5, 1. ]])
        """
        moments = pd.concat([pd.Series(mean), pd.Series(std)], axis=1)  # matched by name, where they have names
        if moments.isna().any(axis=None) or (moments.iloc[:, 1] < 0).any():
            raise InputError("std needs one value for each mean, under the same name, and none may be negative.")
        means, stds = as_targets(moments, "The moments").T
        names = list(map(str, moments.index)) if hasattr(mean, "keys") else None
        scaler = cls(method, weights)
        scaler._moments = means, stds, names
        scaler._scaling  # noqa: B018  (A wrong method or weight should be refused now.)
        return scaler

    def transform(self, X: ArrayLike) -> Matrix:
        """Scale targets or predictions.

        Parameters
        ----------
        X : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Values in the targets' own units. Named columns are matched by name.

        Returns
        -------
        z : ndarray of the same shape
        """
        values = self._values(X)
        z = self._scaling.transform(values)
        return z.ravel() if is_flat(X) else z

    def inverse_transform(self, X: ArrayLike) -> Matrix:
        """Return to the targets' own units.

        Parameters
        ----------
        X : array-like of shape (n_samples,) or (n_samples, n_outputs)
            Scaled values.

        Returns
        -------
        y : ndarray of the same shape
        """
        values = self._values(X)
        y = self._scaling.inverse_transform(values)
        return y.ravel() if is_flat(X) else y

    def shares(self, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Vector:
        """Each target's real share of the cosine. Sparse or heavy-tailed targets fall below their weight.

        Parameters
        ----------
        y : array-like of shape (n_samples, n_outputs)
            Targets in their own units.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        shares : ndarray of shape (n_outputs,)
            They sum to 1.

        Examples
        --------
        >>> from cosboost import TargetScaler
        >>> y = [[3, 4], [-3, 4], [3, -4]]
        >>> TargetScaler("none").fit(y).shares(y)
        array([0.36, 0.64])
        """
        values = self._values(y)
        return real_shares(self._scaling, values, sample_weight)

    @property
    def shift_(self) -> Vector:
        return self._scaling.shift

    @property
    def scale_(self) -> Vector:
        return self._scaling.scale

    @property
    def mean_(self) -> Vector:
        return self._scaling.mean

    @property
    def n_features_in_(self) -> int:
        return self._scaling.n_outputs

    @property
    def feature_names_in_(self) -> Vector:
        if self._scaling.names is None:
            raise AttributeError("The scaler was fitted on targets without names.")
        return np.array(self._scaling.names, dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return self._moments is not None or hasattr(self, "_fitted")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def __sklearn_clone__(self) -> Self:
        return copy(self) if self._moments else super().__sklearn_clone__()

    @property
    def _scaling(self) -> Scaling:
        """From moments, it follows the parameters as they are now, since no `fit` comes after `set_params`."""
        if self._moments is None:
            return self._fitted
        if self.calibrate:
            raise InputError("calibrate needs data, and this scaler has only moments. Fit it, or turn calibrate off.")
        return scaling_from_moments(*self._moments, self.method, self.weights)

    def _values(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self)
        values = as_targets(aligned(X, self._scaling.names, "y"), allow_nan=True)
        if values.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {values.shape[1]} features, but TargetScaler is expecting {self.n_features_in_} features "
                "as input. Pass the same target columns that it was fitted on."
            )
        return values


def load_scaler(path: str | os.PathLike[str]) -> TargetScaler:
    """Read the fitted scaler of a model folder or a run folder.

    Parameters
    ----------
    path : str or path-like
        Its `scaler.json`.

    Returns
    -------
    scaler : TargetScaler

    Examples
    --------
    >>> import numpy as np
    >>> from cosboost import CosineRegressor, load_scaler
    >>> X = np.random.default_rng(0).normal(size=(200, 2))
    >>> CosineRegressor(scaler="standard").fit(X, X[:, ::-1]).save("my-model")
    >>> load_scaler("my-model/scaler.json").method
    'standard'
    """
    return as_transformer(Scaling.load(Path(path)))


def as_transformer(scaling: Scaling) -> TargetScaler:
    scaler = TargetScaler(scaling.method, scaling.weights, scaling.calibrate)  # type: ignore[arg-type]
    scaler._fitted = scaling
    return scaler
