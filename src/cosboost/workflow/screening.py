"""Which rows and features of a table can be used, and why the others cannot."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from cosboost.columns import kind_of
from cosboost.errors import InputError
from cosboost.workflow.roles import Roles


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


def with_categories(table: pd.DataFrame, features: list[str]) -> pd.DataFrame:
    """The reader has settled which features are text, so the model must not doubt it."""
    return table.astype({name: "category" for name in features if kind_of(table[name]) == "text"})


def near_twins(features: pd.DataFrame) -> Iterator[str]:
    """Labels that differ only in case may be one label mistyped, or two codes."""
    for name, column in features.items():
        if kind_of(column) == "text":
            labels = pd.Series(column.dropna().unique())
            folded = labels.str.normalize("NFKC").str.casefold().str.rstrip(".")
            if (twice := folded.duplicated()).any():
                twins = " and ".join(map(repr, labels[folded == folded[twice].iloc[0]][:2]))
                yield f"{name} has both {twins}, which count as different. If they are the same, spell them alike."


def _check_numbers(column: pd.Series, is_target: bool) -> None:
    role = "target" if is_target else "sample weight"
    if kind_of(column) != "number":
        value = str(column.dropna().iloc[0]) if column.notna().any() else ""
        raise InputError(f"The {role} {column.name!r} holds {value!r}, which is not a number. Choose a numeric column.")
    if (bad := np.isinf(column) | ((column < 0) & (not is_target))).any():
        raise InputError(
            f"The {role} {column.name!r} has {column[bad].iloc[0]} in row {bad.idxmax() + 1}. Correct that cell."
        )
