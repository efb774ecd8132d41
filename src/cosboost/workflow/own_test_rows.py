"""A test file of the user's own."""

import pandas as pd

from cosboost.columns import kind_of
from cosboost.errors import InputError
from cosboost.workflow.project import locate
from cosboost.workflow.roles import Roles
from cosboost.workflow.settings import Data
from cosboost.workflow.tables import column_names, find_column, read_batches


def read_test_file(data: Data, roles: Roles, like: pd.DataFrame) -> pd.DataFrame:
    """Its columns, read as the kinds that they have in the training table."""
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


def overlaps(table: pd.DataFrame, test: pd.DataFrame, roles: Roles) -> list[str]:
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
