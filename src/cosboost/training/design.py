"""The design matrix of a ridge fit on one batch of rows: a basis's terms, a constant, and the sparse features."""

from collections.abc import Iterator

import numpy as np

from cosboost._utils.jit import kernel
from cosboost._utils.typing import Matrix, Vector
from cosboost.model.features import Features, SparseColumns
from cosboost.model.smooth import Basis, add_sparse_product, sparse_term_values

BLOCK_ROWS, BLOCK_CELLS = 1024, 2**21


class Design:
    """Coefficients are stacked in that order: (basis.size + 1 + len(sparse_terms), n_outputs).

    The dense terms are evaluated a block of rows at a time, and anew for each product unless they are to be kept.
    """

    def __init__(self, basis: Basis, sparse_terms: Vector, features: Features, keep: bool) -> None:
        self.basis, self.sparse_terms, self.features = basis, sparse_terms, features
        self.sparse, self.n_dense = sparse_term_values(features), basis.size + 1
        self._kept: list[tuple[slice, Matrix]] = []
        self._kept = list(self.blocks()) if keep else []

    def blocks(self, part: slice = slice(None)) -> Iterator[tuple[slice, Matrix]]:
        """Rows, and their dense terms as (basis.size, n_rows). `part` picks among the blocks."""
        if self._kept:
            yield from self._kept[part]
            return
        height = int(np.clip(BLOCK_CELLS // self.n_dense, 64, BLOCK_ROWS))
        for first in range(0, len(self.features), height)[part]:
            n_rows = min(height, len(self.features) - first)
            yield slice(first, first + n_rows), self.basis.evaluate(self.features, first, n_rows)

    def times(self, coefficients: Matrix) -> Matrix:
        size, pred = self.basis.size, np.empty((len(self.features), coefficients.shape[1]), np.float32)
        for rows, values in self.blocks():
            np.matmul(values.T, coefficients[:size], out=pred[rows])
        pred += coefficients[size]
        add_sparse_product(self.sparse, self.sparse_terms, coefficients[self.n_dense :], pred)
        return pred

    def add_transposed_times(self, per_row: Matrix, total: Matrix) -> None:
        for rows, values in self.blocks():
            total[: self.basis.size] += values @ per_row[rows]
        total[self.basis.size] += per_row.sum(axis=0, dtype=np.float64)
        _add_transposed_product(self.sparse, self.sparse_terms, per_row, total[self.n_dense :])

    def sparse_squares(self, weight: Vector) -> Vector:
        """Each sparse term's weighted sum of squares."""
        bounds, rows, values = self.sparse
        totals = np.append(0, np.cumsum(weight[rows] * values**2))
        return np.diff(totals[bounds])[self.sparse_terms]


@kernel
def _add_transposed_product(sparse: SparseColumns, terms: Vector, per_row: Matrix, total: Matrix) -> None:
    bounds, rows, values = sparse
    for term in range(len(terms)):
        for k in range(bounds[terms[term]], bounds[terms[term] + 1]):
            row, value = np.uint64(rows[k]), values[k]
            for j in range(total.shape[1]):
                total[term, j] += value * per_row[row, j]
