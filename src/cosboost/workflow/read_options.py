"""How to read a table. Plain dataclasses, so that `cosboost predict` starts without pydantic; `config` validates."""

import csv
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

SEPARATORS = {"comma": ",", "semicolon": ";", "tab": "\t", "pipe": "|", "space": " "}
QUOTES: dict[str, dict[str, Any]] = {
    "double": {},
    "backslash": {"escapechar": "\\"},
    "single": {"quotechar": "'"},
    "none": {"quoting": csv.QUOTE_NONE},
}
DATE_ORDERS = ("day-first", "month-first")


@dataclass(frozen=True)
class ReadOptions:
    """What a file cannot say about itself, as docs/configuration.md describes it. Most files need none of it."""

    separator: str | None = None
    decimal: Literal["point", "comma"] | None = None
    date_format: str | None = None
    missing: tuple[str | int | float, ...] = ()
    categorical: tuple[str, ...] = ()
    encoding: str = "utf-8"
    sheet: str | None = None
    header_line: int | tuple[int, ...] | None = None
    quote: Literal["double", "backslash", "single", "none"] | None = None


@dataclass(frozen=True)
class Dialect:
    """How a table turned out to be written. The training table's settles what a later one leaves ambiguous."""

    separator: str | None = None
    quote: str | None = None
    decimal: str | None = None
    date_order: str | None = None
    units: Sequence[str] = ()  # the cells of the header's further lines
    labels: Sequence[str] = ()  # the columns that were not read as numbers, whose cells show no decimal mark
