"""The cosine objective for people who keep their own LightGBM code."""

from typing import Any, Literal, Self, get_args

import numpy as np

from cosboost._utils.typing import Matrix, Vector
from cosboost._utils.validation import as_sample_weight
from cosboost.errors import InputError, check_choice
from cosboost.metrics.vectors import VectorLayout
from cosboost.training.objectives import make_objective
from cosboost.training.objectives.differences import Scheme

SOFTNESS = 0.3  # κ; it sets the size of the predictions


class CosineObjective(str):
    """The softened cosine of a single target, as an objective for your own LightGBM code.

    The cosine is taken down the column, or within each of LightGBM's groups. Give this as `objective` to
    `lightgbm.train`, `lightgbm.cv` or `LGBMRegressor`, and its `evaluate` as `feval` or `eval_metric`. It needs no
    `init_score`. Predictions are proportional to the target, not in its units.

    Parameters
    ----------
    derivatives : {"analytic", "central", "forward", "backward"}, default="analytic"
        The exact gradient, or finite differences by that scheme.
    center : bool, default=False
        Learn Pearson correlation.

    Examples
    --------
    >>> import lightgbm
    >>> import numpy as np
    >>> from cosboost import CosineObjective, cosine_score
    >>> X = np.random.default_rng(0).normal(size=(1000, 2))
    >>> y = X[:, 0] * (X[:, 1] > 0)
    >>> model = lightgbm.LGBMRegressor(objective=CosineObjective(), verbosity=-1).fit(X[:800], y[:800])
    >>> round(cosine_score(y[800:], model.predict(X[800:])), 1)
    1.0
    """

    def __new__(cls, derivatives: str = "analytic", center: bool = False) -> Self:
        # LGBMRegressor takes its default metric from an objective that is a string, and otherwise uses squared error,
        # which is meaningless here and would stop training early. As the string "None", this asks for no metric.
        return super().__new__(cls, "None")

    def __repr__(self) -> str:
        return f"CosineObjective(derivatives={self.derivatives!r}, center={self.center!r})"

    def __init__(self, derivatives: Literal["analytic"] | Scheme = "analytic", center: bool = False) -> None:
        check_choice("derivatives", derivatives, ("analytic", *get_args(Scheme)))
        self.derivatives = derivatives
        self.center = center  # type: ignore[assignment, method-assign]  # This hides str.center.

    def __call__(self, first: Any, second: Any, weight: Any = None, group: Any = None) -> tuple[Vector, Vector]:
        """The derivatives of the loss. LightGBM calls this every round.

        Parameters
        ----------
        first, second : ndarray of shape (n_samples,) or lightgbm.Dataset
            `lightgbm.train` passes the predictions and its Dataset; `LGBMRegressor` the labels and the predictions.
        weight : ndarray of shape (n_samples,), default=None
            The rows' weights, from `LGBMRegressor`.
        group : ndarray of shape (n_groups,), default=None
            The number of rows in each group, from `LGBMRanker`.

        Returns
        -------
        gradient, hessian : ndarray of shape (n_samples,)
        """
        layout, y_true, y_pred = self._read(first, second, weight, group)
        name, scheme = ("cosine", "central") if self.derivatives == "analytic" else ("cosine_fd", self.derivatives)
        if not (sizes := np.abs(y_true)).max() < 1e38:  # LightGBM stores an infinite label as 1e38.
            raise InputError(f"The label in row {np.argmin(sizes < 1e38)} is not finite. Drop that row or fill it in.")
        gradient, hessian = make_objective(name, scheme, SOFTNESS)(layout, y_true, y_pred)  # type: ignore[arg-type]
        if not np.isfinite(gradient.sum()):
            raise InputError("The predictions are not finite. Lower the learning rate.")
        # This makes the gradient the residual of a standardised target, so penalties act as under squared error.
        factor = layout.sizes.mean() * np.sqrt(np.square(layout.cells(y_pred)).mean() + SOFTNESS**2)
        gradient *= factor
        hessian *= factor
        return gradient.ravel(), hessian.ravel()

    def evaluate(self, first: Any, second: Any, weight: Any = None, group: Any = None) -> tuple[str, float, bool]:
        """The exact cosine, as a LightGBM metric.

        Parameters
        ----------
        first, second : ndarray of shape (n_samples,) or lightgbm.Dataset
            `lightgbm.train` passes the predictions and its Dataset; `LGBMRegressor` the labels and the predictions.
        weight : ndarray of shape (n_samples,), default=None
            The rows' weights, from `LGBMRegressor`.
        group : ndarray of shape (n_groups,), default=None
            The number of rows in each group, from `LGBMRanker`.

        Returns
        -------
        name : str
        score : float
        is_higher_better : bool
        """
        layout, y_true, y_pred = self._read(first, second, weight, group)
        return "cosine", layout.score(y_true, y_pred), True

    def _read(self, first: Any, second: Any, weight: Any, group: Any) -> tuple[VectorLayout, Matrix, Matrix]:
        if hasattr(second, "get_label"):
            first, second, weight, group = second.get_label(), first, second.get_weight(), second.get_group()
        if np.ndim(first) != 1 or np.shape(first) != np.shape(second):
            raise InputError("CosineObjective takes a single target. For several, use CosineRegressor.")
        y_true, y_pred = (np.asarray(values, np.float32)[:, None] for values in (first, second))
        weight = as_sample_weight(weight, len(y_true))
        if group is None or (weight is not None and not weight.all()):
            labels = None if group is None else np.repeat(np.arange(len(group)), group)
            return VectorLayout.of(y_true.shape, weight, labels, bool(self.center)), y_true, y_pred
        bounds = np.unique(np.append(0, np.cumsum(group, dtype=np.intp)))
        return VectorLayout("groups", bool(self.center), slice(None), bounds, weight), y_true, y_pred
