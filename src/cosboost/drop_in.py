"""The cosine objective for people who keep their own LightGBM code."""

from typing import Any, Literal, get_args

import numpy as np

from cosboost.arrays import Matrix, Vector, as_sample_weight
from cosboost.cosine import Vectors
from cosboost.errors import InputError, check_choice
from cosboost.objectives import make_objective
from cosboost.objectives.differences import Scheme

# κ, as a share of the labels' size, sets the size of the predictions. While they stay short of the labels, the squared
# error that LGBMRegressor watches unasked keeps falling, and leaves early stopping to the cosine.
SOFTNESS = 0.01


class CosineObjective:
    """The softened cosine of a single target, down the column or within each of LightGBM's groups.

    Give it as `objective` to `lightgbm.train`, `lightgbm.cv` or `LGBMRegressor`, and its `evaluate` as `feval` or
    `eval_metric`. It needs no `init_score`.
    Predictions are proportional to the target, not in its units.
    """

    def __init__(self, derivatives: Literal["analytic"] | Scheme = "analytic", center: bool = False) -> None:
        check_choice("derivatives", derivatives, ("analytic", *get_args(Scheme)))
        self.derivatives = derivatives
        self.center = center

    def __call__(self, first: Any, second: Any, weight: Any = None, group: Any = None) -> tuple[Vector, Vector]:
        vectors, y_true, y_pred = self._read(first, second, weight, group)
        name, scheme = ("cosine", "central") if self.derivatives == "analytic" else ("cosine_fd", self.derivatives)
        sizes = np.abs(y_true)
        if not sizes.max() < 1e38:  # LightGBM stores an infinite label as 1e38.
            raise InputError(f"The label in row {np.argmin(sizes < 1e38)} is not finite. Drop that row or fill it in.")
        softness = SOFTNESS * float(sizes.mean(dtype=np.float64)) or 1.0
        gradient, curvature = make_objective(name, scheme, softness)(vectors, y_true, y_pred)  # type: ignore[arg-type]
        if not np.isfinite(gradient.sum()):
            raise InputError("The predictions are not finite. Lower the learning rate.")
        # LightGBM's limits and penalties suppose a curvature of about 1 per row.
        factor = len(y_true) / curvature.sum()
        gradient *= factor
        curvature *= factor
        return gradient.ravel(), curvature.ravel()

    def evaluate(self, first: Any, second: Any, weight: Any = None, group: Any = None) -> tuple[str, float, bool]:
        vectors, y_true, y_pred = self._read(first, second, weight, group)
        return "cosine", vectors.score(y_true, y_pred), True

    def _read(self, first: Any, second: Any, weight: Any, group: Any) -> tuple[Vectors, Matrix, Matrix]:
        """`lightgbm.train` passes (predictions, Dataset), and `LGBMRegressor` (labels, predictions, weight, group)."""
        if hasattr(second, "get_label"):
            first, second, weight, group = second.get_label(), first, second.get_weight(), second.get_group()
        if np.ndim(first) != 1 or np.shape(first) != np.shape(second):
            raise InputError("CosineObjective takes a single target. For several, use CosineRegressor.")
        y_true, y_pred = (np.asarray(values, np.float32)[:, None] for values in (first, second))
        weight = as_sample_weight(weight, len(y_true))
        if group is None or (weight is not None and not weight.all()):
            labels = None if group is None else np.repeat(np.arange(len(group)), group)
            return Vectors.of(y_true.shape, weight, labels, self.center), y_true, y_pred
        bounds = np.unique(np.append(0, np.cumsum(group, dtype=np.intp)))
        return Vectors("groups", self.center, slice(None), bounds, weight), y_true, y_pred
