"""LightGBM, used only to find splits: one gradient in, the structure of one tree out."""

import re
import threading
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from scipy.sparse import csc_matrix, hstack

from cosboost._utils.communicator import LOCAL, Communicator
from cosboost._utils.jit import exact_kernel
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.model.features import Features
from cosboost.model.forest import CATEGORIES, FEATURE, MISSING_LEFT, MISSING_RIGHT, RULE, SOURCE, WORDS, Forest

POOLED_ROWS, POOLED_CELLS = 100_000, 2**24  # that the bins of a distributed training come from
_THIS_THREAD = threading.local()
_SPLITS = re.compile("\nsplit_feature=(.*)\nsplit_gain=(.*)\nthreshold=(.*)\ndecision_type=(.*)\nleft_child=(.*)")
_CATEGORY_BOUNDS, _CATEGORY_WORDS = re.compile("\ncat_boundaries=(.*)"), re.compile("\ncat_threshold=(.*)")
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
        import lightgbm  # It imports scikit-learn, which a fit without trees should not wait for.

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
    import lightgbm

    labels = np.zeros(table.shape[0], np.float32)
    return lightgbm.Dataset(table, labels, bins, categorical_feature=categorical, params=params).construct()


def _pooled_sample(table: Matrix, communicator: Communicator) -> Matrix:
    """Rows drawn from every process, the same in each."""
    count = min(POOLED_ROWS, POOLED_CELLS // table.shape[1]) // communicator.world_size
    return np.vstack(list(communicator.allgather(table[np.random.default_rng(0).integers(len(table), size=count)])))


def parse_tree(model: str) -> tuple[Forest, Vector]:
    """The first tree in LightGBM's model text."""
    features, gains, *rules = _numbers(_SPLITS, model).reshape(5, -1)
    bounds = words = np.empty(0)
    if "\ncat_boundaries=" in model:
        bounds, words = _numbers(_CATEGORY_BOUNDS, model), _numbers(_CATEGORY_WORDS, model)
    splits, thresholds = np.zeros((len(features), 4), np.int32), np.empty(len(features), np.float32)
    _convert_splits(features, *rules, bounds, splits, thresholds)
    size, no_leaves = np.array([[len(splits), 0]], np.int32), np.empty((0, 1), np.float32)
    return Forest(size, splits, thresholds, words.astype(np.uint32), no_leaves, np.ones(1, np.float32)), gains


def _numbers(lines: re.Pattern[str], model: str) -> Vector:
    (found,) = islice(lines.finditer(model), 1)
    return np.fromstring(" ".join(found.groups()), sep=" ")


@exact_kernel
def _convert_splits(
    features: Vector, cuts: Vector, decisions: Vector, left: Vector, bounds: Vector, splits: Matrix, thresholds: Vector
) -> None:
    """From LightGBM's arrays to those of a `Forest`. The cut of a categorical split is its place in `bounds`."""
    for k in range(len(splits) - 1, -1, -1):
        child, decision, split = int(left[k]), int(decisions[k]), splits[k]
        split[FEATURE] = features[k]
        split[SOURCE] = ~child if child < 0 else splits[child, SOURCE]  # A split leaf keeps its number on the left.
        if decision & 1:
            split[RULE], split[WORDS] = CATEGORIES, bounds[int(cuts[k]) + 1] - bounds[int(cuts[k])]
        else:
            saw_missing = decision >> 2 == 2  # If it saw none, LightGBM treats a missing value as 0.
            goes_left = decision & 2 > 0 if saw_missing else cuts[k] >= 0
            split[RULE] = MISSING_LEFT if goes_left else MISSING_RIGHT
        nearest = np.float32(min(cuts[k], 1e38))  # Rounded down, it splits float32 values just as the cut does.
        thresholds[k] = np.nextafter(nearest, np.float32(-np.inf)) if nearest > cuts[k] else nearest
