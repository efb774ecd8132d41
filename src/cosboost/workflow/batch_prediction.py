"""From a table file to a file of predictions, a batch at a time."""

from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from cosboost.errors import InputError
from cosboost.metrics.vectors import unit_rows
from cosboost.model.columns import ColumnKind
from cosboost.model.fitted import FittedModel
from cosboost.workflow.data.labels import LabelCounts, has_total
from cosboost.workflow.data.tables import Table, find_column, h5ad, write_batches
from cosboost.workflow.data.tables.writing import count_formulas, is_csv
from cosboost.workflow.data.vectors import VectorInfo, flattened, regrouped, target_names, target_widths
from cosboost.workflow.runs.manifest import Manifest

BATCH_CELLS = 2_000_000


def predict_file(
    model: FittedModel,
    table: Table,
    out: Path,
    id_column: str | None,
    unit: bool,
    *,
    overwrite: bool = False,
    verbatim: bool = False,
) -> list[str]:
    """Write the ids and the predictions in the table's order, and return the lines that tell what was done."""
    schema, names = model.encoder.schema, target_names(model)
    guarded, changed, labels = is_csv(out) and not verbatim, [], LabelCounts(schema)
    _refuse_the_input(out, table.path)
    if unit and len(names) == 1:
        raise InputError("A single target has no direction per row. Leave out --unit.")
    columns = table.columns
    if id_column:
        id_column = find_column(id_column, columns, setting="The id column (choose another with --id, or --id '')")
    features = schema.names or [name for name in columns if name != id_column]
    if len(features) != len(schema.kinds):
        raise InputError(
            f"The model's features have no names, so the table needs exactly its {len(schema.kinds)} columns."
        )
    kinds: dict[str, ColumnKind] = dict(zip(features, schema.kinds, strict=True))
    rows = max(1000, BATCH_CELLS // (len(columns) + sum(schema.widths.values()) + len(names)))
    vectors, widths = model.notes.get("vectors", {}), dict.fromkeys(names) if is_csv(out) else target_widths(model)

    def predicted() -> Iterator[pd.DataFrame]:
        is_label = has_total(schema.categories.values())
        for batch in table.batches(kinds, rows, id_column=id_column, vectors=vectors, total_is_label=is_label):
            values = model.predict(batch)
            labels.add(batch)
            changed.append(count_formulas(batch.index) if guarded else 0)
            yield regrouped(unit_rows(values) if unit else values, widths, batch.index)
        labels.refuse_unknown_columns(table.path)

    written = _write(out, predicted(), vectors, overwrite, verbatim)
    summary = [f"Wrote {written:,} rows to {out}.", *labels.remarks(table.path)]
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


def _write(
    out: Path, frames: Iterator[pd.DataFrame], vectors: Mapping[str, VectorInfo], overwrite: bool, verbatim: bool
) -> int:
    """The frames' index holds the ids, if it has a name."""
    first, target = next(frames), out.resolve()
    manifest = Manifest(target.parent, target.name)
    if target.exists() and not (overwrite or manifest.own_files() or _is_unlisted_copy(manifest, out, first)):
        raise InputError(
            f"{out} is not a file that predict wrote, or was changed since, and would be lost. "
            "Choose another file for -o, or add --overwrite."
        )
    with manifest.replacing([target.name] if target.exists() else []) as draft:
        if out.suffix.lower() == h5ad.SUFFIX:
            whole = pd.concat([first, *frames], ignore_index=not first.index.name)
            rows = h5ad.write_h5ad(draft / out.name, whole, vectors)
        else:
            rows = write_batches(draft / out.name, map(_with_ids, chain([first], frames)), verbatim)
        (draft / out.name).rename(draft / target.name)  # The format follows the name given, which may be a link's.
    return rows


def _with_ids(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.reset_index() if frame.index.name else frame


def _is_unlisted_copy(manifest: Manifest, out: Path, first: pd.DataFrame) -> bool:
    """Whether a file without a manifest, such as one from a git clone, begins with these very predictions."""
    if manifest.path.exists():
        return False
    try:
        found = Table(out).read(max_rows=len(first))[0]
        old = flattened(found[list(first)])
    except (KeyError, TypeError, ValueError):  # It has other columns, or more than numbers in them.
        return False
    new = flattened(first)
    is_alike = list(found) == list(_with_ids(first)) and old.shape == new.shape
    return is_alike and bool((np.abs(old - new) <= 1e-5 * np.abs(new).mean(axis=0)).all())
