"""Tests on the ridge fit's residuals, for structure that quick boosting would miss."""

from typing import NamedTuple

import numpy as np

from cosboost._utils.typing import Matrix, Vector
from cosboost.training.batches import Batch
from cosboost.training.params import FINE_BINS
from cosboost.training.ridge import RidgeFit

MIN_ROWS, MAX_ROWS = 500, 4096  # of the training rows that are looked at
MAX_FEATURES = 512
MAX_OUTPUTS = 4  # More are mixed at random to so many.
MIN_SHARE = 0.04  # of the residuals' variance, that a structure must explain
MIN_CONCENTRATION = 0.2  # the share of it in a hundredth of the rows
MIN_Z = 5  # in standard errors
BLOCKS = 24  # of consecutive rows, from which a standard error holds also for rows in time order


class Signs(NamedTuple):
    fine_detail: bool = False  # The residuals vary within one of a feature's bins,
    pairs: bool = False  # or with two features that say nothing alone,
    exceptions: bool = False  # or a few rows hold much of them, as where a clean rule fails.


def residual_signs(ridge: RidgeFit, train: Batch, valid: Batch, max_bin: int) -> Signs:
    n_rows, n_outputs = train.targets.shape
    if n_rows < MIN_ROWS or not 0 < len(train.features.dense) <= MAX_FEATURES:
        return Signs()
    mixing = (
        np.eye(n_outputs, dtype=np.float32)
        if n_outputs <= MAX_OUTPUTS
        else np.random.default_rng(0).standard_normal((n_outputs, MAX_OUTPUTS), np.float32)
    )
    seen, held_out = (_sampled_residuals(ridge, batch, mixing) for batch in (train, valid))
    has_fine_detail = max_bin < FINE_BINS and _varies_within_bins(*seen, *held_out, len(seen[1]) // max_bin)
    return Signs(has_fine_detail, _varies_with_a_pair(*seen, *held_out), n_outputs > 1 and _is_concentrated(seen[1]))


def _is_concentrated(residuals: Matrix) -> bool:
    squares = np.sort(np.square(residuals).sum(axis=1))
    return bool(squares[-len(squares) // 100 :].sum() > MIN_CONCENTRATION * squares.sum())


def _sampled_residuals(ridge: RidgeFit, batch: Batch, mixing: Matrix) -> tuple[Matrix, Matrix]:
    """Some rows' dense features, and their residuals: centred, with a mean squared length of 1."""
    rows = np.arange(0, len(batch.targets), 1 + len(batch.targets) // MAX_ROWS)
    features = batch.features.take(rows)
    residuals = batch.with_lengths(ridge.length_unit).targets[rows] - ridge.model.predict(features)
    residuals = (residuals if batch.layout.observed is None else residuals * batch.layout.observed[rows]) @ mixing
    residuals -= residuals.mean(axis=0)
    return features.dense, residuals / (np.sqrt(np.sum(residuals**2) / len(residuals)) or 1)


def _varies_with_a_pair(features: Matrix, residuals: Matrix, valid: Matrix, valid_residuals: Matrix) -> bool:
    """Whether the pair of features whose quadrants explain most of the training rows also explains the others."""
    above = (features > 0).mean(axis=1, keepdims=True, dtype=np.float32)
    sides, valid_sides = (features > 0) - above, (valid > 0) - above
    sums, squares = np.stack([(sides * residual) @ sides.T for residual in residuals.T]), sides**2 @ sides.T**2 + 1
    i, j = np.unravel_index(np.triu(np.square(sums).sum(axis=0) / squares, 1).argmax(), squares.shape)
    pred = np.outer(valid_sides[i] * valid_sides[j], sums[:, i, j] / squares[i, j])
    return _is_clear(np.sum(pred * (2 * valid_residuals - pred), axis=1))


def _is_clear(explained: Vector) -> bool:
    """`explained` estimates, for each validation row, the share of the variance that a structure accounts for."""
    if explained.mean() < MIN_SHARE or len(explained) < BLOCKS:
        return False
    block_means = [block.mean() for block in np.array_split(explained, BLOCKS)]
    return bool(explained.mean() > MIN_Z * np.std(block_means) / np.sqrt(BLOCKS - 1))


def _varies_within_bins(
    features: Matrix, residuals: Matrix, valid: Matrix, valid_residuals: Matrix, bin_rows: int
) -> bool:
    """Whether, in some feature, validation rows are more like their neighbours than like rows half a bin away."""
    steps, signs = np.array([0, 1, -bin_rows // 2, bin_rows // 2 + 1]), np.array([0.5, 0.5, -0.5, -0.5], np.float32)
    for values, valid_values in zip(features, valid, strict=True):
        order = np.argsort(values)
        neighbours = order.take(np.searchsorted(values[order], valid_values) + steps[:, None], mode="clip")
        if _is_clear(np.einsum("k,kij,ij->i", signs, residuals[neighbours], valid_residuals)):
            return True
    return False
