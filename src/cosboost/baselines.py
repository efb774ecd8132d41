"""What can be scored without looking at the features. Everything here is O(ND)."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from cosboost._utils.communicator import LOCAL, Communicator
from cosboost._utils.typing import Matrix, Vector
from cosboost._utils.validation import aligned, as_targets, column_names
from cosboost.errors import InputError
from cosboost.metrics.vectors import VectorLayout, observed_cells, unit_rows

# Where some targets were not observed, neither baseline has a closed form.
PAIR_CELLS = 2**22  # in the seeded pairs
SAMPLE_ROWS = 1024  # of the training table, to draw a random target from
CONSTANT_STEPS, CONSTANT_SOFTNESS = 20, 0.05


def pairwise_baseline(
    y: ArrayLike, *, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None, center: bool = False
) -> float:
    """What a randomly drawn other target scores: the mean cosine over distinct pairs of rows.

    For a single target, it is what shuffling that target scores on average. A constant prediction scores about the
    square root of this, so compare a model with `constant_baseline`.

    Parameters
    ----------
    y : array-like of shape (n_samples,) or (n_samples, n_outputs)
        The targets, already scaled if the score is. With NaN, a pair is compared on the targets that both rows have,
        and the mean is estimated from seeded pairs.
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
    values = as_targets(y, allow_nan=True)
    layout = VectorLayout.of(values.shape, sample_weight, groups, center, observed_cells(values))
    if layout.metric != "rows":
        return layout.mean(_cosines_with_ones(layout, values) ** 2)
    units = layout.units(values).reshape(-1, values.shape[1])
    if len(units) < 2:
        raise InputError("pairwise_baseline needs at least two rows of positive weight.")
    weight = np.ones(len(units)) if layout.weight is None else layout.weight
    if layout.observed is not None:
        return _mean_of_seeded_pairs(values[layout.rows], weight, center)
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
        The targets that the constant is fitted on, already scaled if the score is. NaN was not observed.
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
    train = as_targets(y_train, "y_train", allow_nan=True)
    test = as_targets(aligned(y_test, column_names(y_train), "y_test"), "y_test", allow_nan=True)
    if train.shape[1] != test.shape[1]:
        raise InputError(f"y_train has {train.shape[1]} targets and y_test {test.shape[1]}. They must be the same.")
    fitted = VectorLayout.of(train.shape, sample_weight_train, groups_train, center, observed_cells(train))
    scored = VectorLayout.of(test.shape, sample_weight_test, groups_test, center, observed_cells(test))
    return scored.score(test, np.tile(ConstantBaseline.fit(fitted, train).constant, (len(test), 1)))


@dataclass(frozen=True)
class ConstantBaseline:
    """What the training targets alone say: the best constant, and what a random one of them scores."""

    constant: Vector  # the best direction
    mean_unit: Vector | None = None  # ū, if the rows are complete
    sample: Matrix | None = None  # rows drawn by weight

    @classmethod
    def fit(cls, layout: VectorLayout, y: Matrix, communicator: Communicator = LOCAL) -> Self:
        if layout.metric != "rows":
            return cls(np.sign([layout.mean(_cosines_with_ones(layout, y))]))
        weight = np.ones(len(layout.sizes)) if layout.weight is None else layout.weight
        drawn = np.random.default_rng(0).choice(len(weight), SAMPLE_ROWS, p=weight / weight.sum())
        sample = y[np.arange(len(y))[layout.rows][drawn]]
        if communicator.allreduce(int(layout.observed is not None)):
            return cls(_best_constant_with_gaps(layout, y, weight, communicator), None, sample)
        mean_unit = communicator.allreduce(weight @ layout.standardised(y)) / communicator.allreduce(weight.sum())
        return cls(unit_rows(mean_unit[None])[0], mean_unit, sample)

    def random_cosines(self, layout: VectorLayout, y: Matrix) -> Vector:
        """For each vector of `y`, the expected cosine of a random training row; or of a single target shuffled."""
        if self.sample is None:
            return _cosines_with_ones(layout, y) ** 2
        if self.mean_unit is not None and layout.observed is None:
            return layout.cosines(y, np.tile(self.mean_unit, (len(y), 1))) * np.linalg.norm(self.mean_unit)
        rows, n_draws = y[layout.rows], min(max(PAIR_CELLS // y.size, 1), 64)
        draws = np.random.default_rng(0).integers(SAMPLE_ROWS, size=(n_draws, len(rows)))
        return np.mean([_pair_cosines(rows, self.sample[drawn], layout.center) for drawn in draws], axis=0)


def _best_constant_with_gaps(layout: VectorLayout, y: Matrix, weight: Vector, communicator: Communicator) -> Vector:
    """From each target's observed mean, Newton steps on a softened cosine. The step that scores best is kept."""
    shape, total = (len(weight), y.shape[1]), communicator.allreduce
    observed = np.ones(shape) if layout.observed is None else layout.observed
    units, share = layout.units(y).reshape(shape), layout.squared_lengths
    constant = total(weight @ layout.standardised(y)) / np.maximum(total(weight @ observed), 1e-300)
    found = []
    for _ in range(CONSTANT_STEPS):
        constant = unit_rows(constant[None])[0]
        pred = np.tile(constant, (len(y), 1))
        found.append((total(weight @ layout.cosines(y, pred)), constant))
        p = layout.cells(pred).reshape(shape)
        rho2 = np.sum(p * p, axis=1) + CONSTANT_SOFTNESS**2 * share
        descent = (weight / rho2**0.5) @ (units - (np.sum(p * units, axis=1) / rho2)[:, None] * p)
        # The true hessian is about the cosine times this one.
        constant = constant + total(descent) / max(found[-1][0] / total(weight.sum()), 0.25) / np.maximum(
            total((weight / rho2) @ observed), 1e-300
        )
    return max(found, key=lambda step: step[0])[1]


def _mean_of_seeded_pairs(rows: Matrix, weight: Vector, center: bool) -> float:
    rng, n_pairs = np.random.default_rng(0), max(PAIR_CELLS // rows.shape[1], 1000)
    first = rng.integers(len(rows), size=n_pairs)
    second = (first + rng.integers(1, len(rows), n_pairs)) % len(rows)
    return float(np.average(_pair_cosines(rows[first], rows[second], center), weights=weight[first] * weight[second]))


def _pair_cosines(first: Matrix, second: Matrix, center: bool) -> Vector:
    """Over the cells that both rows have; 0 if there are none."""
    layout = replace(VectorLayout.of(first.shape, center=center), observed=~(np.isnan(first) | np.isnan(second)))
    return layout.cosines(first, second)


def _cosines_with_ones(layout: VectorLayout, y: Matrix) -> Vector:
    return layout.cosines(y, np.ones_like(y))
