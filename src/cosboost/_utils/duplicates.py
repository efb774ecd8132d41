"""Finding copies of a row. On both sides of a cut they would let a model that memorises noise score well."""

from typing import Any

import numpy as np
import pandas as pd

from cosboost._utils.jit import exact_kernel
from cosboost._utils.sparse import is_sparse
from cosboost._utils.typing import Index, Matrix, Vector

MIN_CELL_ROWS = 20  # that share their features, for those to be a recurring case and not one record
MIN_RECORDS, MIN_FINE_FEATURES = 50, 3
MIN_GRID_OCCUPANCY = 0.25  # of all combinations of the features' values


def copy_groups(features: Matrix, targets: Matrix) -> Index:
    """A number from 0 for each row, which copies share. Both tables are numeric, and the targets may have gaps."""
    cell = pd.factorize(row_hashes(features))[0]
    if cell[-1] == len(cell) - 1:
        return cell
    if identify_records(features[np.unique(cell, return_index=True)[1]]):
        identical = cell
    else:
        identical = pd.factorize(cell * len(cell) + pd.factorize(row_hashes(_gaps_filled(targets, cell)))[0])[0]
    own_number = -1 - np.arange(len(cell))
    return pd.factorize(np.where(_is_recurring_case(features, cell, identical), own_number, identical))[0]


def identify_records(distinct_rows: Matrix) -> bool:
    """Whether several features are so finely measured that rows which share them all are one record, measured again."""
    sample = np.sort(distinct_rows[:: 1 + len(distinct_rows) // 1000], axis=0)
    n_values = 1 + (sample[1:] > sample[:-1]).sum(axis=0)
    return len(sample) >= MIN_RECORDS and int((n_values > len(sample) / 2).sum()) >= MIN_FINE_FEATURES


def _gaps_filled(targets: Matrix, cell: Index) -> Matrix:
    """Where the rows that share their features agree on every observed target, they fill each other's gaps."""
    if not np.isnan(targets.min()):
        return targets
    by_cell = pd.DataFrame(targets).groupby(cell)
    lowest, highest = by_cell.min().to_numpy(), by_cell.max().to_numpy()
    return np.where((lowest < highest).any(axis=1)[cell, None], targets, highest[cell])


def _is_recurring_case(features: Matrix, cell: Index, identical: Index) -> Vector:
    """With few possible feature values, separate observations coincide, and a model is right to learn from that.

    Such features are common, and either also occur with other targets or fill a grid.
    """
    cell_size = np.bincount(cell)[cell]
    common, has_other_targets = cell_size >= MIN_CELL_ROWS, np.bincount(identical)[identical] < cell_size
    if (common & ~has_other_targets).any() and _fills_grid(features[np.unique(cell, return_index=True)[1]]):
        return common
    return common & has_other_targets


def _fills_grid(distinct_rows: Matrix) -> bool:
    combinations = 1
    for j in range(distinct_rows.shape[1]):
        combinations *= len(np.unique(distinct_rows[:, j]))
        if MIN_GRID_OCCUPANCY * combinations > len(distinct_rows):
            return False
    return True


def row_hashes(table: Any) -> Vector:
    """64 bits for each row of an array or a CSR matrix, equal where the rows' values are."""
    hashes = np.zeros(table.shape[0], np.uint64)
    if is_sparse(table):
        _hash_sparse_rows(table.indptr, table.indices, table.data, hashes)
    else:
        _hash_rows(table, hashes)
    return hashes


@exact_kernel
def _hash_sparse_rows(bounds: Index, columns: Index, values: Vector, hashes: Vector) -> None:
    for i in range(len(hashes)):
        for k in range(bounds[i], bounds[i + 1]):
            hashes[i] += _hash_cell(columns[k], values[k])


@exact_kernel
def _hash_rows(table: Matrix, hashes: Vector) -> None:
    for i in range(len(table)):
        total = np.uint64(0)
        for j in range(table.shape[1]):
            total += _hash_cell(j, table[i, j])
        hashes[i] = total


@exact_kernel
def _hash_cell(column: int, value: float) -> np.uint64:
    """The finaliser of SplitMix64 on the value's bits. Every NaN hashes alike, and both zeros to 0."""
    if value == 0:
        return np.uint64(0)
    bits = np.float64(value if value == value else np.inf).view(np.uint64)
    bits += np.uint64(column + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
