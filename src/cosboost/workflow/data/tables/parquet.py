"""A Parquet file, or a folder of them with or without `key=value` subfolders."""

import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq

from cosboost.errors import InputError
from cosboost.workflow.data.tables.header import name_columns
from cosboost.workflow.data.tables.source import Source
from cosboost.workflow.data.vectors import VectorInfo

SUFFIXES = (".parquet", ".pq")


def is_parquet(path: Path) -> bool:
    return path.is_dir() or path.suffix.lower() in SUFFIXES


def open_parquet(path: Path, chosen: slice = slice(None)) -> Source:
    files = parts(path)
    names = _names(files[0], path)

    def scan(wanted: list[str], size: int) -> Generator[pa.Table]:
        for file in files[chosen]:
            stored, keys = _names(file, path), _partition(file, path)
            if odd := sorted(stored.keys() ^ names.keys()):
                raise InputError(
                    f"Only one of {files[0]} and {file} has the column {odd[0]!r}. Keep one table a folder."
                )
            columns = [stored[name] for name in wanted]
            with _explained(file), pq.ParquetFile(file, pre_buffer=False, buffer_size=1 << 16) as reader:
                for batch in reader.iter_batches(size, columns=[column for column in columns if column not in keys]):
                    cells = [pa.repeat(keys[c], len(batch)) if c in keys else batch[c] for c in columns]
                    yield pa.table(cells, wanted)

    nested = {field.name for field in pq.read_schema(files[0]) if pa.types.is_nested(field.type)}
    vectors = {name: VectorInfo(elements=None, is_layer=False) for name in names if names[name] in nested}
    return Source(list(names), scan, vectors=vectors)


def parts(folder: Path) -> list[Path]:
    if not folder.is_dir():
        return [folder]
    files = [
        file
        for file in folder.rglob("*")
        if file.suffix.lower() in SUFFIXES
        and file.is_file()
        and not any(part.startswith((".", "_")) for part in file.relative_to(folder).parts)
    ]
    if not files:
        raise InputError(f"{folder} is a folder with no Parquet files. Name a file, or a folder of .parquet files.")
    # Padding the digits puts part-2 before part-10.
    return sorted(files, key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(file)))


def _names(file: Path, root: Path) -> dict[str, str]:
    """Each column's name, with its spelling in this file. An index that pandas left without a name is no column."""
    with _explained(file):
        stored = [name for name in pq.read_schema(file).names if not name.startswith("__index_level_")]
    stored += [key for key in _partition(file, root) if key not in stored]
    return dict(zip(name_columns(file, stored), stored, strict=True))


def _partition(file: Path, root: Path) -> dict[str, str]:
    pairs = (part.split("=", 1) for part in file.relative_to(root).parts[:-1] if "=" in part)
    return {key: "" if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value) for key, value in pairs}


@contextmanager
def _explained(file: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file} is not a readable Parquet file. Copy or export it again.") from error
