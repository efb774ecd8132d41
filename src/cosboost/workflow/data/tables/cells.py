"""From a column's cells to its values."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from cosboost._utils.sparse import is_sparse
from cosboost._utils.vector_columns import as_column, as_matrix
from cosboost.errors import InputError
from cosboost.model.columns import ZONED_TIME, ColumnKind
from cosboost.workflow.data.tables.source import Source
from cosboost.workflow.data.tables.spelling import DECIMALS, as_text, as_tokens, cast, is_text, matching, parse_numbers
from cosboost.workflow.data.tables.times import TIME, parse_times
from cosboost.workflow.read_options import DATE_ORDERS, ReadOptions

_PER_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


@dataclass
class Column:
    """Reads one column, whole or batch after batch, as one kind.

    Text can have several readings: a decimal point or comma, the day or the month first. Every cell rules out the
    readings that cannot parse it. While those left agree, the choice does not matter; once they differ, the `whole`
    column is consulted, and then the dialect. So a value never depends on where the batches were cut.
    """

    name: str
    kind: ColumnKind
    options: ReadOptions
    source: Source
    whole: Callable[[], Iterable[pa.Array]] = tuple
    elements: list[int] | None = None  # the positions to take from each vector, if not all in their order

    def __post_init__(self) -> None:
        self.parse: Callable[[pa.Array, str], np.ndarray] = parse_times if self.kind == "time" else parse_numbers
        self.setting = "date_format" if self.kind == "time" else "decimal"
        chosen = getattr(self.options, self.setting)
        self.readings = [chosen] if chosen else list(DATE_ORDERS if self.kind == "time" else DECIMALS)
        self.rows_read, self.zones_seen = 0, set[bool]()

    def read(self, cells: pa.Array) -> pd.Series | np.ndarray:
        if pa.types.is_nested(cells.type) and self.kind != "vector":
            raise InputError(f"Column {self.name!r} holds {cells.type} values. Store one {self.kind} in each cell.")
        read = {"text": self._labels, "time": self._times, "number": self._numbers, "vector": self._vectors}[self.kind]
        values, self.rows_read = read(cells), self.rows_read + len(cells)
        return values

    def _labels(self, cells: pa.Array) -> pd.Series:
        """With one Unicode spelling for each, so that é is one category however it was typed."""
        encoded = (cells if is_text(cells) else as_text(cells)).dictionary_encode()
        labels = as_text(encoded.dictionary, self.options.missing)
        if matching(labels, r"[^\x00-\x7f]").any():
            labels = pa.array([label and normalize("NFC", label) for label in labels.tolist()], labels.type)
        is_unchanged = cells.type == labels.type and labels.equals(encoded.dictionary)
        return (cells if is_unchanged else labels.take(encoded.indices)).to_pandas()

    def _vectors(self, cells: pa.Array) -> pd.Series:
        """In the form that `as_column` gives, unless there is none to tell their length."""
        column = pd.Series(pd.arrays.ArrowExtensionArray(cells), name=self.name)
        if cells.null_count == len(cells):
            return column
        matrix = as_matrix(column) if self.elements is None else as_matrix(column)[:, self.elements]
        if is_sparse(matrix):
            matrix.data = self._without_codes(matrix.data)
        return as_column(matrix if is_sparse(matrix) else self._without_codes(matrix))

    def _times(self, cells: pa.Array) -> pd.Series:
        """In UTC if the cells have a time zone, and else without one."""
        if is_text(cells) and len(self.readings) > 1:
            cells = cast(as_tokens(cells, self.options.missing), pa.timestamp("us"), pa.timestamp("us", "UTC"))
        if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
            times = cells.to_numpy(False).astype(TIME)
            self.zones_seen |= {bool(getattr(cells.type, "tz", None))} if cells.null_count < len(cells) else set()
        else:
            times = self._spelt(tokens := as_tokens(cells, self.options.missing))
            self.zones_seen.update(np.unique(matching(tokens.drop_null(), ZONED_TIME)))
        if len(self.zones_seen) > 1:
            raise InputError(f"Column {self.name!r} has times with and without a time zone. Give all or none one.")
        return pd.Series(times).dt.tz_localize("UTC" if True in self.zones_seen else None)

    def _numbers(self, cells: pa.Array) -> np.ndarray:
        stored, dialect = cells.type, self.source.dialect
        if pa.types.is_duration(stored) or pa.types.is_time(stored):
            return cells.view(f"int{stored.bit_width}").to_numpy(False) / _PER_SECOND[stored.unit]
        if pa.types.is_decimal(stored):
            return self._without_codes(parse_numbers(as_text(cells), "point"))
        if not (pa.types.is_integer(stored) or pa.types.is_floating(stored) or pa.types.is_boolean(stored)):
            return self._without_codes(self._spelt(as_tokens(cells, self.options.missing)))
        values = (cells if stored == pa.float32() else cells.cast(pa.float64(), safe=False)).to_numpy(False)
        if dialect.separator and len(self.readings) > 1 and (abs(np.modf(values[:10_000])[0]) > 0).any():
            self.readings = [dialect.decimal or "point"]  # pandas read these fractions so.
        return self._without_codes(values).astype(np.float64, copy=False)

    def _without_codes(self, values: np.ndarray) -> np.ndarray:
        for token in self.options.missing:
            with suppress(ValueError):
                values = np.where(values == float(token), np.nan, values)
        return values

    def _spelt(self, tokens: pa.Array) -> np.ndarray:
        values, unread = self._parsed(tokens)
        if not (readings := [reading for reading in values if not unread[reading].any()]):
            row = int(min(unread.values(), key=np.sum).argmax())
            raise self._unreadable(tokens[row].as_py(), self.rows_read + row + 1)
        self.readings, first = readings, values[readings[0]]
        if len(rows := np.flatnonzero((first != values[readings[-1]]) & pd.notna(first))):
            self.readings = [self._settled(tokens[rows[0]].as_py(), self.rows_read + rows[0] + 1)]
        return values[self.readings[0]]

    def _parsed(self, tokens: pa.Array) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Under each reading: the values, and where it fails."""
        distinct = tokens.dictionary_encode(null_encoding="encode")
        values = {reading: self.parse(distinct.dictionary, reading)[distinct.indices] for reading in self.readings}
        return values, {reading: pd.isna(values[reading]) & tokens.is_valid().to_numpy(False) for reading in values}

    def _settled(self, token: str, row: int) -> str:
        """The reading of an ambiguous token. In the last resort, 1.234 is as programs write it."""
        for cells in self.whole():
            unread = self._parsed(as_tokens(cells, self.options.missing))[1]
            if len(readings := [reading for reading in unread if not unread[reading].any()]) == 1:
                return readings[0]
        dialect = self.source.dialect
        if usual := dialect.date_order if self.kind == "time" else dialect.decimal:
            return usual
        if self.kind == "number" and "," not in token and dialect.separator != ";":
            return "point"
        raise InputError(
            f"Column {self.name!r} has {token!r} in row {row}, which can be read in two ways, and no other row "
            f"settles it. Set {' or '.join(f'data.{self.setting}={reading}' for reading in self.readings)}."
        )

    def _unreadable(self, token: str, row: int) -> InputError:
        missing, name = (json.dumps(v, ensure_ascii=False) for v in ([*self.options.missing, token], [self.name]))
        units = self.source.header.advice_on_units if self.source.header and row == 1 else ""
        return InputError(
            f"Column {self.name!r} should hold {'dates' if self.kind == 'time' else 'numbers'}, but row {row} has "
            f"{token!r}. {units}If the cell means missing, add 'data.missing={missing}'; if the column is text, train "
            f"with 'data.categorical={name}'; otherwise correct the cell or check data.{self.setting}."
        )
