"""What to load and how. One process and a Dask cluster both carry out this plan, so they accept and refuse alike."""

from collections import Counter
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Self

import pandas as pd

from cosboost.errors import InputError, listing
from cosboost.model.columns import kind_of
from cosboost.workflow.config import DataConfig, SplitConfig
from cosboost.workflow.data import screening
from cosboost.workflow.data.dataset import DataFacts
from cosboost.workflow.data.leaks import refuse_target_copies
from cosboost.workflow.data.roles import ColumnRoles
from cosboost.workflow.data.splits import SplitKind, split_kind
from cosboost.workflow.data.tables import Table
from cosboost.workflow.data.vector_leaks import computed_from_targets
from cosboost.workflow.data.vectors import widths_of
from cosboost.workflow.project import locate, text_hash
from cosboost.workflow.read_options import Dialect


@dataclass(frozen=True)
class LoadPlan:
    data: DataConfig
    split: SplitConfig
    path: Path
    roles: ColumnRoles
    split_kind: SplitKind
    unused: dict[str, list[str]] = field(default_factory=dict)  # the columns that are no features, by reason
    dialect: Dialect = field(default_factory=Dialect)  # known once the table is read

    @classmethod
    def of(cls, data: DataConfig, split: SplitConfig) -> Self:
        """All that follows from the settings and the column names."""
        path = locate(data.path).absolute()
        roles = ColumnRoles.of(data, Table(path, data).source)
        computed = computed_from_targets(roles)
        if computed and computed == roles.features:
            raise InputError(
                f"No column is left to be a feature: by their names, {listing(computed)} were computed from the "
                "targets. If one was not, give it another name."
            )
        unused = {"named in data.drop": roles.dropped, "by their names, computed from the targets": computed}
        roles = replace(roles, features=[name for name in roles.features if name not in computed])
        return cls(data, split, path, roles, split_kind(split, roles), unused)

    def read(self, max_rows: int | None = None) -> tuple[Self, pd.DataFrame]:
        """The plan with the table's dialect, and the columns that have a role, each as the kind that its cells show."""
        roles = self.roles
        ids = [roles.id] if roles.id and roles.id not in (roles.time, roles.sample_weight) else []
        skipped = set().union(*self.unused.values()) - set(roles.used)
        table, dialect = Table(self.path, self.data).read(ids=ids, skip=skipped, max_rows=max_rows)
        return replace(self, dialect=dialect), table[roles.used]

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
        """`table` is the main file's usable rows or a sample of them, and `remarks` end the summary."""
        data, features = self.data, table[self.roles.features]
        unset = [] if data.quote else ["quote"]  # so that runs of release 0.1.0 stay comparable
        scoring = data.model_dump_json(exclude={"path", "test_path", "id", "drop", "categorical", *unset})
        return DataFacts(
            name=self.path.name,
            rows_read=rows_read,
            rows_used=rows_read - left_out.total(),
            in_time_order=self.in_time_order,
            data_hash=data_hash,
            basis={"data": text_hash(data_hash, scoring), "split": text_hash(self.split.model_dump_json())},
            reading=data.model_dump(mode="json", include={"missing", "date_format"})
            | {"dialect": asdict(self.dialect)},
            summary=[
                f"Read {rows_read:,} rows from {data.path}" + (f" and {data.test_path}." if data.test_path else "."),
                *(f"Left out {count:,} rows: {reason}." for reason, count in left_out.items()),
                f"Targets: {listing(_with_widths(table[self.roles.targets]))}.",
                f"Features: {_by_kind(features)}.",
                *(f"Left out {listing(names)}: {reason}." for reason, names in self.unused.items() if names),
                *screening.near_duplicate_labels(features),
                *remarks,
            ],
        )


def _by_kind(features: pd.DataFrame) -> str:
    kinds = {name: kind_of(column) for name, column in features.items()}
    named = {kind: [name for name in kinds if kinds[name] == kind] for kind in ("number", "text", "time", "vector")}
    named["vector"] = _with_widths(features[named["vector"]])
    return "; ".join(f"{len(names)} {kind} ({listing(names, 4)})" for kind, names in named.items() if names)


def _with_widths(table: pd.DataFrame) -> list[str]:
    return [f"{name} of {width:,} values" if width else name for name, width in widths_of(table).items()]
