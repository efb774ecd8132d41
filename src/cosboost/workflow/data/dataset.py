"""A table with its roles and folds: what the load stage hands to the others."""

import json
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cosboost._utils.communicator import LOCAL, Communicator
from cosboost._utils.files import atomic_write
from cosboost._utils.typing import Index, Vector
from cosboost.model.encoder import FeatureEncoder
from cosboost.workflow.data.frames import load_frame, save_frame
from cosboost.workflow.data.roles import ColumnRoles
from cosboost.workflow.data.splits import Fold
from cosboost.workflow.data.vectors import Widths, flat_names, flattened, widths_of

PARTS = ("train", "valid", "test")


@dataclass(frozen=True)
class DataFacts:
    """What is known of the whole table, also in a process that holds only some of its rows."""

    rows_read: int
    rows_used: int
    in_time_order: bool
    data_hash: str
    basis: dict[str, str]  # Runs that share it are scored on the same rows in the same way, whatever their features.
    reading: dict[str, Any]  # the settings and the dialect that also hold for other files from the same source
    summary: list[str]
    name: str = "table"  # of its file, without the folders; release 0.1.0 stored none


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame  # indexed by row number in its file
    roles: ColumnRoles
    blocks: Index  # for intervals: scored rows that depend on each other share one
    folds: list[Fold]  # the last trains the model that is kept; any before it cross-validate
    facts: DataFacts
    communicator: Communicator = LOCAL  # to the processes that hold the other rows
    encoder: FeatureEncoder | None = None  # which those processes have agreed on

    @property
    def fitting_rows(self) -> list[Index]:
        """For each fold, the rows that its model, scalers and baselines are fitted on."""
        *folds, final = self.folds
        last = np.setdiff1d(np.arange(len(self.table)), final.test) if folds else final.train
        return [*(fold.train for fold in folds), last]

    @property
    def has_test_rows(self) -> bool:
        """False under cross-validation without a test file, where only out-of-fold rows are scored."""
        return len(self.folds[-1].test) > 0

    @cached_property
    def target_widths(self) -> Widths:
        return widths_of(self.table[self.roles.targets])

    @cached_property
    def target_names(self) -> list[str]:
        """With one for each element of a vector."""
        return flat_names(self.target_widths, self.roles.vectors)

    def X(self, rows: Index) -> pd.DataFrame:
        return self.table[self.roles.features].take(rows)

    def y(self, rows: Index) -> pd.DataFrame:
        values = flattened(self.table[self.roles.targets].take(rows))
        return pd.DataFrame(values, columns=self.target_names, copy=False)

    def weight(self, rows: Index) -> Vector | None:
        return self.table[self.roles.sample_weight].to_numpy(float)[rows] if self.roles.sample_weight else None

    def groups(self, rows: Index) -> Vector | None:
        """The groups that the cosine is taken within. Groups that only steer the split are not these."""
        return self.roles.group_labels(self.table).to_numpy()[rows] if self.roles.metric == "groups" else None

    def save(self, folder: Path) -> None:
        with atomic_write(folder) as draft:
            draft.mkdir()
            save_frame(self.table, draft / "table.parquet")
            rows = {f"{part}{i}": getattr(fold, part) for i, fold in enumerate(self.folds) for part in PARTS}
            np.savez(draft / "rows.npz", blocks=self.blocks, **rows)
            description = {"roles": asdict(self.roles), "n_folds": len(self.folds), "facts": asdict(self.facts)}
            (draft / "dataset.json").write_text(json.dumps(description, indent=1))

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved, rows = json.loads((folder / "dataset.json").read_text()), dict(np.load(folder / "rows.npz"))
        folds = [Fold(*(rows[f"{part}{i}"] for part in PARTS)) for i in range(saved["n_folds"])]
        return cls(
            load_frame(folder / "table.parquet"),
            ColumnRoles(**saved["roles"]),
            rows["blocks"],
            folds,
            DataFacts(**saved["facts"]),
        )
