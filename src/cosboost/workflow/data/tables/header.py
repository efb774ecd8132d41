"""Which of the first rows of a text file or a sheet names the columns, and what the names are."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from cosboost.errors import InputError

NumberedRows = dict[int, list[str]]
"""Rows that are not blank, by line number, with their cells stripped."""

_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?")


def find_header(path: Path, rows: NumberedRows, header_line: int | None) -> int:
    """The header's line: the first that is as wide as the table, which titles and comments are not."""
    if not rows:
        raise InputError(f"{path} is empty. Give a table with a line of column names and rows below it.")
    if header_line is not None:
        if header_line not in rows:
            raise InputError(f"Line {header_line} of {path} holds no column names. Correct data.header_line.")
        return header_line
    width = typical_width([len(row) for row in rows.values()])
    lines = [line for line, row in rows.items() if len(row) == width or not row[0].startswith("#")]
    reach = typical_width([extent(rows[line]) for line in lines])
    first = next(i for i, line in enumerate(lines) if extent(rows[line]) >= reach)
    numbers = [cell for cell in rows[lines[first]] if _NUMBER.fullmatch(cell)]
    if numbers and first and 2 * extent(rows[lines[first - 1]]) > reach:
        return lines[first - 1]  # A header with too few names must not pass for a title.
    if 2 * len(numbers) > reach and (not all(map(str.isdigit, numbers)) or (first and len(numbers) == reach)):
        raise InputError(
            f"Line {lines[first]} of {path} holds numbers where column names should be. "
            f"Add a line of names, or set data.header_line={lines[first]} if these are the names."
        )
    return lines[first]


def name_columns(path: Path, header: Sequence[str]) -> list[str]:
    """Names without padding. A column that has none is called after its position."""
    names = [name.strip() or placeholder(i) for i, name in enumerate(header)]
    for name, count in Counter(names).items():
        if count > 1:
            raise InputError(f"{path} has {count} columns named {name!r}. Give each column its own name.")
    return names


def placeholder(position: int) -> str:
    return f"unnamed_{position + 1}"


def extent(row: Sequence[str]) -> int:
    """The length of a row without its trailing empty cells."""
    return next((i for i in range(len(row), 0, -1) if row[i - 1]), 0)


def typical_width(widths: Sequence[int]) -> int:
    """The width that accounts for the most cells, so that many short title lines cannot outvote a few rows."""
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width] * width, width))
