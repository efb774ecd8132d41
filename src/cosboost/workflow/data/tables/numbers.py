"""Numbers as people spell them."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

# Wider than what can be read: "$5", "12%" and "(3)" are numbers in a spelling to refuse, not categories.
NUMBER_LIKE = r"(?i)^[-+−(<>]?\p{Sc}? ?[-+−]?[.,]?\d([\d.,'’\pZ]*\d)?\.?(e[-+]?\d+)?\pZ?[-%)\p{Sc}]?$"
MEASUREMENT = r"^[-+−]?\d+[.,]\d+\pZ?[\pL°/]{1,5}$"
BOOLEAN = r"(?i)^(true|false)$"


def _grammar(mark: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{group}'’\pZ]\d{{3}})+|[1-9]\d?([{group}]\d\d)+[{group}]\d{{3}})"
    return rf"^[-+]?(({whole}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity|nan)$"


_MARKS = {"point": (".", ","), "comma": (",", ".")}


def plain_numbers(cells: pa.Array) -> np.ndarray | None:
    """The values, when every cell is spelt as a program would spell it."""
    try:
        cells[:50].cast(pa.float64())  # A cast that fails is slow, so let it fail on a few cells.
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None


def parse_numbers(cells: pa.Array, decimal: str) -> np.ndarray:
    """The values under one decimal mark, with NaN for a cell that is not a number."""
    if decimal == "point" and (values := plain_numbers(cells)) is not None:
        return values
    mark, group = _MARKS[decimal]
    cells = pc.utf8_lower(cells)
    for word, digits in (("−", "-"), ("true", "1"), ("false", "0")):
        cells = pc.replace_substring_regex(cells, f"^{word}" + "$" * word.isalpha(), digits)
    cells = pc.if_else(pc.match_substring_regex(cells, _grammar(mark, group)), cells, None)
    cells = pc.replace_substring(pc.replace_substring_regex(cells, rf"[{group}'’\pZ]", ""), mark, ".")
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def decimal_in_use(texts: Iterable[str]) -> str | None:
    """The decimal mark of these cells, when some settle it and none contradicts it."""
    cells = pa.array(texts, pa.string())
    point, comma = (np.isfinite(parse_numbers(cells, decimal)) for decimal in _MARKS)
    shown = [decimal for decimal, only in (("point", point & ~comma), ("comma", comma & ~point)) if only.any()]
    return shown[0] if len(shown) == 1 else None
