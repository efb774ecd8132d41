"""Weighted column summaries that neither overflow nor mistake rounding for spread."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from cosboost._utils.communicator import LOCAL, Communicator
from cosboost._utils.typing import Matrix, Vector
from cosboost.metrics.vectors import observed_cells


@dataclass(frozen=True)
class WeightedColumns:
    """The columns of a table, and each row's fraction of the whole weight. Summaries are over the observed cells."""

    values: Matrix
    fraction: Vector
    communicator: Communicator = LOCAL
    observed: Matrix | None = None
    observed_fraction: Vector | float = 1.0  # of each column's weight

    @classmethod
    def of(cls, values: Matrix, weight: Vector | None, communicator: Communicator = LOCAL) -> Self:
        if weight is None:
            weight = np.ones(len(values))
        elif not weight.all():
            values, weight = values[weight > 0], weight[weight > 0]
        columns = cls(values, weight / communicator.allreduce(weight.sum()), communicator)
        if not communicator.allreduce(int(observed_cells(values) is not None)):
            return columns
        observed = ~np.isnan(values)
        return replace(columns, observed=observed, observed_fraction=columns.average(observed))

    def average(self, *factors: Matrix) -> Vector:
        """Of a table, or of the product of several."""
        factors = tuple(map(self.filled, factors))
        sums = np.einsum(f"i{',ij' * len(factors)}->j", self.fraction, *factors)
        return self.communicator.allreduce(sums) * reciprocal(np.asarray(self.observed_fraction))

    def filled(self, table: Matrix) -> Matrix:
        """With zero in the cells that were not observed."""
        return table if self.observed is None else np.where(self.observed, table, 0)

    def mean(self) -> Vector:
        """Exact for a constant column, whose deviations are then exactly zero."""
        rough = self.average(self.values)
        return rough + self.average(self.values - rough)

    def mean_abs(self, centre: Vector | float = 0.0) -> Vector:
        deviation = self.values - centre
        return self.average(np.abs(deviation, out=deviation))

    def mean_and_std(self) -> tuple[Vector, Vector]:
        mean = self.mean()
        deviation = self.values - mean
        variance = self.average(deviation, deviation)
        if ((variance > 1e-200) & (variance < 1e200)).all():
            return mean, np.sqrt(variance)
        unit = self.average(np.abs(deviation))  # The squares may have left the range of float64.
        return mean, unit * np.sqrt(self.average((deviation * reciprocal(unit)) ** 2))


def reciprocal(size: Vector) -> Vector:
    """1/size. A column whose size is zero is left in its own units."""
    return 1 / np.where(size >= np.finfo(np.float64).tiny, size, 1.0)
