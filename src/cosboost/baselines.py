"""What can be scored without looking at the features. Everything here is O(ND)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cosboost.arrays import Matrix, Vector, aligned, as_targets, column_names
from cosboost.cosine import Vectors, unit_rows
from cosboost.errors import InputError
from cosboost.totals import Total, alone


def pairwise_baseline(
    y: ArrayLike, *, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None, center: bool = False
) -> float:
    """The mean cosine over distinct pairs of rows. For a single target: what shuffling it scores on average."""
    values = as_targets(y)
    vectors = Vectors.of(values.shape, sample_weight, groups, center)
    if vectors.metric != "rows":
        return vectors.mean(_cosines_with_ones(vectors, values) ** 2)
    units = vectors.units(values).reshape(-1, values.shape[1])
    if len(units) < 2:
        raise InputError("pairwise_baseline needs at least two rows of positive weight.")
    weight = np.ones(len(units)) if vectors.weight is None else vectors.weight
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
    """What the best constant prediction for `y_train` scores on `y_test`: the score that a model must beat."""
    train, test = as_targets(y_train, "y_train"), as_targets(aligned(y_test, column_names(y_train), "y_test"), "y_test")
    if train.shape[1] != test.shape[1]:
        raise InputError(f"y_train has {train.shape[1]} targets and y_test {test.shape[1]}. They must be the same.")
    blind = Blind.fit(Vectors.of(train.shape, sample_weight_train, groups_train, center), train)
    scored = Vectors.of(test.shape, sample_weight_test, groups_test, center)
    return scored.score(test, np.tile(blind.constant, (len(test), 1)))


@dataclass(frozen=True)
class Blind:
    """The two predictors that ignore the features. Both follow from the training targets' mean unit vector."""

    mean_unit: Vector  # ū; for a single target, the mean cosine with a column of ones

    @classmethod
    def fit(cls, vectors: Vectors, y: Matrix, total: Total = alone) -> Self:
        if vectors.metric != "rows":
            return cls(np.array([vectors.mean(_cosines_with_ones(vectors, y))]))
        units = vectors.units(y).reshape(-1, y.shape[1])
        weight = np.ones(len(units)) if vectors.weight is None else vectors.weight
        return cls(total(weight @ units) / total(weight.sum()))

    @property
    def constant(self) -> Vector:
        """The best constant direction."""
        return unit_rows(self.mean_unit[None])[0]


def random_cosines(vectors: Vectors, y: Matrix, mean_units: Matrix) -> Vector:
    """The expected cosine of a random training row, given ū for each row of `y`; or of a single target shuffled."""
    if vectors.metric != "rows":
        return _cosines_with_ones(vectors, y) ** 2
    return vectors.cosines(y, mean_units) * np.linalg.norm(mean_units[vectors.rows], axis=1)


def _cosines_with_ones(vectors: Vectors, y: Matrix) -> Vector:
    return vectors.cosines(y, np.ones_like(y))
