"""The load stage: read the table, leave out what cannot be used and say so, and split it."""

from typing import Any

import numpy as np
import pandas as pd

from cosboost.columns import kind_of
from cosboost.errors import InputError, listing
from cosboost.intervals import blocks
from cosboost.workflow.dataset import Dataset
from cosboost.workflow.own_test_rows import overlaps, read_test_file
from cosboost.workflow.project import data_hash, locate, text_hash
from cosboost.workflow.roles import Roles
from cosboost.workflow.screening import near_twins, usable_features, usable_rows, with_categories
from cosboost.workflow.settings import Data, Split
from cosboost.workflow.splits import Fold, find_units, make_folds, split_kind
from cosboost.workflow.tables import column_names, read_table


def load(data: Data, split: Split) -> Dataset:
    path = locate(data.path)
    roles = Roles.of(data, column_names(path, data))
    kind = split_kind(split, roles)
    ids = [roles.id] if roles.id and roles.id not in (roles.time, roles.sample_weight) else []
    read = read_table(path, data, text=[*ids, *(name for name in roles.dropped if name not in roles.used)])
    table, left_out = usable_rows(read[roles.used], roles)
    if table.empty:
        raise InputError(f"No row can be used, because {left_out.most_common(1)[0][0]}. Check the column roles.")
    roles, unused = usable_features(table, roles)
    table, rows_read, n_main = table[roles.used], len(read), len(table)
    units = find_units(table, roles, kind)
    times = table[roles.time].to_numpy() if roles.time else None
    shared: list[str] = []
    if data.test_path:
        read = read_test_file(data, roles, table)
        test, also_left_out = usable_rows(read, roles)
        if test.empty:
            raise InputError("No row of data.test_path has all its targets. To predict them, use cosboost predict.")
        shared = overlaps(table, test, roles)
        rows_read, left_out = rows_read + len(read), left_out + also_left_out
        units = np.append(units, units.max() + 1 + find_units(test, roles, kind))
        if roles.id and roles.id not in roles.required and table[roles.id].dtype != test[roles.id].dtype:
            table = table.astype({roles.id: str})
        table = pd.concat([table, test])
    folds = make_folds(split, kind, units[:n_main], times, own_test=np.arange(n_main, len(table)))
    summary = [
        f"Read {rows_read:,} rows from {data.path}" + (f" and {data.test_path}." if data.test_path else "."),
        *(f"Left out {count:,} rows: {reason}." for reason, count in left_out.items()),
        f"Targets: {listing(roles.targets)}.",
        f"Features: {_by_kind(table[roles.features])}.",
        *(f"Left out {listing(names)}: {reason}." for reason, names in unused.items() if names),
        *near_twins(table[roles.features]),
        _describe(folds, kind, len(table)),
        *shared,
    ]
    in_time_order = kind == "time" or bool(roles.time and not roles.group)
    facts: dict[str, Any] = {
        "rows_read": rows_read,
        "rows_used": len(table),
        "in_time_order": in_time_order,
        **provenance(data_hash(data.path, data.test_path), data, split),
        "summary": summary,
    }
    table = with_categories(table, roles.features)
    block = np.zeros(len(table), np.intp)
    for scored in (np.concatenate([fold.test[fold.test < n_main] for fold in folds]), np.arange(n_main, len(table))):
        block[scored] = blocks(units[scored], in_time_order)
    return Dataset(table, roles, block, folds, facts)


def provenance(digest: str, data: Data, split: Split) -> dict[str, Any]:
    """The facts that follow from the file and the settings.

    Runs with one `basis` are scored on the same rows in the same way, though their features may differ.
    `reading` is what also holds for other files from the same source.
    """
    scored = data.model_dump_json(exclude={"path", "test_path", "id", "drop", "categorical"})
    return {
        "data_hash": digest,
        "basis": {"data": text_hash(digest, scored), "split": text_hash(split.model_dump_json())},
        "reading": data.model_dump(mode="json", include={"missing", "date_format"}),
    }


def _by_kind(features: pd.DataFrame) -> str:
    kinds = {name: kind_of(column) for name, column in features.items()}
    named = {kind: [name for name in kinds if kinds[name] == kind] for kind in ("number", "text", "time")}
    return "; ".join(f"{len(names)} {kind} ({listing(names, 4)})" for kind, names in named.items() if names)


def _describe(folds: list[Fold], kind: str, n_rows: int) -> str:
    how = "at random" if kind == "random" else f"by {kind}"
    if len(folds) > 1:
        scored = sum(len(fold.test) for fold in folds[:-1])
        return f"Split {how} into {len(folds) - 1} folds, which score {scored:,} rows; the final model learns from all."
    train, valid, test = (len(rows) for rows in vars(folds[0]).values())
    gaps = f", and {n_rows - train - valid - test:,} in the gaps" if n_rows > train + valid + test else ""
    return f"Split {how}: {train:,} training, {valid:,} validation and {test:,} test rows{gaps}."
