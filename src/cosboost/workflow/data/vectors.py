"""Between a table's columns, some of which hold vectors, and the flat matrix of their numbers."""

from collections.abc import Mapping
from typing import Any, TypedDict

import numpy as np
import pandas as pd

from cosboost._utils.sparse import is_sparse
from cosboost._utils.typing import Matrix
from cosboost._utils.vector_columns import as_column, as_matrix, is_vector_column
from cosboost.model.fitted import FittedModel

Widths = Mapping[str, int | None]  # of each column's vectors, with None for an ordinary column


class VectorInfo(TypedDict):
    """What a file says of a vector column."""

    elements: list[str] | None  # their names, such as genes
    is_layer: bool  # AnnData's X or one of its layers, which all have the same elements


def widths_of(table: pd.DataFrame) -> Widths:
    return {
        name: as_matrix(table[name].iloc[:1]).shape[1] if dtype.kind == "O" and is_vector_column(table[name]) else None
        for name, dtype in table.dtypes.items()
    }


def flat_names(widths: Widths, vectors: Mapping[str, VectorInfo]) -> list[str]:
    """A name for each number in a row, such as `a`, `embedding[0]` or `X[CD4]`."""
    names = []
    for name, width in widths.items():
        elements = vectors[name]["elements"] if width else None
        labels = elements if elements and len(set(elements)) == width else range(width or 0)
        names += [f"{name}[{label}]" for label in labels] if width else [name]
    return names


def flattened(table: pd.DataFrame) -> Matrix:
    """All columns side by side, dense. Vectors of float32 stay so."""
    if not any((widths := widths_of(table)).values()):
        return table.to_numpy(np.float64)
    parts = [as_matrix(table[name]) if width else table[[name]].to_numpy(np.float64) for name, width in widths.items()]
    parts = [part.toarray() if is_sparse(part) else part for part in parts]
    return parts[0] if len(parts) == 1 else np.hstack(parts)


def regrouped(matrix: Matrix, widths: Widths, index: pd.Index | None = None) -> pd.DataFrame:
    """The inverse of `flattened`."""
    if not any(widths.values()):
        return pd.DataFrame(matrix, index, list(widths))
    parts = np.split(matrix, np.cumsum([width or 1 for width in widths.values()])[:-1], axis=1)
    columns = {
        name: as_column(part).array if widths[name] else part[:, 0] for name, part in zip(widths, parts, strict=True)
    }
    return pd.DataFrame(columns, index)


def target_widths(model: FittedModel) -> Widths:
    """The columns that a model's predictions go in, which are those that its targets came in."""
    return model.notes.get("target_widths") or dict.fromkeys(target_names(model))


def target_names(model: FittedModel) -> list[str]:
    return model.scaling.names or [f"y{i}" for i in range(model.scaling.n_outputs)]


def concatenated(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """The rows of both. A vector column takes one form, which is sparse if either's is."""
    widths = {name: width for name, width in widths_of(first).items() if width}
    both = pd.concat([table.drop(columns=list(widths)) for table in (first, second)])
    for name, width in widths.items():
        both[name] = as_column(_stacked([as_matrix(table[name], width) for table in (first, second)])).array
    return both[list(first)]


def _stacked(matrices: list[Any]) -> Any:
    from scipy import sparse

    if any(map(is_sparse, matrices)):
        return sparse.vstack([sparse.csr_array(matrix) for matrix in matrices], format="csr")
    return np.vstack(matrices)
