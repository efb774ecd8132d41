"""The training settings that suit a table's size, for each preset."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

Preset = Literal["default", "best"]
StartKind = Literal["auto", "linear", "constant"]
SHARD_ROWS = 32_000  # One tree sees between one and two times this many rows.


@dataclass(frozen=True)
class Recipe:
    """Everything that one boosted member of a model is trained by."""

    # These have the estimator's parameters' names, and give way to them.
    n_estimators: int
    early_stopping_rounds: int
    learning_rate: float
    num_leaves: int
    min_child_samples: int
    colsample_bytree: float
    max_bin: int = 63
    max_depth: int = -1
    subsample: float = 1.0
    extra_trees: bool = False
    reg_lambda: float = 20.0  # here a leaf leans towards its parent, not towards zero

    tolerance: float = 0.003  # the share of the error that `early_stopping_rounds` must remove
    softness: float = 0.5  # κ
    follow: float = 0.5  # the share of trees whose direction follows recent leaves
    head_start: float = 0.3  # Trees that start from the whole ridge fit only patch it; from part of it they differ.
    n_terms: int = 0
    n_bumps: int = 0
    sharpness: float = 0.5  # of the bumps: the mean squared distance from a row to the middle of all rows

    def lightgbm(self, n_rows: int) -> dict[str, Any]:
        same = (
            "num_leaves",
            "min_child_samples",
            "colsample_bytree",
            "max_bin",
            "max_depth",
            "subsample",
            "extra_trees",
        )
        return {name: getattr(self, name) for name in same} | {
            "subsample_freq": int(self.subsample < 1),
            "lambda_l2": 1.0,
            "min_data_per_group": int(np.clip(n_rows / 50, 5, 100)),
        }


def recipes(
    preset: Preset, start: StartKind, n_rows: int, n_valid: int, n_features: int, n_outputs: int
) -> list[Recipe]:
    size = np.clip(n_rows, 1, 2 * SHARD_ROWS).item() / 3000
    usual = Recipe(
        n_estimators=5000,
        early_stopping_rounds=round(20 * max(1, n_outputs / 8) ** 0.3),
        learning_rate=round(0.27 * size**-0.1, 3),
        num_leaves=round(23 * size**0.2),
        min_child_samples=int(np.clip(5 * size**0.4, 3, 20)),
        colsample_bytree=round(min(1, (30 / n_features) ** 0.6), 3),
        tolerance=max(0.003, 0.15 / n_valid**0.5),  # A smaller gain would be lost in the noise of so few rows.
        n_terms=0 if start == "constant" else max(64, n_rows // 2),
        n_bumps=min(n_rows, 256) if start == "auto" else 0,
    )
    if preset == "default":
        return [usual]
    patient = replace(
        usual,
        learning_rate=usual.learning_rate / 2,
        early_stopping_rounds=2 * usual.early_stopping_rounds,
        n_bumps=min(n_rows, 3 * usual.n_bumps),
    )
    return [replace(patient, **change) for change in _UNLIKE]


_UNLIKE: list[dict[str, Any]] = [
    {},
    {"extra_trees": True, "sharpness": 1.5},
    {"head_start": 0.05, "max_bin": 255},
    {"extra_trees": True, "head_start": 0.05, "softness": 1.0},
    {"head_start": 1.0, "softness": 0.3, "sharpness": 0.15},
    {"subsample": 0.6, "head_start": 0.05},
]
