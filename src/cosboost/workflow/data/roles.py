"""What each column of a table is for."""

from dataclasses import dataclass, field
from typing import Self

import pandas as pd

from cosboost.errors import InputError, listing
from cosboost.metrics.vectors import Metric
from cosboost.workflow.config import DataConfig
from cosboost.workflow.data.tables import find_column, find_columns
from cosboost.workflow.data.tables.source import Source
from cosboost.workflow.data.vectors import VectorInfo

RESERVED = ("_row", "_fold", "_block", "_group", "_weight", "_time")  # in predictions.parquet


@dataclass(frozen=True)
class ColumnRoles:
    """Columns under the names that the file gives them."""

    targets: list[str]
    features: list[str]
    dropped: list[str]
    id: str | None
    time: str | None
    group: str | None
    sample_weight: str | None
    metric: Metric
    center: bool
    vectors: dict[str, VectorInfo] = field(default_factory=dict)  # among the targets and features

    @classmethod
    def of(cls, data: DataConfig, source: Source) -> Self:
        columns = source.names
        if not data.targets:
            raise InputError(
                f"data.targets is empty. Name them, as in 'data.targets=[a,b]'. Columns: {listing(columns)}."
            )
        targets = find_columns(data.targets, columns, setting="data.targets")
        dropped = find_columns(data.drop, columns, setting="data.drop")
        single = {
            role: None if (name := getattr(data, role)) is None else find_column(name, columns, setting=f"data.{role}")
            for role in ("id", "time", "group", "sample_weight")
        }
        single["id"] = single["id"] or source.index
        for role in (role for role, name in single.items() if name in source.vectors):
            raise InputError(f"data.{role} names {single[role]!r}, which holds vectors. Choose an ordinary column.")
        for role, name in [*single.items(), *(("drop", name) for name in dropped)]:
            if name in targets:
                raise InputError(f"{name!r} is in both data.targets and data.{role}. A target can have no other role.")
        if clash := [name for name in (*targets, single["id"]) if name in RESERVED]:
            raise InputError(f"cosboost uses the column name {clash[0]!r} itself. Rename that column.")
        taken = {*targets, *dropped, *single.values(), source.index}
        features = [name for name in columns if name not in taken]
        vectors = {name: info for name, info in source.vectors.items() if name not in dropped}
        metric = _metric(data, several=len(targets) > 1 or targets[0] in vectors)
        return cls(targets, features, dropped, **single, metric=metric, center=data.center, vectors=vectors)

    @property
    def required(self) -> list[str]:
        """The columns in which a row needs a value. Of several targets it needs one."""
        return list(dict.fromkeys(name for name in (*self.targets, self.time, self.group, self.sample_weight) if name))

    @property
    def used(self) -> list[str]:
        return list(dict.fromkeys(name for name in (self.id, *self.features, *self.required) if name))

    def group_labels(self, table: pd.DataFrame) -> pd.Series:
        """A column that is also the id was read with its padding, which must not split a group."""
        labels = table[self.group]
        is_padded = self.group == self.id and pd.api.types.infer_dtype(labels) == "string"
        return labels.str.strip().str.normalize("NFC") if is_padded else labels


def _metric(data: DataConfig, several: bool) -> Metric:
    if not several and data.group and not data.metric:
        raise InputError(
            "One target with a data.group can be scored in two ways. Set data.metric=groups for a cosine within "
            "each group, or data.metric=column for one down the whole column."
        )
    metric = data.metric or ("rows" if several else "column")
    if (metric == "rows") != several:
        raise InputError(
            f"data.metric={metric} does not suit {'several targets' if several else 'one target'}: "
            "rows needs several, the others one."
        )
    if metric == "groups" and not data.group:
        raise InputError("data.metric=groups needs a column of groups. Set data.group.")
    return metric
