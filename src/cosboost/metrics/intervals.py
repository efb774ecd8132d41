"""95% intervals for a cosine, or for the difference of two, by a seeded bootstrap of independent blocks of rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.metrics.vectors import VectorLayout

RESAMPLES = 1000
TIME_BLOCKS = 16  # Few and long, so that autocorrelation stays inside a block.
MAX_BLOCKS = 500  # More independent units are pooled at random, which changes the cost and not the answer.


def assign_blocks(units: Index, in_time_order: bool) -> Index:
    """Each row's block. Rows of one unit, such as a group, share a block; so do neighbours in time."""
    labels, unit = np.unique(units, return_inverse=True)
    if in_time_order:
        return unit * min(len(labels), TIME_BLOCKS) // max(len(labels), 1)
    return np.random.default_rng(0).permutation(len(labels))[unit] % MAX_BLOCKS


@dataclass(frozen=True)
class BlockScores:
    """A score as sums within blocks, from which the score of any resample of the blocks follows."""

    sums: Matrix  # (n_blocks, 2) of w and w·cosine; for a whole column (n_blocks, 6) of w·(1, t, p, tt, pp, tp)
    center: bool = False

    @classmethod
    def of(cls, layout: VectorLayout, y_true: Matrix, y_pred: Matrix, block: Index) -> Self:
        if layout.metric != "column":
            return cls.of_cosines(layout, layout.cosines(y_true, y_pred), block)
        w = np.ones(layout.bounds[-1]) if layout.cell_weight is None else layout.cell_weight
        t, p = (layout.units(y) / np.sqrt(w) for y in (y_true, y_pred))
        return cls(_sum_by(block[layout.rows], w, w * t, w * p, w * t * t, w * p * p, w * t * p), layout.center)

    @classmethod
    def of_cosines(cls, layout: VectorLayout, cosines: Vector, block: Index) -> Self:
        w = np.ones(len(cosines)) if layout.vector_weight is None else layout.vector_weight
        return cls(_sum_by(layout.per_vector(block), w, w * cosines))

    @property
    def score(self) -> float:
        return float(self._scores(self.sums.sum(axis=0, keepdims=True))[0])

    @property
    def block_scores(self) -> tuple[Vector, Index]:
        """Of the blocks that have any weight, with their numbers."""
        filled = np.flatnonzero(self.sums[:, 0] > 0)
        return self._scores(self.sums[filled]), filled

    def interval(self, minus: Self | None = None, alpha: float = 0.05) -> tuple[float, float]:
        """Around the score, or around its lead over another on the same rows, resampled together."""
        from scipy.special import stdtrit  # The load stage uses this module, and does without SciPy.

        filled = self.sums[:, 0] > 0
        n, limit = int(filled.sum()), 1 if minus is None else 2
        if n < 2:
            return -limit, limit
        counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES).astype(np.float64)
        estimate, resampled = self.score, self._scores(counts @ self.sums[filled])
        if minus is not None:
            estimate, resampled = estimate - minus.score, resampled - minus._scores(counts @ minus.sums[filled])
        # With few blocks, percentiles of the resamples lie too close together; Student's t does not.
        margin = float(stdtrit(n - 1, 1 - alpha / 2) * resampled.std() * np.sqrt(n / (n - 1)))
        return max(estimate - margin, -limit), min(estimate + margin, limit)

    def _scores(self, totals: Matrix) -> Vector:
        if totals.shape[1] == 2:
            return totals[:, 1] / totals[:, 0]
        w, t, p, tt, pp, tp = totals.T
        if self.center:
            tt, pp, tp = tt - t * t / w, pp - p * p / w, tp - t * p / w
        return np.clip(tp / np.sqrt(np.where(tt * pp > 0, tt * pp, np.inf)), -1, 1)


def _sum_by(block: Index, *terms: Vector) -> Matrix:
    return np.column_stack([np.bincount(block, term, MAX_BLOCKS) for term in terms])
