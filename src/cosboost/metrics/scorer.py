"""The cosine as a `scoring` for scikit-learn's model selection."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.metadata_routing import MetadataRequest

from cosboost.metrics.cosine import cosine_score


class CosineScorer:
    """The cosine in the targets' own units, as a `scoring` for scikit-learn.

    Unlike `CosineRegressor.score`, it means the same for every scaler and weighting, so it can choose among them.
    It is Pearson correlation if the estimator is, or holds, a `CosineRegressor` with `center=True`. To choose `center`
    itself, or to compare with other kinds of model, fix it with `make_scorer(cosine_score, center=True)` instead.

    With scikit-learn's metadata routing switched on, it asks for `sample_weight` and `groups`. Without routing,
    scikit-learn gives `groups` only to the splitter. `set_score_request(groups=False)` declines them.

    Parameters
    ----------
    estimator : estimator
        Any fitted regressor.
    X : array-like of shape (n_samples, n_features)
        The rows to score on.
    y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
        Their targets.
    sample_weight : array-like of shape (n_samples,), default=None
        As in `cosine_score`.
    groups : array-like of shape (n_samples,), default=None
        A single target is scored within each group. Several targets are scored row by row, whatever the groups.
    **kwargs : dict
        Passed on to `cosine_score`.

    Returns
    -------
    score : float
        From -1 to 1; higher is better.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.model_selection import cross_val_score
    >>> from cosboost import CosineRegressor, cosine_scorer
    >>> X = np.random.default_rng(0).normal(size=(300, 2))
    >>> cross_val_score(CosineRegressor(), X, X[:, ::-1], scoring=cosine_scorer, cv=2).round(1)
    array([1., 1.])
    """

    def __init__(self) -> None:
        self._requests: dict[str, bool | str | None] = {"sample_weight": True, "groups": True}

    def __call__(
        self,
        estimator: Any,
        X: Any,
        y_true: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **kwargs: Any,
    ) -> float:
        y_pred = estimator.predict(X)
        if np.shape(y_pred)[1:] not in ((), (1,)):
            groups = None
        kwargs.setdefault("center", _is_centred(estimator))
        return cosine_score(y_true, y_pred, sample_weight=sample_weight, groups=groups, **kwargs)

    def __repr__(self) -> str:
        return "cosine_scorer"

    def set_score_request(self, **requests: bool | str | None) -> Self:
        """Change which metadata are routed here, as on scikit-learn's own scorers."""
        self._requests |= requests
        return self

    def get_metadata_routing(self) -> MetadataRequest:
        routing = MetadataRequest(owner=repr(self))
        for name, alias in self._requests.items():
            routing.score.add_request(param=name, alias=alias)
        return routing

    def _accept_sample_weight(self) -> bool:
        """Without routing, scikit-learn asks this of each scorer in a dict of several."""
        return True


def _is_centred(estimator: Any) -> bool:
    """Looks inside pipelines, searches and other wrappers. Only a `CosineRegressor` has `predict_direction`."""
    estimator = getattr(estimator, "best_estimator_", estimator)
    parts = estimator, *getattr(estimator, "get_params", dict)().values()
    return any(part.center for part in parts if hasattr(part, "predict_direction"))


cosine_scorer = CosineScorer()
