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
from cosboost.workflow.data.tables import h5ad
from cosboost.workflow.data.tables.spelling import is_text

_FORMULA = r"^(\s*[-=+@]|[\t\r])"
_NUMBER = r"^ *[-+](\d+\.?\d*|\.\d+)([eE][-+]?\d+)? *$"


def is_csv(path: Path) -> bool:
    """A path that asks for no known format is refused."""
    if path.suffix.lower() not in (".csv", ".parquet", h5ad.SUFFIX) or path.is_dir():
        raise InputError(f"{path} cannot be written. Name a file that ends in .csv, .parquet or .h5ad.")
    return path.suffix.lower() == ".csv"


def count_formulas(values: pd.Index) -> int:
    """How many of these values get an apostrophe in a CSV."""
    cells = _table(values.to_frame(name="values"))[0]
    return (pc.sum(_is_formula(cells)).as_py() or 0) if is_text(cells) else 0


def write_batches(path: str | Path, frames: Iterable[pd.DataFrame], verbatim: bool = False) -> int:
    """Write frames with the same columns to one CSV or Parquet file, and return the number of rows.

    In a CSV, text that a spreadsheet would run as a formula gets a leading apostrophe, unless `verbatim`.
    """
    as_csv = is_csv(Path(path))
    with atomic_write(Path(path)) as draft:
        rows = 0
        tables = (_without_formulas(_table(frame)) if as_csv and not verbatim else _table(frame) for frame in frames)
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
    return pc.if_else(_is_formula(cells), pc.utf8_replace_slice(cells, 0, 0, "'"), cells)


def _is_formula(cells: pa.Array) -> pa.Array:
    return pc.and_not(pc.match_substring_regex(cells, _FORMULA), pc.match_substring_regex(cells, _NUMBER))
