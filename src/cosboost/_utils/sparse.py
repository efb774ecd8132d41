"""Sparse tables, from SciPy or pandas. SciPy is imported only once one is met."""

from typing import Any

import numpy as np
import pandas as pd


def is_sparse(table: object) -> bool:
    """Whether this is one of SciPy's sparse matrices."""
    return hasattr(table, "tocsr")


def is_sparse_dtype(dtype: object) -> bool:
    """Whether a column stores only the cells that are not zero."""
    return isinstance(dtype, pd.SparseDtype) and dtype.kind in "biuf" and dtype.fill_value == 0


def stored_cells(frame: pd.DataFrame) -> Any:
    """A frame of sparse columns as a CSC matrix."""
    from scipy.sparse import csc_array

    arrays = [column.array for _, column in frame.items()]
    values = np.concatenate([array.sp_values for array in arrays], dtype=np.float64)
    rows = np.concatenate([array.sp_index.to_int_index().indices for array in arrays])
    return csc_array((values, rows, np.cumsum([0, *(array.npoints for array in arrays)])), frame.shape)


def as_csr(matrix: Any) -> Any:
    """An array or any sparse matrix as CSR with one entry for each cell. The input is never changed."""
    from scipy.sparse import csr_array

    rows = csr_array(matrix)
    if not rows.has_canonical_format:
        rows = rows.copy()
        rows.sum_duplicates()
    return rows
