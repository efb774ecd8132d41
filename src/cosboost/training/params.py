"""The training settings that suit a table's size, for each preset."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

Preset = Literal["default", "best"]
Trees = Literal["shared", "per_output"]
StartKind = Literal["auto", "linear", "constant"]
FINE_BINS = 255
MIN_TOLERANCE = 0.001
MIN_SUBSAMPLE_ROWS = 20  # LightGBM fails if a draw holds no row.
SHARD_ROWS = 32_000  # One tree sees at least this many rows, where there are so many.


@dataclass(frozen=True)
class BoostingParams:
    """Everything that one boosted member of a model is trained by."""

    # The estimator's parameters of the same names override these.
    n_estimators: int
    early_stopping_rounds: int
    learning_rate: float
    num_leaves: int
    min_child_samples: int
    colsample_bytree: float
    max_bin: int
    max_depth: int = -1
    subsample: float = 1.0
    extra_trees: bool = False
    reg_lambda: float = 30.0  # shrinks a leaf towards its parent, not towards zero

    tolerance: float = MIN_TOLERANCE  # the share of the error that `early_stopping_rounds` must remove
    softness: float = 0.6  # κ
    recent_direction_rate: float = 0.6  # the share of trees that project the gradient on recent leaves
    start_shrinkage: float = 0.5  # From only part of the ridge fit, trees learn a model unlike it, which blends well.
    linear: bool = True  # False starts from a constant.
    n_centres: int = 0
    gamma: float = 0.5  # of the RBF features: the mean squared distance from a row to the mean row

    # The share of trees that split on the gradient's positive part, and so find large errors that cancel.
    one_sided_rate: float = 0.0
    shard_rows: int = SHARD_ROWS
    is_thorough: bool = False

    given: frozenset[str] = frozenset()  # the settings that the user chose

    def adapted_to_signal(self, cosine: float) -> "BoostingParams":
        """Raise the learning rate and lower the regularisation when the ridge fit validates well."""
        noise = 1 - cosine**2
        adapted: dict[str, Any] = {
            "learning_rate": round(self.learning_rate * (1.6 - noise), 3),
            "reg_lambda": round(self.reg_lambda * max(noise, 0.01), 1),
            "softness": round(self.softness * max(noise, 0.01) ** 0.5, 2),
        }
        return self._changed(adapted)

    def for_fine_detail(self) -> "BoostingParams":
        """Each split learns little of such detail, so the score rises slowly at first."""
        return self._changed({"max_bin": FINE_BINS, "early_stopping_rounds": max(self.early_stopping_rounds, 40)})

    def thorough(self, n_rows: int, has_exceptions: bool) -> "BoostingParams":
        """For sharp structure: fine bins, all the rows, more patience, and trees as large as the signal allows."""
        changes = {
            "colsample_bytree": max(self.colsample_bytree, min(1.0, 4 * self.colsample_bytree)),
            "early_stopping_rounds": max(self.early_stopping_rounds, 200 * has_exceptions),
            "num_leaves": max(self.num_leaves, min(round(n_rows**0.5 / 2), 255)),
            "shard_rows": 4 * SHARD_ROWS,
            "is_thorough": True,
            "softness": max(self.softness, 2.5),  # or a row that points the opposite way has hardly any gradient
            "one_sided_rate": 0.5 if has_exceptions else 0.25,
        }
        return self._changed(changes).for_fine_detail()

    def _changed(self, changes: dict[str, Any]) -> "BoostingParams":
        return replace(self, **{name: value for name, value in changes.items() if name not in self.given})

    def for_lightgbm(self, n_rows: int) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FOR_LIGHTGBM} | {
            "subsample": min(1.0, max(self.subsample, MIN_SUBSAMPLE_ROWS / n_rows)),
            "extra_trees": bool(self.extra_trees),
            "subsample_freq": int(self.subsample < 1),
            "lambda_l2": 1.0,
            "min_data_per_group": int(np.clip(n_rows / 50, 5, 100)),
        }


@dataclass(frozen=True)
class TableSize:
    n_rows: int
    n_valid: int
    n_dense: int
    n_sparse: int  # the sparse features that trees may split on
    n_outputs: int  # that share a tree
    n_shards: int = 1


def automatic_params(preset: Preset, start: StartKind, table: TableSize) -> list[BoostingParams]:
    """For each model to average. The first is the same under both presets."""
    n_features = max(table.n_dense + table.n_sparse, 1)
    sparse_share = table.n_sparse / n_features
    dense = _for_dense(start, table, n_features)
    default = _for_sparse(_for_shards(dense) if table.n_shards > 1 else dense, sparse_share)
    if preset == "default":
        # With few rows for each feature a model's variance is high, and a second one is cheap.
        is_short = table.n_rows < 5 * table.n_dense and sparse_share < 0.5
        return [default, replace(default, extra_trees=True, gamma=1.5)] if is_short else [default]
    slow = replace(
        default,
        learning_rate=round(default.learning_rate / 1.5, 3),
        tolerance=default.tolerance / 2,
        early_stopping_rounds=round(1.5 * default.early_stopping_rounds),
        n_centres=min(table.n_rows, round(1.5 * default.n_centres)),
    )
    large, small = 2 * default.num_leaves, max(default.num_leaves // 3, 4)
    variants = [
        replace(slow, start_shrinkage=0.05, max_bin=FINE_BINS, gamma=1.0),
        replace(slow, start_shrinkage=0.05, subsample=0.6, gamma=0.25),
        replace(slow, num_leaves=large, reg_lambda=150.0, softness=2.0),
        replace(slow, extra_trees=True, gamma=1.5),
        replace(slow, num_leaves=small, recent_direction_rate=0.0, gamma=0.15),
        replace(slow, n_centres=0, start_shrinkage=0.1, min_child_samples=3),
        replace(slow, extra_trees=True, start_shrinkage=0.05, softness=3.0, num_leaves=large, min_child_samples=2),
    ]
    return [default, *(variants if sparse_share < 0.5 else variants[:3])]  # The others do little on sparse features.


def _for_dense(start: StartKind, table: TableSize, n_features: int) -> BoostingParams:
    n_rows, n_outputs = table.n_rows, table.n_outputs
    size = np.clip(n_rows, 1, 2 * SHARD_ROWS).item() / 3000
    colsample = min(1.0, (30 / n_features) ** 0.6)
    rate_factor = 1 if n_outputs > 1 else 0.33  # A tree with one output fits that output's noise in full.
    max_centres = int(np.clip((6e10 / max(n_rows, 1)) ** 0.5, 256, 640))  # Their cost is rows times centres squared.
    return BoostingParams(
        n_estimators=5000,
        # A tree sees one projection of the targets and some of the features, so wide tables need more patience.
        early_stopping_rounds=round(12 * max(1, n_outputs / 8) ** 0.4 / max(colsample, 0.2) ** 0.8 / rate_factor),
        learning_rate=round(0.38 * max(size, 1) ** -0.12 * colsample**0.3 * rate_factor, 3),
        num_leaves=round(19 * max(size, 0.3) ** 0.15 * max(1, n_outputs / 8) ** 0.15),
        min_child_samples=int(np.clip(8 * size**0.4, 3, 20)),
        max_bin=int(np.clip(n_rows // 120, 31, FINE_BINS)),
        colsample_bytree=round(colsample, 3),
        # A smaller gain would be lost in the noise of so few rows.
        tolerance=max(MIN_TOLERANCE, 0.15 / table.n_valid**0.5),
        linear=start != "constant",
        n_centres=min(n_rows, max_centres, round(160 * max(n_outputs, 3) ** 0.45)) if start == "auto" else 0,
    )


def _for_shards(whole: BoostingParams) -> BoostingParams:
    """A tree fits the noise of its one shard, and the others correct that later. So trees are smaller, and more."""
    return replace(
        whole,
        num_leaves=round(whole.num_leaves / 1.5),
        early_stopping_rounds=max(whole.early_stopping_rounds, 32),
    )


def _for_sparse(dense: BoostingParams, sparse_share: float) -> BoostingParams:
    """A split on a sparse feature sets few rows apart and costs little, so trees get more leaves and more columns."""

    def towards(name: str, value: float) -> float:
        return getattr(dense, name) + sparse_share * (value - getattr(dense, name))

    return replace(
        dense,
        num_leaves=round(towards("num_leaves", 3.5 * dense.num_leaves)),
        min_child_samples=round(towards("min_child_samples", max(3, dense.min_child_samples / 2))),
        colsample_bytree=round(towards("colsample_bytree", max(0.8, dense.colsample_bytree)), 3),
        learning_rate=round(towards("learning_rate", min(2 * dense.learning_rate, 0.38)), 3),
        early_stopping_rounds=round(towards("early_stopping_rounds", 80)),
        tolerance=towards("tolerance", 4 * MIN_TOLERANCE),
    )


_FOR_LIGHTGBM = ("num_leaves", "min_child_samples", "colsample_bytree", "max_depth")
