"""DataFrames with vector columns, saved as Parquet files that plain pandas can read too."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

_ATTRS = b"PANDAS_ATTRS"  # where pandas keeps a frame's `attrs`


def save_frame(frame: pd.DataFrame, path: Path, index: bool | None = None) -> None:
    """pandas would record a vector column's dtype under a name that it cannot parse again."""
    table = pa.Table.from_pandas(frame, preserve_index=index)
    nested, described = {f.name for f in table.schema if pa.types.is_nested(f.type)}, table.schema.pandas_metadata
    for column in described["columns"]:
        if column["field_name"] in nested:
            column["numpy_type"] = "object"
    metadata = {"pandas": json.dumps(described), _ATTRS: json.dumps(frame.attrs)}
    pq.write_table(table.replace_schema_metadata(metadata), path)


def load_frame(path: Path) -> pd.DataFrame:
    table = pq.read_table(path, partitioning=None)
    frame = table.to_pandas(types_mapper=_vector_dtype)
    frame.attrs = json.loads(table.schema.metadata.get(_ATTRS, "{}"))
    return frame


def _vector_dtype(stored: pa.DataType) -> pd.ArrowDtype | None:
    return pd.ArrowDtype(stored) if pa.types.is_nested(stored) else None
