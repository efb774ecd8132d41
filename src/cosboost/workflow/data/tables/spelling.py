"""Gaps, numbers and durations as people spell them."""

from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

# These are missing among numbers and times only. Among text, NA may be Namibia.
_ABSENT = ("", "NA", "N/A", "#N/A", "<NA>", "NaN", "-NaN", "NaT", "Null", "None", r"\N")
ABSENT = {spelt(token) for token in _ABSENT for spelt in (str, str.lower, str.upper)}
BOOLEAN = r"(?i)^(true|false)$"
DURATION = r"^(-?\d+ days?,? \+?)?\d+:[0-5]\d(:[0-5]\d(\.\d+)?)?$"
DECIMALS = {"point": (".", ","), "comma": (",", ".")}  # the decimal mark, and the one that groups thousands


def is_text(cells: pa.Array) -> bool:
    return cells.type in (pa.string(), pa.large_string(), pa.string_view())


def as_text(cells: pa.Array, missing: Iterable[object] = ()) -> pa.Array:
    """Cells without padding, and null where they are empty or declared missing."""
    if pa.types.is_floating(cells.type):
        cells = pc.if_else(pc.is_nan(cells), None, cells)
    cells = pc.utf8_trim_whitespace(cells.cast(pa.large_string()))
    return pc.if_else(pc.is_in(cells, pa.array(["", *map(str, missing)])), None, cells)


def as_tokens(cells: pa.Array, missing: Iterable[object]) -> pa.Array:
    """The text that has to be read as a number or a time."""
    cells = as_text(cells, missing)
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(ABSENT)), None, cells)


def matching(cells: pa.Array, regex: str) -> np.ndarray:
    return pc.match_substring_regex(cells, regex).fill_null(False).to_numpy(zero_copy_only=False)


def rewritten(cells: pa.Array, replacements: Mapping[str, str]) -> pa.Array:
    for regex, replacement in replacements.items():
        cells = pc.replace_substring_regex(cells, f"(?i){regex}", replacement)
    return cells


def cast(cells: pa.Array, *types: pa.DataType) -> pa.Array:
    """The cells as the first of these types that they all fit, or else as they are."""
    for target in types:
        with suppress(pa.ArrowInvalid):
            cells[:50].cast(target)  # A cast that fails is slow, so let it fail on a few cells.
            return cells.cast(target)
    return cells


def without_blank_rows(table: pa.Table) -> pa.Table:
    blank = pa.scalar(True)
    for cells in sorted(table.columns, key=is_text):
        blank = pc.and_(blank, (as_text(cells) if is_text(cells) else cells).is_null(nan_is_null=True))
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def parse_numbers(tokens: pa.Array, decimal: str) -> np.ndarray:
    """The values under one decimal mark, with NaN for a token that is no number. A duration gives its seconds."""
    if decimal == "point" and not is_text(plain := cast(tokens, pa.float64())):
        return plain.to_numpy(zero_copy_only=False)
    if matching(tokens.drop_null()[:1], DURATION).any():
        clocks = pc.replace_substring_regex(tokens, r"^([^:]*:\d\d)$", r"\1:00").to_pandas()
        return pd.to_timedelta(clocks.where(matching(tokens, DURATION)), errors="coerce").dt.total_seconds().to_numpy()
    mark, group = DECIMALS[decimal]
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}'’\pZ]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}})"
    number = rf"^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity|nan)$"
    tokens = rewritten(tokens, {"^−": "-", "^true$": "1", "^false$": "0"})
    tokens = pc.if_else(matching(tokens, f"(?i){number}"), tokens, None)
    return rewritten(tokens, {rf"[{group}'’\pZ]": "", ",": "."}).cast(pa.float64()).to_numpy(zero_copy_only=False)


def decimal_in_use(texts: Iterable[str]) -> str | None:
    """The decimal mark of these cells, when some settle it and none contradicts it."""
    tokens = pa.array(["0", *set(texts)])
    point, comma = (np.isfinite(parse_numbers(tokens, decimal)) for decimal in DECIMALS)
    shown = [decimal for decimal, only in (("point", point & ~comma), ("comma", comma & ~point)) if only.any()]
    return shown[0] if len(shown) == 1 else None
