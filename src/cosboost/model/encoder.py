"""How a table's columns become the numbers that a model reads, the same in every batch."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, get_args

import numpy as np
import pandas as pd

from cosboost._utils.jit import exact_kernel
from cosboost._utils.limits import MAX_FEATURES, refuse_above
from cosboost._utils.threads import thread_map
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost._utils.validation import column_names, is_sparse, positions, refuse_empty
from cosboost.errors import InputError
from cosboost.model.columns import ColumnKind, as_numbers, as_times, categories_of, factorize, is_plain, kind_of

SAMPLE_ROWS = 8192  # enough to find a column's centre and spread
TIME_PARTS = ("day_of_year", "day_of_week", "hour")  # encoded as well as the timestamp, which never recurs


@dataclass(frozen=True)
class FeatureEncoder:
    """Encoded features are float32, (n_encoded, n_samples), with NaN for what is missing or was never seen.

    Numbers are centred and scaled in float64 first, so float32 loses nothing that a tree could use. Text becomes its
    rank by frequency. Encoded row i is column i; the calendar parts of times follow the last column.
    """

    names: list[str] | None
    kinds: list[ColumnKind]
    categories: dict[int, list[str]]
    centre: Vector
    scale: Vector
    missing: tuple[float, ...] = ()  # numbers that stand for an empty cell

    @classmethod
    def fit(cls, X: Any, missing: tuple[float, ...] = ()) -> Self:
        table = as_table(X)
        refuse_above(table.shape[1], MAX_FEATURES, "feature columns", "Reduce them first, for example with a PCA.")
        names = column_names(table)
        kinds: list[ColumnKind] = ["number"] * table.shape[1]
        if names is not None:
            positions(names, names, "X")
            kinds = ["number" if is_plain(dtype) else kind_of(table.iloc[:, i]) for i, dtype in enumerate(table.dtypes)]
        categories = {i: categories_of(table.iloc[:, i]) for i, kind in enumerate(kinds) if kind == "text"}
        width = len(kinds) + len(TIME_PARTS) * kinds.count("time")
        unscaled = cls(names, kinds, categories, np.zeros(width), np.ones(width))
        step = -(-len(table) // SAMPLE_ROWS) | 1
        centre, scale = _centre_and_scale(unscaled._numbers(table[::step] if names is None else table.iloc[::step]))
        centre[list(categories)], scale[list(categories)] = 0, 1
        return cls(names, kinds, categories, centre, scale, missing)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Values for JSON, and arrays."""
        saved = {"names": self.names, "kinds": self.kinds, "categories": list(self.categories.items())}
        return saved | {"missing": self.missing}, {"centre": self.centre, "scale": self.scale}

    @classmethod
    def from_saved(cls, saved: dict[str, Any], arrays: dict[str, Any]) -> Self:
        categories, missing = dict(saved["categories"]), tuple(saved["missing"])
        return cls(saved["names"], saved["kinds"], categories, arrays["centre"], arrays["scale"], missing)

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
                times = as_times(column)
                columns.append((times - pd.Timestamp(0, unit="s")).total_seconds().to_numpy())
                parts += [getattr(times, part).to_numpy(np.float64) for part in TIME_PARTS]
        return np.stack(columns + parts, dtype=np.float64)

    @cached_property
    def _ranks(self) -> dict[int, dict[str, int]]:
        """Each label's rank as it is spelt, and in any other case or padding, where the most frequent wins."""
        return {
            i: {_normalised(label): rank for rank, label in reversed(list(enumerate(labels)))}
            | {label: rank for rank, label in enumerate(labels)}
            for i, labels in self.categories.items()
        }

    def _codes(self, i: int, column: pd.Series) -> Vector:
        (codes, labels), ranks = factorize(column), self._ranks[i]
        found = [ranks[label] if label in ranks else ranks.get(_normalised(label), np.nan) for label in labels]
        # One reader gives NA as text and the next as missing, and both must predict the same.
        return np.array([*found, ranks.get("NA", np.nan)])[codes]


def as_table(X: Any, keep_objects: bool = False) -> Any:
    """A DataFrame as it is, anything else as a two-dimensional array."""
    if is_sparse(X):
        raise InputError("X is a sparse matrix, and sparse input is not supported. Pass X.toarray().")
    table = X.to_pandas() if hasattr(X, "to_pandas") else X
    if not isinstance(table, pd.DataFrame):
        table = np.asarray(table, dtype=object if keep_objects else None)
        if table.ndim != 2:
            raise InputError(f"X must be rows by columns, but has shape {table.shape}. Reshape your data to 2D.")
        if table.dtype.kind == "c":
            raise InputError("Complex data not supported. Pass the real and imaginary parts as columns of X.")
    refuse_empty(table.shape, "X")
    return table


def _normalised(label: str) -> str:
    return label.strip().casefold()


def _centre_and_scale(numbers: Matrix) -> tuple[Vector, Vector]:
    """The median of each row of `numbers`, and the reciprocal of a spread that one outlier cannot inflate."""
    ordered = np.sort(np.where(np.isfinite(numbers), numbers, np.nan), axis=1)
    counts, rows = np.isfinite(ordered).sum(axis=1), np.arange(len(ordered))
    low, centre, high = (np.nan_to_num(ordered[rows, (counts * q).astype(int)]) for q in (0.002, 0.5, 0.998))
    peak = np.maximum(high - centre, centre - low)
    peak[peak < 1e-300] = 1
    deviation = np.nan_to_num((np.clip(ordered, low[:, None], high[:, None]) - centre[:, None]) / peak[:, None])
    spread = peak * np.sqrt((deviation**2).sum(axis=1) / np.maximum(counts, 1))
    return centre, 1 / np.where(spread > 0, spread, 1)


@exact_kernel
def _standardise(numbers: Matrix, centre: Vector, scale: Vector, features: Matrix, first: int) -> None:
    for j in range(len(numbers)):
        source, target = numbers[j], features[j][first:]
        for i in range(len(source)):
            z = (source[i] - centre[j]) * scale[j]
            target[i] = 1e30 if z > 1e30 else -1e30 if z < -1e30 else z
