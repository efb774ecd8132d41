"""Combining predictions on the validation rows: the smooth model with the trees, and several models with each other."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.jit import kernel
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.training.batches import Batch

BOOSTED_SHARES = (1.0, 0.8, 0.65, 0.5, 0.35, 0.2, 0.1)  # of a blend, with both predictions at the same length
MIN_MEMBER_WEIGHT = 0.02  # relative to the best member's


class Blend(NamedTuple):
    score: float
    factor: float  # the multiple of the smooth prediction that is added to the boosted one
    even_score: float  # of the blend in equal parts


@dataclass
class SmoothBlend:
    """Finds how much of the smooth model to add to a boosted one."""

    valid: Batch
    smooth_pred: Matrix
    shares: tuple[float, ...]
    communicator: Communicator

    def __post_init__(self) -> None:
        self._smooth_length = rms_length(self.smooth_pred, self.communicator) or 1.0
        self._units, self._smooth = (
            self.valid.layout.units(self.valid.targets, np.float32),
            self.valid.layout.cells(self.smooth_pred),
        )

    def best(self, boosted: Matrix) -> Blend:
        layout, shares = self.valid.layout, np.array(self.shares)
        factors = ((1 / shares - 1) * rms_length(boosted, self.communicator) / self._smooth_length).astype(np.float32)
        cosines = np.empty((len(factors), len(layout.sizes)))
        _blended_cosines(
            self._units, layout.cells(boosted), self._smooth, layout.bounds, factors, self.valid.non_negative, cosines
        )
        scores = self.valid.mean_score(cosines, self.communicator)
        return Blend(float(scores.max()), float(factors[scores.argmax()]), float(scores[len(scores) // 2]))


def member_weights(scores: list[float], tolerance: float) -> Vector:
    """Weights for averaging models. One that validates clearly worse than the best counts less, or not at all."""
    errors = 1 - np.array(scores)
    weights = np.exp((errors.min() - errors) / (errors.min() + 1e-9) / (8 * tolerance))
    return np.where(weights > MIN_MEMBER_WEIGHT, weights, 0)


def rms_length(pred: Matrix, communicator: Communicator) -> float:
    """The root mean square of the rows' lengths, from some of them."""
    pred = pred[:: 1 + min(pred.size // 32768, len(pred) // 64)]
    squares, count = communicator.allreduce(np.array([np.square(pred).sum(), len(pred)]))
    return float(np.sqrt(squares / count))


@kernel
def _blended_cosines(
    units: Vector, boosted: Vector, smooth: Vector, bounds: Index, factors: Vector, clipped: bool, cosines: Matrix
) -> None:
    """Of each vector under each factor, in one pass over the memory."""
    floor = np.float32(0 if clipped else -np.inf)
    for k in range(len(bounds) - 1):
        low, high = bounds[k], bounds[k + 1]
        t, b, s = units[low:high], boosted[low:high], smooth[low:high]
        for f in range(len(factors)):
            pt = pp = 0.0
            for i in range(len(t)):
                p = b[i] + factors[f] * s[i]
                p = p if p > floor else floor
                pt, pp = pt + p * t[i], pp + p * p
            cosines[f, k] = pt / np.sqrt(pp) if pp > 0 else 0.0
