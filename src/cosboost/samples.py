"""Rows made ready for training: encoded features beside unit-length targets, cut into shards."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cosboost.arrays import Index, Matrix, Vector
from cosboost.cosine import Vectors
from cosboost.scalers import TargetScaler

HELD_OUT = 0.2
FEWEST_OF_A_GROUP = 50  # rows in a shard, for a part of a group to stand for the whole
FEWEST_GROUPS = 5  # With fewer, rows are held out within the groups.


@dataclass(frozen=True)
class Sample:
    features: Matrix  # (n_encoded, n_samples)
    targets: Matrix  # float32, standardised
    vectors: Vectors


@dataclass(frozen=True)
class Rows:
    """Some rows of a table. Choosing rows copies nothing; only `sample` does."""

    features: Matrix
    y: Matrix
    weight: Vector | None
    groups: Index | None
    chosen: Index

    @classmethod
    def of(cls, features: Matrix, y: Matrix, weight: Vector | None, groups: Index | None) -> Self:
        chosen = np.arange(len(y)) if weight is None else np.flatnonzero(weight)
        if groups is not None:
            chosen = chosen[np.argsort(groups[chosen], kind="stable")]
        return cls(features, y, weight, groups, chosen)

    def __len__(self) -> int:
        return len(self.chosen)

    def hold_out(self, rng: np.random.Generator) -> tuple[Self, Self]:
        """Rows to train on, and rows to stop on."""
        held = self._lots(rng, FEWEST_GROUPS) < HELD_OUT
        return replace(self, chosen=self.chosen[~held]), replace(self, chosen=self.chosen[held])

    def shards(self, count: int, rng: np.random.Generator) -> list[Self]:
        """Random parts of about equal size, which keep groups whole unless they are large."""
        if count == 1:
            return [self]
        shard = (self._lots(rng, len(self) // (FEWEST_OF_A_GROUP * count)) * count).astype(np.int16)
        parts = np.split(self.chosen[np.argsort(shard, kind="stable")], np.bincount(shard).cumsum()[:-1])
        return [replace(self, chosen=part) for part in parts]

    def scaled(self, scaler: TargetScaler) -> Matrix:
        z = self.y.take(self.chosen, axis=0)
        z -= scaler.shift_
        z *= scaler.scale_
        return z

    def sample(self, scaler: TargetScaler, center: bool) -> Sample:
        z = self.scaled(scaler)
        weight, groups = (None if whole is None else whole[self.chosen] for whole in (self.weight, self.groups))
        vectors = Vectors.of(z.shape, weight, groups, center)
        return Sample(self.features.take(self.chosen, axis=1), vectors.standardised(z, np.float32), vectors)

    def _lots(self, rng: np.random.Generator, fewest_groups: int) -> Vector:
        """For each row a number in [0, 1), evenly spread over whole groups, or else over rows."""
        if self.groups is not None:
            labels, group = np.unique(self.groups[self.chosen], return_inverse=True)
            if len(labels) >= fewest_groups:
                return (rng.permutation(len(labels))[group] + 0.5) / len(labels)
        return (rng.permutation(len(self)) + 0.5) / len(self)
