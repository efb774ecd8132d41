"""The cosine as a `scoring` for scikit-learn's model selection."""

from sklearn.metrics import make_scorer

from cosboost.metrics.cosine import cosine_score

cosine_scorer = make_scorer(cosine_score)
cosine_scorer.__doc__ = """The plain cosine in the targets' own units, as a `scoring` for scikit-learn.

Unlike `CosineRegressor.score`, it means the same for every scaler and weighting, so it can choose among them.

Parameters
----------
estimator : estimator
    Any fitted regressor.
X : array-like of shape (n_samples, n_features)
    The rows to score on.
y_true : array-like of shape (n_samples,) or (n_samples, n_outputs)
    Their targets.
**kwargs : dict
    Passed on to `cosine_score`.

Returns
-------
score : float
    `cosine_score(y_true, estimator.predict(X))`.

Examples
--------
>>> import numpy as np
>>> from sklearn.model_selection import cross_val_score
>>> from cosboost import CosineRegressor, cosine_scorer
>>> X = np.random.default_rng(0).normal(size=(300, 2))
>>> cross_val_score(CosineRegressor(), X, X[:, ::-1], scoring=cosine_scorer, cv=2).round(1)
array([1., 1.])
"""
