import pickle

import numpy as np
import pytest
import sklearn
from pytest import approx
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cosboost import CosineRegressor, cosine_score, cosine_scorer

RNG = np.random.default_rng(0)
DAY = np.repeat(np.arange(30), 20)
X = np.column_stack([RNG.normal(size=600), np.sin(DAY)])
Y = 5 + X[:, 0] + 4 * X[:, 1] + 2 * RNG.normal(size=600)  # Most of the signal is each day's level.


def linear(**parameters):
    return CosineRegressor(start="linear", n_estimators=0, **parameters)


def mean_pearson(y_true, y_pred, day):
    return np.mean([np.corrcoef(y_true[day == k], y_pred[day == k])[0, 1] for k in np.unique(day)])


@pytest.fixture
def routing():
    with sklearn.config_context(enable_metadata_routing=True):
        yield


@pytest.mark.parametrize("wrap", [lambda model: model, lambda model: make_pipeline(StandardScaler(), model)])
def test_it_is_centred_if_the_model_is(wrap):
    centred, plain = (wrap(linear(center=center)).fit(X, Y) for center in (True, False))
    assert cosine_scorer(centred, X, Y) == approx(np.corrcoef(Y, centred.predict(X))[0, 1])
    assert cosine_scorer(centred, X, Y, center=False) == approx(cosine_score(Y, centred.predict(X)))
    assert cosine_scorer(plain, X, Y) == approx(cosine_score(Y, plain.predict(X)))


@pytest.mark.parametrize("as_dict", [False, True])
def test_routing_takes_the_groups_to_fit_and_to_the_scorer(routing, as_dict):
    model, scoring = linear(center=True).set_fit_request(groups=True), {"score": cosine_scorer}
    search = GridSearchCV(model, {"scaler": ["none"]}, scoring=scoring if as_dict else cosine_scorer, refit="score")
    search.set_params(cv=KFold(2), error_score="raise").fit(X, Y, groups=DAY)
    first_fold = linear(center=True).fit(X[300:], Y[300:], groups=DAY[300:])
    expected = mean_pearson(Y[:300], first_fold.predict(X[:300]), DAY[:300])
    assert search.cv_results_["split0_test_score"] == approx([expected])
    assert np.array_equal(search.predict(X), linear(center=True).fit(X, Y, groups=DAY).predict(X))
    assert cosine_scorer(search, X, Y, groups=DAY) == approx(mean_pearson(Y, search.predict(X), DAY))


def test_groups_that_only_steer_the_split(routing):
    """Several targets need no word about it; for one, the scorer declines them."""
    declining = pickle.loads(pickle.dumps(cosine_scorer)).set_score_request(groups=False)
    for y, scorer in ((np.column_stack([Y, X[:, 0]]), cosine_scorer), (Y, declining)):
        found = cross_val_score(Ridge(), X, y, scoring=scorer, cv=GroupKFold(2), params={"groups": DAY})
        folds = GroupKFold(2).split(X, y, DAY)
        assert found == approx([cosine_score(y[b], Ridge().fit(X[a], y[a]).predict(X[b])) for a, b in folds])


def test_a_search_with_weights_and_several_scorers_needs_no_routing():
    scoring = {"cosine": cosine_scorer, "r2": "r2"}
    search = GridSearchCV(Ridge(), {"alpha": [1]}, scoring=scoring, refit="cosine", cv=2)
    assert search.fit(X, Y, sample_weight=1 + DAY).best_score_ > 0.8
