"""Training rows: choosing some of a table, and copying them into the form that the kernels read."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cosboost._utils.duplicates import copy_groups
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.metrics.vectors import VectorLayout
from cosboost.model.scaling import Scaling

VALIDATION_SHARE = 0.2
MIN_GROUP_ROWS_IN_SHARD = 50  # for a part of a group to stand for the whole
MIN_GROUPS = 5  # With fewer, rows are held out within the groups.


@dataclass(frozen=True)
class Batch:
    """Rows side by side in memory."""

    features: Matrix  # (n_encoded, n_samples)
    targets: Matrix  # float32, standardised by `layout`
    layout: VectorLayout


@dataclass(frozen=True)
class RowSelection:
    """Some rows of an encoded table. Selecting copies nothing; only `batch` does."""

    features: Matrix
    y: Matrix
    weight: Vector | None
    groups: Index | None
    chosen: Index

    @classmethod
    def of(cls, features: Matrix, y: Matrix, weight: Vector | None, groups: Index | None) -> Self:
        """Every row of positive weight, with each group's rows together."""
        chosen = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        if groups is not None:
            chosen = chosen[np.argsort(groups[chosen], kind="stable")]
        return cls(features, y, weight, groups, chosen)

    def __len__(self) -> int:
        return len(self.chosen)

    def hold_out(self, rng: np.random.Generator) -> tuple[Self, Self]:
        """Rows to train on, and rows to stop on. A group stays on one side; without enough, the copies of a row do."""
        positions = self._positions_of_groups(self.groups, MIN_GROUPS, rng)
        if positions is None:
            positions = self._positions_of_groups(copy_groups(self.features.T, self.y), MIN_GROUPS, rng)
        held = (self._positions_of_rows(rng) if positions is None else positions) < VALIDATION_SHARE
        return replace(self, chosen=self.chosen[~held]), replace(self, chosen=self.chosen[held])

    def shards(self, count: int, rng: np.random.Generator) -> list[Self]:
        """Random parts of about equal size, which keep groups whole unless they are large."""
        if count == 1:
            return [self]
        positions = self._positions_of_groups(self.groups, len(self) // (MIN_GROUP_ROWS_IN_SHARD * count), rng)
        shard = ((self._positions_of_rows(rng) if positions is None else positions) * count).astype(np.int16)
        parts = np.split(self.chosen[np.argsort(shard, kind="stable")], np.bincount(shard).cumsum()[:-1])
        return [replace(self, chosen=part) for part in parts]

    def scaled_targets(self, scaling: Scaling) -> Matrix:
        z = self.y.take(self.chosen, axis=0)
        z -= scaling.shift  # in place, where `scaling.transform` would copy again
        z *= scaling.scale
        return z

    def batch(self, scaling: Scaling, center: bool) -> Batch:
        z = self.scaled_targets(scaling)
        weight, groups = (None if whole is None else whole[self.chosen] for whole in (self.weight, self.groups))
        layout = VectorLayout.of(z.shape, weight, groups, center)
        return Batch(self.features.take(self.chosen, axis=1), layout.standardised(z, np.float32), layout)

    def _positions_of_rows(self, rng: np.random.Generator) -> Vector:
        """For each row a number in [0, 1), evenly spread and in random order."""
        return (rng.permutation(len(self)) + 0.5) / len(self)

    def _positions_of_groups(self, groups: Index | None, min_groups: int, rng: np.random.Generator) -> Vector | None:
        """The same, with one number for all the rows of a group. None if there are too few groups."""
        if groups is None:
            return None
        labels, group = np.unique(groups[self.chosen], return_inverse=True)
        return (rng.permutation(len(labels))[group] + 0.5) / len(labels) if len(labels) >= min_groups else None
