"""Which rows and features of a table can be used, and why the others cannot."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from cosboost._utils.duplicates import row_hashes
from cosboost._utils.sparse import is_sparse
from cosboost._utils.typing import Index, Matrix
from cosboost._utils.vector_columns import as_matrix
from cosboost.errors import InputError
from cosboost.model.columns import kind_of, normalised_label
from cosboost.workflow.data.leaks import is_row_number
from cosboost.workflow.data.roles import ColumnRoles


def usable_rows(table: pd.DataFrame, roles: ColumnRoles) -> tuple[pd.DataFrame, Counter[str]]:
    """The rows that have all that a row needs, and how many were left out for each reason."""
    for name in roles.targets:
        if name in roles.vectors:
            _check_vectors(table[name])
        else:
            _check_numbers(table[name], is_target=True)
    if roles.sample_weight:
        _check_numbers(table[roles.sample_weight], is_target=False)
    if roles.time and table[roles.time].dtype.kind not in "Mif":
        raise InputError(
            f"data.time names {roles.time!r}, which holds text such as {table[roles.time].dropna().iloc[0]!r} that "
            "would not sort as time. Set data.date_format to its strptime pattern."
        )
    if roles.time and isinstance(table[roles.time].dtype, pd.DatetimeTZDtype):
        table = table.assign(**{roles.time: table[roles.time].dt.tz_convert(None)})  # NumPy has no time zones.
    left_out: Counter[str] = Counter()
    keep = np.ones(len(table), bool)
    gaps, n_targets = _count_gaps(table, roles)
    reasons = {"they have no target": pd.Series(gaps == n_targets, table.index)}
    reasons |= {f"{name!r} is empty": table[name].isna() for name in roles.required[len(roles.targets) :]}
    if roles.sample_weight:
        reasons["their weight is zero"] = table[roles.sample_weight] == 0
    for reason, unusable in reasons.items():
        left_out += Counter({reason: int((keep & unusable).sum())})
        keep &= ~unusable.to_numpy()
    return (table if keep.all() else table[keep]), left_out


def count_incomplete_rows(table: pd.DataFrame, roles: ColumnRoles) -> int:
    return int(np.count_nonzero(_count_gaps(table, roles)[0]))


def describe_incomplete_rows(count: int) -> list[str]:
    return [f"Kept {count:,} rows that lack some targets. Each is scored on those that it has."] if count else []


def _count_gaps(table: pd.DataFrame, roles: ColumnRoles) -> tuple[Index, int]:
    """How many targets each row lacks, and how many there are."""
    ordinary = table[[name for name in roles.targets if name not in roles.vectors]].to_numpy(np.float64)
    matrices = [ordinary, *(as_matrix(table[name]) for name in roles.targets if name in roles.vectors)]
    return np.sum([_count_cells(np.isnan, matrix) for matrix in matrices], axis=0), sum(
        matrix.shape[1] for matrix in matrices
    )


def _count_cells(test: np.ufunc, matrix: Any) -> Index:
    """In each row, the cells that pass a test that zero does not."""
    if not is_sparse(matrix):
        return test(matrix).sum(axis=1)
    return np.diff(np.searchsorted(np.flatnonzero(test(matrix.data)), matrix.indptr))


def usable_features(
    table: pd.DataFrame, features: list[str], is_sample: bool
) -> tuple[list[str], dict[str, list[str]]]:
    """The features that can teach something, and the others by reason. A sample cannot show that one is constant."""
    constant = [] if is_sample else [name for name in features if _is_constant(table[name])]
    reasons = {
        "a different text in every row, like an id": [name for name in features if _is_unique_text(table[name])],
        "row numbers, which give away any target that the table was sorted by": [
            name for name in features if is_row_number(table[name])
        ],
    }
    useless = set(constant).union(*reasons.values())
    if usable := [name for name in features if name not in useless]:
        return usable, {"the same in every row": constant} | reasons
    if not constant:
        raise InputError("No column is left to be a feature. Check data.targets and data.drop.")
    return constant, reasons


def _is_constant(column: pd.Series) -> bool:
    if kind_of(column) == "vector":
        return bool(column.isna().all())
    return column.iloc[:50].nunique(dropna=False) == 1 and column.nunique(dropna=False) == 1


def _is_unique_text(column: pd.Series) -> bool:
    return kind_of(column) == "text" and len(column) > 1 and column.iloc[:1000].is_unique and column.is_unique


def with_categories(table: pd.DataFrame, features: list[str]) -> pd.DataFrame:
    """Text features as categories, so that the encoder accepts labels that look like numbers."""
    return table.astype({name: "category" for name in features if kind_of(table[name]) == "text"})


def near_duplicate_labels(features: pd.DataFrame) -> Iterator[str]:
    """Labels that differ only in case, or in how a number is written, may be one label mistyped, or two codes."""
    for name, column in features.items():
        if kind_of(column) == "text":
            labels = pd.Series(column.dropna().unique())
            folded = labels.astype(str).str.normalize("NFKC").str.rstrip(".").map(normalised_label)
            if (twice := folded.duplicated()).any():
                twins = " and ".join(map(repr, labels[folded == folded[twice].iloc[0]][:2]))
                yield f"{name} has both {twins}, which count as different. If they are the same, spell them alike."


def _check_numbers(column: pd.Series, is_target: bool) -> None:
    role = "target" if is_target else "sample weight"
    if kind_of(column) != "number":
        value = str(column.dropna().iloc[0]) if column.notna().any() else ""
        raise InputError(f"The {role} {column.name!r} holds {value!r}, which is not a number. Choose a numeric column.")
    if (bad := np.isinf(column) | ((column < 0) & (not is_target))).any():
        raise InputError(
            f"The {role} {column.name!r} has {column[bad].iloc[0]} in row {bad.idxmax() + 1}. Correct that cell."
        )


def _check_vectors(target: pd.Series) -> None:
    matrix = as_matrix(target)
    if matrix.shape[1] == 1 and target.notna().any():
        raise InputError(f"The target {target.name!r} has one value in each vector. Store it as an ordinary column.")
    if (infinite := _count_cells(np.isinf, matrix)).any():
        row = target.index[infinite.argmax()] + 1
        raise InputError(f"The target {target.name!r} has an infinite value in row {row}. Correct that cell.")


def as_numeric_rows(table: pd.DataFrame, names: list[str], are_targets: bool = False) -> Matrix:
    """These columns as numbers that are equal where the cells are, for finding copies of a row."""
    is_number = {name: kind_of(table[name]) == "number" for name in names}
    numbers = [name for name in names if is_number[name]]
    others = (_summary(table[name], are_targets) for name in names if not is_number[name])
    return np.column_stack([table[numbers].to_numpy(np.float64), *others])


def _summary(column: pd.Series, is_target: bool) -> Matrix:
    """A hash of each cell, and some elements of a dense vector. A target's hash would differ with its gaps."""
    if kind_of(column) != "vector":
        return pd.util.hash_pandas_object(column, index=False).to_numpy()
    if is_sparse(matrix := as_matrix(column)):
        return row_hashes(matrix)
    elements = matrix[:, :: 1 + matrix.shape[1] // 64]
    return elements if is_target and np.isnan(matrix.min()) else np.column_stack([row_hashes(matrix), elements])
