"""What kind of value a column holds, when nobody has said."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cosboost.workflow.config import DATE_ORDERS, ReadOptions
from cosboost.workflow.data.tables.cells import ColumnKind, as_tokens, is_text
from cosboost.workflow.data.tables.numbers import BOOLEAN, MEASUREMENT, NUMBER_LIKE, plain_numbers
from cosboost.workflow.data.tables.times import DATE_LIKE, match_pattern, parse_times

_SAMPLE_CELLS = 200


def stored_kind(cells: pa.Array) -> ColumnKind:
    if pa.types.is_nested(cells.type):
        return "vector"
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "time"
    return (
        "text" if is_text(cells) or pa.types.is_dictionary(cells.type) or pa.types.is_temporal(cells.type) else "number"
    )


def infer_kind(cells: pa.Array, options: ReadOptions) -> ColumnKind:
    """The kind of most cells. The rest must then fit it, so a few odd ones cannot turn numbers into text."""
    if not is_text(cells):
        return stored_kind(cells)
    pattern = options.date_format if options.date_format not in DATE_ORDERS else None
    if not pattern and cells.null_count < len(cells) / 2 and plain_numbers(_sampled(cells)) is not None:
        return "number"
    tokens = as_tokens(cells, options.missing).drop_null()
    if not len(tokens):
        return "number"
    if pattern and not np.isnat(match_pattern(_sampled(tokens), pattern)).any():
        return "time"
    if plain_numbers(_sampled(tokens)) is not None:
        return "number"
    # Distinct tokens are counted too: a column of mostly "n.d." and some measurements is still numeric.
    for sample in (_sampled(tokens), _sampled(tokens.unique())):
        sample = sample.filter(pc.match_substring_regex(sample, r"[\pL\pN]"))
        numbers = _matching(sample, rf"{MEASUREMENT}|{BOOLEAN}|^[-+]?inf$") | (
            _matching(sample, NUMBER_LIKE) & ~_matching(sample, r"\.\d\d?\.")  # 1.2.3 is a date, a clock or a version.
        )
        if 2 * numbers.sum() > len(sample):
            return "number"
        times = _matching(sample, DATE_LIKE)
        if 2 * times.sum() <= len(sample):
            undotted = ~_matching(sample, r"^\d+\.\d+(\.\d\d?)?$")
            for reading in [pattern] if pattern else DATE_ORDERS:
                times |= undotted & ~np.isnat(parse_times(sample, reading))
        if 2 * times.sum() > len(sample) or _dotted_dates(sample):
            return "time"
    return "text"


def _dotted_dates(sample: pa.Array) -> bool:
    """31.12.24 is a date only in a column where nothing shows it to be a clock or a version."""
    dotted = _matching(sample, r"^\d\d\.\d\d\.\d\d$")
    return 2 * dotted.sum() > len(sample) and not np.isnat(parse_times(sample.filter(dotted), "day-first")).any()


def _sampled(cells: pa.Array) -> pa.Array:
    return cells.take(np.linspace(0, len(cells) - 1, min(len(cells), _SAMPLE_CELLS)).astype(int))


def _matching(cells: pa.Array, regex: str) -> np.ndarray:
    return pc.match_substring_regex(cells, regex).to_numpy(zero_copy_only=False)
