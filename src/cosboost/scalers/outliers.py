"""Finding the few cells, such as a code of 999999, that would alone decide a target's scale."""

import numpy as np

from cosboost._utils.jit import exact_kernel
from cosboost._utils.typing import Matrix, Vector

MAX_VALUES = 3  # distinct outlying values at each end of a column; more are a heavy tail or the peaks of a spectrum
MIN_DISTANCE = 10  # from the other values, in multiples of their whole range
MAX_SHARE = 0.1  # of a column's non-zero cells
MIN_OTHER_CELLS = 20  # that are not zero, for their range to mean something


def find_outliers(y: Matrix) -> dict[int, Vector]:
    """For each column that has outliers, a mask of their rows."""
    highest, negated_lowest = np.full((2, y.shape[1], MAX_VALUES + 1), -np.inf)
    _extremes(y, highest, negated_lowest)
    found = {}
    for n_high, n_low in np.ndindex(MAX_VALUES + 1, MAX_VALUES + 1):
        with np.errstate(over="ignore", invalid="ignore"):
            distance = MIN_DISTANCE * (highest[:, n_high] + negated_lowest[:, n_low])
            apart = (distance > 0) & (n_high + n_low > 0)
            for ends, n in ((highest, n_high), (negated_lowest, n_low)):
                apart &= (n == 0) | (ends[:, n - 1] - ends[:, n] > distance)
        for j in np.flatnonzero(apart).tolist():
            outlying = (y[:, j] > highest[j, n_high]) | (y[:, j] < -negated_lowest[j, n_low])
            others = np.count_nonzero(np.abs(y[~outlying, j]) > 0)
            if others >= MIN_OTHER_CELLS and outlying.sum() <= MAX_SHARE * (others + outlying.sum()):
                found[j] = outlying
    return dict(sorted(found.items()))


@exact_kernel
def _extremes(y: Matrix, highest: Matrix, negated_lowest: Matrix) -> None:
    """Keep each column's largest distinct values, and those of its negative, in descending order."""
    for i in range(len(y)):
        for j in range(y.shape[1]):
            if y[i, j] > highest[j, -1]:
                _insert(highest[j], y[i, j])
            if -y[i, j] > negated_lowest[j, -1]:
                _insert(negated_lowest[j], -y[i, j])


@exact_kernel
def _insert(descending: Vector, value: float) -> None:
    for k in range(len(descending)):
        if value == descending[k]:
            return
        if value > descending[k]:
            descending[k], value = value, descending[k]
