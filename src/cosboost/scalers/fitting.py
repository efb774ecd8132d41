"""Fitting a `Scaling` by each method."""

import warnings
from dataclasses import replace
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from cosboost._utils.communicator import LOCAL, Communicator
from cosboost._utils.typing import Matrix, Vector
from cosboost._utils.validation import TargetWeights, as_column_weights, as_sample_weight, as_targets, column_names
from cosboost.errors import DataWarning, InputError, check_choice, listing
from cosboost.model.scaling import Scaling
from cosboost.scalers import iterative, normal
from cosboost.scalers.moments import WeightedColumns, reciprocal
from cosboost.scalers.outliers import find_outliers

MIN_LONG_VECTOR = 50  # In one so long, an element that is always zero is normal, as an empty bin of a spectrum is.
Method = Literal["none", "mean_abs", "standard", "normal", "normal_keep_mean", "geometric_median"]


def fit_scaling(
    y: ArrayLike,
    method: Method,
    weights: TargetWeights = None,
    calibrate: bool = False,
    sample_weight: ArrayLike | None = None,
    communicator: Communicator = LOCAL,
) -> Scaling:
    values = as_targets(y, allow_nan=True)
    scaling = _weights_only(method, weights, calibrate, column_names(y), values.shape[1])
    if method != "none":
        values = _without_outliers(values, scaling)
    columns = WeightedColumns.of(values, as_sample_weight(sample_weight, len(values)), communicator)
    if unobserved := listing(_labels(scaling)[np.flatnonzero(columns.observed_fraction == 0)]):
        raise InputError(
            f"The target {unobserved} is NaN in every training row. Leave it out, or add rows that have it."
        )
    requested = scaling.requested_shares if calibrate else None
    if method == "geometric_median":
        mean, (shift, scale) = columns.mean(), iterative.joint_median(columns, scaling.scale, requested)
    else:
        mean, shift, scale = _closed_form(method, columns)
        scale = scale * scaling.scale
        if requested is not None:
            scale = iterative.calibrated(columns, shift, scale, requested)
    _warn_of_constant_targets(columns, scaling)
    if calibrate:
        scale = scale / np.exp(np.log(scale[scale > 0]).mean())
        _warn_of_unreached_shares(iterative.shares(columns, shift, scale), scaling)
    return replace(scaling, shift=shift, scale=scale, mean=mean)


def scaling_from_moments(
    mean: Vector, std: Vector, names: list[str] | None, method: Method, weights: TargetWeights
) -> Scaling:
    """The scaling for normal targets of known moments."""
    check_choice("method", method, [name for name in get_args(Method) if name != "geometric_median"])
    scaling, (shift, scale) = _weights_only(method, weights, False, names, len(mean)), _from_moments(method, mean, std)
    return replace(scaling, shift=shift, scale=scale * scaling.scale, mean=mean.copy())


def real_shares(scaling: Scaling, y: ArrayLike, weight: ArrayLike | None, communicator: Communicator = LOCAL) -> Vector:
    values = as_targets(y, allow_nan=True)
    columns = WeightedColumns.of(values, as_sample_weight(weight, len(values)), communicator)
    return iterative.shares(columns, scaling.shift, scaling.scale)


def _weights_only(method: Method, weights: TargetWeights, calibrate: bool, names: list[str] | None, n: int) -> Scaling:
    """Check the settings, and return the scaling that only applies the weights."""
    check_choice("method", method, get_args(Method))
    share = as_column_weights(weights, names, n)
    listed, scale = (None, np.ones(n)) if share is None else (share.tolist(), np.sqrt(share))
    return Scaling(method, listed, bool(calibrate), names, np.zeros(n), scale, np.zeros(n))


def _without_outliers(values: Matrix, scaling: Scaling) -> Matrix:
    """One such cell would shrink its target to nothing, and a score without that target can be far higher."""
    if not (outliers := find_outliers(values)):
        return values
    cells = [f"{values[rows.argmax(), j]:g} in {_labels(scaling)[j]}" for j, rows in outliers.items()]
    message = f"Some targets lie far outside the rest of their column, and do not set its scale: {listing(cells, 3)}."
    warnings.warn(f"{message} If they stand for missing values, mark them so.", DataWarning, 4)
    values = values.copy()
    for j, rows in outliers.items():
        values[rows, j] = np.nan
    return values


def _closed_form(method: Method, columns: WeightedColumns) -> tuple[Vector, Vector, Vector]:
    """Mean, shift and scale."""
    if method not in ("none", "mean_abs"):
        mean, std = columns.mean_and_std()
        return mean, *_from_moments(method, mean, std)
    mean = columns.average(columns.values)
    size = columns.mean_abs() if method == "mean_abs" else np.ones_like(mean)
    return mean, np.zeros_like(mean), reciprocal(size)


def _from_moments(method: Method, mean: Vector, std: Vector) -> tuple[Vector, Vector]:
    """Shift and scale."""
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


def _labels(scaling: Scaling) -> Vector:
    return np.array([repr(name) for name in scaling.names or range(scaling.n_outputs)])


def _warn_of_constant_targets(columns: WeightedColumns, scaling: Scaling) -> None:
    values = columns.values
    varies = _varies(values[:100])
    varies[~varies] = _varies(values[:, ~varies])
    if scaling.n_outputs >= MIN_LONG_VECTOR:
        varies |= values[0] == 0
    varies = columns.communicator.allreduce(varies.astype(float)) > 0
    if len(values) > 1 and not varies.all():
        message = f"The target {listing(_labels(scaling)[~varies])} is constant in the training rows."
        warnings.warn(f"{message} There is nothing to learn about it; consider leaving it out.", DataWarning, 4)


def _varies(values: Matrix) -> Vector:
    return np.fmax.reduce(values) > np.fmin.reduce(values)


def _warn_of_unreached_shares(reached: Vector, scaling: Scaling) -> None:
    requested, labels = scaling.requested_shares, _labels(scaling)
    if (short := np.flatnonzero(reached < requested * (1 - 1e-6))).size:
        gaps = listing(f"{labels[i]} reaches {reached[i]:.3g} of {requested[i]:.3g}" for i in short)
        message = f"No scales give every target its weight, because some are zero in too many rows: {gaps}."
        warnings.warn(f"{message} Lower those weights, or turn calibrate off.", DataWarning, 4)
