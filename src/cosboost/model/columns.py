"""What one column of a DataFrame holds, and its values as numbers, times or labels."""

import re
from collections import Counter
from fractions import Fraction
from typing import Any, Literal

import numpy as np
import pandas as pd

from cosboost._utils.limits import MAX_CATEGORIES, refuse_above
from cosboost._utils.typing import Index, Vector
from cosboost._utils.vector_columns import is_vector_column
from cosboost.errors import InputError

ColumnKind = Literal["number", "time", "text", "vector"]
ZONED_TIME = r"(?i)(?:\d:\d\d|T\d{4}).*(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"


def kind_of(column: pd.Series) -> ColumnKind:
    if is_plain(column.dtype):
        return "number"
    if is_vector_column(column):
        return "vector"
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    if inferred == "complex":
        raise InputError(f"Complex data not supported. Split the feature {column.name!r} into two real ones.")
    if inferred in ("datetime64", "datetime", "date"):
        return "time"
    return "number" if inferred in ("floating", "integer", "mixed-integer-float", "decimal", "boolean") else "text"


def is_plain(dtype: Any) -> bool:
    return getattr(dtype, "kind", "O") in "biufm"


def factorize(column: pd.Series) -> tuple[Index, list[str]]:
    """Codes, with −1 for a missing or empty value, and their labels. 7, 7.0 and "7" are one label."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes, values = column.array.codes, column.array.categories
    else:
        try:
            codes, values = pd.factorize(column)
        except TypeError:
            raise InputError(
                f"The feature {column.name!r} mixes labels with lists or dicts. Give it one kind."
            ) from None
    return codes, [str(int(v)) if isinstance(v, float) and v.is_integer() else str(v) for v in values.tolist()]


def normalised_label(label: str) -> str:
    """The same for labels that differ in case or padding, or that are the same number: 4, 4.0 and 04."""
    label = label.strip().casefold()
    is_number = re.fullmatch(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]\d{1,2})?", label)
    return str(Fraction(label)) if is_number and len(label) < 100 else label


def count_labels(column: pd.Series) -> Counter[str]:
    codes, labels = factorize(column)
    counts: Counter[str] = Counter()
    for label, count in zip(labels, np.bincount(codes + 1, minlength=len(labels) + 1)[1:].tolist(), strict=True):
        counts[label] += count
    counts = +counts
    refuse_above(len(counts), MAX_CATEGORIES, f"categories in {column.name!r}", "If it is an id, leave it out.")
    if not isinstance(column.dtype, pd.CategoricalDtype):
        _refuse_numbers_in_text(column.name, list(counts))
    return counts


def _refuse_numbers_in_text(name: object, labels: list[str]) -> None:
    """Measurements that a stray token or a decimal comma turned into text. Whole numbers alone may be codes."""
    if len(labels) > 20 and not all(map(str.isdigit, labels)):
        odd = [label for label in labels if not re.fullmatch(r"\s*[-+]?\d*[.,]?\d+([eE][-+]?\d+)?\s*", label)]
        if len(odd) <= len(labels) // 10:
            raise InputError(
                f"The feature {name!r} holds numbers as text, such as {(odd or labels)[0]!r}. Convert it with "
                "pandas.to_numeric, or with astype('category') if they are labels."
            )


def as_numbers(column: pd.Series) -> Vector:
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy()
    try:
        return column.to_numpy(np.float64, na_value=np.nan)
    except ValueError as error:
        raise InputError(
            f"The feature {column.name!r} must hold numbers ({error}). To train on text, pass a DataFrame."
        ) from None


def as_times(column: pd.Series) -> pd.DatetimeIndex:
    """Times in UTC. Text must be ISO 8601: any other spelling would be guessed anew for each batch."""
    times = pd.DatetimeIndex(pd.to_datetime(column, utc=True, format="ISO8601", errors="coerce")).tz_localize(None)
    if (odd := times.isna() & column.notna().to_numpy()).any():
        raise InputError(f"The feature {column.name!r} holds {column[odd].iloc[0]!r}. Give times as 2013-01-31 06:00.")
    return times


def has_time_zone(column: pd.Series) -> bool | None:
    """Whether the times are instants, and not readings of a local clock. None if there are no times."""
    values = column.dropna()
    if values.empty:
        return None
    if values.dtype.kind == "M":
        return getattr(values.iloc[0], "tzinfo", None) is not None
    zoned = values.astype(str).str.contains(ZONED_TIME)
    if zoned.any() != zoned.all():
        raise InputError(f"The feature {column.name!r} has times with and without a time zone. Give all or none one.")
    return bool(zoned.any())
