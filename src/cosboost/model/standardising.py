"""A centre and a scale for each feature that outliers and fill values cannot move."""

from typing import Any

import numpy as np
import pandas as pd

from cosboost._utils.jit import exact_kernel
from cosboost._utils.typing import Matrix, Vector

TAIL = 0.002  # the share of the values at each end that is clipped
MAX_DISTANCE = 100  # from the densest half of the distinct values, in multiples of its width
CENTRE_STEPS = 64  # in one spread
BLOCK = 256  # features that are sorted at once
MAX_SIZE_RATIO = 4  # between a sparse feature's typical value and that of all of them


def centre_and_scale(numbers: Matrix) -> tuple[Vector, Vector]:
    """About the median of each row of `numbers`, and the reciprocal of its spread."""
    centre, spread = np.zeros(len(numbers)), np.ones(len(numbers))
    for first in range(0, len(numbers), BLOCK):
        block = numbers[first : first + BLOCK]
        _centre_and_spread(np.sort(np.where(np.isfinite(block), block, np.nan), axis=1), centre[first:], spread[first:])
    return centre, 1 / spread


def sparse_scale(columns: Any) -> Vector:
    """For a CSC matrix: one scale for all columns, since their sizes carry meaning, as in TF-IDF.

    Only a column in quite other units is brought nearer to the rest, by a power of two.
    """
    sizes = np.abs(columns.data, dtype=np.float64)
    usable = np.isfinite(sizes) & (sizes > 0)
    log_sizes, owners = np.log2(sizes[usable]), np.repeat(np.arange(columns.shape[1]), np.diff(columns.indptr))[usable]
    medians = pd.Series(log_sizes).groupby(owners).median()
    common = np.round(np.median(log_sizes) * 4) / 4 if len(log_sizes) else 0.0
    excess, limit = medians.to_numpy() - common, np.log2(MAX_SIZE_RATIO)
    exponents = np.full(columns.shape[1], -common)
    exponents[medians.index] -= np.round(excess - np.clip(excess, -limit, limit))
    return np.exp2(np.clip(exponents, -120, 120)).astype(np.float32)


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
