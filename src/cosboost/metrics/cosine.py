"""The cosine score."""

import numpy as np
from numpy.typing import ArrayLike

from cosboost._utils.validation import TargetWeights, aligned, as_column_weights, as_targets, column_names
from cosboost.errors import InputError
from cosboost.metrics.vectors import VectorLayout, observed_cells


def cosine_score(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    *,
    weights: TargetWeights = None,
    sample_weight: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    center: bool = False,
) -> float:
    """Cosine similarity between targets and predictions.

    Several targets are compared row by row, and the rows' cosines are averaged. A single target is compared down its
    whole column, or within each of `groups`. A zero vector has no direction: it scores 0 and still counts.

    Parameters
    ----------
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The targets. NaN or a masked cell was not observed: each cosine is taken over the observed cells, and a row
        without any does not count.
    y_pred : array-like of the same shape
        The predictions. Where both tables have column names, the columns are matched by name.
    weights : array-like of shape (n_outputs,) or dict, default=None
        The targets' relative weights, by position or by name.
    sample_weight : array-like of shape (n_samples,), default=None
        Multiplies a row's cosine or, for a single target, that row's terms inside the sums.
    groups : array-like of shape (n_samples,), default=None
        For a single target: take one cosine within each group. Every group counts equally.
    center : bool, default=False
        Subtract each vector's mean first, which gives Pearson correlation.

    Returns
    -------
    score : float
        From -1 to 1; higher is better.

    Examples
    --------
    >>> from cosboost import cosine_score
    >>> cosine_score([[3, 4], [1, 0]], [[4, 3], [5, 0]])
    0.98
    >>> cosine_score([1, 2, 5, 3], [10, 20, 1, 2], groups=["mon", "mon", "tue", "tue"], center=True)
    0.0
    >>> cosine_score([[3, float("nan"), 4]], [[4, 99, 3]])
    0.96
    """
    names = column_names(y_true)
    if set(names or ()) & set(column_names(y_pred) or ()):
        y_pred = aligned(y_pred, names, "y_pred")
    true, pred = as_targets(y_true, "y_true", check_finite=False), as_targets(y_pred, "y_pred", check_finite=False)
    if true.shape != pred.shape:
        raise InputError(f"y_true has shape {true.shape} and y_pred {pred.shape}. They must be the same.")
    if center:  # Centring in float32 would lose digits.
        true, pred = np.asarray(true, np.float64), np.asarray(pred, np.float64)
    with np.errstate(invalid="ignore", over="ignore"):
        if (share := as_column_weights(weights, names, true.shape[1])) is not None:
            true, pred = true * np.sqrt(share), pred * np.sqrt(share)
        score = VectorLayout.of(true.shape, sample_weight, groups, center).score(true, pred)
        if np.isnan(score):  # Looking for gaps and bad cells only now saves three passes over complete input.
            as_targets(y_true, "y_true", allow_nan=True)
            as_targets(y_pred, "y_pred")
            score = VectorLayout.of(true.shape, sample_weight, groups, center, observed_cells(true)).score(true, pred)
    if np.isnan(score):
        raise InputError("The values are too large to centre in float64. Divide them by a constant.")
    return score
