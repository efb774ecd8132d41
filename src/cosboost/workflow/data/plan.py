"""What to load and how. One process and a Dask cluster both carry out this plan, so they accept and refuse alike."""

from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import pandas as pd

from cosboost.errors import listing
from cosboost.model.columns import kind_of
from cosboost.workflow.config import DataConfig, SplitConfig
from cosboost.workflow.data import screening
from cosboost.workflow.data.dataset import DataFacts
from cosboost.workflow.data.leaks import refuse_target_copies
from cosboost.workflow.data.roles import ColumnRoles
from cosboost.workflow.data.splits import SplitKind, split_kind
from cosboost.workflow.data.tables import column_names, read_table
from cosboost.workflow.project import locate, text_hash


@dataclass(frozen=True)
class LoadPlan:
    data: DataConfig
    split: SplitConfig
    path: Path
    roles: ColumnRoles
    split_kind: SplitKind
    unused: dict[str, list[str]] = field(default_factory=dict)  # the columns that are no features, by reason

    @classmethod
    def of(cls, data: DataConfig, split: SplitConfig) -> Self:
        """All that follows from the settings and the column names."""
        path = locate(data.path).absolute()
        roles = ColumnRoles.of(data, column_names(path, data))
        return cls(data, split, path, roles, split_kind(split, roles), {"named in data.drop": roles.dropped})

    def read(self, max_rows: int | None = None) -> pd.DataFrame:
        """The columns that have a role, each as the kind that its cells show."""
        roles = self.roles
        ids = [roles.id] if roles.id and roles.id not in (roles.time, roles.sample_weight) else []
        uninterpreted = [*ids, *(name for name in roles.dropped if name not in roles.used)]
        return read_table(self.path, self.data, text=uninterpreted, max_rows=max_rows)[roles.used]

    def screened(self, table: pd.DataFrame, is_sample: bool = False) -> Self:
        """The plan without the features that these rows show to be useless. One that leaks a target is refused."""
        features, unused = screening.usable_features(table, self.roles.features, is_sample)
        roles = replace(self.roles, features=features)
        refuse_target_copies(table, roles)
        return replace(self, roles=roles, unused=self.unused | unused)

    @property
    def in_time_order(self) -> bool:
        return self.split_kind == "time" or bool(self.roles.time and not self.roles.group)

    def facts(
        self, data_hash: str, rows_read: int, left_out: Counter[str], table: pd.DataFrame, remarks: list[str]
    ) -> DataFacts:
        """`table` is the usable rows or a sample of them, and `remarks` end the summary."""
        data, features = self.data, table[self.roles.features]
        scoring = data.model_dump_json(exclude={"path", "test_path", "id", "drop", "categorical"})
        return DataFacts(
            rows_read=rows_read,
            rows_used=rows_read - left_out.total(),
            in_time_order=self.in_time_order,
            data_hash=data_hash,
            basis={"data": text_hash(data_hash, scoring), "split": text_hash(self.split.model_dump_json())},
            reading=data.model_dump(mode="json", include={"missing", "date_format"}),
            summary=[
                f"Read {rows_read:,} rows from {data.path}" + (f" and {data.test_path}." if data.test_path else "."),
                *(f"Left out {count:,} rows: {reason}." for reason, count in left_out.items()),
                f"Targets: {listing(self.roles.targets)}.",
                f"Features: {_by_kind(features)}.",
                *(f"Left out {listing(names)}: {reason}." for reason, names in self.unused.items() if names),
                *screening.near_duplicate_labels(features),
                *remarks,
            ],
        )


def _by_kind(features: pd.DataFrame) -> str:
    kinds = {name: kind_of(column) for name, column in features.items()}
    named = {kind: [name for name in kinds if kinds[name] == kind] for kind in ("number", "text", "time")}
    return "; ".join(f"{len(names)} {kind} ({listing(names, 4)})" for kind, names in named.items() if names)
