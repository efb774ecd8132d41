"""A table's columns, and how they become numbers: the same in every batch."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Literal, Self, get_args

import numpy as np
import pandas as pd

from cosboost._utils.limits import MAX_FEATURES, refuse_above
from cosboost._utils.sparse import as_csr, is_sparse, is_sparse_dtype, stored_cells
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost._utils.validation import as_pandas, column_names, positions, refuse_empty
from cosboost._utils.vector_columns import as_matrix, holds_sparse_vectors
from cosboost.errors import InputError
from cosboost.model.columns import (
    ColumnKind,
    as_numbers,
    as_times,
    count_labels,
    factorize,
    has_time_zone,
    is_plain,
    kind_of,
    normalised_label,
)

MIN_LABEL_ROWS = 5  # A rarer label could identify a person, so it is not stored and counts as missing.
TIME_PARTS = ("day_of_year", "day_of_week", "hour")  # read as well as the timestamp, which never recurs


@dataclass(frozen=True)
class ColumnSchema:
    """A row's numbers are its columns in order, with a vector's elements in its place, then the parts of its times.

    Text becomes its rank by frequency. What is missing or was never seen is NaN.
    """

    names: list[str] | None
    kinds: list[ColumnKind]
    categories: dict[int, list[str]]  # the most frequent first
    widths: dict[int, int] = field(default_factory=dict)  # of the vector columns
    missing: tuple[float, ...] = ()  # numbers that stand for an empty cell
    zoned: dict[int, bool | None] = field(default_factory=dict)  # whether a column's times had a time zone
    gap_is_na: tuple[int, ...] = ()  # the text columns in which a gap is read as the label NA

    @classmethod
    def fit(cls, table: Any, missing: tuple[float, ...], label_counts: dict[str, Counter[str]] | None) -> Self:
        refuse_above(table.shape[1], MAX_FEATURES, "feature columns", "Hash them to fewer, or drop the rarest.")
        kinds = _kinds(table)
        texts, times, vectors = (
            {i: table.iloc[:, i] for i, k in enumerate(kinds) if k == kind} for kind in ("text", "time", "vector")
        )
        categories = {
            i: _common_labels(label_counts[str(column.name)] if label_counts else count_labels(column))
            for i, column in texts.items()
        }
        widths = {i: as_matrix(column.dropna().iloc[:1]).shape[1] for i, column in vectors.items()}
        zoned = {i: has_time_zone(column) for i, column in times.items()}
        # pandas reads the text NA as a gap. Where training had no gaps, a later one most likely was that label.
        gap_is_na = tuple(i for i, column in texts.items() if "NA" in categories[i] and not column.hasnans)
        return cls(column_names(table), kinds, categories, widths, missing, zoned, gap_is_na)

    def with_labels_of(self, X: Any) -> Self:
        """With the common labels that only `X` has. They come last, so that the others keep their numbers."""
        if not self.categories:
            return self
        table, categories = pd.DataFrame(self.align(X)), {}
        for i, known in self.categories.items():
            labels = pd.Series(_common_labels(count_labels(table.iloc[:, i])), dtype=object)
            categories[i] = [*known, *labels[np.isnan(self.codes(i, labels))]]
        return replace(self, categories=categories)

    def to_dict(self) -> dict[str, Any]:
        saved = {name: getattr(self, name) for name in ("names", "kinds", "missing", "gap_is_na")}
        return saved | {name: list(getattr(self, name).items()) for name in ("categories", "widths", "zoned")}

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        described = saved["names"], saved["kinds"], dict(saved["categories"]), dict(saved["widths"])
        return cls(*described, tuple(saved["missing"]), dict(saved["zoned"]), tuple(saved["gap_is_na"]))

    def is_valid(self) -> bool:
        return (
            set(self.kinds) <= set(get_args(ColumnKind))
            and (list(self.categories), list(self.widths)) == (self._columns_of("text"), self._columns_of("vector"))
            and all(0 < width <= MAX_FEATURES for width in self.widths.values())
            and all("NA" in self.categories.get(i, ()) for i in self.gap_is_na)
            and (self.names is None or len(self.names) == len(self.kinds))
        )

    @cached_property
    def sources(self) -> Index:
        """The column behind each number."""
        widths = np.ones(len(self.kinds), np.intp)
        widths[list(self.widths)] = list(self.widths.values())
        columns = np.repeat(np.arange(len(widths)), widths)
        return np.append(columns, np.repeat(self._columns_of("time"), len(TIME_PARTS))).astype(np.intp)

    def is_from(self, *kinds: ColumnKind) -> Vector:
        """For each number, whether its column is of one of these kinds."""
        return np.array([kind in kinds for kind in self.kinds])[self.sources]

    def align(self, X: Any) -> Any:
        """`X` with the training columns in the training order: by name where both have names."""
        table = as_table(X, keep_objects=not self._is_numeric)
        found = column_names(table)
        if self.names is not None and found is not None:
            return table if found == self.names else table.iloc[:, positions(self.names, found, "X")]
        if is_sparse(table) and not self._is_numeric:
            raise InputError("X is a sparse matrix, but the model also reads text, times or vectors. Pass a DataFrame.")
        if table.shape[1] != len(self.kinds):
            raise InputError(
                f"X has {table.shape[1]} features, but CosineRegressor is expecting {len(self.kinds)} features as "
                "input. Pass the columns that it was trained on."
            )
        return table

    def sliceable(self, table: Any) -> Any:
        """An aligned table whose rows are quick to slice: one with sparse columns is read now, to a CSR matrix."""
        if isinstance(table, pd.DataFrame) and (
            any(holds_sparse_vectors(table.iloc[:, i]) for i in self.widths)
            or (len(self.kinds) > 1 and any(map(is_sparse_dtype, set(table.dtypes.to_numpy()))))
        ):
            from scipy.sparse import hstack

            return as_csr(hstack([as_csr(part) for part in self._parts(table)], "csr"))
        return table

    def numbers(self, table: Any) -> Any:
        """(n_samples, n_numbers) of a `sliceable` table: in float64, or as the CSR matrix that it is."""
        if is_sparse(table):
            return table
        if self._is_numeric and not (isinstance(table, pd.DataFrame) and table.iloc[:, 0].dtype.kind == "m"):
            try:
                return self.without_missing(np.asarray(table, np.float64))
            except (TypeError, ValueError):
                pass  # The columns are read one by one below, where a bad one gets named.
        parts = self._parts(table if isinstance(table, pd.DataFrame) else pd.DataFrame(table))
        return np.concatenate([(part.toarray() if is_sparse(part) else part).T for part in parts], dtype=np.float64).T

    def codes(self, i: int, column: pd.Series) -> Vector:
        """The numbers for the labels of the text column `i`."""
        (codes, labels), ranks = factorize(column), self._ranks[i]
        found = [ranks[label] if label in ranks else ranks.get(normalised_label(label), np.nan) for label in labels]
        return np.array([*found, ranks["NA"] if i in self.gap_is_na else np.nan], np.float64)[codes]

    def without_missing(self, numbers: Matrix) -> Matrix:
        return np.where(np.isin(numbers, self.missing), np.nan, numbers) if self.missing else numbers

    def count_known_labels(self, table: pd.DataFrame) -> dict[int, tuple[int, int]]:
        """For each text column of an aligned table: the cells whose label is known, and the cells with any label."""
        labelled = {i: table.iloc[:, i].dropna() for i, labels in self.categories.items() if labels}
        return {i: (int(np.isfinite(self.codes(i, column)).sum()), len(column)) for i, column in labelled.items()}

    def _parts(self, frame: pd.DataFrame) -> list[Any]:
        """The numbers, as matrices to be joined side by side."""
        parts, calendar, dtypes = [], [], frame.dtypes.to_numpy()
        for storage, group in groupby(range(len(dtypes)), lambda i: _number_storage(self.kinds[i], dtypes[i])):
            run = list(group)
            if storage:
                block = frame.iloc[:, run[0] : run[-1] + 1]
                parts.append(
                    stored_cells(block) if storage == "sparse" else self.without_missing(block.to_numpy(float))
                )
                continue
            for i in run:
                column = frame.iloc[:, i]
                if self.kinds[i] == "vector":
                    parts.append(as_matrix(column, self.widths[i]))
                elif self.kinds[i] == "text":
                    parts.append(self.codes(i, column)[:, None])
                elif self.kinds[i] == "number":
                    parts.append(self.without_missing(as_numbers(column))[:, None])
                else:
                    times = self._times(i, column)
                    parts.append((times - pd.Timestamp(0, unit="s")).total_seconds().to_numpy()[:, None])
                    calendar += [getattr(times, part).to_numpy(np.float64)[:, None] for part in TIME_PARTS]
        return parts + calendar

    def _columns_of(self, kind: ColumnKind) -> list[int]:
        return [i for i, found in enumerate(self.kinds) if found == kind]

    @cached_property
    def _is_numeric(self) -> bool:
        return set(self.kinds) == {"number"}

    @cached_property
    def _ranks(self) -> dict[int, dict[str, int]]:
        """Each label's rank as it is spelt, and by `normalised_label`, where the most frequent wins."""
        return {
            i: {normalised_label(label): rank for rank, label in reversed(list(enumerate(labels)))}
            | {label: rank for rank, label in enumerate(labels)}
            for i, labels in self.categories.items()
        }

    def _times(self, i: int, column: pd.Series) -> pd.DatetimeIndex:
        if (zoned := self.zoned.get(i)) is not None and has_time_zone(column) == (not zoned):
            trained, given = ("with", "without") if zoned else ("without", "with")
            raise InputError(
                f"The feature {column.name!r} has times {given} a time zone, and the model learnt from times {trained} "
                f"one, so their clocks may differ. Give them {trained} a zone."
            )
        return as_times(column)


def as_table(X: Any, keep_objects: bool = False) -> Any:
    """A DataFrame as it is, a sparse matrix as CSR, and anything else as a two-dimensional array."""
    table = as_pandas(X)
    if not isinstance(table, pd.DataFrame):
        table = table if is_sparse(table) else np.asarray(table, dtype=object if keep_objects else None)
        if table.ndim != 2:
            raise InputError(f"X must be rows by columns, but has shape {table.shape}. Reshape your data to 2D.")
        if table.dtype.kind == "c":
            raise InputError("Complex data not supported. Pass the real and imaginary parts as columns of X.")
    refuse_empty(table.shape, "X")
    return as_csr(table) if is_sparse(table) else table


def row_slice(table: Any, rows: slice) -> Any:
    whole = rows.indices(table.shape[0]) == (0, table.shape[0], 1)
    return table if whole else getattr(table, "iloc", table)[rows]


def _number_storage(kind: ColumnKind, dtype: Any) -> Literal["dense", "sparse"] | None:
    """Neighbouring columns of numbers that are stored alike are read together. None for any other column."""
    if kind != "number":
        return None
    if isinstance(dtype, np.dtype):
        return "dense" if dtype.kind in "biuf" else None
    return "sparse" if is_sparse_dtype(dtype) else None


def _kinds(table: Any) -> list[ColumnKind]:
    if (names := column_names(table)) is None:
        return ["number"] * table.shape[1]
    positions(names, names, "X")
    return ["number" if is_plain(dtype) else kind_of(table.iloc[:, i]) for i, dtype in enumerate(table.dtypes)]


def _common_labels(counts: Counter[str]) -> list[str]:
    common = (label for label, count in counts.items() if count >= MIN_LABEL_ROWS)
    return sorted(common, key=lambda label: (-counts[label], label))
