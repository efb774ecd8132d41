"""A test file of the user's own."""

from collections import Counter

import pandas as pd

from cosboost.errors import InputError
from cosboost.model.columns import kind_of
from cosboost.workflow.config import DataConfig
from cosboost.workflow.data.roles import ColumnRoles
from cosboost.workflow.data.screening import usable_rows
from cosboost.workflow.data.tables import column_names, find_column, read_batches
from cosboost.workflow.project import locate


def read(data: DataConfig, roles: ColumnRoles, like: pd.DataFrame) -> tuple[pd.DataFrame, Counter[str]]:
    """Its usable rows, with the column kinds of the training table, and the count of the others by reason."""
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
    test, left_out = usable_rows(test.reset_index(drop=True), roles)
    if test.empty:
        raise InputError("No row of data.test_path has all its targets. To predict them, use cosboost predict.")
    return test, left_out


def appended(table: pd.DataFrame, test: pd.DataFrame, roles: ColumnRoles) -> pd.DataFrame:
    if roles.id and roles.id not in roles.required and table[roles.id].dtype != test[roles.id].dtype:
        table = table.astype({roles.id: str})
    return pd.concat([table, test])


def overlaps(table: pd.DataFrame, test: pd.DataFrame, roles: ColumnRoles) -> list[str]:
    """What a test file shares with the training table. Only a complete copy is refused."""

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
