"""The loss leaves the length of a prediction free, so it is fitted afterwards, on the validation rows."""

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.typing import Matrix, Vector
from cosboost.metrics.vectors import VectorLayout

MAX_ROW_SIZE = 4  # times the median


def fit_length(raw: Matrix, z: Matrix, layout: VectorLayout, communicator: Communicator) -> tuple[float, float]:
    """The least-squares length and offset in z ≈ length · raw + offset. Only a centred cosine has an offset."""
    raw, weight = raw.astype(np.float64), np.ones(len(z)) if layout.weight is None else layout.weight

    def mean(values: Matrix, weight: Vector) -> float:
        total = communicator.allreduce(np.einsum("i,ij->", weight, values))
        return float(total / communicator.allreduce(weight.sum() * z.shape[1]))

    p, t = (layout.cells(values).reshape(z.shape) for values in (raw, z))
    if layout.metric == "rows":
        t, outer = _with_long_rows_shortened(t, communicator), weight
    else:
        outer = np.ones(len(z))  # A column's cells already hold their weights.
    mean_square = max(mean(p * p, outer), 1e-6)
    # A model with no skill would get a length of zero or less, which would lose or reverse its directions.
    length = max(mean(t * p, outer) / mean_square, 1e-3 * mean(np.abs(t), outer) / mean_square**0.5) or 1.0
    if not layout.center:
        return length, 0.0
    return length, mean(np.nan_to_num(z - length * raw), weight) / mean(~np.isnan(z), weight)


def _with_long_rows_shortened(t: Matrix, communicator: Communicator) -> Matrix:
    """A sparse target makes a few rows so long that they would set every row's length."""
    sizes = np.abs(t).sum(axis=1, keepdims=True)
    median = communicator.allreduce(np.median(sizes[sizes > 0]) if sizes.any() else 1.0) / communicator.world_size
    return t * (MAX_ROW_SIZE * median / np.maximum(sizes, MAX_ROW_SIZE * median))
