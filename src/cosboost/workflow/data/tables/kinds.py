"""What kind of value a column holds, when nobody has said."""

import numpy as np
import pyarrow as pa

from cosboost.model.columns import ColumnKind
from cosboost.workflow.data.tables.spelling import BOOLEAN, DURATION, as_tokens, is_text, matching
from cosboost.workflow.data.tables.times import match_patterns, parse_times
from cosboost.workflow.read_options import DATE_ORDERS, ReadOptions

# Wider than what can be read: "$5", "12%" and "0.5 kg" are numbers in a spelling to refuse, not categories.
_NUMBER_LIKE = r"(?i)^[-+−(<>]?\p{Sc}? ?[-+−]?[.,]?\d([\d.,'’\pZ]*\d)?\.?(e[-+]?\d+)?\pZ?[-%)\p{Sc}]?$|^[-+]?inf$"
_MEASUREMENT = r"^[-+−]?\d+[.,]\d+\pZ?[\pL°/]{1,5}$"
_VERSION = r"^(\d\.\d+|\d\d\.\d)\.\d\d?$"  # A date such as 01.02.24 has two digits in each part.
_DATE_LIKE = r"(?i)^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d)([T, ]+\d\d?[:.]\d\d.*)?$"


def infer_kind(cells: pa.Array, options: ReadOptions) -> ColumnKind:
    """The kind of most cells. The rest must then fit it, so a few odd ones cannot turn numbers into text."""
    if pa.types.is_nested(cells.type):
        return "vector"
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return "time"
    if not is_text(cells):
        return "text" if pa.types.is_dictionary(cells.type) else "number"
    distinct = _sampled(cells, 20_000).unique()
    distinct = as_tokens(distinct if len(distinct) > 200 else cells.unique(), options.missing).drop_null()
    if not len(distinct):
        return "number"
    if (
        "%" in (pattern := options.date_format or "")
        and not np.isnat(match_patterns(_sampled(distinct), pattern)).any()
    ):
        return "time"
    if all(matching(distinct, form).any() for form in (r"^\d+:\d\d$", r"^\d+:\d\d:\d\d$")):
        return "text"  # Beside 1:02:10, 59:30 may be minutes or hours.
    # Distinct tokens are counted too: a column of mostly "n.d." and some measurements is still numeric.
    for sample in (as_tokens(_sampled(cells), options.missing), _sampled(distinct)):
        sample = sample.filter(matching(sample, r"[\pL\pN]"))
        dotted = matching(sample, r"\.\d\d?\.")  # 1.2.3 is a date, a clock or a version.
        if 2 * (matching(sample, f"{_NUMBER_LIKE}|{_MEASUREMENT}|{BOOLEAN}|{DURATION}") & ~dotted).sum() > len(sample):
            return "number"
        dates = sample if pattern else sample.filter(~matching(sample, _VERSION))
        for reading in [pattern] if pattern else DATE_ORDERS:
            if 2 * (matching(dates, _DATE_LIKE) | ~np.isnat(parse_times(dates, reading))).sum() > len(sample):
                return "time"
    return "text"


def _sampled(cells: pa.Array, size: int = 200) -> pa.Array:
    return cells.take(np.linspace(0, len(cells) - 1, min(len(cells), size)).astype(int))
