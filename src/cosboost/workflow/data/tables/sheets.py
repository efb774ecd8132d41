"""Workbooks and JSON Lines, which are read whole. A column whose cells share a type keeps it; a mixed one is text."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from itertools import product
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from cosboost.errors import InputError
from cosboost.workflow.data.tables.header import first_rows, head_lines, name_columns, read_header
from cosboost.workflow.data.tables.names import find_column
from cosboost.workflow.data.tables.source import Source, vector_infos
from cosboost.workflow.data.tables.spelling import ABSENT, decimal_in_use, without_blank_rows
from cosboost.workflow.read_options import Dialect, ReadOptions


def open_excel(path: Path, options: ReadOptions, trained: Dialect) -> Source:
    cells, merged = _sheet(path, options.sheet)
    grid = [[_plain(cell) for cell in row] for row in cells]
    header = read_header(path, first_rows(enumerate(grid[: head_lines(options)], 1)), options, trained.units)
    for (top, left), (bottom, right) in merged:
        if header.last_line <= top < len(grid) and left < len(header.names):
            last = left if isinstance(grid[top][left], str) else right  # Text across columns is a note.
            for row, i in product(grid[top : bottom + 1], range(left, min(last + 1, len(header.names)))):
                row[i] = grid[top][left]
    shown = decimal_in_use(cell.strip() for line in header.body for cell in grid[line - 1] if isinstance(cell, str))
    columns = [[row[i] for row in grid[header.last_line :]] for i in range(len(header.names))]
    if (options.decimal or shown or (None if trained.separator else trained.decimal)) == "comma":
        columns = [_with_commas(column, {*ABSENT, *options.missing}) for column in columns]
    table = without_blank_rows(pa.table(list(map(_column, columns)), header.names))
    return Source(header.columns, lambda kinds, size: [table], Dialect(decimal=shown, units=header.units), header)


def open_json_lines(path: Path) -> Source:
    rows: list[dict[str, object]] = []
    for number, line in enumerate(path.read_bytes().splitlines(), 1):
        try:
            rows += [dict(json.loads(line))] if line.strip() else []
        except (ValueError, TypeError) as error:
            raise InputError(f"Line {number} of {path} is not a JSON object in UTF-8. Correct or remove it.") from error
    if (frame := pd.DataFrame(rows, dtype=object)).empty:
        raise InputError(f"{path} is empty. Give a JSON object on each line.")
    names = name_columns(path, list(map(str, frame)))
    table = pa.table([_column(column) for _, column in frame.items()], names)
    return Source(names, lambda kinds, size: [table], vectors=vector_infos(table.schema))


def _sheet(path: Path, name: str | None) -> tuple[list[list[Any]], list[Any]]:
    """The cells and the merged ranges of the named sheet, or of the first visible one that holds anything."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with CalamineWorkbook.from_path(path) as book:
            visible = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            has_merges = path.suffix.lower() != ".ods"  # calamine cannot read them there
            for one in [find_column(name, book.sheet_names, setting="data.sheet", noun="sheet")] if name else visible:
                if (sheet := book.get_sheet_by_name(one, load_merged_cells=has_merges)).height:
                    return sheet.to_python(skip_empty_area=False), sheet.merged_cell_ranges if has_merges else []
            return [], []
    except (CalamineError, OSError) as error:
        raise InputError(f"{path} is not a readable workbook ({error}). Save it again as .xlsx or .csv.") from error


def _plain(cell: object) -> object:
    """Whole floats as integers and dates as datetimes, since a workbook mixes these within a column."""
    if isinstance(cell, float) and cell.is_integer() and abs(cell) < 2**53:
        return int(cell)
    return datetime(cell.year, cell.month, cell.day) if type(cell) is date else cell


def _with_commas(cells: list[object], gaps: set[object]) -> list[object]:
    """Numbers spelt as the text among them is, or a stored 1.234 would be read as 1234."""
    texts = {cell.strip() for cell in cells if isinstance(cell, str) and cell}
    if texts and all(text in gaps or re.fullmatch(r"-?[\d,]+", text) for text in texts):
        return [str(cell).replace(".", ",") if isinstance(cell, float) else cell for cell in cells]
    return cells


def _column(values: Iterable[object]) -> pa.Array:
    cells = [None if cell == "" or cell != cell else cell for cell in values]
    if len({float if type(cell) is int else type(cell) for cell in cells if cell is not None}) <= 1:
        with suppress(pa.ArrowException, OverflowError):
            return pa.array(cells)
    return pa.array([None if cell is None else str(cell) for cell in cells], pa.string())
