"""Delimited text, parsed by pandas. The `csv` module only looks for the header, and for the line to blame."""

import csv
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from itertools import islice
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from cosboost.errors import InputError
from cosboost.workflow.data.tables.header import NUMBER, first_rows, head_lines, read_header, typical
from cosboost.workflow.data.tables.source import Source
from cosboost.workflow.data.tables.spelling import ABSENT, decimal_in_use, without_blank_rows
from cosboost.workflow.read_options import QUOTES, SEPARATORS, Dialect, ReadOptions

COMPRESSIONS = (".gz", ".zst", ".bz2", ".lz4", ".zip")
_ALIGNED = r"\s+"
# Before 3.1, pandas rounds the last digit of a float wrongly unless it is told not to.
_EXACT = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


class TextFile:
    def __init__(self, path: Path, options: ReadOptions, trained: Dialect) -> None:
        self.path, self.options = path, options
        self.quote: str | None = options.quote
        csv.field_size_limit(2**31 - 1)
        with self._opened() as file:
            self.head = file.readlines(2**19)[: head_lines(options)]
            self.head += islice(file, max(0, head_lines(options, 20) - len(self.head)))
            self.is_plain = file.newlines in ("\n", "\r\n") and path.suffix.lower() not in COMPRESSIONS
        if "\0" in "".join(self.head[:1])[:2]:
            raise self._undecodable()
        self.head[:1] = [line.removeprefix("\ufeff") for line in self.head[:1]]
        self.padded = _before_padded_quotes("".join(self.head))
        self.separator = self._find_separator()
        trained_alike = trained if trained.separator == self.separator else Dialect()
        self.quote = options.quote or trained_alike.quote
        rows = first_rows(self._split(self.head, self.separator))
        has_row_names = all(self.head[line - 1].startswith('"') for line in rows)
        self.header = read_header(path, rows, options, trained.units, has_row_names)
        self.n_fields = len(self.header.names)
        labels = {*trained.labels, *options.categorical}
        named = (zip(self.header.names, row, strict=False) for row in self.header.body.values())
        cells = {cell for row in named for name, cell in row if name not in labels}
        self.gaps = {"", "NA", *map(str, options.missing)} | cells & ABSENT  # pandas is slow to set up more.
        self.decimal = options.decimal or decimal_in_use(cells) or trained_alike.decimal
        dialect = Dialect(self.separator, self.quote, self.decimal, units=self.header.units)
        self.source = Source(self.header.columns, self.scan, dialect, self.header)

    def scan(self, kinds: Mapping[str, str | None], size: int | None) -> Iterator[pa.Table]:
        """pandas fills short rows, can cut long ones, and ends a cell at a NUL, so the lines are checked too."""
        if (rows := self._count_rows()) is None:
            self.n_fields = self._check_lines()
            self.is_plain = False  # Given a path, pandas would keep a \r\n within a cell.
        for table in self._typed(self._numeric(kinds), size):
            rows = None if rows is None else rows - len(table)
            yield without_blank_rows(table)
        if rows:  # A line without any separator was not blank.
            self._check_lines()

    def _count_rows(self) -> int | None:
        """Going by separators and quotes alone. None unless every line with any is a row of the header's width."""
        mark, expected, count = self.separator.encode(), len(self.header.names) - 1, 0
        is_regular = len(mark) == 1 and self.quote in (None, "double")
        with self._opened(self.header.last_line) as file:
            while text := file.read(2**17) + file.readline():
                codes = np.frombuffer(f"\n{text}\n".encode(), np.uint8)
                cuts = np.flatnonzero((codes == ord("\n")) | (codes == ord('"')))
                is_quote = codes[cuts] == ord('"')
                is_quoted = np.logical_xor.accumulate(is_quote)  # for the stretch that each cut begins
                if codes[cuts[is_quote & is_quoted] - 1].tobytes().strip(mark + b'\n"'):  # as in 12", or after padding
                    self.padded, is_regular = self.padded | _before_padded_quotes(text), False
                marks = np.add.reduceat(codes == mark[0], cuts, dtype=np.uint16) * ~is_quoted
                in_line = np.add.reduceat(marks, np.flatnonzero(~is_quote))
                is_regular &= not ("\0" in text or is_quoted[~is_quote].any() or in_line[in_line != expected].any())
                count += int(np.count_nonzero(in_line == expected))
        return count if is_regular else None

    def _numeric(self, kinds: Mapping[str, str | None]) -> set[str]:
        """The columns that begin as numbers. None if 1.234 may be a whole number, or 20240102 a date."""
        if (self.separator == ";" and not self.decimal) or "%" in (self.options.date_format or ""):
            return set()
        begin = zip(self.header.names, *islice(self.header.body.values(), 20), strict=False)
        numeric = {name for name, *cells in begin if all(cell in self.gaps or NUMBER.fullmatch(cell) for cell in cells)}
        return {name for name in numeric if kinds.get(name) in (None, "number")}

    def _typed(self, numbers: set[str], size: int | None) -> Iterator[pa.Table]:
        """A column that fails as numbers is parsed again as text. So are all, to tell a blank row from one of NAs."""
        frames, done = self._parse(numbers, size), 0
        while (frame := self._next(frames)) is not None:
            failed = {name for name, dtype in frame.dtypes.items() if name in numbers and dtype.kind not in "iuf"}
            if not failed:
                cells = [c.to_numpy() if n in numbers else pa.array(c, pa.large_string()) for n, c in frame.items()]
                table = pa.table(cells, self.header.names)
                failed = numbers if len(without_blank_rows(table)) < len(table) else set()
            if failed:
                numbers = set() if done else numbers - failed  # Each new start costs all the batches that are done.
                frames = islice(self._parse(numbers, size), done, None)
            else:
                yield table
                done += 1

    def _parse(self, numbers: set[str], size: int | None) -> Iterator[pd.DataFrame]:
        names, skipped = self.header.names, self.header.last_line
        # Given a path, pandas uses every core, but then sets up and joins each column once for each core.
        by_path = self.is_plain and skipped == 1 and self.options.encoding == "utf-8" and len(names) < 1000
        texts = {name: str for name in names if name not in numbers}
        with self._opened(skipped) as file:
            read = partial(
                pd.read_csv,
                self.path.absolute() if by_path else file,
                skiprows=int(by_path),
                sep=self.separator,
                names=[*names, *range(len(names), self.n_fields)],
                index_col=False,
                na_values=dict.fromkeys(numbers, tuple(self.gaps)),
                keep_default_na=False,
                decimal="," if self.decimal == "comma" else ".",
                chunksize=size,
                **self._quoting(self.separator) | (_EXACT if self.separator.isascii() else {}),
            )
            # Given types, it joins on one core. So it gets none if it finds the text columns by itself.
            may_infer = by_path and not size and not _EXACT and _are_text(read(nrows=100), texts)
            frames = inferred if may_infer and _are_text(inferred := read(), texts) else read(dtype=texts)
            with frames if size else nullcontext([frames]) as batches:
                yield from (batch.iloc[:, : len(names)] for batch in batches)

    def _next(self, frames: Iterator[pd.DataFrame]) -> pd.DataFrame | None:
        try:
            with warnings.catch_warnings(action="ignore"):  # of mixed columns, which are checked here
                return next(frames, None)
        except pd.errors.ParserError as error:
            raise InputError(f"{self.path} cannot be split ({str(error).strip()}). Check its quotes.") from error

    def _find_separator(self) -> str:
        """The one under which most rows are equally wide. Spaces count only if nothing else parts the rows."""

        def fit(separator: str) -> int:
            widths = [len(row) for _, row in self._split(self.head, separator) if any(row)]
            return widths.count(width) if (width := typical(widths)) > 1 else 0

        if given := SEPARATORS.get(self.options.separator or "", self.options.separator):
            return max([" ", _ALIGNED], key=fit) if given == " " else given
        text = "".join(self.head).rstrip()
        best = max([mark for mark in ";\t,|" if mark in text] or [","], key=fit)
        is_spaced = ".csv" not in self.path.name.lower() and best not in text.rpartition("\n")[2]
        return max([best, " ", _ALIGNED], key=fit) if is_spaced else best

    def _quoting(self, separator: str) -> dict[str, Any]:
        """As pandas and `csv` both take it. Spaces are skipped only if they must be, since ids keep their padding."""
        return {"skipinitialspace": separator in (_ALIGNED, *self.padded), **QUOTES[self.quote or "double"]}

    def _split(self, lines: Iterable[str], separator: str) -> Iterator[tuple[int, list[str]]]:
        """The rows, each with the number of its last line."""
        lines = (line.expandtabs().strip() + "\n" for line in lines) if separator == _ALIGNED else lines
        reader = csv.reader(lines, delimiter=separator.replace(_ALIGNED, " "), **self._quoting(separator))
        return ((reader.line_num, row) for row in reader)

    def _check_lines(self) -> int:
        """Refuse the first faulty line, or return the most fields in a row, spare separators included.

        Quotes are stray if the lines that they join are as wide as rows, and no line of the file is narrower.
        """
        width, start, most = len(self.header.names), self.header.last_line + 1, self.n_fields
        mark = self.separator.replace(_ALIGNED, "") or None
        # A spare separator at the end is harmless, unless it may be the last column's gap, shifted by a split cell.
        ends_in_gaps = not all(any(row[width - 1 :]) for row in self.header.body.values())
        with self._opened(self.header.last_line) as file:
            are_stray = not self.quote and all(1 < width <= len(line.split(mark)) for line in file if line.strip())
        with self._opened(self.header.last_line) as file:
            for line, row in self._split(file, self.separator):
                where, text = f"Line {start} of {self.path}", "".join(row)
                if "\0" in text:
                    raise InputError(f"{where} has a NUL byte. The file may be damaged: export it again.")
                joined = (mark or " ").join(row).split("\n") if are_stray and "\n" in text else []
                if {len(part.split(mark)) for part in joined if part} == {width}:
                    raise InputError(
                        f"{where} has a quote that takes the next rows into its cell. If quotes are ordinary text "
                        "here, set data.quote=none; if the cell is meant so, data.quote=double."
                    )
                is_long = len(row) > width and (ends_in_gaps or "".join(row[width:]).strip())
                if text.strip() and (len(row) < width or is_long):
                    raise InputError(
                        f"{where} has {'more' if len(row) > width else 'fewer'} fields than the header's {width}. "
                        "Correct or remove that line, or check data.separator"
                        + ('; if quotes are escaped as \\", set data.quote=backslash.' if "\\" in text else ".")
                    )
                start, most = self.header.last_line + line + 1, max(most, len(row))
        return most

    @contextmanager
    def _opened(self, skipped_lines: int = 0) -> Iterator[io.TextIOWrapper]:
        """The text. Its `buffer` is in UTF-8, whatever the file's encoding."""
        encoding = self.options.encoding
        try:
            with pa.input_stream(_unzipped(self.path) if self.path.suffix.lower() == ".zip" else self.path) as stream:
                file = io.TextIOWrapper(pa.transcoding_input_stream(stream, encoding, "utf-8"), "utf-8")
                list(islice(file, skipped_lines))
                yield file
        except UnicodeError as error:
            raise self._undecodable() from error
        except LookupError as error:
            raise InputError(f"data.encoding={encoding} is not an encoding. Try utf-8, cp1252 or utf-16.") from error
        except (OSError, RuntimeError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{self.path} cannot be read ({error}). Check that it is whole and readable.") from error

    def _undecodable(self) -> InputError:
        fix = "Name its encoding, such as data.encoding=cp1252 or utf-16."
        return InputError(f"{self.path} is not {self.options.encoding} text. {fix}")


def _are_text(frame: pd.DataFrame, names: Iterable[str]) -> bool:
    return all(frame[name].dtype == "str" for name in names)


def _before_padded_quotes(text: str) -> set[str]:
    """The characters that are followed by a space and an opening quote."""
    return set(re.findall('(.) "', re.sub(r'"[^"\n]*"', '"', text)))


def _unzipped(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
        if len(names) != 1:
            raise InputError(f"{path} holds {len(names)} files. Unpack it, and name the table.")
        return archive.open(names[0])
