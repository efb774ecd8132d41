"""Weighted column summaries that neither overflow nor mistake rounding for spread."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from cosboost._utils.communicator import LOCAL, Communicator
from cosboost._utils.typing import Matrix, Vector


@dataclass(frozen=True)
class WeightedColumns:
    """The columns of a table, and each row's fraction of the whole weight."""

    values: Matrix
    fraction: Vector
    communicator: Communicator = LOCAL

    @classmethod
    def of(cls, values: Matrix, weight: Vector | None, communicator: Communicator = LOCAL) -> Self:
        if weight is None:
            weight = np.ones(len(values))
        elif not weight.all():
            values, weight = values[weight > 0], weight[weight > 0]
        return cls(values, weight / communicator.allreduce(weight.sum()), communicator)

    def average(self, per_row: Matrix) -> Vector:
        return self.communicator.allreduce(np.einsum("i,ij->j", self.fraction, per_row))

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
        variance = self.communicator.allreduce(np.einsum("i,ij,ij->j", self.fraction, deviation, deviation))
        if ((variance > 1e-200) & (variance < 1e200)).all():
            return mean, np.sqrt(variance)
        unit = self.average(np.abs(deviation))  # The squares may have left the range of float64.
        return mean, unit * np.sqrt(self.average((deviation * reciprocal(unit)) ** 2))


def reciprocal(size: Vector) -> Vector:
    """1/size. A column whose size is zero is left in its own units."""
    return 1 / np.where(size >= np.finfo(np.float64).tiny, size, 1.0)
