"""Penalised least squares on all targets at once.

Dense terms and complete targets are solved by one Cholesky factorisation, in the primal or the dual form. Sparse
features, targets with gaps, and tables that are both long and wide take conjugate gradients, which that factorisation
or the diagonal preconditions.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from cosboost._utils.communicator import Communicator
from cosboost._utils.threads import thread_map
from cosboost._utils.typing import Matrix, Vector
from cosboost.model.smooth import Basis, SmoothModel
from cosboost.training.batches import Batch, any_gaps
from cosboost.training.design import BLOCK_ROWS, Design
from cosboost.training.dual import DualRidge
from cosboost.training.iterative import IterativeRidge

MIN_FACTORED_TERMS, MAX_FACTORED_TERMS = 1024, 4096  # In between, as many are factored as there are rows.
MAX_KEPT_CELLS = 2**26  # of the dense terms, between iterations
GRAM_PARTS = 4  # fixed, so that the number of threads does not change the order of the sums


@dataclass(frozen=True)
class Penalty:
    """A quadratic form in the coefficients."""

    terms: Vector  # its diagonal for the basis's linear terms
    rbf: Matrix  # its block for the RBF features
    sparse: Vector  # its diagonal for every sparse feature

    @classmethod
    def diagonal(cls, terms: Vector, sparse: Vector) -> Self:
        return cls(terms, np.empty((0, 0)), sparse)

    def scaled_by(self, factor: float) -> Self:
        return type(self)(self.terms * factor, self.rbf * factor, self.sparse * factor)


class LeastSquares:
    """The weighted sums of one design on the training rows, from which it is solved under any penalty."""

    def __init__(
        self, basis: Basis, use_sparse: bool, shards: Sequence[Batch], communicator: Communicator, threads: int
    ) -> None:
        self.basis, self.shards, self.communicator, self.threads = basis, shards, communicator, threads
        allreduce, n_rows = communicator.allreduce, sum(len(shard.targets) for shard in shards)
        counts = allreduce(sum(np.diff(shard.features.sparse_columns[0]) for shard in shards))
        self.sparse_terms = np.flatnonzero(counts * use_sparse).astype(np.int32)
        self.n_sparse = len(counts)
        max_terms = np.clip(allreduce(n_rows), MIN_FACTORED_TERMS, MAX_FACTORED_TERMS)
        self.is_factored = len(basis.terms) <= max_terms or len(basis.centres) > 0
        is_plain = not (any_gaps(shards, communicator) or len(self.sparse_terms))
        self.is_direct, self._dual = self.is_factored and is_plain, None
        if is_plain and not (self.is_factored or communicator.is_distributed) and n_rows <= MAX_FACTORED_TERMS:
            (only,) = shards
            self._dual = DualRidge(basis.evaluate(only.features, 0, n_rows), only.layout.row_weight, only.targets)
        keep = not (self.is_direct or self._dual) and (basis.size * n_rows <= MAX_KEPT_CELLS or not self.is_factored)
        self.designs = [Design(basis, self.sparse_terms, shard.features, keep) for shard in shards]
        self._sum_up()

    def _sum_up(self) -> None:
        """`gram` and `cross` have the constant as their last row. Without a factorisation, `gram` is that row alone."""
        n_parts = GRAM_PARTS if len(self.shards[0].targets) >= GRAM_PARTS * BLOCK_ROWS / 2 else 1
        parts = thread_map(lambda k: self._sums(slice(k, None, n_parts)), range(n_parts), self.threads)
        self.gram, self.cross, squares = (self.communicator.allreduce(sum(sums)) for sums in zip(*parts, strict=True))
        self.weight = self.gram[-1, -1]
        self.mean = self.gram[-1, :-1] / self.weight
        sparse = sum(d.sparse_squares(s.layout.row_weight) for d, s in zip(self.designs, self.shards, strict=True))
        self.squares = np.append(squares, self.communicator.allreduce(sparse))  # of each row of the coefficients
        # Sparse terms are nearly centred as they are.
        self.variance = np.maximum(self.squares / self.weight - _padded(np.append(self.mean, 1) ** 2, self.squares), 0)

    def _sums(self, part: slice) -> tuple[Matrix, Matrix, Vector]:
        size, n_outputs = self.basis.size + 1, self.shards[0].targets.shape[1]
        gram, cross = np.zeros((size if self.is_factored else 1, size)), np.zeros((size, n_outputs * self.is_direct))
        squares = np.zeros(size)
        for design, shard in zip(self.designs, self.shards, strict=True):
            for rows, values in design.blocks(part):
                root = np.sqrt(shard.layout.row_weight[rows])
                weighted = np.empty((size, len(root)))
                np.multiply(values, root, out=weighted[:-1])
                weighted[-1] = root
                if self.is_factored:
                    gram += weighted @ weighted.T
                else:
                    gram += weighted @ root
                    squares += np.einsum("ij,ij->i", weighted, weighted)
                if self.is_direct:
                    cross += weighted @ (shard.targets[rows] * root[:, None])
        return gram, cross, np.diag(gram) if self.is_factored else squares

    def solve(self, penalty: Penalty, start: Matrix | None = None) -> Matrix:
        """The stacked coefficients. `start` are those of a nearby problem."""
        if self._dual:
            return rounded(self._dual.solve(penalty.terms))
        n_terms, size = len(self.basis.terms), self.basis.size
        diagonal = np.concatenate([penalty.terms, np.zeros(size + 1 - n_terms), penalty.sparse[self.sparse_terms]])
        factor = None
        if self.is_factored:
            matrix = self.gram + np.diag(diagonal[: size + 1])
            matrix[n_terms:size, n_terms:size] += penalty.rbf
            factor = cho_factor(matrix.T, overwrite_a=True, check_finite=False)
        if self.is_direct:
            return rounded(cho_solve(factor, self.cross, check_finite=False))
        iterative = IterativeRidge(
            self.shards, self.designs, self.communicator, self.squares, diagonal, penalty.rbf, factor
        )
        return iterative.solve(start, self.threads)

    def model(self, coefficients: Matrix) -> SmoothModel:
        size = self.basis.size
        dense = np.ascontiguousarray(coefficients[:size].T), coefficients[size].copy()
        return SmoothModel(self.basis, *dense, self.sparse_terms, coefficients[size + 1 :])


def rounded(values: Matrix) -> Matrix:
    """To 16 bits, in float32. This drops the last digits, in which one processor's BLAS differs from another's."""
    fraction, exponent = np.frexp(values)
    return np.ascontiguousarray(np.ldexp(np.round(fraction * 2**16), exponent - 16), np.float32)


def _padded(values: Vector, like: Vector) -> Vector:
    return np.pad(values, (0, len(like) - len(values)))
