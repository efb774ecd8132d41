"""Reading a table whole, to learn its columns' kinds, or in batches, when they are known."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cosboost._utils.validation import positions
from cosboost.errors import InputError
from cosboost.model.columns import ColumnKind
from cosboost.workflow.data.tables import h5ad, parquet
from cosboost.workflow.data.tables.cells import Column
from cosboost.workflow.data.tables.kinds import infer_kind
from cosboost.workflow.data.tables.names import find_column, find_columns
from cosboost.workflow.data.tables.sheets import open_excel, open_json_lines
from cosboost.workflow.data.tables.source import Source
from cosboost.workflow.data.tables.spelling import as_text, cast, is_text
from cosboost.workflow.data.tables.text import COMPRESSIONS, TextFile
from cosboost.workflow.data.vectors import VectorInfo
from cosboost.workflow.read_options import Dialect, ReadOptions

_TEXT = (".csv", ".tsv", ".txt")
TOTAL = r"(?i)^\s*(grand )?totals?:?\s*$"


def read_table(path: str | Path, options: ReadOptions | None = None) -> pd.DataFrame:
    return Table(path, options).read()[0]


class Table:
    """A file, of which only the start is read until more is asked for.

    `trained` is the dialect of the table that a model learnt from. `part` picks one of the files of a Parquet folder.
    """

    def __init__(
        self,
        path: str | Path,
        options: ReadOptions | None = None,
        trained: Dialect | None = None,
        part: int | None = None,
    ) -> None:
        self.path, self.options, trained = Path(path), options or ReadOptions(), trained or Dialect()
        source = _open(self.path, self.options, trained, part)
        decimal = source.dialect.decimal or (trained.decimal if trained.separator == source.dialect.separator else None)
        self.source = replace(source, dialect=replace(source.dialect, decimal=decimal, date_order=trained.date_order))
        self.columns = source.names

    def read(
        self, *, ids: Collection[str] = (), skip: Collection[str] = (), max_rows: int | None = None
    ) -> tuple[pd.DataFrame, Dialect]:
        """The whole table, as numbers, booleans, times, text and vectors, and how it turned out to be written.

        The columns in `ids` are left uninterpreted. Those in `skip` are not returned, and may hold anything.
        """
        labels = set(find_columns(self.options.categorical, self.columns, setting="data.categorical"))
        labels = {*ids, *labels - self.source.vectors.keys()}
        kinds = {name: "text" if name in labels else None for name in self.columns if name not in skip}
        table, columns = self._whole(kinds, max_rows), []

        def read(name: str) -> pd.Series | np.ndarray:
            if name in ids:
                return _identifiers(table[name])
            cells = _cells(table, name)
            kind = "text" if name in labels else infer_kind(cells, self.options)
            columns.append(column := Column(name, kind, self.options, self.source))
            values = column.read(cells)
            return _narrowest(values, cells) if kind == "number" else values

        def settled(kind: ColumnKind) -> str | None:
            readings = {column.readings[0] for column in columns if column.kind == kind and len(column.readings) == 1}
            return readings.pop() if len(readings) == 1 and "%" not in min(readings) else None

        # Copying joins the columns into one block, without which pandas finds a wide frame too fragmented.
        frame = pd.DataFrame({name: read(name) for name in kinds}, copy=len(kinds) > 90)
        others = sorted(set(self.columns) - {column.name for column in columns if column.kind == "number"})
        return frame, replace(self.source.dialect, decimal=settled("number"), date_order=settled("time"), labels=others)

    def batches(
        self,
        kinds: Mapping[str, ColumnKind],
        rows: int = 100_000,
        *,
        id_column: str | None = None,
        vectors: Mapping[str, VectorInfo] | None = None,
        total_is_label: bool = False,
    ) -> Iterator[pd.DataFrame]:
        """The columns in `kinds`, as float64, times, text or vectors, at most `rows` rows at a time and in file order.

        The `id_column`, left uninterpreted, becomes the index. Where both the file and `vectors` name a column's
        elements, those of `vectors` are taken, in their order.
        """
        columns = {name: self._column(name, kind, (vectors or {}).get(name)) for name, kind in kinds.items()}
        wanted = {column.name: column.kind for column in columns.values()} | ({id_column: "text"} if id_column else {})

        def read(table: pa.Table) -> pd.DataFrame:
            frame = pd.DataFrame({name: column.read(_cells(table, column.name)) for name, column in columns.items()})
            return frame.set_axis(pd.Index(_identifiers(table[id_column]), name=id_column)) if id_column else frame

        tables = self._scan(wanted, rows, total_is_label)
        return (read(table.slice(first, rows)) for table in tables for first in range(0, len(table), rows))

    def _column(self, name: str, kind: ColumnKind, info: VectorInfo | None) -> Column:
        found = find_column(name, self.columns, setting="The model")
        wanted, stored = (one["elements"] if one else None for one in (info, self.source.vectors.get(found)))
        order = (
            positions(wanted, stored, f"{name!r} in {self.path}") if wanted and stored and wanted != stored else None
        )

        def whole() -> Iterator[pa.Array]:
            return (_cells(table, found) for table in self._scan({found: "text"}, 100_000, total_is_label=True))

        return Column(found, kind, self.options, self.source, whole, order)

    def _whole(self, kinds: Mapping[str, str | None], max_rows: int | None) -> pa.Table:
        tables: list[pa.Table] = []
        for table in self._scan(kinds, max_rows):
            tables.append(table.select(list(kinds)))
            if max_rows and sum(map(len, tables)) >= max_rows:
                break
        try:
            return pa.concat_tables(tables, promote_options="permissive")[:max_rows]
        except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
            raise InputError(f"The files in {self.path} disagree on a type ({error}). Export them alike.") from error

    def _scan(
        self, kinds: Mapping[str, str | None], rows: int | None, total_is_label: bool = False
    ) -> Iterator[pa.Table]:
        table, tables = None, filter(len, self.source.scan(kinds, rows))
        for table, following in pairwise(chain(tables, [None])):
            if following is None and self.source.header and not total_is_label:
                _refuse_totals(self.path, table)
            yield table
        if table is None:
            raise InputError(f"{self.path} has column names but no rows. Give a table with at least one row.")


def _open(path: Path, options: ReadOptions, trained: Dialect, part: int | None) -> Source:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path; a relative one starts from {Path.cwd()}.")
    suffix = path.suffix.lower()
    if parquet.is_parquet(path):
        return parquet.open_parquet(path, part)
    if suffix == h5ad.SUFFIX:
        return h5ad.open_h5ad(path)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return open_excel(path, options, trained)
    if suffix in (".jsonl", ".ndjson"):
        return open_json_lines(path)
    if suffix == ".zip" or Path(path.stem if suffix in COMPRESSIONS else path).suffix.lower() in _TEXT:
        return TextFile(path, options, trained).source
    raise InputError(
        f"{path} is not a known kind of table. Give a .csv, .tsv or .txt file (also as {', '.join(COMPRESSIONS)}), "
        "a .parquet file or folder, an Excel workbook, a .jsonl file or an AnnData .h5ad file."
    )


def _refuse_totals(path: Path, table: pa.Table) -> None:
    """A spreadsheet's closing row of sums would pass for one enormous observation."""
    for cells in filter(is_text, table.columns[:3]):
        if re.match(TOTAL, label := cells[-1].as_py() or "") and pc.index(cells, label).as_py() == len(cells) - 1:
            raise InputError(f"The last row of {path} is labelled {label!r}. Remove it, or relabel it if it is data.")


def _cells(table: pa.Table, name: str) -> pa.Array:
    cells = table[name]
    if re.search("binary|list.*string", str(cells.type)) or isinstance(cells.type, pa.BaseExtensionType):
        raise InputError(
            f"Column {name!r} holds {cells.type} values. Store a number, a date, a text or a list of numbers in each "
            "cell, or add it to data.drop."
        )
    if is_text(cells) and (cells.type == pa.string_view() or cells.num_chunks > 1):
        cells = cells.cast(pa.large_string())  # Joined, the chunks may hold more than 2 GB.
    return cells.chunk(0) if cells.num_chunks == 1 else cells.combine_chunks()


def _identifiers(cells: pa.ChunkedArray) -> pd.Series:
    if is_text(cells):
        return pc.if_else(as_text(cells).is_null(), None, cells.cast(pa.large_string())).to_pandas()
    gappy_integers = cells.null_count and pa.types.is_integer(cells.type)
    return cells.to_pandas(types_mapper=pd.ArrowDtype if gappy_integers else None)


def _narrowest(values: np.ndarray, cells: pa.Array) -> np.ndarray:
    """Integers or booleans where every cell is one."""
    if is_text(cells) or pa.types.is_integer(cells.type):
        cells = cast(as_text(cells), pa.int64(), pa.bool_()) if is_text(cells) else cast(cells, pa.int64())
    is_exact = cells.type in (pa.int64(), pa.bool_()) and not np.isnan(values).any()
    return cells.to_numpy(zero_copy_only=False) if is_exact else values
