"""The load stage for a folder of Parquet files that no process can hold."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cosboost.arrays import Index, Matrix, Vector
from cosboost.columns import Kind
from cosboost.intervals import MOST_BLOCKS, TIME_BLOCKS
from cosboost.peers import Peers
from cosboost.workflow.dataset import Dataset
from cosboost.workflow.roles import Roles
from cosboost.workflow.screening import usable_rows
from cosboost.workflow.settings import Data, Split
from cosboost.workflow.splits import Fold, parse_gap
from cosboost.workflow.tables import read_batches

TRAIN, VALID, TEST, GAP = range(4)
QUANTILES = 2000  # of each file's times, from which the cuts are found


@dataclass(frozen=True)
class Partitions:
    files: list[Path]
    data: Data
    split: Split
    roles: Roles
    kinds: dict[str, Kind]
    cuts: Vector | None = None  # in time: where validation begins, then each block of test rows

    def times(self, file: int) -> tuple[Vector, int]:
        """Evenly spaced quantiles of a file's times, and how many rows they stand for."""
        parts = [batch[self.roles.time].to_numpy() for batch, _ in self._batches(file, self.roles.required)]
        times = np.sort(np.concatenate(parts))
        return times[((np.arange(QUANTILES if len(times) else 0) + 0.5) / QUANTILES * len(times)).astype(int)], len(
            times
        )

    def find_cuts(self, quantiles: list[tuple[Vector, int]]) -> Vector:
        times = np.concatenate([times for times, _ in quantiles])
        weights = np.concatenate([np.full(len(times), count) for times, count in quantiles])
        known, order = 1 - self.split.test, np.argsort(times, kind="stable")
        places = [known * (1 - self.split.valid), *np.linspace(known, 1, TIME_BLOCKS, endpoint=False)]
        return times[order][np.searchsorted(weights[order].cumsum() / weights.sum(), places)]

    def census(self, file: int, sample_rows: int) -> tuple[Index, int, pd.DataFrame]:
        """A file's usable rows in each part, all its rows, and a sample of its training features."""
        counts, n_rows, sample = np.zeros(4, np.intp), 0, None
        for batch, size, part, _ in self._parts(file):
            counts, n_rows = counts + np.bincount(part, minlength=4), n_rows + size
            lots = np.random.default_rng([file, n_rows]).random((part == TRAIN).sum())
            sample = pd.concat([sample, batch.loc[part == TRAIN, self.roles.features].set_axis(lots)])
            sample = sample.sort_index().iloc[:sample_rows]
        return counts, n_rows, sample

    def share(
        self, rank: int, size: int, counts: Matrix, first_rows: Index, facts: dict[str, Any], peers: Peers
    ) -> Dataset:
        """One worker's equal slice of the training, validation and test rows, however uneven the files are."""
        low, high = (counts.sum(axis=0)[:GAP] * k // size for k in (rank, rank + 1))
        ends = counts.cumsum(axis=0)[:, :GAP]
        tables, parts, blocks = [], [], []
        for file in np.flatnonzero((np.maximum(ends - counts[:, :GAP], low) < np.minimum(ends, high)).any(axis=1)):
            seen = ends[file] - counts[file, :GAP]
            for batch, _, part, block in self._parts(int(file)):
                mine = np.zeros(len(batch), bool)
                for k in (TRAIN, VALID, TEST):
                    place = seen[k] + np.arange((part == k).sum())
                    mine[part == k], seen[k] = (low[k] <= place) & (place < high[k]), seen[k] + len(place)
                tables.append(batch[mine].set_axis(batch.index[mine] + first_rows[file]))
                parts.append(part[mine])
                blocks.append(block[mine])
        fold = Fold(*(np.flatnonzero(np.concatenate(parts) == k) for k in (TRAIN, VALID, TEST)))
        return Dataset(pd.concat(tables), self.roles, np.concatenate(blocks), [fold], facts, peers)

    def _parts(self, file: int) -> Iterator[tuple[pd.DataFrame, int, Index, Index]]:
        """Each batch's usable rows and full size, with each row's part and its block for the intervals."""
        rng = np.random.default_rng([self.split.seed, file])
        for batch, size in self._batches(file, self.roles.used):
            if self.cuts is None:
                known = 1 - self.split.test
                part = np.searchsorted([known * (1 - self.split.valid), known], rng.random(len(batch)))
                yield batch, size, part, rng.integers(MOST_BLOCKS, size=len(batch))
                continue
            times = batch[self.roles.time].to_numpy()
            stretch = np.searchsorted(self.cuts, times, side="right")
            part = np.minimum(stretch, TEST)
            if (gap := parse_gap(self.split.gap, times)) is not None:
                part[(part < TEST) & (times + gap >= self.cuts[part])] = GAP
            yield batch, size, part, np.maximum(stretch - TEST, 0)

    def _batches(self, file: int, columns: list[str]) -> Iterator[tuple[pd.DataFrame, int]]:
        first, kinds = 0, {name: self.kinds[name] for name in columns}
        for batch in read_batches(self.files[file], self.data, kinds=kinds, rows=max(1000, 2_000_000 // len(kinds))):
            yield usable_rows(batch.set_axis(batch.index + first), self.roles)[0], len(batch)
            first += len(batch)
