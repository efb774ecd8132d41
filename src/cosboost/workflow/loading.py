"""The load stage: read the table, leave out what cannot be used and say so, and split it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from cosboost.errors import InputError, listing
from cosboost.features import kind_of
from cosboost.intervals import blocks
from cosboost.workflow.dataset import Dataset
from cosboost.workflow.project import data_hash, locate, text_hash
from cosboost.workflow.roles import Roles
from cosboost.workflow.settings import Data, Split
from cosboost.workflow.splits import Fold, find_units, make_folds, split_kind
from cosboost.workflow.tables import column_names, find_column, read_batches, read_table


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
    overlaps: list[str] = []
    if data.test_path:
        read = _read_test_file(data, roles, table)
        test, also_left_out = usable_rows(read, roles)
        if test.empty:
            raise InputError("No row of data.test_path has all its targets. To predict them, use cosboost predict.")
        overlaps = _overlaps(table, test, roles)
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
        *_near_twins(table[roles.features]),
        _describe(folds, kind, len(table)),
        *overlaps,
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


def with_categories(table: pd.DataFrame, features: list[str]) -> pd.DataFrame:
    """The reader has settled which features are text, so the model must not doubt it."""
    return table.astype({name: "category" for name in features if kind_of(table[name]) == "text"})


def usable_rows(table: pd.DataFrame, roles: Roles) -> tuple[pd.DataFrame, Counter[str]]:
    """The rows that have all that a row needs, and how many were left out for each reason."""
    for name in (*roles.targets, *filter(None, [roles.sample_weight])):
        _check_numbers(table[name], is_target=name in roles.targets)
    if roles.time and table[roles.time].dtype.kind not in "Mif":
        raise InputError(
            f"data.time names {roles.time!r}, which holds text such as {table[roles.time].dropna().iloc[0]!r} that "
            "would not sort as time. Set data.date_format to its strptime pattern."
        )
    left_out: Counter[str] = Counter()
    keep = np.ones(len(table), bool)
    reasons = {"a target is empty": table[roles.targets].isna().any(axis=1)}
    reasons |= {f"{name!r} is empty": table[name].isna() for name in roles.required[len(roles.targets) :]}
    if roles.sample_weight:
        reasons["their weight is zero"] = table[roles.sample_weight] == 0
    for reason, unusable in reasons.items():
        left_out += Counter({reason: int((keep & unusable).sum())})
        keep &= ~unusable.to_numpy()
    return (table if keep.all() else table[keep]), left_out


def usable_features(table: pd.DataFrame, roles: Roles) -> tuple[Roles, dict[str, list[str]]]:
    """The roles without features that can teach nothing, and those by reason."""
    constant, unique = [], []
    targets = {table[name].iloc[:50].to_numpy(float).tobytes(): name for name in roles.targets}
    for name in roles.features:
        column = table[name]
        if column.iloc[:50].nunique(dropna=False) == 1 and column.nunique(dropna=False) == 1:
            constant.append(name)
        elif kind_of(column) == "text" and column.iloc[:1000].is_unique and column.is_unique:
            unique.append(name)
        elif kind_of(column) == "number":
            twin = targets.get(column.iloc[:50].to_numpy(float).tobytes())
            if twin and (column == table[twin]).all():
                raise InputError(f"{name!r} is a copy of the target {twin!r}, so the score would be false. Drop it.")
    useless = {*constant, *unique}
    features = [name for name in roles.features if name not in useless] or constant
    if not features:
        raise InputError("No column is left to be a feature. Check data.targets and data.drop.")
    reasons = {
        "named in data.drop": roles.dropped,
        "the same in every row": constant if features is not constant else [],
        "a different text in every row, like an id": unique,
    }
    return replace(roles, features=features), reasons


def _check_numbers(column: pd.Series, is_target: bool) -> None:
    role = "target" if is_target else "sample weight"
    if kind_of(column) != "number":
        value = str(column.dropna().iloc[0]) if column.notna().any() else ""
        raise InputError(f"The {role} {column.name!r} holds {value!r}, which is not a number. Choose a numeric column.")
    if (bad := np.isinf(column) | ((column < 0) & (not is_target))).any():
        raise InputError(
            f"The {role} {column.name!r} has {column[bad].iloc[0]} in row {bad.idxmax() + 1}. Correct that cell."
        )


def _read_test_file(data: Data, roles: Roles, like: pd.DataFrame) -> pd.DataFrame:
    path = locate(data.test_path, "data.test_path")
    columns = column_names(path, data)
    try:
        for name in roles.used:
            find_column(name, columns, setting="The training table")
    except InputError as error:
        raise InputError(
            f"data.test_path lacks a column. {error} For a file without targets, use cosboost predict."
        ) from None
    id_column = find_column(roles.id, columns, setting="data.id") if roles.id else None
    kinds = {name: kind_of(like[name]) for name in (*roles.features, *roles.required)}
    test = pd.concat(read_batches(path, data, kinds=kinds, id_column=id_column))
    if roles.id and roles.id not in kinds:
        test[roles.id] = test.index if test.index.dtype == like[roles.id].dtype else test.index.astype(str)
    return test.reset_index(drop=True)


def _overlaps(table: pd.DataFrame, test: pd.DataFrame, roles: Roles) -> list[str]:
    """What a test file shares with the training table. Where to cut is then the user's choice, short of a copy."""

    def fingerprints(rows: pd.DataFrame) -> pd.Series:
        cells = rows[roles.features + roles.targets]
        return pd.util.hash_pandas_object(
            cells.astype({n: float for n in cells if kind_of(cells[n]) == "number"}), index=False
        )

    shared = {"are also in the training table": fingerprints(test).isin(fingerprints(table))}
    if all(shared["are also in the training table"]):
        raise InputError(
            "Every row of data.test_path is also a training row, which gives a false score. Give other rows."
        )
    if roles.group:
        shared["are of groups that were trained on"] = test[roles.group].isin(table[roles.group])
    if roles.time:
        shared["are no later than the training rows"] = test[roles.time] <= table[roles.time].max()
    return [
        f"{rows.sum():,} test rows {how}, which may flatter the score." for how, rows in shared.items() if rows.any()
    ]


def _near_twins(features: pd.DataFrame) -> Iterator[str]:
    """Labels that differ only in case may be one label mistyped, or two codes."""
    for name, column in features.items():
        if kind_of(column) == "text":
            labels = pd.Series(column.dropna().unique())
            folded = labels.str.normalize("NFKC").str.casefold().str.rstrip(".")
            if (twice := folded.duplicated()).any():
                twins = " and ".join(map(repr, labels[folded == folded[twice].iloc[0]][:2]))
                yield f"{name} has both {twins}, which count as different. If they are the same, spell them alike."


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
