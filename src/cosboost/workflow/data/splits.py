"""Which rows train, which stop the training, and which are scored.

Cuts fall between units: rows that must stay together because they share a group or a timestamp, or are copies.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from cosboost._utils.duplicates import copy_groups
from cosboost._utils.typing import Index, Vector
from cosboost.errors import InputError
from cosboost.workflow.config import SplitConfig
from cosboost.workflow.data.roles import ColumnRoles
from cosboost.workflow.data.screening import as_numeric_rows

SplitKind = Literal["random", "group", "time"]
MIN_TRAINING_ROWS = 10
_HOW = {"random": "at random", "group": "by group", "time": "by time"}


@dataclass(frozen=True)
class Fold:
    train: Index
    valid: Index
    test: Index


def split_kind(split: SplitConfig, roles: ColumnRoles) -> SplitKind:
    if split.gap and not roles.time:
        raise InputError("split.gap needs to know the time column. Set data.time, or split.gap=null.")
    if split.kind == "auto":
        return "time" if roles.time else "group" if roles.group else "random"
    if split.kind != "random" and not getattr(roles, split.kind):
        raise InputError(f"split={split.kind} needs to know the {split.kind} column. Set data.{split.kind}.")
    return split.kind


def find_units(table: pd.DataFrame, roles: ColumnRoles, kind: SplitKind) -> Index:
    """Each row's unit. In a split by time they are numbered in time order, and groups that overlap are one unit."""
    if kind == "time" and roles.group:
        spans = table[roles.time].groupby(roles.group_labels(table).to_numpy())
        first, last = (spans.transform(end).to_numpy() for end in ("min", "max"))
        order = np.argsort(first, kind="stable")
        begins = first[order][1:] > np.maximum.accumulate(last[order])[:-1]
        units = np.empty(len(table), np.intp)
        units[order] = np.append(0, begins.cumsum())
        return units
    if roles.group:
        return pd.factorize(roles.group_labels(table))[0]
    if roles.time:
        return pd.factorize(table[roles.time], sort=True)[0]
    return copy_groups(as_numeric_rows(table, roles.features), as_numeric_rows(table, roles.targets, are_targets=True))


def make_folds(split: SplitConfig, kind: SplitKind, units: Index, times: Vector | None, own_test: Index) -> list[Fold]:
    """The last fold trains the model that is kept. Cross-validation's folds come before it.

    `units` covers the main table. `own_test` are the rows of the user's test file, if there is one.
    """
    rows = np.arange(len(units))
    rng = np.random.default_rng(split.seed)
    rank = units if kind == "time" else rng.permutation(units.max() + 1)[units]
    gap = parse_gap(split.gap, times) if kind == "time" and times is not None else None

    def position(rows: Index) -> Vector:
        """How far through these rows the middle of each one's unit lies, from 0 to 1."""
        sizes = np.bincount(rank[rows])
        return ((sizes.cumsum() - sizes / 2) / len(rows))[rank[rows]]

    def before(early: Index, late: Index) -> Index:
        """`early` without the units that reach into the gap before `late`."""
        if gap is None or times is None or not len(late):
            return early
        return early[~np.isin(units[early], units[early[times[early] + gap >= times[late].min()]])]

    def fold(rows: Index, test: Index) -> Fold:
        late = position(rows) >= 1 - split.valid
        return Fold(before(rows[~late], rows[late]), rows[late], test)

    if split.folds is None and len(own_test):
        folds = [fold(rows, own_test)]
    elif split.folds is None:
        late = position(rows) >= 1 - split.test
        folds = [fold(before(rows[~late], rows[late]), rows[late])]
    elif kind == "time":
        part = (position(rows) * (split.folds + 1)).astype(int)
        folds = [fold(before(rows[part < k], rows[part == k]), rows[part == k]) for k in range(1, split.folds + 1)]
    else:
        part = (position(rows) * split.folds).astype(int)
        folds = [fold(rows[part != k], rows[part == k]) for k in range(split.folds)]
    _check(folds, kind, units)
    return folds if split.folds is None else [*folds, fold(rows, own_test)]


def describe_folds(folds: list[Fold], kind: SplitKind, n_rows: int) -> str:
    if len(folds) == 1:
        train, valid, test = (len(rows) for rows in vars(folds[0]).values())
        return describe_holdout(kind, train, valid, test, n_rows - train - valid - test)
    scored = sum(len(fold.test) for fold in folds[:-1])
    return (
        f"Split {_HOW[kind]} into {len(folds) - 1} folds, which score {scored:,} rows; the final model learns from all."
    )


def describe_holdout(kind: SplitKind, train: int, valid: int, test: int, in_gaps: int) -> str:
    gaps = f", and {in_gaps:,} in the gaps" if in_gaps else ""
    return f"Split {_HOW[kind]}: {train:,} training, {valid:,} validation and {test:,} test rows{gaps}."


def parse_gap(gap: float | str | None, times: Vector) -> np.timedelta64 | float | None:
    if not gap:
        return None
    if times.dtype.kind != "M" and not isinstance(gap, str):
        return gap
    try:
        if times.dtype.kind == "M" and isinstance(gap, str) and not gap.isdigit() and pd.Timedelta(gap).value >= 0:
            return pd.Timedelta(gap).to_timedelta64()
    except ValueError:
        pass
    raise InputError(
        f"split.gap is {gap!r}. Give a duration such as 6h or 3D for dates, and a number for a numeric time."
    )


def _check(folds: list[Fold], kind: SplitKind, units: Index) -> None:
    if all(len(fold.train) >= MIN_TRAINING_ROWS and len(fold.valid) and len(fold.test) for fold in folds):
        return
    fix = "Add rows, or use fewer folds or a shorter split.gap."
    if (n_units := units.max() + 1) < len(units):
        fix = f"Only {n_units} sets of them can be split without parting a group, a timestamp or the copies of a row."
        fix += " Use split=group, or leave out data.group or split.gap." if kind == "time" else " Add other rows."
    raise InputError(f"{len(units):,} usable rows are too few to split into training, validation and test rows. {fix}")
