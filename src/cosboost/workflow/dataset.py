"""A table with its roles and folds: what the load stage hands to the others."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from cosboost.arrays import Index, Vector
from cosboost.folders import written_aside
from cosboost.peers import NO_PEERS, Peers
from cosboost.workflow.roles import Roles
from cosboost.workflow.splits import Fold

PARTS = ("train", "valid", "test")


@dataclass(frozen=True)
class Dataset:
    table: pd.DataFrame  # indexed by row number in its file
    roles: Roles
    blocks: Index  # for intervals: scored rows that depend on each other share one
    folds: list[Fold]  # the last trains the model that is kept; any before it cross-validate
    facts: dict[str, Any]  # rows_read, rows_used, in_time_order, data_hash, basis, reading, summary
    peers: Peers = NO_PEERS  # on a cluster, those who hold the other rows

    @property
    def known(self) -> Index:
        """The rows that the kept model and its scaler learn from."""
        final = self.folds[-1]
        return final.train if len(self.folds) == 1 else np.setdiff1d(np.arange(len(self.table)), final.test)

    @property
    def learning_rows(self) -> list[Index]:
        """For each fold, the rows that its scalers and baselines are fitted on."""
        return [*(fold.train for fold in self.folds[:-1]), self.known]

    def X(self, rows: Index) -> pd.DataFrame:
        return self.table[self.roles.features].take(rows)

    def y(self, rows: Index) -> pd.DataFrame:
        return self.table[self.roles.targets].take(rows)

    def weight(self, rows: Index) -> Vector | None:
        return self.table[self.roles.sample_weight].to_numpy(float)[rows] if self.roles.sample_weight else None

    def groups(self, rows: Index) -> Vector | None:
        """The groups that the cosine is taken within. Groups that only steer the split are not these."""
        return self.table[self.roles.group].to_numpy()[rows] if self.roles.metric == "groups" else None

    def save(self, folder: Path) -> None:
        with written_aside(folder) as aside:
            aside.mkdir()
            self.table.to_parquet(aside / "table.parquet")
            rows = {f"{part}{i}": getattr(fold, part) for i, fold in enumerate(self.folds) for part in PARTS}
            np.savez(aside / "rows.npz", allow_pickle=False, blocks=self.blocks, **rows)
            description = {"roles": asdict(self.roles), "n_folds": len(self.folds), "facts": self.facts}
            (aside / "dataset.json").write_text(json.dumps(description, indent=1))

    @classmethod
    def load(cls, folder: Path) -> Self:
        saved, rows = json.loads((folder / "dataset.json").read_text()), dict(np.load(folder / "rows.npz"))
        folds = [Fold(*(rows[f"{part}{i}"] for part in PARTS)) for i in range(saved["n_folds"])]
        return cls(
            pd.read_parquet(folder / "table.parquet"), Roles(**saved["roles"]), rows["blocks"], folds, saved["facts"]
        )
