"""Columns of a DataFrame with a vector in each cell, such as an embedding or a cell's gene counts.

A dense vector is a list or an array. A sparse one is a struct of `size`, `indices` and `values`, as in Spark.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from cosboost._utils.sparse import is_sparse
from cosboost._utils.typing import Matrix
from cosboost.errors import InputError

if TYPE_CHECKING:  # A served model that has no vector columns runs without PyArrow.
    import pyarrow as pa

_SPARSE_FIELDS = ("size", "indices", "values")


def is_vector_column(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.ArrowDtype):
        import pyarrow as pa

        return bool(pa.types.is_nested(column.dtype.pyarrow_dtype))
    if column.dtype != object:
        return False
    return isinstance(next(iter(column.dropna()), None), list | tuple | np.ndarray | dict)


def holds_sparse_vectors(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.ArrowDtype):
        import pyarrow as pa

        return bool(pa.types.is_struct(column.dtype.pyarrow_dtype))
    return isinstance(next(iter(column.dropna()), None), dict)


def as_matrix(column: pd.Series, width: int | None = None) -> Any:
    """One row for each cell: an array, or CSR for sparse vectors. A missing dense vector is a row of NaN.

    Every vector must have `width` elements, which by default is the length of the first.
    """
    import pyarrow as pa
    import pyarrow.compute as pc

    try:
        cells = pa.array(column, from_pandas=True)
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        if cells.null_count == len(cells):
            return np.full((len(cells), width or 1), np.nan)
        is_struct = pa.types.is_struct(cells.type)
        sizes = pc.struct_field(cells, "size") if is_struct else pc.list_value_length(cells)
        width = _common_width(column.name, sizes, width)
        return _sparse_rows(cells, width) if is_struct else _dense_rows(cells, width)
    except InputError:
        raise
    except (pa.ArrowException, IndexError, ValueError, TypeError):
        raise InputError(
            f"The column {column.name!r} must hold a list of numbers in each cell. Correct it, or leave it out."
        ) from None


def as_column(matrix: Any, index: pd.Index | None = None) -> pd.Series:
    """The inverse of `as_matrix`."""
    import pyarrow as pa

    if is_sparse(matrix):
        rows = matrix.tocsr()
        lists = [pa.LargeListArray.from_arrays(rows.indptr.astype(np.int64), a) for a in (rows.indices, rows.data)]
        cells = pa.StructArray.from_arrays([pa.repeat(rows.shape[1], rows.shape[0]), *lists], _SPARSE_FIELDS)
    else:
        cells = pa.FixedSizeListArray.from_arrays(np.ravel(matrix), matrix.shape[1])
    return pd.Series(pd.arrays.ArrowExtensionArray(cells), index)


def _common_width(name: object, sizes: "pa.Array", width: int | None) -> int:
    import pyarrow.compute as pc

    width = width or sizes.drop_null()[0].as_py()
    if (row := pc.index(pc.not_equal(sizes, width), True).as_py()) >= 0:
        raise InputError(
            f"The column {name!r} needs {width:,} values in every vector, but one has {sizes[row].as_py():,} "
            f"(row {row + 1:,} of {len(sizes):,}). Make them one length, with NaN for what was not observed."
        )
    if not width:
        raise InputError(f"The column {name!r} holds only empty vectors. Leave it out.")
    return width


def _dense_rows(cells: "pa.Array", width: int) -> Matrix:
    values = _numbers(cells.flatten()).reshape(-1, width)
    if not cells.null_count:
        return values
    rows = np.full((len(cells), width), np.nan, values.dtype)
    rows[cells.is_valid().to_numpy(zero_copy_only=False)] = values
    return rows


def _sparse_rows(cells: "pa.Array", width: int) -> Any:
    import pyarrow.compute as pc
    from scipy.sparse import csr_array

    indices, values = (pc.struct_field(cells, name) for name in _SPARSE_FIELDS[1:])
    bounds = np.append(0, pc.list_value_length(indices).fill_null(0).to_numpy().cumsum())
    rows = csr_array((_numbers(values.flatten()), indices.flatten().to_numpy(), bounds), (len(cells), width))
    rows.check_format()
    return rows


def _numbers(elements: "pa.Array") -> Matrix:
    import pyarrow as pa

    if not any(test(elements.type) for test in (pa.types.is_floating, pa.types.is_integer, pa.types.is_boolean)):
        raise TypeError(elements.type)
    narrow = elements.type in (pa.float16(), pa.float32())
    return elements.cast(pa.float32() if narrow else pa.float64(), safe=False).to_numpy(zero_copy_only=False)
