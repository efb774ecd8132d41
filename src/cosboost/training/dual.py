"""Ridge regression in its dual form, which is the smaller one where there are fewer rows than terms."""

from functools import reduce

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from cosboost._utils.typing import Matrix, Vector

BLOCK_TERMS = 1024  # that are in float64 at once


class DualRidge:
    """With A the centred, weighted terms and P the penalty, the coefficients are P⁻¹Aᵀ(AP⁻¹Aᵀ + I)⁻¹y."""

    def __init__(self, terms: Matrix, weight: Vector, targets: Matrix) -> None:
        """`terms` is (n_terms, n_samples)."""
        self.terms, self.root = terms, np.sqrt(weight)
        self.mean, self.mean_target = (
            np.einsum("ij,j->i", terms, weight) / weight.sum(),
            weight @ targets / weight.sum(),
        )
        self.targets = (targets - self.mean_target) * self.root[:, None]
        self._blocks = [slice(first, first + BLOCK_TERMS) for first in range(0, len(terms), BLOCK_TERMS)]
        self._kernel: tuple[Vector, Matrix] | None = None  # for the last penalty, up to its strength

    def solve(self, penalty: Vector) -> Matrix:
        """The coefficients, with the intercept as their last row."""
        relative = penalty / penalty[0]
        if self._kernel is None or not np.allclose(self._kernel[0], relative):
            scaled = (self._centred(rows) / np.sqrt(relative[rows, None]) for rows in self._blocks)
            self._kernel = relative, reduce(np.add, (block.T @ block for block in scaled))
        dual = cho_solve(cho_factor(self._kernel[1] + penalty[0] * np.eye(len(self.root))), self.targets)
        coefficients = np.vstack([self._centred(rows) @ dual / relative[rows, None] for rows in self._blocks])
        return np.vstack([coefficients, self.mean_target - self.mean @ coefficients])

    def _centred(self, rows: slice) -> Matrix:
        return (self.terms[rows] - self.mean[rows, None]) * self.root
