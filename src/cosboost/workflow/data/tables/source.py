"""What every file format provides: names, and cells that nobody has interpreted yet."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field

import pyarrow as pa

from cosboost.workflow.data.tables.header import Header
from cosboost.workflow.data.vectors import VectorInfo
from cosboost.workflow.read_options import Dialect


@dataclass(frozen=True)
class Source:
    names: list[str]
    scan: Callable[[Mapping[str, str | None], int | None], Iterable[pa.Table]]
    """Given columns, each with its kind if that is known, and a batch size: yields those columns or more, in order."""
    dialect: Dialect = field(default_factory=Dialect)
    header: Header | None = None  # of a text file or a sheet
    vectors: dict[str, VectorInfo] = field(default_factory=dict)
    index: str | None = None  # the column that names the rows, in a format that has one


def vector_infos(schema: pa.Schema) -> dict[str, VectorInfo]:
    """The vector columns of a table that does not name their elements."""
    return {f.name.strip(): VectorInfo(elements=None, is_layer=False) for f in schema if pa.types.is_nested(f.type)}
