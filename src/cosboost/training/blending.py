"""Combining predictions on the validation rows: the smooth model with the trees, and several models with each other."""

from dataclasses import dataclass

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.typing import Matrix, Vector
from cosboost.training.batches import Batch

BLEND_RATIOS = (0.0, 0.4, 1.0, 3.0)  # the length of the added smooth prediction over that of the boosted one
MIN_MEMBER_WEIGHT = 0.02  # relative to the best member's


@dataclass
class SmoothBlend:
    """Finds how much of the smooth model to add to a boosted one."""

    valid: Batch
    smooth_pred: Matrix
    ratios: tuple[float, ...]
    communicator: Communicator

    def __post_init__(self) -> None:
        self._smooth_length = rms_length(self.smooth_pred, self.communicator) or 1.0

    def best(self, boosted: Matrix) -> tuple[float, float]:
        """The best validation score, and the multiple of the smooth model that gives it."""
        factors = np.array(self.ratios, np.float32) * (rms_length(boosted, self.communicator) / self._smooth_length)
        blends = (factor * self.smooth_pred + boosted if factor else boosted for factor in factors)
        scores = [batch_score(self.valid, self.communicator, blend) for blend in blends]
        return max(scores), float(factors[np.argmax(scores)])


def member_weights(scores: list[float], tolerance: float) -> Vector:
    """Weights for averaging models. One that validates clearly worse than the best counts less, or not at all."""
    errors = 1 - np.array(scores)
    weights = np.exp((errors.min() - errors) / (errors.min() + 1e-9) / (8 * tolerance))
    return np.where(weights > MIN_MEMBER_WEIGHT, weights, 0)


def batch_score(batch: Batch, communicator: Communicator, pred: Matrix) -> float:
    count = len(batch.layout.sizes)
    total, count = communicator.allreduce(np.array([batch.layout.score(batch.targets, pred) * count, count]))
    return float(total / count)


def rms_length(pred: Matrix, communicator: Communicator) -> float:
    """The root mean square of the rows' lengths, from a few thousand of them."""
    pred = pred[:: 1 + len(pred) // 4096]
    squares, count = communicator.allreduce(np.array([np.square(pred).sum(), len(pred)]))
    return float(np.sqrt(squares / count))
