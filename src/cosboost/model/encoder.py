"""How a table's columns become the numbers that a model reads, the same in every batch."""

from collections import Counter
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np
import pandas as pd

from cosboost._utils.jit import exact_kernel
from cosboost._utils.limits import MAX_FEATURES, refuse_above
from cosboost._utils.threads import thread_map
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost._utils.validation import as_pandas, column_names, is_sparse, positions, refuse_empty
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
from cosboost.model.standardising import centre_and_scale

SAMPLE_ROWS = 8192  # enough to find a column's centre and spread
MIN_LABEL_ROWS = 5  # A rarer label could identify a person, so it is not stored and counts as missing.
TIME_PARTS = ("day_of_year", "day_of_week", "hour")  # encoded as well as the timestamp, which never recurs


@dataclass(frozen=True)
class FeatureEncoder:
    """Encoded features are float32, (n_encoded, n_samples), with NaN for what is missing or was never seen.

    Numbers are centred and scaled in float64 first, so float32 loses nothing that a tree could use. Text becomes its
    rank by frequency. Encoded row i is column i; the calendar parts of times follow the last column.
    """

    names: list[str] | None
    kinds: list[ColumnKind]
    categories: dict[int, list[str]]  # the most frequent first
    centre: Vector
    scale: Vector
    missing: tuple[float, ...] = ()  # numbers that stand for an empty cell
    zoned: dict[int, bool | None] = field(default_factory=dict)  # whether a column's times had a time zone
    gap_is_na: tuple[int, ...] = ()  # the text columns in which a gap is read as the label NA

    @classmethod
    def fit(cls, X: Any, missing: tuple[float, ...] = (), label_counts: dict[str, Counter[str]] | None = None) -> Self:
        """Where `X` is only a sample, `label_counts` has those of each text column in the whole table."""
        table = as_table(X)
        refuse_above(table.shape[1], MAX_FEATURES, "feature columns", "Reduce them first, for example with a PCA.")
        names, kinds = column_names(table), _kinds(table)
        texts, times = ({i: table.iloc[:, i] for i, k in enumerate(kinds) if k == kind} for kind in ("text", "time"))
        categories = {
            i: _common_labels(label_counts[str(column.name)] if label_counts else count_labels(column))
            for i, column in texts.items()
        }
        zoned = {i: has_time_zone(column) for i, column in times.items()}
        # pandas reads the text NA as a gap. Where training had no gaps, a later one most likely was that label.
        gap_is_na = tuple(i for i, column in texts.items() if "NA" in categories[i] and not column.hasnans)
        width = len(kinds) + len(TIME_PARTS) * len(times)
        unscaled = cls(names, kinds, categories, np.zeros(width), np.ones(width), missing, zoned, gap_is_na)
        step = -(-len(table) // SAMPLE_ROWS) | 1
        centre, scale = centre_and_scale(unscaled._numbers(table[::step] if names is None else table.iloc[::step]))
        centre[list(categories)], scale[list(categories)] = 0, 1
        return replace(unscaled, centre=centre, scale=scale)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Values for JSON, and arrays."""
        saved = {name: getattr(self, name) for name in ("names", "kinds", "missing", "gap_is_na")}
        saved |= {"categories": list(self.categories.items()), "zoned": list(self.zoned.items())}
        return saved, {"centre": self.centre, "scale": self.scale}

    @classmethod
    def from_saved(cls, saved: dict[str, Any], arrays: dict[str, Any]) -> Self:
        described = saved["names"], saved["kinds"], dict(saved["categories"]), arrays["centre"], arrays["scale"]
        return cls(*described, tuple(saved["missing"]), dict(saved["zoned"]), tuple(saved["gap_is_na"]))

    @property
    def n_encoded(self) -> int:
        return len(self.centre)

    @cached_property
    def sources(self) -> Index:
        """The column behind each encoded row."""
        times = [i for i, kind in enumerate(self.kinds) if kind == "time"]
        return np.append(np.arange(len(self.kinds)), np.repeat(times, len(TIME_PARTS))).astype(np.intp)

    def is_valid(self) -> bool:
        """Whether the parts agree. The kernels do not check."""
        texts = [i for i, kind in enumerate(self.kinds) if kind == "text"]
        return (
            set(self.kinds) <= set(get_args(ColumnKind))
            and list(self.categories) == texts
            and all("NA" in self.categories.get(i, ()) for i in self.gap_is_na)
            and (self.names is None or len(self.names) == len(self.kinds))
            and all((part.dtype, part.shape) == (np.float64, self.sources.shape) for part in (self.centre, self.scale))
        )

    def align(self, X: Any) -> Any:
        """`X` with the training columns in the training order: by name where both have names."""
        table = as_table(X, keep_objects=bool(self.categories) or "time" in self.kinds)
        found = column_names(table)
        if self.names is not None and found is not None:
            return table if found == self.names else table.iloc[:, positions(self.names, found, "X")]
        if table.shape[1] != len(self.kinds):
            raise InputError(
                f"X has {table.shape[1]} features, but CosineRegressor is expecting {len(self.kinds)} features as "
                "input. Pass the columns that it was trained on."
            )
        return table

    def encode(self, table: Any, threads: int = 1) -> Matrix:
        """Encode an aligned table."""
        features = np.empty((len(self.centre), len(table)), np.float32)
        rows = table.iloc if isinstance(table, pd.DataFrame) else table
        height = max(1024, 2**21 // len(features))

        def encode_from(first: int) -> None:
            numbers = self._numbers(table if len(table) <= height else rows[first : first + height])
            if self.missing:
                is_number = np.array(self.kinds)[self.sources, None] == "number"
                numbers = np.where(is_number & np.isin(numbers, self.missing), np.nan, numbers)
            numbers.flags.writeable = False  # or read-only input would compile the kernel a second time
            _standardise(numbers, self.centre, self.scale, features, first)

        thread_map(encode_from, range(0, len(table), height), threads)
        return features

    def _numbers(self, table: Any) -> Matrix:
        """(n_encoded, n_samples) in float64."""
        durations = isinstance(table, pd.DataFrame) and table.iloc[:, 0].dtype.kind == "m"
        if len(self.centre) == len(self.kinds) and not (self.categories or durations):
            try:
                return np.ascontiguousarray(np.asarray(table, np.float64).T)
            except (TypeError, ValueError):
                pass  # The columns are read one by one below, where a bad one gets named.
        frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
        columns, parts = [], []
        for i, (_, column) in enumerate(frame.items()):
            if self.kinds[i] == "text":
                columns.append(self._codes(i, column))
            elif self.kinds[i] == "number":
                columns.append(as_numbers(column))
            else:
                times = self._times(i, column)
                columns.append((times - pd.Timestamp(0, unit="s")).total_seconds().to_numpy())
                parts += [getattr(times, part).to_numpy(np.float64) for part in TIME_PARTS]
        return np.stack(columns + parts, dtype=np.float64)

    @cached_property
    def _ranks(self) -> dict[int, dict[str, int]]:
        """Each label's rank as it is spelt, and by `normalised_label`, where the most frequent wins."""
        return {
            i: {normalised_label(label): rank for rank, label in reversed(list(enumerate(labels)))}
            | {label: rank for rank, label in enumerate(labels)}
            for i, labels in self.categories.items()
        }

    def _codes(self, i: int, column: pd.Series) -> Vector:
        (codes, labels), ranks = factorize(column), self._ranks[i]
        found = [ranks[label] if label in ranks else ranks.get(normalised_label(label), np.nan) for label in labels]
        return np.array([*found, ranks["NA"] if i in self.gap_is_na else np.nan])[codes]

    def count_known_labels(self, table: pd.DataFrame) -> dict[int, tuple[int, int]]:
        """For each text column of an aligned table: the cells whose label is known, and the cells with any label."""
        labelled = {i: table.iloc[:, i].dropna() for i, labels in self.categories.items() if labels}
        return {i: (int(np.isfinite(self._codes(i, column)).sum()), len(column)) for i, column in labelled.items()}

    def _times(self, i: int, column: pd.Series) -> pd.DatetimeIndex:
        if (zoned := self.zoned.get(i)) is not None and has_time_zone(column) == (not zoned):
            trained, given = ("with", "without") if zoned else ("without", "with")
            raise InputError(
                f"The feature {column.name!r} has times {given} a time zone, and the model learnt from times {trained} "
                f"one, so their clocks may differ. Give them {trained} a zone."
            )
        return as_times(column)


def as_table(X: Any, keep_objects: bool = False) -> Any:
    """A DataFrame as it is, anything else as a two-dimensional array."""
    if is_sparse(X):
        raise InputError("X is a sparse matrix, and sparse input is not supported. Pass X.toarray().")
    table = as_pandas(X)
    if not isinstance(table, pd.DataFrame):
        table = np.asarray(table, dtype=object if keep_objects else None)
        if table.ndim != 2:
            raise InputError(f"X must be rows by columns, but has shape {table.shape}. Reshape your data to 2D.")
        if table.dtype.kind == "c":
            raise InputError("Complex data not supported. Pass the real and imaginary parts as columns of X.")
    refuse_empty(table.shape, "X")
    return table


def _kinds(table: Any) -> list[ColumnKind]:
    if (names := column_names(table)) is None:
        return ["number"] * table.shape[1]
    positions(names, names, "X")
    return ["number" if is_plain(dtype) else kind_of(table.iloc[:, i]) for i, dtype in enumerate(table.dtypes)]


def _common_labels(counts: Counter[str]) -> list[str]:
    common = (label for label, count in counts.items() if count >= MIN_LABEL_ROWS)
    return sorted(common, key=lambda label: (-counts[label], label))


@exact_kernel
def _standardise(numbers: Matrix, centre: Vector, scale: Vector, features: Matrix, first: int) -> None:
    for j in range(len(numbers)):
        source, target = numbers[j], features[j][first:]
        for i in range(len(source)):
            z = (source[i] - centre[j]) * scale[j]
            target[i] = 1e30 if z > 1e30 else -1e30 if z < -1e30 else z
