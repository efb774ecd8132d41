"""Trees as flat arrays, and the kernels that run rows through them.

A tree is its splits in the order that LightGBM made them: split k moves some rows of leaf `source[k]` to the new
leaf k + 1. Replaying that order over a block of rows reads one feature at a time and has no branches, so it runs on
the processor's vector units, several times faster than walking each row down the tree.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from cosboost._utils.jit import exact_kernel
from cosboost._utils.typing import Matrix, Vector
from cosboost.model.features import Features, SparseColumns

MISSING_LEFT, MISSING_RIGHT, CATEGORIES = 0, 1, 2
FEATURE, SOURCE, RULE, WORDS = range(4)
N_SPLITS, OUTPUT = range(2)
BLOCK = 1024


class Forest(NamedTuple):
    trees: Matrix  # int32 (n_trees, 2): N_SPLITS, and the first OUTPUT that the tree adds to
    splits: Matrix  # int32 (n_splits, 4): FEATURE, SOURCE leaf, RULE, and WORDS taken from `categories`
    thresholds: Vector  # float32 (n_splits,): larger values move to the new leaf
    categories: Vector  # uint32 bit sets of the categories that stay, one after another
    leaves: Matrix  # (n_splits + n_trees, n_outputs or 1): float32, or int8 where there are many outputs
    scales: Vector  # float32 (n_trees,): what each tree's leaves are multiplied by

    @classmethod
    def empty(cls, width: int) -> Self:
        integers = np.empty((0, 2), np.int32), np.empty((0, 4), np.int32)
        none = np.empty(0, np.float32)
        return cls(*integers, none, np.empty(0, np.uint32), np.empty((0, width), np.float32), none)

    @classmethod
    def concatenate(cls, forests: Sequence[Self]) -> Self:
        forests = [forest for forest in forests if len(forest.trees)] or forests[:1]
        return forests[0] if len(forests) == 1 else cls(*map(np.concatenate, zip(*forests, strict=True)))

    def scaled_by(self, factor: float) -> Self:
        return self._replace(scales=self.scales * np.float32(factor))

    def add_to(self, pred: Matrix, features: Features) -> None:
        _add_trees(features.dense, features.sparse_columns, *self, pred)

    def leaves_of(self, features: Features) -> Vector:
        """For a single tree: the leaf of each row."""
        leaf = np.empty(len(features), np.int32)
        _find_all_leaves(features.dense, features.sparse_columns, self.splits, self.thresholds, self.categories, leaf)
        return leaf

    def is_valid(self, n_features: int, n_outputs: int) -> bool:
        """Whether every index stays inside its array. The kernels do not check."""
        blank = self.empty(self.leaves.shape[-1] if self.leaves.ndim else 0)
        blank = blank._replace(leaves=blank.leaves.astype(np.int8)) if self.leaves.dtype == np.int8 else blank
        if any(
            (a.dtype, a.ndim, a.shape[1:]) != (b.dtype, b.ndim, b.shape[1:]) for a, b in zip(self, blank, strict=True)
        ):
            return False
        sizes, n_splits = self.trees[:, N_SPLITS].astype(np.int64), len(self.splits)
        if (self.trees < 0).any() or (self.splits < 0).any() or not sizes.sum() == n_splits == len(self.thresholds):
            return False
        place_in_tree = np.arange(n_splits) - np.repeat(sizes.cumsum() - sizes, sizes)
        return bool(
            len(self.leaves) == n_splits + len(sizes)
            and len(self.scales) == len(sizes)
            and np.isfinite(self.leaves).all()
            and np.isfinite(self.scales).all()
            and (self.trees[:, OUTPUT] <= n_outputs - self.leaves.shape[1]).all()
            and (self.splits[:, FEATURE] < n_features).all()
            and (self.splits[:, SOURCE] <= place_in_tree).all()
            and (self.splits[:, RULE] <= CATEGORIES).all()
            and ((self.splits[:, RULE] == CATEGORIES) == (self.splits[:, WORDS] > 0)).all()
            and self.splits[:, WORDS].sum() == len(self.categories)
        )


@exact_kernel
def _fill_column(sparse: SparseColumns, column: int, first_row: int, block: Vector) -> None:
    bounds, rows, values = sparse
    for i in range(len(block)):
        block[i] = 0
    low, high = bounds[column], bounds[column + 1]
    while low < high:  # A kernel that calls np.searchsorted imports scipy.linalg as it loads, which is slow.
        middle = (low + high) // 2
        low, high = (middle + 1, high) if rows[middle] < first_row else (low, middle)
    for k in range(low, bounds[column + 1]):
        if rows[k] >= first_row + len(block):
            break
        block[rows[k] - first_row] = values[k]


@exact_kernel
def _find_leaves(
    dense: Matrix,
    sparse: SparseColumns,
    first_row: int,
    splits: Matrix,
    thresholds: Vector,
    categories: Vector,
    leaf: Vector,
    scratch: Matrix,
) -> int:
    """Fill `leaf` for one tree and one block of rows. Returns how many category words the tree took.

    A new leaf has the highest number so far, so `max` moves a row to it. `new if moves else leaf[i]` would compile to a
    masked store, which is seven times as slow on some AMD processors.
    """
    word, undecided = 0, np.int32(-1)
    leaf.fill(0)
    for k in range(len(splits)):
        # The feature's values are table[j, first:]. That slice would take as long to make as to compare.
        table, j, first = dense, np.uint64(splits[k, FEATURE]), np.uint64(first_row)
        if j >= len(dense):
            _fill_column(sparse, splits[k, FEATURE] - len(dense), first_row, scratch[0, : len(leaf)])
            table, j, first = scratch, np.uint64(0), np.uint64(0)
        source, new, threshold = splits[k, SOURCE], np.int32(k + 1), thresholds[k]
        if splits[k, RULE] == MISSING_LEFT:
            for i in range(np.uint64(len(leaf))):
                moves = (leaf[i] == source) & (table[j, first + i] > threshold)
                leaf[i] = max(leaf[i], new if moves else undecided)
        elif splits[k, RULE] == MISSING_RIGHT:
            for i in range(np.uint64(len(leaf))):
                moves = (leaf[i] == source) & (not table[j, first + i] <= threshold)
                leaf[i] = max(leaf[i], new if moves else undecided)
        else:
            x = table[j, first:]
            for i in range(len(leaf)):
                leaf[i] = min(leaf[i], undecided if leaf[i] == source else new)
            for w in range(splits[k, WORDS]):
                bits, lowest = categories[word + w], np.float32(32 * w)
                for i in range(len(leaf) if bits else 0):
                    inside = (x[i] >= lowest) & (x[i] < lowest + np.float32(32))
                    stays = (bits >> np.uint32(x[i] - lowest if inside else np.float32(0))) & np.uint32(1) != 0
                    leaf[i] = max(leaf[i], source if (leaf[i] == undecided) & inside & stays else undecided)
            for i in range(len(leaf)):
                leaf[i] = max(leaf[i], new if leaf[i] == undecided else undecided)
            word += splits[k, WORDS]
    return word


@exact_kernel
def _add_trees(
    dense: Matrix,
    sparse: SparseColumns,
    trees: Matrix,
    splits: Matrix,
    thresholds: Vector,
    categories: Vector,
    leaves: Matrix,
    scales: Vector,
    pred: Matrix,
) -> None:
    """Trees are added four at a time, which with few outputs is nearly four times as fast."""
    buffer, width, one_output = np.empty((4, BLOCK), np.int32), leaves.shape[1], leaves.shape[1] == 1
    scratch = np.empty((1, BLOCK), np.float32)
    for first_row in range(0, len(pred), BLOCK):
        block, low, word = pred[first_row : first_row + BLOCK], 0, 0
        for t in range(len(trees)):
            high, leaf = low + trees[t, N_SPLITS], buffer[t % 4, : len(block)]
            word += _find_leaves(
                dense, sparse, first_row, splits[low:high], thresholds[low:high], categories[word:], leaf, scratch
            )
            for i in range(len(leaf)):
                leaf[i] += low + t
            low = high
            # Indices are unsigned, or the check for negative ones keeps the loops from being vectorised.
            if one_output or t >= len(trees) // 4 * 4:
                output, scale = np.uint64(trees[t, OUTPUT]), scales[t]
                for i in range(len(block)):
                    for j in range(width):
                        block[i, output + np.uint64(j)] += scale * np.float32(leaves[np.uint64(leaf[i]), j])
            elif t % 4 == 3:
                sa, sb, sc, sd = scales[t - 3], scales[t - 2], scales[t - 1], scales[t]
                for i in range(len(block)):
                    a, b = np.uint64(buffer[0, i]), np.uint64(buffer[1, i])
                    c, d = np.uint64(buffer[2, i]), np.uint64(buffer[3, i])
                    for j in range(width):
                        first = sa * np.float32(leaves[a, j]) + sb * np.float32(leaves[b, j])
                        block[i, j] += first + (sc * np.float32(leaves[c, j]) + sd * np.float32(leaves[d, j]))


@exact_kernel
def _find_all_leaves(
    dense: Matrix, sparse: SparseColumns, splits: Matrix, thresholds: Vector, categories: Vector, leaf: Vector
) -> None:
    scratch = np.empty((1, BLOCK), np.float32)
    for first in range(0, len(leaf), BLOCK):
        _find_leaves(dense, sparse, first, splits, thresholds, categories, leaf[first : first + BLOCK], scratch)
