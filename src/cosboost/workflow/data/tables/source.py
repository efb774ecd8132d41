"""What every file format provides: names, and cells that nobody has interpreted yet."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import pyarrow as pa
import pyarrow.compute as pc

from cosboost.workflow.data.tables.header import NumberedRows, placeholder
from cosboost.workflow.data.tables.numbers import decimal_in_use
from cosboost.workflow.data.vectors import VectorInfo


@dataclass(frozen=True)
class Source:
    names: list[str]
    scan: Callable[[list[str], int], Generator[pa.Table]]
    """Yields these columns, in row order, at most so many rows at a time."""
    head: NumberedRows = field(default_factory=dict)
    """The first rows below the header, where cells are text."""
    separator: str | None = None
    vectors: dict[str, VectorInfo] = field(default_factory=dict)
    index: str | None = None
    """The column that names the rows, in a format that has one."""

    @property
    def columns(self) -> list[str]:
        return [name for i, name in enumerate(self.names) if not self.is_spare(i)]

    def is_spare(self, position: int) -> bool:
        """Whether a column has no name and, in the first rows, no cells."""
        return self.names[position] == placeholder(position) and not any(
            any(row[position : position + 1]) for row in self.head.values()
        )

    def usual_decimal(self, token: str) -> str | None:
        """How to take 1,234 or 1.234 when its column cannot tell: as other columns show, or as programs write it."""
        return self._decimal_shown or ("point" if "," not in token and self.separator != ";" else None)

    @cached_property
    def _decimal_shown(self) -> str | None:
        return decimal_in_use({cell for row in self.head.values() for cell in row})


def without_blank_rows(table: pa.Table) -> pa.Table:
    blank = None
    for cells in table.columns:
        empty = is_blank(cells)
        blank = empty if blank is None else pc.and_(blank, empty)
        if not pc.any(blank).as_py():
            return table
    return table.filter(pc.invert(blank))


def is_blank(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_string(cells.type):
        return pc.equal(pc.utf8_trim_whitespace(cells), "").fill_null(True)
    return cells.is_null()


def stripped(row: Sequence[str]) -> list[str]:
    return [cell.strip() for cell in row]
