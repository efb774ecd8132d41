"""Held-out predictions beside the truth, with all that is needed to score them in any space."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cosboost.arrays import Index, Matrix
from cosboost.cosine import Metric, Vectors
from cosboost.intervals import Tally
from cosboost.scalers import TargetScaler
from cosboost.workflow.dataset import Dataset

TRUE = "_true:"


@dataclass(frozen=True)
class Predictions:
    """A frame with a column named after each target, its truth as `_true:<target>`, and each row's place."""

    frame: pd.DataFrame
    metric: Metric
    center: bool
    in_time_order: bool

    @classmethod
    def of(cls, dataset: Dataset, parts: list[tuple[int, Index, Matrix]]) -> Self:
        """From (fold, rows, predictions) for each fold."""
        roles, rows = dataset.roles, np.concatenate([rows for _, rows, _ in parts])
        table = dataset.table[[name for name in roles.used if name not in roles.features]].take(rows)
        place = {
            "_row": table.index.to_numpy(),
            "_fold": np.concatenate([np.full(len(rows), fold) for fold, rows, _ in parts]),
            "_block": dataset.blocks[rows],
            "_time": table[roles.time].to_numpy() if roles.time else None,
            "_group": table[roles.group].to_numpy() if roles.group else None,
            "_weight": dataset.weight(rows),
        }
        columns = [
            table[[roles.id] if roles.id else []].reset_index(drop=True),
            pd.DataFrame(np.concatenate([pred for _, _, pred in parts]), columns=roles.targets),
            pd.DataFrame(table[roles.targets].to_numpy(float), columns=[TRUE + name for name in roles.targets]),
            pd.DataFrame({name: values for name, values in place.items() if values is not None}),
        ]
        frame = pd.concat(columns, axis=1).sort_values("_row", kind="stable", ignore_index=True)
        return cls(frame, roles.metric, roles.center, dataset.facts["in_time_order"])

    @cached_property
    def targets(self) -> list[str]:
        return [name.removeprefix(TRUE) for name in self.frame if name.startswith(TRUE)]

    @cached_property
    def true(self) -> Matrix:
        return np.ascontiguousarray(self.frame[[TRUE + name for name in self.targets]])

    @cached_property
    def pred(self) -> Matrix:
        return np.ascontiguousarray(self.frame[self.targets])

    @cached_property
    def fold(self) -> Index:
        return self.frame["_fold"].to_numpy()

    @cached_property
    def vectors(self) -> Vectors:
        groups = self.frame["_group"] if self.metric == "groups" else None
        return Vectors.of(self.true.shape, self.frame.get("_weight"), groups, self.center)

    @cached_property
    def block(self) -> Index:
        return self.frame["_block"].to_numpy()

    def scaled(self, y: Matrix, scalers: list[TargetScaler]) -> Matrix:
        """Each row under its own fold's scaler."""
        z = np.empty_like(y)
        for fold in np.unique(self.fold):
            z[self.fold == fold] = scalers[fold].transform(y[self.fold == fold])
        return z

    def tally(self, scalers: list[TargetScaler], z_pred: Matrix | None = None) -> Tally:
        """The score in the scalers' space: of these predictions, or of others that are already in that space."""
        z_pred = self.scaled(self.pred, scalers) if z_pred is None else z_pred
        return Tally.of(self.vectors, self.pooled(self.scaled(self.true, scalers)), self.pooled(z_pred), self.block)

    def pooled(self, z: Matrix) -> Matrix:
        """Each fold of a column at one level and size. Otherwise the folds' intercepts would pass for skill."""
        if self.metric != "column":
            return z
        folds, pooled = Vectors.of(z.shape, self.frame.get("_weight"), self.fold, self.center), np.zeros_like(z)
        pooled[folds.rows] = folds.standardised(z)
        return pooled

    def only(self, chosen: Index) -> Self:
        return replace(self, frame=self.frame[chosen])

    def save(self, path: Path) -> None:
        frame = self.frame.copy(deep=False)
        frame.attrs = {"metric": self.metric, "center": self.center, "in_time_order": self.in_time_order}
        frame.to_parquet(path, index=False)

    @classmethod
    def load(cls, path: Path) -> Self:
        frame = pd.read_parquet(path)
        return cls(frame, **frame.attrs)
