"""Features that give a target away: copies of it in any units, and row numbers."""

import re

import numpy as np
import pandas as pd

from cosboost._utils.typing import Matrix, Vector
from cosboost.errors import InputError
from cosboost.model.columns import kind_of
from cosboost.workflow.data.roles import ColumnRoles

MIN_LEVELS = 20  # With fewer distinct values, a feature may order a target perfectly and still be its cause.
MIN_UNUSUAL_ROWS = 10  # that differ from a column's commonest value; fewer may agree by chance
MAX_DISORDER = 0.02  # out-of-order neighbours for each distinct value, which allows a copy a few corrected cells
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
    numeric = [name for name in roles.features if kind_of(table[name]) == "number"]
    sample = table.iloc[np.random.default_rng(0).permutation(len(table))[:SCREENING_ROWS]]
    target_ranks = _unit_ranks(sample[roles.targets])
    for first in range(0, len(numeric), 1024):
        names = numeric[first : first + 1024]
        correlations = _unit_ranks(sample[names]).T @ target_ranks
        for name, row in zip(names, correlations, strict=True):
            best = int(np.abs(row).argmax())
            pair, sign = [name, roles.targets[best]], np.sign(row[best])
            if abs(row[best]) > 0.3 and _is_copy(table[pair[0]].to_numpy(float) * sign, table[pair[1]].to_numpy(float)):
                raise InputError(
                    f"{name!r} is a copy of the target {pair[1]!r}, perhaps in other units, so the score would be "
                    "false. Add it to data.drop."
                )


def _unit_ranks(columns: pd.DataFrame) -> Matrix:
    """Centred ranks at length 1, with 0 for a gap. Their dot products are rank correlations."""
    ranks = columns.astype(float).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    return centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300)


def _is_copy(feature: Vector, target: Vector) -> bool:
    observed = ~(np.isnan(feature) | np.isnan(target))
    feature, target = feature[observed], target[observed]
    if _disorder(feature[:2000], target[:2000]) > 100:  # settles most features without sorting every row
        return False
    counts = [np.unique_counts(values).counts for values in (feature, target)]
    fewest, most = sorted(map(len, counts))
    if min(len(feature) - count.max(initial=0) for count in counts) < MIN_UNUSUAL_ROWS:
        return False
    if fewest < MIN_LEVELS:
        return fewest == most == len(np.unique(feature + 1j * target)) and not _disorder(feature, target)
    return _disorder(feature, target) <= MAX_DISORDER * fewest


def _disorder(feature: Vector, target: Vector) -> int:
    """How often the feature falls from one row to the next, with the rows in the target's order."""
    ordered = feature[np.lexsort((feature, target))]
    return int((ordered[1:] < ordered[:-1]).sum())
