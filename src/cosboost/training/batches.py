"""Training rows: choosing some of a table, and copying them into the form that the kernels read."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.duplicates import copy_groups, row_hashes
from cosboost._utils.threads import thread_map
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.metrics.vectors import VectorLayout, counted_rows, observed_cells
from cosboost.model.features import Features
from cosboost.model.scaling import Scaling

VALIDATION_SHARE = 0.2
MIN_GROUP_ROWS_IN_SHARD = 50  # for a part of a group to stand for the whole
MAX_LENGTH = 100  # of a row, over the median one
MIN_GROUPS = 5  # With fewer, rows are held out within the groups.
BLOCK_CELLS = 2**17  # of the targets that are in float64 at once


@dataclass(frozen=True)
class Batch:
    """Rows side by side in memory."""

    features: Features
    targets: Matrix  # float32, standardised by `layout`, and 0 where not observed
    layout: VectorLayout
    lengths: Vector | None = None  # what each row of several targets was divided by
    means: Vector | None = None  # what was subtracted from each row before, if it was the mean of only some targets
    non_negative: bool = False  # Predictions will be clipped at zero.
    best_score: float = 1.0  # less where `targets` are a projection of the real ones

    def projected(self, basis: Matrix) -> Self:
        """With complete row-wise targets replaced by their coordinates in orthonormal rows. See `target_basis`."""
        coordinates = self.targets @ basis.T
        lengths = np.maximum(np.linalg.norm(coordinates, axis=1), 1e-9)
        weight = lengths * (1.0 if self.layout.weight is None else self.layout.weight)
        layout, best_score = VectorLayout.of(coordinates.shape, weight), self.best_score * self.layout.mean(lengths)
        whole_lengths = None if self.lengths is None else self.lengths * lengths
        return type(self)(self.features, coordinates / lengths[:, None], layout, whole_lengths, best_score=best_score)

    def with_lengths(self, unit: float | None) -> Self:
        """With the rows at their own lengths again, in this unit. A linear relation holds only for those."""
        if unit is None or self.lengths is None:
            return self
        factors = np.minimum(self.lengths / unit, MAX_LENGTH).astype(np.float32)
        targets = self.targets * factors[:, None]
        if self.means is not None and self.layout.observed is not None:
            targets += (self.means / unit).astype(np.float32)[:, None] * self.layout.observed
        return replace(self, targets=targets)

    def score(self, pred: Matrix, communicator: Communicator) -> float:
        """The cosine over all processes' rows."""
        cosines = self.layout.cosines(self.targets, np.maximum(pred, 0) if self.non_negative else pred)
        return float(self.mean_score(cosines[None], communicator)[0])

    def mean_score(self, cosines: Matrix, communicator: Communicator) -> Vector:
        """The same, for each row of (n_predictions, n_vectors) cosines."""
        weight, count = self.layout.vector_weight, cosines.shape[1]
        sums = cosines.sum(axis=1) if weight is None else (cosines * weight).sum(axis=1) * (count / weight.sum())
        return communicator.allreduce(sums * self.best_score) / communicator.allreduce(count)


def any_gaps(batches: Iterable[Batch], communicator: Communicator) -> bool:
    """Whether a target is unobserved in any process's batches. Every process must then take the same path."""
    return bool(communicator.allreduce(sum(batch.layout.observed is not None for batch in batches)))


@dataclass(frozen=True)
class RowSelection:
    """Some rows of an encoded table. Selecting copies nothing; only `batch` does."""

    features: Features
    y: Matrix
    observed: Matrix | None
    weight: Vector | None
    groups: Index | None
    chosen: Index

    @classmethod
    def of(cls, features: Features, y: Matrix, weight: Vector | None, groups: Index | None) -> Self:
        """Every row that counts, with each group's rows together."""
        counted = counted_rows(weight, observed := observed_cells(y))
        chosen = np.arange(len(y)) if counted is None else counted
        if groups is not None:
            chosen = chosen[np.argsort(groups[chosen], kind="stable")]
        return cls(features, y, observed, weight, groups, chosen)

    def __len__(self) -> int:
        return len(self.chosen)

    def hold_out(self, rng: np.random.Generator) -> tuple[Self, Self]:
        """Rows to train on, and rows to stop on. A group stays on one side; without enough, the copies of a row do."""
        positions = self._positions_of_groups(self.groups, MIN_GROUPS, rng)
        if positions is None:
            positions = self._positions_of_groups(self._copy_groups(), MIN_GROUPS, rng)
        held = (self._positions_of_rows(rng) if positions is None else positions) < VALIDATION_SHARE
        return replace(self, chosen=self.chosen[~held]), replace(self, chosen=self.chosen[held])

    def _copy_groups(self) -> Index:
        features = self.features.dense.T
        if self.features.sparse is not None:
            features = np.column_stack([features, row_hashes(self.features.sparse.tocsr())])
        return copy_groups(features, self.y)

    def shards(self, count: int, rng: np.random.Generator) -> list[Self]:
        """Random parts of about equal size, which keep groups whole unless they are large."""
        if count == 1:
            return [self]
        positions = self._positions_of_groups(self.groups, len(self) // (MIN_GROUP_ROWS_IN_SHARD * count), rng)
        shard = ((self._positions_of_rows(rng) if positions is None else positions) * count).astype(np.int16)
        parts = np.split(self.chosen[np.argsort(shard, kind="stable")], np.bincount(shard).cumsum()[:-1])
        return [replace(self, chosen=part) for part in parts]

    def part(self, rows: slice) -> Self:
        return replace(self, chosen=self.chosen[rows])

    def scaled_targets(self, scaling: Scaling) -> Matrix:
        return scaling.transform(self.y.take(self.chosen, axis=0))

    def layout(self, center: bool) -> VectorLayout:
        weight, groups, observed = (
            None if a is None else a[self.chosen] for a in (self.weight, self.groups, self.observed)
        )
        return VectorLayout.of((len(self), self.y.shape[1]), weight, groups, center, observed)

    def batch(self, scaling: Scaling, center: bool, non_negative: bool, threads: int = 1) -> Batch:
        targets = np.empty((len(self), self.y.shape[1]), np.float32)
        lengths = np.empty(len(self)) if targets.shape[1] > 1 else None
        whole = self.layout(center)
        means = np.empty(len(self)) if center and whole.observed is not None else None
        height = len(self) if targets.shape[1] == 1 else max(1, BLOCK_CELLS // targets.shape[1])

        def fill(first: int) -> None:
            block = self.part(rows := slice(first, first + height))
            z, layout = block.scaled_targets(scaling), block.layout(center)
            targets[rows] = layout.standardised(z, np.float32)
            if lengths is not None:
                lengths[rows] = (
                    np.einsum("ij,ij->i", layout.cells(z).reshape(z.shape), targets[rows]) / layout.squared_lengths
                )
            if means is not None:
                means[rows] = np.nanmean(z, axis=1)

        thread_map(fill, range(0, len(self), height), threads)
        return Batch(self.features.take(self.chosen), targets, whole, lengths, means, non_negative)

    def _positions_of_rows(self, rng: np.random.Generator) -> Vector:
        """For each row a number in [0, 1), evenly spread and in random order."""
        return (rng.permutation(len(self)) + 0.5) / len(self)

    def _positions_of_groups(self, groups: Index | None, min_groups: int, rng: np.random.Generator) -> Vector | None:
        """The same, with one number for all the rows of a group. None if there are too few groups."""
        if groups is None:
            return None
        labels, group = np.unique(groups[self.chosen], return_inverse=True)
        return (rng.permutation(len(labels))[group] + 0.5) / len(labels) if len(labels) >= min_groups else None
