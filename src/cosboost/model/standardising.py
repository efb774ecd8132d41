"""A centre and a scale for each feature that outliers and fill values cannot move."""

import numpy as np

from cosboost._utils.jit import exact_kernel
from cosboost._utils.typing import Matrix, Vector

TAIL = 0.002  # the share of the values at each end that is clipped
MAX_DISTANCE = 100  # from the densest half of the distinct values, in multiples of its width
CENTRE_STEPS = 64  # in one spread


def centre_and_scale(numbers: Matrix) -> tuple[Vector, Vector]:
    """About the median of each row of `numbers`, and the reciprocal of its spread."""
    centre, spread = np.zeros(len(numbers)), np.ones(len(numbers))
    _centre_and_spread(np.sort(np.where(np.isfinite(numbers), numbers, np.nan), axis=1), centre, spread)
    return centre, 1 / spread


@exact_kernel
def _centre_and_spread(ordered: Matrix, centre: Vector, spread: Vector) -> None:
    for j in range(len(ordered)):
        values = _bulk(ordered[j])
        n = len(values)
        if n == 0:
            continue
        low, median, high = values[int(n * TAIL)], values[n // 2], values[int(n * (1 - TAIL))]
        unit, squares = max(high - median, median - low), 0.0
        centre[j] = median
        if unit > 1e-300:
            for i in range(n):
                squares += ((min(max(values[i], low), high) - median) / unit) ** 2
            spread[j] = unit * np.sqrt(squares / n)
            # The median itself is a cell of a training row, which the model must not hold.
            centre[j] = np.rint(median / spread[j] * CENTRE_STEPS) / CENTRE_STEPS * spread[j]


@exact_kernel
def _bulk(ordered: Vector) -> Vector:
    """The sorted values without NaN, and without those far from most distinct values, however often they occur."""
    distinct, n_distinct, end = np.empty(len(ordered)), 0, 0
    while end < len(ordered) and ordered[end] == ordered[end]:
        if end == 0 or ordered[end] != ordered[end - 1]:
            distinct[n_distinct] = ordered[end]
            n_distinct += 1
        end += 1
    if n_distinct < 3:
        return ordered[:end]
    half, best = n_distinct // 2, 0
    for k in range(n_distinct - half):
        if distinct[k + half] - distinct[k] < distinct[best + half] - distinct[best]:
            best = k
    reach, start = MAX_DISTANCE * (distinct[best + half] - distinct[best]), 0
    while ordered[start] < distinct[best] - reach:
        start += 1
    while ordered[end - 1] > distinct[best + half] + reach:
        end -= 1
    return ordered[start:end]
