"""A ridge fit's normal equations as an operator, for the problems that no single factorisation solves."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import cho_solve

from cosboost._utils.communicator import Communicator
from cosboost._utils.threads import thread_map
from cosboost._utils.typing import Matrix, Vector
from cosboost.training.batches import Batch
from cosboost.training.conjugate_gradients import conjugate_gradients
from cosboost.training.design import Design

CHUNK, MANY_TERMS = 32, 2**16  # targets that iterate together; half as many with so many terms, to save memory


@dataclass
class IterativeRidge:
    """Coefficients are stacked as in `Design`."""

    shards: Sequence[Batch]
    designs: Sequence[Design]  # of each shard
    communicator: Communicator
    squares: Vector  # each term's weighted sum of squares
    diagonal: Vector  # of the penalty
    rbf_penalty: Matrix
    factor: Any  # Cholesky's, of the dense terms' equations. Without it, the diagonal alone preconditions.

    def __post_init__(self) -> None:
        basis, share = self.designs[0].basis, 1 / self.communicator.world_size  # Every process adds the penalty.
        self._dense, self._rbf = slice(basis.size + 1), slice(len(basis.terms), basis.size)
        self._own_diagonal, self._own_rbf = (share * self.diagonal).astype(np.float32), share * self.rbf_penalty
        self._inverse_diagonal = (1 / (self.squares + self.diagonal)).astype(np.float32)
        self._inverse_penalty = np.divide(1, self.diagonal, out=np.zeros(len(self.diagonal)), where=self.diagonal > 0)

    def solve(self, start: Matrix | None, threads: int) -> Matrix:
        solution = np.empty((len(self.diagonal), self.shards[0].targets.shape[1]), np.float32)
        width = CHUNK if len(solution) < MANY_TERMS else CHUNK // 2

        def fill(first: int) -> None:
            outputs = slice(first, first + width)
            solution[:, outputs] = self._solve_outputs(outputs, None if start is None else start[:, outputs])

        thread_map(fill, range(0, solution.shape[1], width), 1 if self.communicator.is_distributed else threads)
        return solution

    def _solve_outputs(self, outputs: slice, start: Matrix | None) -> Matrix:
        weights = [_cell_weights(shard, outputs) for shard in self.shards]
        targets = [shard.targets[:, outputs] for shard in self.shards]

        def gathered(per_row: Iterable[Matrix], total: Matrix) -> Matrix:
            for design, weight, values in zip(self.designs, weights, per_row, strict=True):
                design.add_transposed_times(np.multiply(values, weight, order="C"), total)
            return self.communicator.allreduce(total).astype(np.float32, copy=False)

        def normal_matrix(coefficients: Matrix) -> Matrix:
            return gathered((design.times(coefficients) for design in self.designs), self._penalised(coefficients))

        squares = sum(np.sum(weight * t * t, dtype=np.float64) for weight, t in zip(weights, targets, strict=True))
        error = self.communicator.allreduce(squares)
        right_side = gathered(targets, np.zeros((len(self.diagonal), targets[0].shape[1]), np.float32))
        return conjugate_gradients(normal_matrix, self._preconditioned, self._inverse_penalty, right_side, error, start)

    def _penalised(self, coefficients: Matrix) -> Matrix:
        result = coefficients * self._own_diagonal[:, None]
        result[self._rbf] += self._own_rbf @ coefficients[self._rbf]
        return result

    def _preconditioned(self, residual: Matrix) -> Matrix:
        result = residual * self._inverse_diagonal[:, None]
        if self.factor is not None:
            result[self._dense] = cho_solve(self.factor, residual[self._dense], check_finite=False)
        return result


def _cell_weights(shard: Batch, outputs: slice) -> Matrix:
    weight = shard.layout.row_weight.astype(np.float32)[:, None]
    return weight if shard.layout.observed is None else weight * shard.layout.observed[:, outputs]
