"""Where the column names are, going by the first rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from cosboost.errors import InputError
from cosboost.workflow.read_options import ReadOptions

Rows = dict[int, list[str]]  # those that are not blank, by line number, with their cells stripped
NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


class Header(NamedTuple):
    names: list[str]  # one for each field
    columns: list[str]  # without those that have neither a name nor, in the first rows, a cell
    last_line: int
    units: list[str]  # the cells of the lines after the first
    body: Rows
    advice_on_units: str


def head_lines(options: ReadOptions, below: int = 500) -> int:
    return max(_given_lines(options), default=0) + below


def first_rows(rows: Iterable[tuple[int, Sequence[object]]]) -> Rows:
    return {line: cells for line, row in rows if any(cells := [str(cell).strip() for cell in row])}


def read_header(
    path: Path, rows: Rows, options: ReadOptions, known_units: Sequence[str], has_row_names: bool = False
) -> Header:
    first = _names_line(path, rows, options)
    last = max([first, *_given_lines(options)])
    below = next((line for line in rows if line > last), first)
    marked = [line for line in rows if line >= first and rows[line][0].startswith("#")]
    numbers = [sum(bool(NUMBER.fullmatch(cell)) for cell in rows[line]) for line in (below, max(rows))]
    is_comment = marked == [first, below] and not numbers[0] and 2 * numbers[1] > len(rows[below])  # as of units
    if below > last and (is_comment or set(rows[below]) <= {"", *known_units}):
        last = below
    header, body = rows[first], {line: row for line, row in rows.items() if line > last}
    fields = typical(map(_extent, body.values()))
    if has_row_names and len(header) == fields - 1 and len({row[0] for row in body.values()}) == len(body):
        header = ["", *header]  # R's write.table gives its row names no name.
    if len(header) < fields:
        raise InputError(
            f"Line {first} of {path} has {len(header)} column names, but the rows below have {fields} fields. "
            "Add the missing names, or set data.header_line or data.separator if either was found wrongly."
        )
    width = max(_extent(header), typical(map(len, body.values())))
    header = (header + [""] * width)[:width]
    names = name_columns(path, header)
    columns = [name for i, name in enumerate(names) if header[i] or any(any(row[i : i + 1]) for row in body.values())]
    units = sorted({cell for line, row in rows.items() if first < line <= last for cell in row})
    line = min(body, default=last + 1)
    advice = f"If line {line} holds units, skip it with 'data.header_line=[{first},{line}]'. "
    return Header(names, columns, last, units, body, advice)


def _names_line(path: Path, rows: Rows, options: ReadOptions) -> int:
    """The first line that is as wide as the table, which titles and comments are not."""
    if not rows:
        raise InputError(f"{path} is empty. Give a table with a line of column names and rows below it.")
    if given := _given_lines(options):
        if given[0] not in rows:
            raise InputError(f"Line {given[0]} of {path} holds no column names. Correct data.header_line.")
        return given[0]
    width = typical(map(len, rows.values()))
    lines = [line for line, row in rows.items() if len(row) == width or not row[0].startswith("#")]
    reach = typical(_extent(rows[line]) for line in lines)
    first = next(i for i, line in enumerate(lines) if _extent(rows[line]) >= reach)
    numbers = list(filter(NUMBER.fullmatch, rows[lines[first]]))
    if numbers and first and 2 * _extent(rows[lines[first - 1]]) > reach:
        return lines[first - 1]  # A header with too few names must not pass for a title.
    if 2 * len(numbers) > reach and (not all(map(str.isdigit, numbers)) or (first and len(numbers) == reach)):
        raise InputError(
            f"Line {lines[first]} of {path} holds numbers where column names should be. "
            f"Add a line of names, or set data.header_line={lines[first]} if these are the names."
        )
    return lines[first]


def name_columns(path: Path, header: Sequence[str]) -> list[str]:
    """Names without padding. A column that has none is called after its position."""
    names = [name.strip() or f"unnamed_{i}" for i, name in enumerate(header, 1)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns named {name!r}. Give each column its own name.")
    return names


def typical(widths: Iterable[int]) -> int:
    """The width that accounts for the most cells, so that many short title lines cannot outvote a few rows."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width] * width, width), default=0)


def _given_lines(options: ReadOptions) -> Sequence[int]:
    return [options.header_line] if isinstance(options.header_line, int) else options.header_line or ()


def _extent(row: Sequence[str]) -> int:
    """The length of a row without its trailing empty cells."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)
