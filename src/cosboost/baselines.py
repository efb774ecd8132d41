"""What can be scored without looking at the features. Everything here is O(ND)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cosboost._utils.communicator import LOCAL, Communicator
from cosboost._utils.typing import Matrix, Vector
from cosboost._utils.validation import aligned, as_targets, column_names
from cosboost.errors import InputError
from cosboost.metrics.vectors import VectorLayout, unit_rows


def pairwise_baseline(
    y: ArrayLike, *, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None, center: bool = False
) -> float:
    """What a randomly drawn other target scores: the mean cosine over distinct pairs of rows.

    For a single target, it is what shuffling that target scores on average. A constant prediction scores about the
    square root of this, so compare a model with `constant_baseline`.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The targets, already scaled if the score is.
    sample_weight : array-like of shape (n_samples,), default=None
        As in `cosine_score`.
    groups : array-like of shape (n_samples,), default=None
        As in `cosine_score`.
    center : bool, default=False
        As in `cosine_score`.

    Returns
    -------
    score : float

    Examples
    --------
    >>> from cosboost import pairwise_baseline
    >>> round(pairwise_baseline([[1, 0], [2, 0], [0, 1]]), 3)
    0.333
    """
    values = as_targets(y)
    layout = VectorLayout.of(values.shape, sample_weight, groups, center)
    if layout.metric != "rows":
        return layout.mean(_cosines_with_ones(layout, values) ** 2)
    units = layout.units(values).reshape(-1, values.shape[1])
    if len(units) < 2:
        raise InputError("pairwise_baseline needs at least two rows of positive weight.")
    weight = np.ones(len(units)) if layout.weight is None else layout.weight
    resultant, own_pairs = weight @ units, weight**2 @ units.any(axis=1)
    return float(np.clip((resultant @ resultant - own_pairs) / (weight.sum() ** 2 - weight @ weight), -1, 1))


def constant_baseline(
    y_train: ArrayLike,
    y_test: ArrayLike,
    *,
    sample_weight_train: ArrayLike | None = None,
    sample_weight_test: ArrayLike | None = None,
    groups_train: ArrayLike | None = None,
    groups_test: ArrayLike | None = None,
    center: bool = False,
) -> float:
    """What the best constant prediction for `y_train` scores on `y_test`: the score that a model must beat.

    Parameters
    ----------
    y_train : array-like of shape (n_train,) or (n_train, n_outputs)
        The targets that the constant is fitted on, already scaled if the score is.
    y_test : array-like of shape (n_test,) or (n_test, n_outputs)
        The targets that it is scored on.
    sample_weight_train, sample_weight_test : array-like, default=None
        The weights of each table's rows, as in `cosine_score`.
    groups_train, groups_test : array-like, default=None
        The groups of each table's rows, as in `cosine_score`.
    center : bool, default=False
        As in `cosine_score`.

    Returns
    -------
    score : float

    Examples
    --------
    >>> from cosboost import constant_baseline
    >>> round(constant_baseline([[1, 0], [0, 1]], [[5, 0]]), 3)
    0.707
    """
    train, test = as_targets(y_train, "y_train"), as_targets(aligned(y_test, column_names(y_train), "y_test"), "y_test")
    if train.shape[1] != test.shape[1]:
        raise InputError(f"y_train has {train.shape[1]} targets and y_test {test.shape[1]}. They must be the same.")
    baseline = ConstantBaseline.fit(VectorLayout.of(train.shape, sample_weight_train, groups_train, center), train)
    scored = VectorLayout.of(test.shape, sample_weight_test, groups_test, center)
    return scored.score(test, np.tile(baseline.constant, (len(test), 1)))


@dataclass(frozen=True)
class ConstantBaseline:
    """The training targets' mean unit vector, from which the best constant and the pairwise baseline follow."""

    mean_unit: Vector  # ū; for a single target, the mean cosine with a column of ones

    @classmethod
    def fit(cls, layout: VectorLayout, y: Matrix, communicator: Communicator = LOCAL) -> Self:
        if layout.metric != "rows":
            return cls(np.array([layout.mean(_cosines_with_ones(layout, y))]))
        units = layout.units(y).reshape(-1, y.shape[1])
        weight = np.ones(len(units)) if layout.weight is None else layout.weight
        return cls(communicator.allreduce(weight @ units) / communicator.allreduce(weight.sum()))

    @property
    def constant(self) -> Vector:
        """The best constant direction."""
        return unit_rows(self.mean_unit[None])[0]


def random_cosines(layout: VectorLayout, y: Matrix, mean_units: Matrix) -> Vector:
    """The expected cosine of a random training row, given ū for each row of `y`; or of a single target shuffled."""
    if layout.metric != "rows":
        return _cosines_with_ones(layout, y) ** 2
    return layout.cosines(y, mean_units) * np.linalg.norm(mean_units[layout.rows], axis=1)


def _cosines_with_ones(layout: VectorLayout, y: Matrix) -> Vector:
    return layout.cosines(y, np.ones_like(y))
