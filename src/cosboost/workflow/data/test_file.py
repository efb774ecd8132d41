"""A test file of the user's own."""

from collections import Counter

import numpy as np
import pandas as pd

from cosboost._utils.duplicates import copy_groups
from cosboost.errors import InputError
from cosboost.model.columns import has_time_zone, kind_of
from cosboost.model.schema import ColumnSchema
from cosboost.workflow.data.labels import LabelCounts, has_total
from cosboost.workflow.data.plan import LoadPlan
from cosboost.workflow.data.roles import ColumnRoles
from cosboost.workflow.data.screening import as_numeric_rows, usable_rows, with_categories
from cosboost.workflow.data.tables import Table, find_column
from cosboost.workflow.data.vectors import concatenated
from cosboost.workflow.project import locate


def read(plan: LoadPlan, like: pd.DataFrame) -> tuple[pd.DataFrame, Counter[str]]:
    """Its usable rows, with the column kinds of the training table, and the count of the others by reason."""
    file = Table(locate(plan.data.test_path, "data.test_path"), plan.data, plan.dialect)
    roles, columns = plan.roles, file.columns
    try:
        for name in roles.used:
            find_column(name, columns, setting="The training table")
    except InputError as error:
        raise InputError(
            f"data.test_path lacks a column. {error} For a file without targets, use cosboost predict."
        ) from None
    id_column = find_column(roles.id, columns, setting="data.id") if roles.id else None
    kinds = {name: kind_of(like[name]) for name in (*roles.features, *roles.required)}
    is_label = has_total(like[name].dropna().unique() for name in kinds if kinds[name] == "text")
    test = pd.concat(file.batches(kinds, id_column=id_column, vectors=roles.vectors, total_is_label=is_label))
    if roles.id and kinds.get(roles.id, "text") == "text":
        test[roles.id] = test.index if test.index.dtype == like[roles.id].dtype else _as_text(test.index)
    test, left_out = usable_rows(test.reset_index(drop=True), roles)
    if test.empty:
        raise InputError("No row of data.test_path has a target. To predict them, use cosboost predict.")
    for name in (name for name in roles.features if kinds[name] == "time"):
        if {has_time_zone(test[name]), has_time_zone(like[name])} == {True, False}:
            raise InputError(f"{name!r} has a time zone in only one of data.path and data.test_path. Write both alike.")
        test[name] = test[name].astype(like[name].dtype) if test[name].notna().any() else like[name].iloc[:0]
    return test, left_out


def appended(table: pd.DataFrame, test: pd.DataFrame, roles: ColumnRoles) -> pd.DataFrame:
    if roles.id and roles.id not in roles.required and table[roles.id].dtype != test[roles.id].dtype:
        table = table.assign(**{roles.id: _as_text(table[roles.id])})
    return concatenated(table, test)


def _as_text(ids: pd.Series | pd.Index) -> pd.Series | pd.Index:
    return ids.astype(str).where(ids.notna())  # pandas 2 would spell a gap out.


def without_copies(table: pd.DataFrame, test: pd.DataFrame, roles: ColumnRoles) -> tuple[pd.DataFrame, Counter[str]]:
    """The training table without the rows that the test file repeats, and their count."""
    both = concatenated(table, test)
    groups = copy_groups(as_numeric_rows(both, roles.features), as_numeric_rows(both, roles.targets, are_targets=True))
    is_copy = np.isin(groups[: len(table)], groups[len(table) :])
    if np.isin(groups[len(table) :], groups[: len(table)]).all():
        raise InputError(
            "Every row of data.test_path is also a training row, which gives a false score. Give other rows."
        )
    return table[~is_copy], +Counter({"they are also in data.test_path": int(is_copy.sum())})


def unseen_labels(table: pd.DataFrame, test: pd.DataFrame, roles: ColumnRoles) -> list[str]:
    """Remarks on the test file's labels that training lacks. A column with only such labels is refused."""
    if not (texts := [name for name in roles.features if kind_of(table[name]) == "text"]):
        return []
    counts = LabelCounts(ColumnSchema.fit(with_categories(table[texts], texts), (), None))
    counts.add(test[texts])
    counts.refuse_unknown_columns("data.test_path")
    return counts.remarks("data.test_path")


def overlaps(table: pd.DataFrame, test: pd.DataFrame, roles: ColumnRoles) -> list[str]:
    """The groups and times that a test file shares with the training table. That cut is the user's own choice."""
    shared = {}
    if roles.group:
        shared["are of groups that were trained on"] = roles.group_labels(test).isin(roles.group_labels(table))
    if roles.time:
        shared["are no later than the training rows"] = test[roles.time] <= table[roles.time].max()
    return [
        f"{rows.sum():,} test rows {how}, which may flatter the score." for how, rows in shared.items() if rows.any()
    ]
