"""Delimited text. DuckDB proposes the separator and splits the rows; every cell stays text."""

import csv
import glob
import io
import shutil
from collections.abc import Generator, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TextIO

import pyarrow as pa

from cosboost.errors import InputError
from cosboost.workflow.config import SEPARATORS, ReadOptions
from cosboost.workflow.data.tables.header import NumberedRows, extent, find_header, name_columns, typical_width
from cosboost.workflow.data.tables.source import Source, stripped, without_blank_rows

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

COMPRESSIONS = (".gz", ".zst", ".bz2", ".lz4")
_HEAD_LINES, _HEAD_CHARACTERS = 500, 500_000

_SNIFF = """
    SELECT Delimiter FROM sniff_csv(?, all_varchar=true, quote='"', escape='"', comment='', ignore_errors=true)
"""
_AS_GIVEN: dict[str, Any] = {
    "header": False,
    "auto_detect": False,
    "quotechar": '"',
    "escapechar": '"',
    "hive_partitioning": False,
    "store_rejects": True,  # Blank lines of any width are rejects too, so faults are sorted out afterwards.
    "buffer_size": 4_000_000,
}
_FIRST_FAULT = r"""
    SELECT line, error_type FROM reject_errors
    WHERE regexp_matches(replace(csv_line, ?, ''), '[^\s"]') ORDER BY line LIMIT 1
"""


def open_text(path: Path, options: ReadOptions) -> Source:
    with _decoded(path, options.encoding) as file:
        lines = file.readlines(_HEAD_CHARACTERS)[: _HEAD_LINES + (options.header_line or 0)]
        lines += [file.readline() for _ in range(20 - len(lines))]
        plain = options.encoding == "utf-8" and file.newlines in ("\n", "\r\n") and path.suffix not in COMPRESSIONS
    lines[0] = lines[0].removeprefix("\ufeff")
    if any("\0" in line for line in lines):
        raise _undecodable(path, options.encoding)
    separator = SEPARATORS.get(options.separator or "", options.separator) or _sniff(path, lines, options.header_line)
    rows = _split(path, lines, separator)
    line = find_header(path, rows, options.header_line)
    header, head = rows[line], {number: row for number, row in rows.items() if number > line}
    if head and len(header) < (fields := typical_width([extent(row) for row in head.values()])):
        raise InputError(
            f"Line {line} of {path} has {len(header)} column names, but the rows below have {fields} fields. "
            "Add the missing names, or set data.header_line or data.separator if either was found wrongly."
        )
    width = max(extent(header), typical_width([len(row) for row in head.values()] or [0]))
    names = name_columns(path, (header + [""] * width)[:width])
    # DuckDB wants UTF-8 with one kind of line ending, and miscounts the lines to skip when they hold quotes.
    in_place = plain and not any('"' in text for text in lines[: line - 1])

    def scan(wanted: list[str], size: int) -> Generator[pa.Table]:
        with _scratch() as (database, copy):
            if not in_place:
                _copy_plainly(path, options.encoding, copy, header_line=line)
            with _explained(path):
                relation = database.read_csv(
                    _literal(path if in_place else copy),
                    sep=separator,
                    skiprows=line,
                    columns={f"c{i}": "VARCHAR" for i in range(width)},
                    **_AS_GIVEN,
                )
                for batch in relation.to_arrow_reader(size):
                    yield without_blank_rows(pa.Table.from_arrays(batch.columns, names)).select(wanted)
                fault = database.execute(_FIRST_FAULT, [separator]).fetchone()
            if fault:
                raise _faulty_line(path, fault[0], fault[1], width, options.encoding)

    return Source(names, scan, head, separator)


def _sniff(path: Path, lines: list[str], header_line: int | None) -> str:
    """The sniffer's separator, unless another fits the header better: decimal commas and ragged rows mislead it."""
    import duckdb

    candidates = [";", "\t", ","]
    with _scratch() as (database, sample), suppress(duckdb.InvalidInputException):
        sample.write_text("".join([line for line in lines if line.strip()][-20:]), encoding="utf-8")
        candidates += database.execute(_SNIFF, [_literal(sample)]).fetchall()[0]
    present = [mark for mark in dict.fromkeys(candidates) if any(mark in line for line in lines)] or [","]
    return max(present, key=lambda mark: _fit(path, lines, mark, header_line))


def _fit(path: Path, lines: list[str], separator: str, header_line: int | None) -> int:
    """How many rows, from the header on, have the same number of fields, which is more than one."""
    try:
        rows = _split(path, lines, separator)
        first = find_header(path, rows, header_line)
    except InputError:
        return 1  # Better to refuse for this reason than to read whole lines as one column.
    widths = [len(row) for line, row in rows.items() if line >= first]
    return widths.count(width) if (width := typical_width(widths)) > 1 else 0


def _split(path: Path, lines: list[str], separator: str) -> NumberedRows:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    try:
        numbered = [(reader.line_num, stripped(row)) for row in reader]
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} of {path} cannot be split ({error}). Check its quotes.") from error
    return {line: row for line, row in numbered if any(row)}


def _copy_plainly(path: Path, encoding: str, copy: Path, header_line: int) -> None:
    with _decoded(path, encoding) as file, copy.open("w", encoding="utf-8", newline="") as out:
        out.writelines("#\n" for _ in islice(file, header_line))
        shutil.copyfileobj(file, out)


@contextmanager
def _decoded(path: Path, encoding: str) -> Iterator[TextIO]:
    try:
        with pa.input_stream(str(path)) as stream:
            yield io.TextIOWrapper(stream, encoding=encoding)
    except UnicodeError as error:
        raise _undecodable(path, encoding) from error
    except LookupError as error:
        raise InputError(f"data.encoding={encoding} is not an encoding. Try utf-8, cp1252 or utf-16.") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read ({error}). Check that the file is whole and readable.") from error


@contextmanager
def _scratch() -> Iterator[tuple["DuckDBPyConnection", Path]]:
    """A database that never goes online, and a place for one temporary file."""
    import duckdb

    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    with TemporaryDirectory() as folder, duckdb.connect(config={**offline, "temp_directory": folder}) as database:
        database.execute("SET enable_progress_bar=false")
        yield database, Path(folder, "table.csv")


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    import duckdb

    try:
        yield
    except (duckdb.Error, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path} cannot be split into rows ({cause}). Check its quotes and line endings.") from error


def _literal(path: Path) -> str:
    return glob.escape(str(path.absolute()))


def _undecodable(path: Path, encoding: str) -> InputError:
    return InputError(f"{path} is not {encoding} text. Name its encoding, such as data.encoding=cp1252 or utf-16.")


def _faulty_line(path: Path, line: int, fault: str, width: int, encoding: str) -> InputError:
    if "ENCODING" in fault:
        return _undecodable(path, encoding)
    causes = {
        "MISSING COLUMNS": f"has fewer fields than the header's {width}",
        "TOO MANY COLUMNS": f"has more fields than the header's {width}",
        "UNQUOTED VALUE": "has a quote that is not closed where its field ends",
    }
    cause = causes.get(fault, f"cannot be read ({fault.lower()})")
    return InputError(f"Line {line} of {path} {cause}. Correct or remove that line, or check data.separator.")
