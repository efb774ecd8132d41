"""Reading a table whole, to learn its columns' kinds, or in batches, when they are known."""

import re
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cosboost._utils.validation import positions
from cosboost.errors import InputError
from cosboost.workflow.config import ReadOptions
from cosboost.workflow.data.tables import h5ad, parquet
from cosboost.workflow.data.tables.cells import Column, ColumnKind, as_text, is_text
from cosboost.workflow.data.tables.excel import open_excel
from cosboost.workflow.data.tables.kinds import infer_kind
from cosboost.workflow.data.tables.names import find_column, find_columns
from cosboost.workflow.data.tables.numbers import BOOLEAN
from cosboost.workflow.data.tables.source import Source, is_blank
from cosboost.workflow.data.tables.text import COMPRESSIONS, open_text
from cosboost.workflow.data.vectors import VectorInfo

_DEFAULTS = ReadOptions()


def column_names(path: str | Path, options: ReadOptions = _DEFAULTS) -> list[str]:
    """The names of the columns, from the start of the file alone."""
    return open_table(Path(path), options).columns


def read_table(
    path: str | Path,
    options: ReadOptions = _DEFAULTS,
    *,
    text: Collection[str] = (),
    skip: Collection[str] = (),
    max_rows: int | None = None,
) -> pd.DataFrame:
    """The whole table, as numbers, booleans, times, text and vectors.

    The columns in `text` are ids, left uninterpreted. Those in `skip` are not returned, and may hold anything.
    """
    source, skip = open_table(Path(path), options), set(skip)
    ids = {find_column(name, source.names, setting="A setting") for name in text}
    categorical = set(find_columns(options.categorical, source.names, setting="data.categorical"))
    try:
        scanned = [name for name in source.names if source.head or name not in skip]  # Any may label a row of totals.
        batches = _scan(path, source, scanned, max_rows or 1_000_000)
        table = pa.concat_tables(_first_rows(batches, max_rows), promote_options="permissive")
    except (pa.ArrowTypeError, pa.ArrowInvalid) as error:
        raise InputError(f"The files in {path} disagree on a type ({error}). Export them alike.") from error
    if source.head:
        _refuse_totals(path, table)

    def read(name: str) -> pd.Series | np.ndarray:
        cells = _cells(table, name)
        if name in ids:
            return _identifiers(cells)
        kind = "text" if name in categorical and name not in source.vectors else infer_kind(cells, options)
        values = Column(name, kind, options, tie_break=source.usual_decimal).read(cells)
        return _narrowest(values, cells) if kind == "number" else values

    names = [
        name
        for i, name in enumerate(source.names)
        if name not in skip and not (source.is_spare(i) and pc.all(is_blank(table[name])).as_py())
    ]
    # Arrow releases the GIL, which pays once the columns are long.
    with ThreadPoolExecutor(pa.cpu_count() if len(table) > 20_000 else 1) as pool:
        return pd.DataFrame(dict(zip(names, pool.map(read, names), strict=True)))


def read_batches(
    path: str | Path,
    options: ReadOptions = _DEFAULTS,
    *,
    kinds: Mapping[str, ColumnKind],
    rows: int = 100_000,
    id_column: str | None = None,
    file: int | None = None,
    vectors: Mapping[str, VectorInfo] | None = None,
) -> Iterator[pd.DataFrame]:
    """The columns in `kinds`, as float64, times, text or vectors, at most `rows` rows at a time and in file order.

    The `id_column`, left uninterpreted, becomes the index. `file` picks one of the files of a Parquet folder.
    Where both the file and `vectors` name a column's elements, those of `vectors` are taken, in their order.
    """
    source = (
        open_table(Path(path), options) if file is None else parquet.open_parquet(Path(path), slice(file, file + 1))
    )
    found = {name: find_column(name, source.names, setting="The model") for name in kinds}

    def whole(name: str) -> Iterator[pa.Array]:
        return (_cells(table, name) for table in source.scan([name], rows))

    def elements(name: str) -> list[int] | None:
        infos = (vectors or {}).get(name), source.vectors.get(found[name])
        wanted, stored = (info["elements"] if info else None for info in infos)
        return positions(wanted, stored, f"{name!r} in {path}") if wanted and stored and wanted != stored else None

    columns = {
        name: Column(
            found[name],
            kind,
            options,
            tie_break=source.usual_decimal,
            whole=partial(whole, found[name]),
            elements=elements(name),
        )
        for name, kind in kinds.items()
    }

    def read(table: pa.Table) -> pd.DataFrame:
        frame = pd.DataFrame({name: column.read(_cells(table, column.name)) for name, column in columns.items()})
        return frame.set_axis(pd.Index(_identifiers(_cells(table, id_column)), name=id_column)) if id_column else frame

    return map(read, _scan(path, source, list(dict.fromkeys([*found.values(), *filter(None, [id_column])])), rows))


def open_table(path: Path, options: ReadOptions) -> Source:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path; a relative one starts from {Path.cwd()}.")
    suffix = path.suffix.lower()
    if parquet.is_parquet(path):
        return parquet.open_parquet(path)
    if suffix == h5ad.SUFFIX:
        return h5ad.open_h5ad(path)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return open_excel(path, options)
    if (path.with_suffix("") if path.suffix in COMPRESSIONS else path).suffix.lower() in (".csv", ".tsv", ".txt"):
        return open_text(path, options)
    raise InputError(
        f"{path} is not a known kind of table. Give a .csv, .tsv or .txt file (also as {', '.join(COMPRESSIONS)}), "
        "a .parquet file or folder, an Excel workbook or an AnnData .h5ad file."
    )


def _scan(path: str | Path, source: Source, names: list[str], rows: int) -> Iterator[pa.Table]:
    empty = True
    for table in filter(len, source.scan(names, rows)):
        empty = False
        yield table
    if empty:
        raise InputError(f"{path} has column names but no rows. Give a table with at least one row.")


def _first_rows(tables: Iterator[pa.Table], count: int | None) -> Iterator[pa.Table]:
    for table in tables:
        yield table[:count]
        if count is not None and (count := count - len(table)) <= 0:
            return


def _refuse_totals(path: str | Path, table: pa.Table) -> None:
    """A spreadsheet's closing row of sums would pass for one enormous observation."""
    for cells in filter(is_text, table.columns[:3]):
        label = (cells[-1].as_py() or "").strip()
        if (
            label.lower().rstrip(":") in ("total", "totals", "grand total")
            and pc.index(cells, cells[-1]).as_py() == len(cells) - 1
        ):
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


def _identifiers(cells: pa.Array) -> pd.Series:
    if is_text(cells):
        return pc.if_else(as_text(cells).is_null(), None, cells.cast(pa.large_string())).to_pandas()
    gappy_integers = cells.null_count and pa.types.is_integer(cells.type)
    return cells.to_pandas(types_mapper=pd.ArrowDtype if gappy_integers else None)


def _narrowest(values: np.ndarray, cells: pa.Array) -> np.ndarray:
    """Booleans or integers where every cell is written as one."""
    if pa.types.is_floating(cells.type) or not (np.array_equal(values, np.trunc(values)) and np.isfinite(values).all()):
        return values
    if pc.all(pc.match_substring_regex(as_text(cells[:50]), BOOLEAN)).as_py() and np.isin(values, (0, 1)).all():
        return values.astype(bool)
    if np.abs(values).max() < 2**53:
        written_whole = pc.all(pc.match_substring_regex(as_text(cells[:50]), r"^[-+−]?\d+$")).as_py()
        return values.astype(np.int64) if written_whole else values
    with suppress(pa.ArrowInvalid):
        return as_text(cells).cast(pa.int64()).to_numpy()
    return values
