"""From a column's cells to its values."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cosboost._utils.sparse import is_sparse
from cosboost._utils.vector_columns import as_column, as_matrix
from cosboost.errors import InputError
from cosboost.model.columns import ZONED_TIME, ColumnKind
from cosboost.workflow.config import DATE_ORDERS, ReadOptions
from cosboost.workflow.data.tables.numbers import parse_numbers, plain_numbers
from cosboost.workflow.data.tables.times import TIME, parse_times

# These are missing among numbers and times only. Among text, NA may be Namibia.
_ABSENT = ("na", "n/a", "#n/a", "<na>", "nan", "-nan", "nat", "null", "none", r"\n")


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
    return pc.if_else(pc.is_in(pc.ascii_lower(cells), pa.array(_ABSENT)), None, cells)


def _composed(cells: pa.Array) -> pa.Array:
    """One Unicode spelling for each label, so that é is one category however it was typed."""
    labels = cells.dictionary_encode()
    if pc.all(pc.string_is_ascii(labels.dictionary), min_count=0).as_py():
        return cells
    return pa.array([normalize("NFC", label) for label in labels.dictionary.to_pylist()]).take(labels.indices)


class Column:
    """Reads one column, whole or batch after batch, as one kind.

    Text can have several readings: a decimal point or comma, the day or the month first. Every cell rules out the
    readings that cannot parse it. While those left agree, the choice does not matter; once they differ, the whole
    column is consulted. So a value never depends on where the batches were cut.
    """

    def __init__(
        self,
        name: str,
        kind: ColumnKind,
        options: ReadOptions,
        *,
        tie_break: Callable[[str], str | None],
        whole: Callable[[], Iterable[pa.Array]] = tuple,
        elements: list[int] | None = None,
    ) -> None:
        self.name, self.kind, self.options, self.tie_break, self.whole = name, kind, options, tie_break, whole
        self.parse = parse_times if kind == "time" else parse_numbers
        chosen, possible = (
            (options.date_format, DATE_ORDERS) if kind == "time" else (options.decimal, ("point", "comma"))
        )
        self.readings: list[str] = [chosen] if chosen else list(possible)
        self.elements = elements  # the positions to take from each vector, if not all in their order
        self.rows_read = 0
        self.zones_seen: set[bool] = set()

    def read(self, cells: pa.Array) -> pd.Series | np.ndarray:
        if self.kind == "vector":
            return self._vectors(cells)
        if pa.types.is_nested(cells.type):
            raise InputError(f"Column {self.name!r} holds {cells.type} values. Store one {self.kind} in each cell.")
        if self.kind == "text":
            return _composed(as_text(cells, self.options.missing)).to_pandas()
        values = self._times(cells) if self.kind == "time" else self._numbers(cells)
        self.rows_read += len(cells)
        return values

    def _vectors(self, cells: pa.Array) -> pd.Series:
        """In the form that `as_column` gives, unless there is none to tell their length."""
        column = pd.Series(pd.arrays.ArrowExtensionArray(cells), name=self.name)
        if cells.null_count == len(cells):
            return column
        matrix = as_matrix(column) if self.elements is None else as_matrix(column)[:, self.elements]
        if is_sparse(matrix):
            matrix.data = self._without_codes(matrix.data, matrix.dtype.type)
            return as_column(matrix)
        return as_column(self._without_codes(matrix, matrix.dtype.type))

    def _times(self, cells: pa.Array) -> pd.Series:
        """In UTC if the cells have a time zone, and else without one."""
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            times, zoned = cells.to_numpy(zero_copy_only=False).astype(TIME), bool(getattr(cells.type, "tz", None))
        else:
            times, zoned = self._spelt(cells), self._has_zone(as_tokens(cells, self.options.missing))
        return pd.Series(times).dt.tz_localize("UTC" if zoned else None)

    def _has_zone(self, tokens: pa.Array) -> bool:
        zoned = pc.match_substring_regex(tokens.unique(), ZONED_TIME).drop_null()
        self.zones_seen |= set(zoned.unique().to_pylist())
        if len(self.zones_seen) > 1:
            raise InputError(f"Column {self.name!r} has times with and without a time zone. Give all or none one.")
        return True in self.zones_seen

    def _numbers(self, cells: pa.Array) -> np.ndarray:
        if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type) or pa.types.is_boolean(cells.type):
            values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
        elif pa.types.is_decimal(cells.type):
            values = parse_numbers(as_text(cells), "point")
        else:
            values = self._spelt(cells)
        return self._without_codes(values, np.float32 if cells.type == pa.float32() else np.float64)

    def _without_codes(self, values: np.ndarray, stored: type) -> np.ndarray:
        for token in self.options.missing:
            with suppress(ValueError):
                values = np.where(values == stored(token), np.nan, values)
        return values

    def _spelt(self, cells: pa.Array) -> np.ndarray:
        if self.kind == "number" and is_text(cells) and (plain := self._plain(cells)) is not None:
            return plain
        tokens = as_tokens(cells, self.options.missing)
        if self.kind == "number" and (plain := self._plain(tokens)) is not None:
            return plain
        first, *others = self._narrow(tokens, self.rows_read).values()
        differs = [(first != other) & pd.notna(first) for other in others]
        if not np.any(differs):
            return first
        self._settle(tokens, int(np.argmax(differs[0])))
        return self.parse(tokens, self.readings[0])

    def _plain(self, cells: pa.Array) -> np.ndarray | None:
        """The short way for a clean column, which is most of most files."""
        if "point" not in self.readings or (values := plain_numbers(cells)) is None:
            return None
        if len(self.readings) > 1:
            if pc.any(pc.match_substring_regex(cells[:200], r"\.(\d\d?|\d{4,})$|^-?(0|\d{4,})?\.")).as_py():
                self.readings = ["point"]
            elif pc.any(pc.match_substring(cells, ".")).as_py():
                return None
        return values

    def _narrow(self, tokens: pa.Array, offset: int) -> dict[str, np.ndarray]:
        """Keep the readings that parse every token, and return their values."""
        distinct = tokens.dictionary_encode(null_encoding="encode")
        rows, present = distinct.indices.to_numpy(), tokens.is_valid().to_numpy(zero_copy_only=False)
        values = {reading: self.parse(distinct.dictionary, reading)[rows] for reading in self.readings}
        odd = {reading: pd.isna(values[reading]) & present for reading in values}
        if all(failed.any() for failed in odd.values()):
            row = int(np.argmax(min(odd.values(), key=np.sum)))
            raise self._unreadable(tokens[row].as_py(), offset + row + 1)
        self.readings = [reading for reading in values if not odd[reading].any()]
        return {reading: values[reading] for reading in self.readings}

    def _settle(self, tokens: pa.Array, row: int) -> None:
        offset = 0
        for cells in self.whole():
            if len(self._narrow(as_tokens(cells, self.options.missing), offset)) == 1:
                return
            offset += len(cells)
        token = tokens[row].as_py()
        if self.kind == "number" and (decimal := self.tie_break(token)):
            self.readings = [decimal]
            return
        setting = "data.date_format" if self.kind == "time" else "data.decimal"
        raise InputError(
            f"Column {self.name!r} has {token!r} in row {self.rows_read + row + 1}, which can be read in two ways, "
            f"and no other row settles it. Set {' or '.join(f'{setting}={reading}' for reading in self.readings)}."
        )

    def _unreadable(self, token: str, row: int) -> InputError:
        noun, setting = ("date", "data.date_format") if self.kind == "time" else ("number", "data.decimal")
        missing, name = (json.dumps(v, ensure_ascii=False) for v in ([*self.options.missing, token], [self.name]))
        return InputError(
            f"Column {self.name!r} should hold {noun}s, but row {row} has {token!r}. If that means missing, add "
            f"'data.missing={missing}'; if the column is text, train with 'data.categorical={name}'; "
            f"otherwise correct the cell or check {setting}."
        )
