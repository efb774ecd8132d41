"""Workbooks. A column whose cells share a type keeps it; a mixed one is read like text."""

from collections.abc import Generator, Sequence
from datetime import date, datetime
from pathlib import Path

import pyarrow as pa

from cosboost.errors import InputError, listing, suggestion
from cosboost.workflow.config import ReadOptions
from cosboost.workflow.data.tables.header import find_header, name_columns
from cosboost.workflow.data.tables.source import Source, stripped, without_blank_rows


def open_excel(path: Path, options: ReadOptions) -> Source:
    grid = [[_plain(cell) for cell in row] for row in _sheet(path, options.sheet)]
    texts = (stripped([str(cell) for cell in row]) for row in grid[: 500 + (options.header_line or 0)])
    rows = {line: row for line, row in enumerate(texts, 1) if any(row)}
    line = find_header(path, rows, options.header_line)
    names = name_columns(path, rows[line])
    table = without_blank_rows(
        pa.table({name: _column([row[i] for row in grid[line:]]) for i, name in enumerate(names)})
    )

    def scan(wanted: list[str], size: int) -> Generator[pa.Table]:
        for start in range(0, len(table), size):
            yield table.select(wanted).slice(start, size)

    # Only typed text shows how its author writes numbers.
    head = {n: [c.strip() if isinstance(c, str) else "0" for c in grid[n - 1]] for n in rows if n > line}
    return Source(names, scan, head)


def _sheet(path: Path, name: str | None) -> Sequence[Sequence[object]]:
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            known = book.sheet_names
            if name is not None and name not in known:
                choices = f"Sheets: {listing(known)}.{suggestion(name, known)}"
                raise InputError(f"data.sheet names {name!r}, which is not a sheet. {choices}")
            sheets = (book.get_sheet_by_name(one, load_merged_cells=False) for one in ([name] if name else known))
            return next((sheet.to_python(skip_empty_area=False) for sheet in sheets if sheet.height), [])
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again as .xlsx or .csv.") from error


def _plain(cell: object) -> object:
    """Whole floats as integers and dates as datetimes, since a workbook mixes these within a column."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    if type(cell) is date:
        return datetime(cell.year, cell.month, cell.day)
    return cell


def _column(cells: list[object]) -> pa.Array:
    cells = [None if cell == "" else cell for cell in cells]
    types = {type(cell) for cell in cells if cell is not None}
    if types <= {int, float} or types in ({bool}, {datetime}):
        return pa.array(cells)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
