import numpy as np

from cosboost import CosineRegressor
from cosboost.training import split_features


def test_of_too_many_features_the_trees_get_those_that_matter(monkeypatch):
    monkeypatch.setattr(split_features, "MAX_FEATURES", 4)
    X = np.random.default_rng(0).normal(size=(1500, 60))
    y = np.sign(X[:, [41, 57]])
    model = CosineRegressor().fit(X[:1000], y[:1000])
    assert len(set(model._model.predictor.forest.splits[:, 0])) <= 4
    assert model.score(X[1000:], y[1000:]) > 0.97
