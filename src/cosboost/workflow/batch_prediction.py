"""From a table file to a file of predictions, a batch at a time."""

from collections.abc import Iterator
from pathlib import Path

import pandas as pd

from cosboost.errors import InputError
from cosboost.metrics.vectors import unit_rows
from cosboost.model.columns import ColumnKind
from cosboost.model.fitted import FittedModel
from cosboost.workflow.config import ReadOptions
from cosboost.workflow.data.tables import column_names, find_column, read_batches, write_batches

BATCH_CELLS = 2_000_000


def predict_file(
    model: FittedModel, table: Path, out: Path, options: ReadOptions, id_column: str | None, unit: bool
) -> int:
    """Write the ids and the predictions in the table's order, and return the number of rows."""
    encoder, names = model.encoder, target_names(model)
    if out.exists() and table.exists() and out.samefile(table):
        raise InputError(f"{out} is the table itself, which would be lost. Choose another file for -o.")
    if unit and len(names) == 1:
        raise InputError("A single target has no direction per row. Leave out --unit.")
    columns = column_names(table, options)
    if id_column:
        id_column = find_column(id_column, columns, setting="The id column (choose another with --id, or --id '')")
    features = encoder.names or [name for name in columns if name != id_column]
    if len(features) != len(encoder.kinds):
        raise InputError(
            f"The model's features have no names, so the table needs exactly its {len(encoder.kinds)} columns."
        )
    kinds: dict[str, ColumnKind] = dict(zip(features, encoder.kinds, strict=True))
    rows = max(1000, BATCH_CELLS // (len(features) + len(names)))

    def predicted() -> Iterator[pd.DataFrame]:
        for batch in read_batches(table, options, kinds=kinds, rows=rows, id_column=id_column):
            values = model.predict(batch[features])
            frame = pd.DataFrame(unit_rows(values) if unit else values, batch.index, names)
            yield frame.reset_index() if id_column else frame

    return write_batches(out, predicted())


def target_names(model: FittedModel) -> list[str]:
    return model.scaling.names or [f"y{i}" for i in range(model.scaling.n_outputs)]
