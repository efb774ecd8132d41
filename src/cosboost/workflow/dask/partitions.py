"""Carrying out the load plan on a folder of Parquet files that no process can hold."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from cosboost._utils.duplicates import identify_records, row_hashes
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.metrics.intervals import MAX_BLOCKS, TIME_BLOCKS
from cosboost.model.columns import ColumnKind, count_labels, kind_of
from cosboost.workflow.data.plan import LoadPlan
from cosboost.workflow.data.screening import as_numeric_rows, count_incomplete_rows, usable_rows
from cosboost.workflow.data.splits import Fold, find_units, parse_gap
from cosboost.workflow.data.tables import Table

TRAIN, VALID, TEST, GAP = range(4)  # the parts that a row can fall in
QUANTILES = 2000  # of each file's times, from which the cuts are found
HEAD_ROWS = 100_000
BATCH_CELLS = 2_000_000


class FileSurvey(NamedTuple):
    counts: Index  # of the usable rows in each part
    left_out: Counter[str]
    incomplete: int  # usable rows that lack some targets
    sample: pd.DataFrame  # of the training rows
    label_counts: dict[str, Counter[str]]  # of each text feature, in the training rows

    @property
    def n_rows(self) -> int:
        return int(self.counts.sum()) + self.left_out.total()


@dataclass(frozen=True)
class Partitions:
    plan: LoadPlan
    kinds: dict[str, ColumnKind]
    copy_columns: list[str]  # that copies of a row share; none in a coarse table, where those are separate observations
    cuts: Vector | None = None  # in time: where validation begins, then each block of test rows

    @classmethod
    def of(cls, plan: LoadPlan) -> Self:
        """Kinds, row numbers and the nature of repeats all show in the first rows."""
        plan, head = plan.read(HEAD_ROWS)
        head = usable_rows(head, plan.roles)[0]
        kinds = {str(name): kind_of(column) for name, column in head.items()}
        plan = plan.screened(head, is_sample=True)
        features = np.unique(as_numeric_rows(head, plan.roles.features), axis=0)
        columns = plan.roles.features + ([] if identify_records(features) else plan.roles.targets)
        n_distinct = len(np.unique(_row_hashes(head, columns)))
        n_units = len(np.unique(find_units(head, plan.roles, "random")))
        return cls(plan, kinds, columns if n_units - n_distinct <= len(head) / 2 else [])

    def time_quantiles(self, file: int) -> tuple[Vector, int]:
        """Evenly spaced quantiles of a file's times, and how many rows they stand for."""
        roles = self.plan.roles
        times = np.sort(np.concatenate([batch[roles.time] for batch, _ in self._batches(file, roles.required)]))
        levels = (np.arange(QUANTILES if len(times) else 0) + 0.5) / QUANTILES
        return times[(levels * len(times)).astype(int)], len(times)

    def find_cuts(self, quantiles: list[tuple[Vector, int]]) -> Vector:
        times = np.concatenate([times for times, _ in quantiles])
        weights = np.concatenate([np.full(len(times), count) for times, count in quantiles])
        (valid_from, test_from), order = self._shares_before, np.argsort(times, kind="stable")
        levels = [valid_from, *np.linspace(test_from, 1, TIME_BLOCKS, endpoint=False)]
        return times[order][np.searchsorted(weights[order].cumsum() / weights.sum(), levels)]

    def survey(self, file: int, sample_rows: int) -> FileSurvey:
        counts, left_out, incomplete, sample = np.zeros(4, np.intp), Counter[str](), 0, None
        labels = {name: Counter[str]() for name in self.plan.roles.features if self.kinds[name] == "text"}
        for i, (batch, unusable, part, _) in enumerate(self._split_batches(file)):
            counts, left_out = counts + np.bincount(part, minlength=4), left_out + unusable
            incomplete += count_incomplete_rows(batch, self.plan.roles)
            keys = np.random.default_rng([file, i]).random((part == TRAIN).sum())
            sample = pd.concat([sample, batch[part == TRAIN].set_axis(keys)]).sort_index().iloc[:sample_rows]
            for name in labels:
                labels[name] += count_labels(batch.loc[part == TRAIN, name].astype("category"))
        return FileSurvey(counts, left_out, incomplete, sample, labels)

    def slice(self, rank: int, world_size: int, counts: Matrix, first_rows: Index) -> tuple[pd.DataFrame, Index, Fold]:
        """One worker's equal share of the training, validation and test rows, however uneven the files are.

        `counts` holds each file's rows in each part. Returns the rows, their blocks for the intervals, and their parts.
        """
        counts = counts[:, :GAP]
        low, high = (counts.sum(axis=0) * k // world_size for k in (rank, rank + 1))
        ends = counts.cumsum(axis=0)
        tables, parts, blocks = [], [], []
        for file in np.flatnonzero((np.maximum(ends - counts, low) < np.minimum(ends, high)).any(axis=1)):
            seen = ends[file] - counts[file]
            for batch, _, part, block in self._split_batches(int(file)):
                mine = np.zeros(len(batch), bool)
                for k in (TRAIN, VALID, TEST):
                    position = seen[k] + np.arange((part == k).sum())
                    mine[part == k], seen[k] = (low[k] <= position) & (position < high[k]), seen[k] + len(position)
                tables.append(batch[mine].set_axis(batch.index[mine] + first_rows[file]))
                parts.append(part[mine])
                blocks.append(block[mine])
        fold = Fold(*(np.flatnonzero(np.concatenate(parts) == k) for k in (TRAIN, VALID, TEST)))
        return pd.concat(tables), np.concatenate(blocks), fold

    @property
    def _shares_before(self) -> tuple[float, float]:
        """The share of the rows that comes before the validation rows, and before the test rows."""
        split = self.plan.split
        return (1 - split.test) * (1 - split.valid), 1 - split.test

    def _split_batches(self, file: int) -> Iterator[tuple[pd.DataFrame, Counter[str], Index, Index]]:
        """`_batches`, with each row's part and its block for the intervals."""
        rng = np.random.default_rng([self.plan.split.seed, file])
        for batch, left_out in self._batches(file, self.plan.roles.used):
            if self.cuts is None:
                yield batch, left_out, *self._split_at_random(batch, rng)
            else:
                yield batch, left_out, *self._split_by_time(batch[self.plan.roles.time].to_numpy(), self.cuts)

    def _split_at_random(self, batch: pd.DataFrame, rng: np.random.Generator) -> tuple[Index, Index]:
        """By a hash of each row, so that its copies fall in the same part and block, whatever file they are in."""
        keys = (
            _row_hashes(batch, self.copy_columns)
            if self.copy_columns
            else rng.integers(2**64, size=len(batch), dtype=np.uint64)
        )
        keys = pd.util.hash_array(keys + np.uint64(self.plan.split.seed))
        return np.searchsorted(self._shares_before, keys / 2.0**64), (keys % np.uint64(MAX_BLOCKS)).astype(np.intp)

    def _split_by_time(self, times: Vector, cuts: Vector) -> tuple[Index, Index]:
        period = np.searchsorted(cuts, times, side="right")
        part = np.minimum(period, TEST)
        if (gap := parse_gap(self.plan.split.gap, times)) is not None:
            part[(part < TEST) & (times + gap >= cuts[part])] = GAP
        return part, np.maximum(period - TEST, 0)

    def _batches(self, file: int, columns: list[str]) -> Iterator[tuple[pd.DataFrame, Counter[str]]]:
        """A file's usable rows, indexed by their number in it, and the count of the others by reason."""
        first, kinds = 0, {name: self.kinds[name] for name in columns}
        rows = max(1000, BATCH_CELLS // len(kinds))
        for batch in Table(self.plan.path, self.plan.data, self.plan.dialect, part=file).batches(kinds, rows):
            yield usable_rows(batch.set_axis(batch.index + first), self.plan.roles)
            first += len(batch)


def _row_hashes(table: pd.DataFrame, columns: list[str]) -> Vector:
    return row_hashes(as_numeric_rows(table, columns))
