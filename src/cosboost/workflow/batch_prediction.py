"""From a table file to a file of predictions, a batch at a time."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from cosboost.errors import InputError
from cosboost.metrics.vectors import unit_rows
from cosboost.model.columns import ColumnKind
from cosboost.model.fitted import FittedModel
from cosboost.workflow.config import ReadOptions
from cosboost.workflow.data.labels import LabelCounts
from cosboost.workflow.data.tables import column_names, find_column, read_batches, read_table, write_batches
from cosboost.workflow.data.tables.writing import count_formulas, is_csv
from cosboost.workflow.runs.manifest import Manifest

BATCH_CELLS = 2_000_000


def predict_file(
    model: FittedModel,
    table: Path,
    out: Path,
    options: ReadOptions,
    id_column: str | None,
    unit: bool,
    *,
    overwrite: bool = False,
    verbatim: bool = False,
) -> list[str]:
    """Write the ids and the predictions in the table's order, and return the lines that tell what was done."""
    schema, names = model.encoder.schema, target_names(model)
    guarded, changed, labels = is_csv(out) and not verbatim, [], LabelCounts(schema)
    _refuse_the_input(out, table)
    if unit and len(names) == 1:
        raise InputError("A single target has no direction per row. Leave out --unit.")
    columns = column_names(table, options)
    if id_column:
        id_column = find_column(id_column, columns, setting="The id column (choose another with --id, or --id '')")
    features = schema.names or [name for name in columns if name != id_column]
    if len(features) != len(schema.kinds):
        raise InputError(
            f"The model's features have no names, so the table needs exactly its {len(schema.kinds)} columns."
        )
    kinds: dict[str, ColumnKind] = dict(zip(features, schema.kinds, strict=True))
    rows = max(1000, BATCH_CELLS // (len(features) + len(names)))

    def predicted() -> Iterator[pd.DataFrame]:
        for batch in read_batches(table, options, kinds=kinds, rows=rows, id_column=id_column):
            values = model.predict(batch[features])
            frame = pd.DataFrame(unit_rows(values) if unit else values, batch.index, names)
            labels.add(batch[features])
            changed.append(count_formulas(batch.index) if guarded else 0)
            yield frame.reset_index() if id_column else frame
        labels.refuse_unknown_columns(table)

    written = _write(out, predicted(), overwrite, verbatim)
    summary = [f"Wrote {written:,} rows to {out}.", *labels.remarks(table)]
    if any(changed):
        summary.append(
            f"{sum(changed):,} of the ids got a leading apostrophe, or a spreadsheet would run them as formulas. "
            "--verbatim leaves them as written."
        )
    return summary


def _refuse_the_input(out: Path, table: Path) -> None:
    if out.exists() and table.exists() and out.samefile(table):
        raise InputError(f"{out} is the table itself, which would be lost. Choose another file for -o.")
    if any(place.is_relative_to(table.resolve()) for place in (out.resolve(), out.parent.resolve())):
        raise InputError(f"{out} would be read as a part of the table {table}. Choose a file outside it for -o.")


def _write(out: Path, frames: Iterator[pd.DataFrame], overwrite: bool, verbatim: bool) -> int:
    first, target = next(frames), out.resolve()
    manifest = Manifest(target.parent, target.name)
    if target.exists() and not (overwrite or manifest.own_files() or _is_unlisted_copy(manifest, out, first)):
        raise InputError(
            f"{out} is not a file that predict wrote, or was changed since, and would be lost. "
            "Choose another file for -o, or add --overwrite."
        )
    with manifest.replacing([target.name] if target.exists() else []) as draft:
        rows = write_batches(draft / out.name, chain([first], frames), verbatim)
        (draft / out.name).rename(draft / target.name)  # The format follows the name given, which may be a link's.
    return rows


def _is_unlisted_copy(manifest: Manifest, out: Path, first: pd.DataFrame) -> bool:
    """Whether a file without a manifest, such as one from a git clone, begins with these very predictions."""
    if manifest.path.exists():
        return False
    try:
        found = read_table(out, max_rows=len(first))
    except InputError:
        return False
    if list(found) != list(first) or len(found) != len(first):
        return False
    new = first.select_dtypes(float)
    old = found[new.columns].apply(pd.to_numeric, errors="coerce")
    return bool((np.abs(old.to_numpy(float) - new.to_numpy()) <= 1e-5 * new.abs().mean().to_numpy()).all())


def target_names(model: FittedModel) -> list[str]:
    return model.scaling.names or [f"y{i}" for i in range(model.scaling.n_outputs)]
