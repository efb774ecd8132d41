"""Held-out predictions beside the truth, with all that is needed to score them in any space."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cosboost._utils.typing import Index, Matrix
from cosboost.metrics.intervals import BlockScores
from cosboost.metrics.vectors import Metric, VectorLayout, observed_cells
from cosboost.model.scaling import Scaling
from cosboost.workflow.data.dataset import Dataset
from cosboost.workflow.data.frames import load_frame, save_frame
from cosboost.workflow.data.vectors import flattened, regrouped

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
        table = dataset.table[roles.used].drop(columns=roles.features).take(rows)
        true = flattened(table[roles.targets]).astype(np.float64)
        place = {
            "_row": table.index.to_numpy(),
            "_fold": np.concatenate([np.full(len(rows), fold) for fold, rows, _ in parts]),
            "_block": dataset.blocks[rows],
            "_time": table[roles.time].to_numpy() if roles.time else None,
            "_group": roles.group_labels(table).to_numpy() if roles.group else None,
            "_weight": dataset.weight(rows),
        }
        columns = [
            table[[roles.id] if roles.id else []].reset_index(drop=True),
            regrouped(np.concatenate([pred for _, _, pred in parts]), dataset.target_widths),
            regrouped(true, dataset.target_widths).add_prefix(TRUE),
            pd.DataFrame({name: values for name, values in place.items() if values is not None}),
        ]
        frame = pd.concat(columns, axis=1).sort_values("_row", kind="stable", ignore_index=True)
        return cls(frame, roles.metric, roles.center, dataset.facts.in_time_order)

    @cached_property
    def targets(self) -> list[str]:
        return [name.removeprefix(TRUE) for name in self.frame if name.startswith(TRUE)]

    @cached_property
    def true(self) -> Matrix:
        return np.ascontiguousarray(flattened(self.frame[[TRUE + name for name in self.targets]]))

    @cached_property
    def pred(self) -> Matrix:
        return np.ascontiguousarray(flattened(self.frame[self.targets]))

    @cached_property
    def fold(self) -> Index:
        return self.frame["_fold"].to_numpy()

    @cached_property
    def layout(self) -> VectorLayout:
        groups = self.frame["_group"] if self.metric == "groups" else None
        return VectorLayout.of(
            self.true.shape, self.frame.get("_weight"), groups, self.center, observed=observed_cells(self.true)
        )

    @cached_property
    def block(self) -> Index:
        return self.frame["_block"].to_numpy()

    def scaled(self, scalings: list[Scaling]) -> "ScaledPredictions":
        """In the space of these scalings, with each row under its own fold's."""
        true, pred = np.empty_like(self.true), np.empty_like(self.pred)
        for fold in np.unique(self.fold):
            rows = self.fold == fold
            true[rows], pred[rows] = (scalings[fold].transform(y[rows]) for y in (self.true, self.pred))
        return ScaledPredictions(self, true, pred)

    def unscaled(self) -> "ScaledPredictions":
        return ScaledPredictions(self, self.true, self.pred)

    def of_fold(self, fold: int) -> Self:
        return replace(self, frame=self.frame[self.fold == fold])

    def save(self, path: Path) -> None:
        frame = self.frame.copy(deep=False)
        frame.attrs = {"metric": self.metric, "center": self.center, "in_time_order": self.in_time_order}
        save_frame(frame, path, index=False)

    @classmethod
    def load(cls, path: Path) -> Self:
        frame = load_frame(path)
        return cls(frame, **frame.attrs)


@dataclass(frozen=True)
class ScaledPredictions:
    """The truth and the predictions in one space."""

    source: Predictions
    true: Matrix
    pred: Matrix

    def scores(self, pred: Matrix | None = None, block: Index | None = None) -> BlockScores:
        """Of these predictions, or of others for the same rows that are already in this space."""
        pooled_pred = self.pooled(self.pred if pred is None else pred)
        block = self.source.block if block is None else block
        return BlockScores.of(self.source.layout, self.pooled_true, pooled_pred, block)

    @cached_property
    def pooled_true(self) -> Matrix:
        return self.pooled(self.true)

    def pooled(self, z: Matrix) -> Matrix:
        """Each fold of a column at one level and size. Otherwise the folds' intercepts would pass for skill."""
        source = self.source
        if source.metric != "column":
            return z
        folds, pooled = (
            VectorLayout.of(z.shape, source.frame.get("_weight"), source.fold, source.center),
            np.zeros_like(z),
        )
        pooled[folds.rows] = folds.standardised(z)
        return pooled
