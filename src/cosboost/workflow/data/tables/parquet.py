"""A Parquet file, or a folder of them with or without `key=value` subfolders."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from cosboost.errors import InputError
from cosboost.workflow.data.tables.header import name_columns
from cosboost.workflow.data.tables.source import Source, vector_infos

SUFFIXES = (".parquet", ".pq")
_VERSIONED = {"_delta_log": "Delta", ".hoodie": "Hudi", "metadata/*.metadata.json": "Iceberg"}


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def open_parquet(path: Path, part: int | None) -> Source:
    files = parts(path)
    with _opened(files[0]) as reader:
        names, vectors = _names(reader, files[0], path), vector_infos(reader.schema_arrow)

    def scan(wanted: Mapping[str, object], size: int | None) -> Iterator[pa.Table]:
        for file in files if part is None else [files[part]]:
            with _opened(file) as reader:
                stored, keys, indexes = _names(reader, file, path), _partition(file, path), _range_indexes(reader)
                if odd := sorted(stored.keys() ^ names.keys()):
                    raise InputError(
                        f"Only one of {files[0]} and {file} has the column {odd[0]!r}. Keep one table a folder."
                    )
                first, columns = 0, [stored[name] for name in wanted]
                for batch in reader.iter_batches(
                    size or 2**20, columns=[c for c in columns if c not in keys | indexes]
                ):
                    rows = np.arange(first, first := first + len(batch))
                    implied = {key: pa.repeat(value, len(batch)) for key, value in keys.items()}
                    implied |= {name: index.start + index.step * rows for name, index in indexes.items()}
                    yield pa.table([implied[c] if c in implied else _plain(batch[c]) for c in columns], list(wanted))

    return Source(list(names), scan, vectors={name: info for name, info in vectors.items() if name in names})


def parts(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return [folder]
    for marker, kind in _VERSIONED.items():
        if any(folder.rglob(marker)) or any(any(above.glob(marker)) for above in folder.resolve().parents):
            raise InputError(
                f"{folder} belongs to a table in {kind} format, whose files also hold rows that were replaced or "
                "deleted. Export its current version as plain Parquet."
            )
    shown = (file for file in folder.rglob("*") if not any(p[0] in "._" for p in file.relative_to(folder).parts))
    found = [file for file in shown if file.is_file()]
    # Hive gives its parts no suffix.
    if not (files := list(filter(is_parquet, found)) or [file for file in found if not file.suffix]):
        raise InputError(f"{folder} is a folder with no Parquet files. Name a file, or a folder of .parquet files.")
    # Padding the digits puts part-2 before part-10.
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _names(reader: pq.ParquetFile, file: Path, root: Path) -> dict[str, str]:
    """Each column's name, with its spelling in this file. An index that pandas left without a name is no column."""
    stored = [name for name in reader.schema_arrow.names if not name.startswith("__index_level_")]
    stored += [key for key in (*_range_indexes(reader), *_partition(file, root)) if key not in stored]
    return dict(zip(name_columns(file, stored), stored, strict=True))


def _range_indexes(reader: pq.ParquetFile) -> dict[str, range]:
    """pandas stores an index of evenly spaced numbers as its bounds, which other tools may have left stale."""
    described = (reader.schema_arrow.pandas_metadata or {}).get("index_columns", [])
    named = [i for i in described if isinstance(i, dict) and i["name"] not in (None, *reader.schema_arrow.names)]
    ranges = {str(index["name"]): range(index["start"], index["stop"], index["step"]) for index in named}
    return {name: rows for name, rows in ranges.items() if len(rows) == reader.metadata.num_rows}


def _partition(file: Path, root: Path) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in file.relative_to(root).parts[:-1] if "=" in part)
    return {key: "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


def _plain(cells: pa.Array) -> pa.Array:
    """UUIDs and bytes as text: older writers store their strings as bytes."""
    if cells.type != pa.uuid() and ("binary" not in str(cells.type) or pa.types.is_nested(cells.type)):
        return cells
    with suppress(pa.ArrowException):
        return cells.cast(pa.string()) if cells.type != pa.uuid() else pa.array([c and str(c) for c in cells.tolist()])
    return pa.array([cell and cell.hex() for cell in cells.to_pylist()], pa.string())


@contextmanager
def _opened(file: Path) -> Iterator[pq.ParquetFile]:
    try:  # In nanoseconds, Spark's and Hive's timestamps would overflow after the year 2262.
        with pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16, coerce_int96_timestamp_unit="us") as reader:
            yield reader
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is not a readable Parquet file. Copy or export it again.") from error
