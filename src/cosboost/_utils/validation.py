"""The checks that turn users' input into arrays that the rest may trust."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cosboost._utils.limits import BYTES_PER_TARGET_CELL, refuse_beyond_memory
from cosboost._utils.sparse import is_sparse, is_sparse_dtype, stored_cells
from cosboost._utils.typing import Matrix, Vector
from cosboost.errors import InputError, listing, suggestion

TargetWeights = ArrayLike | dict[str, float] | None


def as_pandas(table: Any) -> Any:
    """A Polars or Arrow table as pandas, and a masked array with NaN in its masked cells. Anything else as it is."""
    if np.ma.isMaskedArray(table):
        return np.ma.filled(table.astype(np.float64 if table.dtype.kind in "biuf" else object), np.nan)
    return table.to_pandas() if hasattr(table, "to_pandas") else table


def column_names(table: Any) -> list[str] | None:
    """The names that a table's columns, or a named series, carry."""
    if hasattr(table, "columns"):
        is_arrow = not hasattr(table, "iloc") and hasattr(table, "column_names")
        return [str(name) for name in (table.column_names if is_arrow else table.columns)]
    name = getattr(table, "name", None)
    return None if name in (None, "") else [str(name)]


def is_flat(y: Any) -> bool:
    return len(y.shape if hasattr(y, "shape") else np.asarray(y).shape) == 1


def positions(wanted: list[str], found: list[str], what: str) -> list[int]:
    """Where each wanted column stands among those found."""
    place = {name: i for i, name in enumerate(found)}
    if missing := [name for name in wanted if name not in place]:
        spare = place.keys() - set(wanted)
        raise InputError(f"{what} lacks the column {listing(map(repr, missing))}.{suggestion(missing[0], spare)}")
    if len(place) < len(found) and (twice := [name for name in wanted if found.count(name) > 1]):
        raise InputError(f"{what} has more than one column named {twice[0]!r}. Rename or drop one.")
    return [place[name] for name in wanted]


def aligned(table: Any, names: list[str] | None, what: str) -> Any:
    """A table's columns in the order of `names`, extras dropped; anything unnamed goes by position."""
    table = as_pandas(table)
    if names is None or not hasattr(table, "iloc") or table.ndim == 1 or (found := column_names(table)) == names:
        return table
    return table.iloc[:, positions(names, found or [], what)]


def as_targets(y: ArrayLike, what: str = "y", *, check_finite: bool = True, allow_nan: bool = False) -> Matrix:
    """Targets or predictions as rows of float64, or of float32 if they came so. A single column may come flat."""
    if y is None:
        raise InputError(f"This requires {what} to be passed, but the target {what} is None.")
    values = _as_float_table(as_pandas(y), what)
    if (
        check_finite
        and not np.isfinite([values.min(), values.max()]).all()
        and (bad := np.isinf(values) if allow_nan else ~np.isfinite(values)).any()
    ):
        row, column = np.argwhere(bad)[0]
        name = (column_names(y) or range(values.shape[1]))[column]
        found = "NaN" if np.isnan(values[row, column]) else "inf"
        raise InputError(f"{what} has {found} in row {row}, column {name!r}. Drop that row or fill it in.")
    return values


def _as_float_table(table: Any, what: str) -> Matrix:
    if is_sparse(table):
        refuse_beyond_memory(np.prod(table.shape) * BYTES_PER_TARGET_CELL, f"Holding {what} with its zeros")
        table = table.toarray()
    try:
        values = _frame_values(table) if _has_extension_columns(table) else np.asarray(table)
        if values.dtype.kind in "cmM":
            raise ValueError("Complex data not supported" if values.dtype.kind == "c" else "it holds times")
        values = np.asarray(values, np.float32 if values.dtype in (np.float16, np.float32) else np.float64, order="C")
    except ValueError as error:
        raise InputError(f"{what} must be a table of numbers: {str(error).splitlines()[0]}") from None
    if values.ndim not in (1, 2):
        raise InputError(f"{what} must be a table of numbers, with one or two dimensions, but has {values.ndim}.")
    refuse_empty(values.shape, what)
    return values.reshape(len(values), -1)


def _frame_values(table: Any) -> Matrix:
    if table.ndim == 2 and all(map(is_sparse_dtype, table.dtypes)):
        return stored_cells(table).toarray()
    return table.to_numpy(na_value=np.nan)


def _has_extension_columns(table: Any) -> bool:
    return hasattr(table, "iloc") and not all(isinstance(dtype, np.dtype) for dtype in np.ravel(table.dtypes))


def refuse_empty(shape: tuple[int, ...], what: str) -> None:
    if 0 in shape:
        noun = "feature" if shape[0] else "sample"
        raise InputError(f"{what} has 0 {noun}(s) (shape={shape}) while a minimum of 1 is required.")


def as_sample_weight(sample_weight: ArrayLike | None, n_rows: int) -> Vector | None:
    """Row weights with a largest value of 1, so that their units never matter."""
    if sample_weight is None:
        return None
    weight = np.asarray(as_pandas(sample_weight), dtype=np.float64)
    if weight.shape != (n_rows,):
        raise InputError(f"sample_weight has shape {weight.shape}, but {n_rows} rows need one weight each.")
    return _checked(weight, "sample_weight") / weight.max()


def as_column_weights(weights: TargetWeights, names: list[str] | None, n_columns: int) -> Vector | None:
    """Weights by position or by name, as shares that sum to 1."""
    if weights is None:
        return None
    if isinstance(weights, dict) or (names and set(names) & set(map(str, getattr(weights, "keys", tuple)()))):
        if names is None:
            raise InputError("weights by name need named targets. Pass a DataFrame, or give the weights as a list.")
        named = {str(name): weight for name, weight in weights.items()}  # type: ignore[union-attr]
        if unknown := [name for name in named if name not in names]:
            raise InputError(
                f"weights names {unknown[0]!r}, which is not a target. "
                f"Targets: {listing(names)}.{suggestion(unknown[0], names)}"
            )
        if missing := [name for name in names if name not in named]:
            raise InputError(f"weights lacks {listing(missing)}. Give every target a weight; 0 leaves one out.")
        weights = [named[name] for name in names]
    share = np.asarray(weights, dtype=np.float64)
    if share.shape != (n_columns,):
        raise InputError(f"weights has {share.size} values, but {n_columns} targets need one each.")
    share = _checked(share, "weights") / share.max()
    return share / share.sum()


def _checked(weight: Vector, what: str) -> Vector:
    if (bad := np.flatnonzero(~(np.isfinite(weight) & (weight >= 0)))).size:
        raise InputError(f"{what} must be finite and not negative, but position {bad[0]} holds {weight[bad[0]]}.")
    if not weight.any():
        raise InputError(f"{what} is all zero. At least one weight must be positive.")
    return weight
