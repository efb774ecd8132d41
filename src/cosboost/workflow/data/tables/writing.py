"""Writing a table batch after batch, so that it appears whole or not at all."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from cosboost._utils.files import atomic_write
from cosboost.errors import InputError
from cosboost.workflow.data.tables.cells import is_text

_FORMULA = r"^[-=+@\t\r]"
_NUMBER = r"^[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"


def write_batches(path: str | Path, frames: Iterable[pd.DataFrame]) -> int:
    """Write frames with the same columns to one CSV or Parquet file, and return the number of rows."""
    path = Path(path)
    if path.suffix.lower() not in (".csv", ".parquet") or path.is_dir():
        raise InputError(f"{path} cannot be written. Name a file that ends in .csv or .parquet.")
    as_csv = path.suffix.lower() == ".csv"
    with atomic_write(path) as draft:
        rows = 0
        tables = (_without_formulas(_table(frame)) if as_csv else _table(frame) for frame in frames)
        first = next(tables, pa.table({}))
        with (pyarrow.csv.CSVWriter if as_csv else pq.ParquetWriter)(str(draft), first.schema) as writer:
            for table in chain([first], tables):
                writer.write_table(table.cast(first.schema))
                rows += len(table)
    return rows


def _table(frame: pd.DataFrame) -> pa.Table:
    """Categories and untyped empty columns become plain ones, since the first batch fixes the types of all."""
    table = pa.Table.from_pandas(frame, preserve_index=False)
    types = [t.value_type if pa.types.is_dictionary(t) else t for t in table.schema.types]
    types = [pa.large_string() if pa.types.is_null(t) else t for t in types]
    return table.cast(pa.schema(zip(table.column_names, types, strict=True)))


def _without_formulas(table: pa.Table) -> pa.Table:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    columns = [_as_literal(cells) if is_text(cells) else cells for cells in table.columns]
    return pa.table(columns, _as_literal(pa.array(table.column_names, pa.string())).to_pylist())


def _as_literal(cells: pa.Array) -> pa.Array:
    runs = pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER))
    return pc.if_else(runs, pc.utf8_replace_slice(cells, 0, 0, "'"), cells)
