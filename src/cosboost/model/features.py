"""Encoded features, in the form that the kernels read."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from cosboost._utils.typing import Index, Matrix, Vector

SparseColumns = tuple[
    Vector, Vector, Vector
]  # CSC: each column's bounds, its rows in ascending order, and their values
_NO_COLUMNS = np.zeros(1, np.int32), np.empty(0, np.int32), np.empty(0, np.float32)


@dataclass(frozen=True)
class Features:
    """float32, with NaN for what is missing or was never seen. The dense features are numbered first."""

    dense: Matrix  # (n_dense, n_samples)
    sparse: Any = None  # a SciPy CSC array (n_samples, n_sparse), if there are sparse features

    @classmethod
    def of(cls, dense: Matrix, sparse_blocks: Sequence[Any]) -> Self:
        """`sparse_blocks` are sparse matrices of consecutive rows."""
        if not sparse_blocks:
            return cls(dense)
        from scipy.sparse import csc_array, vstack

        columns = (sparse_blocks[0] if len(sparse_blocks) == 1 else vstack(sparse_blocks)).tocsc()
        columns.sort_indices()
        rows, bounds = (index.astype(np.int32, copy=False) for index in (columns.indices, columns.indptr))
        return cls(dense, csc_array((columns.data.astype(np.float32, copy=False), rows, bounds), columns.shape))

    def __len__(self) -> int:
        return self.dense.shape[1]

    @property
    def sparse_columns(self) -> SparseColumns:
        return _NO_COLUMNS if self.sparse is None else (self.sparse.indptr, self.sparse.indices, self.sparse.data)

    def take(self, rows: Index) -> Self:
        return self.of(self.dense.take(rows, axis=1), [] if self.sparse is None else [self.sparse[rows]])
