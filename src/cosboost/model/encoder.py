"""How a table's numbers are scaled into the features that a model reads."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from cosboost._utils.jit import exact_kernel
from cosboost._utils.limits import MAX_DENSE_FEATURES, refuse_above
from cosboost._utils.sparse import as_csr, is_sparse
from cosboost._utils.threads import thread_map
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.model.features import Features
from cosboost.model.schema import ColumnSchema, as_table, row_slice
from cosboost.model.standardising import centre_and_scale, sparse_scale

SAMPLE_ROWS, SAMPLE_CELLS = 8192, 2**22  # enough to find a column's centre and spread
MAX_SPARSE_SHARE = 0.5  # of a sparse feature's cells that are not zero
MIN_SPARSE_FEATURES = 128  # Fewer are as quick to treat as dense ones.
LARGEST = 1e30  # Larger features would overflow float32 in a sum.


@dataclass(frozen=True)
class FeatureEncoder:
    """The values decide which features are sparse, not their container, so an array and its CSR give one model.

    Dense features are centred and scaled in float64 first, so float32 loses nothing that a tree could use.
    """

    schema: ColumnSchema
    dense: Index  # the schema's numbers that are dense features; the others are sparse ones
    centre: Vector
    scale: Vector
    sparse_scale: Vector

    @classmethod
    def fit(
        cls,
        X: Any,
        missing: tuple[float, ...] = (),
        label_counts: dict[str, Counter[str]] | None = None,
        all_dense: bool = False,
    ) -> Self:
        """Where `X` is only a sample, `label_counts` has those of each text column in the whole table."""
        table = as_table(X)
        schema = ColumnSchema.fit(table, missing, label_counts)
        table = schema.sliceable(table)
        n_sampled = SAMPLE_ROWS if is_sparse(table) else np.clip(SAMPLE_CELLS // len(schema.sources), 512, SAMPLE_ROWS)
        sample = schema.numbers(row_slice(table, slice(None, None, -(-table.shape[0] // n_sampled) | 1)))
        sparse = schema.is_from("number", "vector") & ((sample != 0).sum(axis=0) <= MAX_SPARSE_SHARE * sample.shape[0])
        sparse &= sparse.sum() >= MIN_SPARSE_FEATURES and not all_dense
        dense = np.flatnonzero(~sparse)
        refuse_above(len(dense), MAX_DENSE_FEATURES, "dense features", "Reduce them first, for example with a PCA.")
        centre, scale = centre_and_scale(_dense_columns(sample, dense))
        is_text = schema.is_from("text")[dense]
        centre[is_text], scale[is_text] = 0, 1
        scales = sparse_scale(as_csr(sample)[:, sparse].tocsc()) if sparse.any() else np.empty(0, np.float32)
        return cls(schema, dense, centre, scale, scales)

    def to_saved(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """Values for JSON, and arrays."""
        return self.schema.to_dict(), {name: getattr(self, name) for name in _ARRAYS}

    @classmethod
    def from_saved(cls, saved: dict[str, Any], arrays: dict[str, Any]) -> Self:
        return cls(ColumnSchema.from_dict(saved), *(arrays[name] for name in _ARRAYS))

    def is_valid(self) -> bool:
        """Whether the parts agree. The kernels do not check."""
        return (
            self.schema.is_valid()
            and np.array_equal(self.dense, np.intersect1d(self.dense, np.arange(self.n_encoded)))
            and all((part.dtype, part.shape) == (np.float64, self.dense.shape) for part in (self.centre, self.scale))
            and self.sparse_scale.shape == self.sparse.shape
        )

    @property
    def n_encoded(self) -> int:
        return len(self.schema.sources)

    @cached_property
    def sparse(self) -> Index:
        return np.delete(np.arange(self.n_encoded), self.dense)

    @cached_property
    def sources(self) -> Index:
        """The column behind each feature."""
        return self.schema.sources[np.append(self.dense, self.sparse)]

    @cached_property
    def n_labels(self) -> dict[int, int]:
        """For each feature that holds categories."""
        features, categories = np.flatnonzero(self.schema.is_from("text")[self.dense]), self.schema.categories
        return dict(zip(features.tolist(), map(len, categories.values()), strict=True))

    def row_cells(self, table: Any) -> int:
        """How many numbers encoding one row of a sliceable table holds."""
        return len(self.dense) + table.nnz // table.shape[0] + 1 if is_sparse(table) else self.n_encoded

    def encode(self, table: Any, threads: int = 1) -> Features:
        """Encode an aligned table."""
        table = self.schema.sliceable(table)
        dense, height = np.empty((len(self.dense), table.shape[0]), np.float32), max(64, 2**21 // self.row_cells(table))

        def encode_from(first: int) -> Any:
            numbers = self.schema.numbers(row_slice(table, slice(first, first + height)))
            columns = _dense_columns(numbers, self.dense)
            columns.flags.writeable = False  # or read-only input would compile the kernel a second time
            _standardise(columns, self.centre, self.scale, dense, first)
            return self._sparse_block(numbers) if len(self.sparse) else None

        blocks = thread_map(encode_from, range(0, table.shape[0], height), threads)
        return Features.of(dense, blocks if len(self.sparse) else [])

    def _sparse_block(self, numbers: Any) -> Any:
        block = as_csr(numbers)[:, self.sparse]
        block.eliminate_zeros()
        with np.errstate(over="ignore"):
            scaled = np.multiply(block.data, self.sparse_scale[block.indices], dtype=np.float64)
        block.data = np.clip(scaled, -LARGEST, LARGEST).astype(np.float32)
        return block


_ARRAYS = ("dense", "centre", "scale", "sparse_scale")


def _dense_columns(numbers: Any, chosen: Index) -> Matrix:
    """(len(chosen), n_samples) in float64."""
    numbers = numbers if len(chosen) == numbers.shape[1] else numbers[:, chosen]
    return np.ascontiguousarray((numbers.toarray() if is_sparse(numbers) else numbers).T, np.float64).view()


@exact_kernel
def _standardise(numbers: Matrix, centre: Vector, scale: Vector, features: Matrix, first: int) -> None:
    for j in range(len(numbers)):
        source, target = numbers[j], features[j][first:]
        for i in range(len(source)):
            z = (source[i] - centre[j]) * scale[j]
            target[i] = LARGEST if z > LARGEST else -LARGEST if z < -LARGEST else z
