"""Which features the trees may split on. LightGBM's time and memory grow with their number."""

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.typing import Index
from cosboost.model.smooth import MAX_DEVIATIONS
from cosboost.training.batches import Batch

MAX_FEATURES = 2048  # of the dense ones, and of the sparse ones
MIN_SPARSE_ROWS = 5
MAX_OUTPUTS = 32  # that rank the dense features


def split_features(batch: Batch, categorical: list[int], communicator: Communicator) -> Index:
    """In ascending order: the dense features most correlated with the targets, and the commonest sparse ones."""
    dense, counts = batch.features.dense, np.diff(batch.features.sparse_columns[0])
    strength = np.zeros(len(dense))
    if len(dense) > MAX_FEATURES:
        targets = batch.targets[:, :: 1 + batch.targets.shape[1] // MAX_OUTPUTS]
        blocks = np.array_split(dense, 1 + dense.size // 2**20)
        bounded = (np.nan_to_num(block.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)) for block in blocks)
        covariances = np.vstack([block @ (targets - targets.mean(axis=0)) for block in bounded])
        strength = np.square(communicator.allreduce(covariances)).sum(axis=1)
        strength[categorical] = np.inf
    strongest, commonest = (np.argsort(-key, kind="stable")[:MAX_FEATURES] for key in (strength, counts))
    return np.sort(np.append(strongest, len(dense) + commonest[counts[commonest] >= MIN_SPARSE_ROWS]))
