"""LightGBM, used only to find splits: one gradient in, the structure of one tree out."""

import threading
from functools import partial
from typing import Any

import lightgbm
import numpy as np
from scipy.sparse import csc_matrix, hstack

from cosboost._utils.communicator import LOCAL, Communicator
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.model.features import Features
from cosboost.model.forest import CATEGORIES, FEATURE, MISSING_LEFT, MISSING_RIGHT, Forest

POOLED_ROWS, POOLED_CELLS = 100_000, 2**24  # that the bins of a distributed training come from
_THIS_THREAD = threading.local()
FIXED_PARAMS: dict[str, Any] = {
    "objective": "none",
    "metric": "none",
    "verbosity": -1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,  # each feature's sums stay on one thread, so the thread count changes no tree
    "enable_bundle": False,
    "feature_pre_filter": False,
}


class BinnedFeatures:
    """LightGBM's copy of one set of rows. Any number of learners can share it."""

    def __init__(
        self,
        features: Features,
        chosen: Index,
        n_labels: dict[int, int],
        max_bin: int,
        communicator: Communicator = LOCAL,
    ) -> None:
        self.features, n_dense = chosen, len(features.dense)  # the feature behind each of LightGBM's columns
        dense, sparse = chosen[chosen < n_dense], chosen[chosen >= n_dense] - n_dense
        table = (features.dense if len(dense) == n_dense else features.dense[dense]).T
        # Sorting this sample is most of the time that binning takes.
        sample = max(32 * max_bin, 100 * max(n_labels.values(), default=0), len(features) // 8)
        self.params = FIXED_PARAMS | {"max_bin": max_bin, "bin_construct_sample_cnt": sample}
        if len(sparse):
            table = hstack([csc_matrix(table), features.sparse[:, sparse]], "csc")
            self.params |= {"enable_bundle": True, "bin_construct_sample_cnt": len(features)}
        self.dataset = None  # if no feature varies
        if len(self.features):
            binned = partial(
                _dataset, categorical=np.flatnonzero(np.isin(chosen, list(n_labels))).tolist(), params=self.params
            )
            # Left to itself, LightGBM takes each feature's bins from one process, whose rows may be unlike the rest.
            dataset = binned(
                table, binned(_pooled_sample(table, communicator)) if communicator.is_distributed else None
            )
            self.dataset = dataset if any(dataset.feature_num_bin(i) > 1 for i in range(len(self.features))) else None


class TreeLearner:
    """Holds a booster for each of the trees that may grow at once."""

    def __init__(self, binned: BinnedFeatures, params: dict[str, Any], n_lanes: int = 1) -> None:
        self.features, self.n_lanes, params = binned.features, n_lanes, binned.params | params
        seeds = [] if binned.dataset is None else [params.get("seed", 0) + 1000 * lane for lane in range(n_lanes)]
        self.boosters = [lightgbm.Booster(params | {"seed": seed}, binned.dataset) for seed in seeds]

    def grow(self, gradient: Vector, hessian: Vector, lane: int = 0) -> tuple[Forest, Vector] | None:
        """A tree with no leaf values yet, and the gain of each split. None if no split gains anything."""
        if not self.boosters:
            return None
        _silence_this_thread()
        booster = self.boosters[lane % self.n_lanes]
        if booster.update(fobj=lambda _pred, _data: (gradient, hessian)):
            return None
        tree, gains = parse_tree(booster.model_to_string(1, booster.current_iteration() - 1))
        tree.splits[:, FEATURE] = self.features[tree.splits[:, FEATURE]]
        return tree, gains


def _silence_this_thread() -> None:
    """LightGBM keeps a verbosity for each thread, and sets it only where it reads parameters."""
    if not hasattr(_THIS_THREAD, "is_silent"):
        _dataset(np.zeros((1, 1)), categorical=[], params=FIXED_PARAMS)
        _THIS_THREAD.is_silent = True


def _dataset(table: Any, bins: Any = None, *, categorical: list[int], params: dict[str, Any]) -> Any:
    labels = np.zeros(table.shape[0], np.float32)
    return lightgbm.Dataset(table, labels, bins, categorical_feature=categorical, params=params).construct()


def _pooled_sample(table: Matrix, communicator: Communicator) -> Matrix:
    """Rows drawn from every process, the same in each."""
    count = min(POOLED_ROWS, POOLED_CELLS // table.shape[1]) // communicator.world_size
    return np.vstack(list(communicator.allgather(table[np.random.default_rng(0).integers(len(table), size=count)])))


def parse_tree(model: str) -> tuple[Forest, Vector]:
    """The first tree in LightGBM's model text."""
    start = model.index("num_leaves=")
    text = dict(line.split("=") for line in model[start : model.index("\n\n", start)].split("\n"))
    features, decisions, left, bounds, words = (
        [int(word) for word in text.get(key, "").split()]
        for key in ("split_feature", "decision_type", "left_child", "cat_boundaries", "cat_threshold")
    )
    thresholds = [float(word) for word in text["threshold"].split()]
    splits = [[0, 0, 0, 0]] * len(features)
    for k in reversed(range(len(features))):
        source = ~left[k] if left[k] < 0 else splits[left[k]][1]  # A leaf that splits keeps its number on the left.
        if decisions[k] & 1:
            which = int(thresholds[k])
            splits[k] = [features[k], source, CATEGORIES, bounds[which + 1] - bounds[which]]
        else:
            saw_missing = decisions[k] >> 2 == 2  # If it saw none, LightGBM treats a missing value as 0.
            goes_left = decisions[k] & 2 if saw_missing else thresholds[k] >= 0
            splits[k] = [features[k], source, MISSING_LEFT if goes_left else MISSING_RIGHT, 0]
    tree = Forest(
        np.array([[len(splits), 0]], np.int32),
        np.array(splits, np.int32),
        _round_down(np.array(thresholds)),
        np.array(words, np.uint32),
        np.empty((0, 1), np.float32),
        np.ones(1, np.float32),
    )
    return tree, np.array(text["split_gain"].split(), np.float64)


def _round_down(thresholds: Vector) -> Vector:
    """The float32 thresholds that split float32 values just as these do."""
    rounded = np.minimum(thresholds, 1e38).astype(np.float32)
    return np.where(rounded > thresholds, np.nextafter(rounded, np.float32(-np.inf)), rounded)
