"""Features that give a target away: copies of it in any units, and row numbers."""

import re
from collections.abc import Iterator

import numpy as np
import pandas as pd

from cosboost._utils.typing import Matrix
from cosboost._utils.vector_columns import as_matrix
from cosboost.errors import InputError, listing
from cosboost.model.columns import kind_of
from cosboost.workflow.data.order import MIN_LEVELS, is_copy
from cosboost.workflow.data.roles import ColumnRoles
from cosboost.workflow.data.vector_leaks import holds_target
from cosboost.workflow.data.vectors import flat_names, flattened, widths_of

SCREENING_ROWS = 256  # on which each feature's likeliest target is found
_UNNAMED = re.compile(r"unnamed_1|Unnamed: 0(\.\d+)?|\.\.\.1")  # an index column as we, pandas and readr name it


def is_row_number(column: pd.Series) -> bool:
    """In a table that was sorted by a target, its row numbers are that target's ranks."""
    if column.dtype.kind not in "iuf" or not (column.iloc[:1000] % 1 == 0).all():
        return False
    if _UNNAMED.fullmatch(str(column.name)):
        return True
    # Measurements this dense would repeat. Filtering may have removed some numbers, and years start far from 0.
    dense = len(column) >= MIN_LEVELS and column.min() >= 0 and column.max() <= 3 * len(column)
    return bool(dense and column.is_unique and (column % 1 == 0).all())


def refuse_target_copies(table: pd.DataFrame, roles: ColumnRoles) -> None:
    """A copy is a feature that puts the rows in a target's order, whatever its units, rounding and gaps."""
    for copy in _copies(table, roles):
        raise InputError(f"{copy}, perhaps in other units, so the score would be false. Add it to data.drop.")


def _copies(table: pd.DataFrame, roles: ColumnRoles) -> Iterator[str]:
    targets, widths = flattened(table[roles.targets]), widths_of(table[roles.targets])
    numeric = [name for name in roles.features if kind_of(table[name]) == "number"]
    for name, j in _copied_columns(table[numeric], targets):
        yield f"{name!r} is a copy of the target {flat_names(widths, roles.vectors)[j]!r}"
    vectors = [[name] for name, width in widths.items() if width]
    ordinary = [name for name, width in widths.items() if not width]
    for name in (name for name in roles.features if name in roles.vectors):
        for columns in filter(None, [*vectors, ordinary]):
            if holds_target(as_matrix(table[name]), targets if columns == roles.targets else flattened(table[columns])):
                yield f"{name!r} holds a copy of values in data.targets ({listing(columns, 3)})"


def _copied_columns(features: pd.DataFrame, targets: Matrix) -> Iterator[tuple[str, int]]:
    """Each feature that is a copy, with the position of its target."""
    if features.empty:
        return
    rows = np.random.default_rng(0).permutation(len(features))[:SCREENING_ROWS]
    sample, target_ranks = features.iloc[rows], _unit_ranks(pd.DataFrame(targets[rows]))
    for first in range(0, features.shape[1], 1024):
        block = sample.iloc[:, first : first + 1024]
        for name, correlations in zip(block, _unit_ranks(block).T @ target_ranks, strict=True):
            best = int(np.abs(correlations).argmax())
            sign = np.sign(correlations[best])
            if abs(correlations[best]) > 0.3 and is_copy(features[name].to_numpy(float) * sign, targets[:, best]):
                yield name, best


def _unit_ranks(columns: pd.DataFrame) -> Matrix:
    """Centred ranks at length 1, with 0 for a gap. Their dot products are rank correlations."""
    ranks = columns.astype(float).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)
