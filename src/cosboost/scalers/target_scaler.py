"""The scikit-learn face of the scalers."""

import warnings
from copy import copy
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from cosboost.arrays import (
    Matrix,
    Vector,
    Weights,
    aligned,
    as_column_weights,
    as_sample_weight,
    as_targets,
    column_names,
    is_flat,
)
from cosboost.errors import DataWarning, InputError, check_choice, listing
from cosboost.scalers import iterative, normal
from cosboost.scalers.moments import Columns, reciprocal
from cosboost.totals import Total, alone

Method = Literal["none", "mean_abs", "standard", "normal", "normal_keep_mean", "geometric_median"]


class TargetScaler(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Shift and scale target columns, z = (y − shift_) · scale_, so that each counts in a cosine as much as asked.

    Parameters
    ----------
    method : none, mean_abs, standard, normal, normal_keep_mean or geometric_median.
    weights : relative weights, as a list or by column name. `scale_` includes their square roots.
    calibrate : adjust the scales until each target's real share of the cosine equals its weight.

    Attributes
    ----------
    shift_, scale_ : one value per column.
    mean_ : the columns' means. A column of weight zero is transformed to 0, and back to its mean.
    """

    needs_data = True

    def __init__(self, method: Method = "mean_abs", weights: Weights = None, calibrate: bool = False) -> None:
        self.method = method
        self.weights = weights
        self.calibrate = calibrate

    def fit(self, X: ArrayLike, y: None = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from the training targets, which scikit-learn's transformer interface calls `X`."""
        return self.fit_part(X, sample_weight, alone)

    def fit_part(self, X: ArrayLike, sample_weight: ArrayLike | None, total: Total) -> Self:
        """`fit` on this process's part of the rows."""
        values = as_targets(X)
        columns = Columns.of(values, as_sample_weight(sample_weight, len(values)), total)
        factor = self._begin(column_names(X), values.shape[1])
        wanted = self.wanted_shares() if self.calibrate else None
        if self.method == "geometric_median":
            self.mean_ = columns.mean()
            self.shift_, self.scale_ = iterative.joint_median(columns, factor, wanted)
        else:
            self.mean_, self.shift_, scale = self._closed_form(columns)
            self.scale_ = scale * factor
            if wanted is not None:
                self.scale_ = iterative.calibrated(columns, self.shift_, self.scale_, wanted)
        self._warn_of_dead(columns)
        if wanted is not None:
            self.scale_ /= np.exp(np.log(self.scale_[self.scale_ > 0]).mean())
            self._warn_of_shares(iterative.shares(columns, self.shift_, self.scale_), wanted)
        return self

    @classmethod
    def from_moments(cls, mean: ArrayLike, std: ArrayLike, method: Method = "normal", weights: Weights = None) -> Self:
        """The scaler for a known normal distribution, which an estimator uses as it is.

        Under that distribution `mean_abs` and `normal` are the same.
        """
        check_choice("method", method, [name for name in get_args(Method) if name != "geometric_median"])
        moments = pd.concat([pd.Series(mean), pd.Series(std)], axis=1)  # matched by name, where they have names
        if moments.isna().any(axis=None) or (moments.iloc[:, 1] < 0).any():
            raise InputError("std needs one value for each mean, under the same name, and none may be negative.")
        means, stds = as_targets(moments, "The moments").T
        scaler = cls(method, weights)
        factor = scaler._begin(list(map(str, moments.index)) if hasattr(mean, "keys") else None, len(means))
        scaler.needs_data = False
        scaler.shift_, scale = _from_moments(method, means, stds)
        scaler.mean_, scaler.scale_ = means.copy(), scale * factor
        return scaler

    def transform(self, X: ArrayLike) -> Matrix:
        z = self._values(X) - self.shift_
        z *= self.scale_
        return z.ravel() if is_flat(X) else z

    def inverse_transform(self, X: ArrayLike) -> Matrix:
        y = self.restore(self._values(X))
        return y.ravel() if is_flat(X) else y

    def restore(self, z: Matrix) -> Matrix:
        """`inverse_transform` without its checks."""
        counts = self.scale_ > 0
        y = z / np.where(counts, self.scale_, np.inf)
        y += np.where(counts, self.shift_, self.mean_)
        return y

    def shares(self, y: ArrayLike, sample_weight: ArrayLike | None = None, total: Total = alone) -> Vector:
        """Each target's real share of the cosine on these rows. Sparse or heavy-tailed ones fall below their weight."""
        values = self._values(y)
        columns = Columns.of(values, as_sample_weight(sample_weight, len(values)), total)
        return iterative.shares(columns, self.shift_, self.scale_)

    def wanted_shares(self) -> Vector:
        """The weights, summing to 1."""
        n = self.n_features_in_
        share = as_column_weights(self.weights, self.names, n)
        return np.full(n, 1 / n) if share is None else share

    @property
    def names(self) -> list[str] | None:
        """The targets' names, where the training targets had any."""
        return list(self.feature_names_in_) if hasattr(self, "feature_names_in_") else None

    def to_dict(self) -> dict[str, Any]:
        """The fitted scaler as plain values, for JSON."""
        check_is_fitted(self)
        weights = None if self.weights is None else self.wanted_shares().tolist()
        fitted = {name: getattr(self, f"{name}_").tolist() for name in ("shift", "scale", "mean")}
        settings = {"method": self.method, "weights": weights, "calibrate": bool(self.calibrate)}
        return settings | {"targets": self.names} | fitted

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        scaler = cls(saved["method"], saved["weights"], saved["calibrate"])
        fitted = as_targets([saved["shift"], saved["scale"], saved["mean"]], "The scaler")
        scaler._begin(saved["targets"], fitted.shape[1])
        scaler.shift_, scaler.scale_, scaler.mean_ = fitted
        return scaler

    def __sklearn_clone__(self) -> Self:
        return super().__sklearn_clone__() if self.needs_data else copy(self)

    def _begin(self, names: list[str] | None, n_columns: int) -> Vector:
        """Check the settings, note the columns, and return the weights' factor in the scales."""
        check_choice("method", self.method, get_args(Method))
        share = as_column_weights(self.weights, names, n_columns)
        self.n_features_in_ = n_columns
        for earlier in ("feature_names_in_", "needs_data"):
            self.__dict__.pop(earlier, None)
        if names is not None:
            self.feature_names_in_ = np.array(names, dtype=object)
        return np.ones(n_columns) if share is None else np.sqrt(share)

    def _closed_form(self, columns: Columns) -> tuple[Vector, Vector, Vector]:
        if self.method not in ("none", "mean_abs"):
            mean, std = columns.mean_and_std()
            return mean, *_from_moments(self.method, mean, std)
        mean = columns.average(columns.values)
        size = columns.mean_abs() if self.method == "mean_abs" else np.ones_like(mean)
        return mean, np.zeros_like(mean), reciprocal(size)

    def _values(self, X: ArrayLike) -> Matrix:
        check_is_fitted(self)
        values = as_targets(aligned(X, self.names, "y"))
        if values.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {values.shape[1]} features, but TargetScaler is expecting {self.n_features_in_} features "
                "as input. Pass the same target columns that it was fitted on."
            )
        return values

    def _labels(self) -> Vector:
        return np.array([repr(name) for name in self.names or range(self.n_features_in_)])

    def _warn_of_dead(self, columns: Columns) -> None:
        values = columns.values
        varies = (values[:100] != values[0]).any(axis=0)
        varies[~varies] = (values[:, ~varies] != values[0, ~varies]).any(axis=0)
        varies = columns.total(varies.astype(float)) > 0
        if len(columns.values) > 1 and not varies.all():
            message = f"The target {listing(self._labels()[~varies])} is constant in the training rows."
            warnings.warn(f"{message} There is nothing to learn about it; consider leaving it out.", DataWarning, 4)

    def _warn_of_shares(self, reached: Vector, wanted: Vector) -> None:
        if (short := np.flatnonzero(reached < wanted * (1 - 1e-6))).size:
            gaps = listing(f"{self._labels()[i]} reaches {reached[i]:.3g} of {wanted[i]:.3g}" for i in short)
            message = f"No scales give every target its weight, because some are zero in too many rows: {gaps}."
            warnings.warn(f"{message} Lower those weights, or turn calibrate off.", DataWarning, 4)


def _from_moments(method: Method, mean: Vector, std: Vector) -> tuple[Vector, Vector]:
    match method:
        case "none":
            return np.zeros_like(mean), np.ones_like(mean)
        case "standard":
            return mean.copy(), reciprocal(std)
        case "normal_keep_mean":
            scale = normal.keep_mean_scale(mean, std)
            return mean * (1 - 1 / scale), scale
        case _:
            return np.zeros_like(mean), reciprocal(normal.folded_mean(mean, std))
