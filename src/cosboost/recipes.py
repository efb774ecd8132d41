"""The training settings that suit a table's size, for each preset."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

Preset = Literal["default", "best"]
StartKind = Literal["auto", "linear", "constant"]
MOST_TERMS = 1024  # of the ridge fit
SHARD_ROWS = 32_000  # One tree sees at least this many rows, where there are so many.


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
    max_bin: int
    max_depth: int = -1
    subsample: float = 1.0
    extra_trees: bool = False
    reg_lambda: float = 30.0  # here a leaf leans towards its parent, not towards zero

    tolerance: float = 0.002  # the share of the error that `early_stopping_rounds` must remove
    softness: float = 0.6  # κ
    follow: float = 0.6  # the share of trees whose direction follows recent leaves
    head_start: float = 0.3  # Trees that start from the whole ridge fit only patch it; from part of it they differ.
    n_terms: int = 0
    n_bumps: int = 0
    sharpness: float = 0.5  # of the bumps: the mean squared distance from a row to the middle of all rows

    given: frozenset[str] = frozenset()  # the settings that the user chose

    def knowing(self, cosine: float) -> "Recipe":
        """The cleaner the signal that the ridge fit found, the bolder the trees may be."""
        noise = 1 - cosine**2
        bolder: dict[str, Any] = {
            "learning_rate": round(self.learning_rate * (1.6 - noise), 3),
            "reg_lambda": round(self.reg_lambda * max(noise, 0.01), 1),
            "softness": round(self.softness * max(noise, 0.01) ** 0.5, 2),
        }
        return replace(self, **{name: value for name, value in bolder.items() if name not in self.given})

    def lightgbm(self, n_rows: int, n_categories: int) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FOR_LIGHTGBM} | {
            "subsample_freq": int(self.subsample < 1),
            "lambda_l2": 1.0,
            # Sorting this sample is most of the time that binning takes.
            "bin_construct_sample_cnt": max(32 * self.max_bin, 100 * n_categories, n_rows // 8),
            "min_data_per_group": int(np.clip(n_rows / 50, 5, 100)),
        }


def recipes(
    preset: Preset, start: StartKind, n_rows: int, n_valid: int, n_features: int, n_outputs: int
) -> list[Recipe]:
    """`n_outputs` counts the targets that share a tree."""
    size = np.clip(n_rows, 1, 2 * SHARD_ROWS).item() / 3000
    seen = min(1.0, (30 / n_features) ** 0.6)
    pace = 1 if n_outputs > 1 else 0.33  # A tree with one output fits that output's noise in full.
    usual = Recipe(
        n_estimators=5000,
        # A tree looks along one direction at some of the features, so wide tables take longer to show progress.
        early_stopping_rounds=round(12 * max(1, n_outputs / 8) ** 0.4 / max(seen, 0.2) ** 0.8 / pace),
        learning_rate=round(0.38 * max(size, 1) ** -0.12 * seen**0.3 * pace, 3),
        num_leaves=round(19 * max(size, 0.3) ** 0.15 * max(1, n_outputs / 8) ** 0.15),
        min_child_samples=int(np.clip(8 * size**0.4, 3, 20)),
        max_bin=int(np.clip(n_rows // 60, 63, 255)),
        colsample_bytree=round(seen, 3),
        # A smaller gain would be lost in the noise of so few rows.
        tolerance=max(Recipe.tolerance, 0.15 / n_valid**0.5),
        n_terms=0 if start == "constant" else MOST_TERMS,
        n_bumps=min(n_rows, 384, round(64 * max(n_outputs, 3) ** 0.45)) if start == "auto" else 0,
    )
    if preset == "default":
        # With few rows for each feature, one model's luck matters more than the time that a second one takes.
        return [usual, replace(usual, **_RANDOM_SPLITS)] if n_rows < 5 * n_features else [usual]
    patient = replace(
        usual,
        learning_rate=usual.learning_rate / 2.5,
        tolerance=usual.tolerance / 2,
        early_stopping_rounds=round(2.5 * usual.early_stopping_rounds),
        n_bumps=min(n_rows, 1024, 4 * usual.n_bumps),
        num_leaves=round(1.5 * usual.num_leaves),
    )
    return [replace(patient, **change) for change in _UNLIKE]


_FOR_LIGHTGBM = (
    "num_leaves",
    "min_child_samples",
    "colsample_bytree",
    "max_bin",
    "max_depth",
    "subsample",
    "extra_trees",
)
_RANDOM_SPLITS: dict[str, Any] = {"extra_trees": True, "sharpness": 1.5}
_UNLIKE: list[dict[str, Any]] = [
    {},
    {"head_start": 0.05, "max_bin": 255, "sharpness": 1.0},
    {"head_start": 0.05, "subsample": 0.6, "sharpness": 0.25},
    {"num_leaves": 63, "reg_lambda": 150.0, "softness": 2.0},
    _RANDOM_SPLITS,
    {"num_leaves": 8, "follow": 0.0, "sharpness": 0.15},
    {"n_bumps": 0, "head_start": 0.1, "min_child_samples": 3},
    {"extra_trees": True, "head_start": 0.05, "softness": 3.0, "num_leaves": 63, "min_child_samples": 2},
]
