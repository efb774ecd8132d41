import pickle

import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from sklearn.base import clone

from cosboost import CosineObjective, InputError, cosine_score

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, 4))
Y = X[:, 0] * (X[:, 1] > 0) + 0.3 * RNG.normal(size=2000)
QUIET = {"verbosity": -1, "metric": "None", "num_threads": 1}


def trained(y, objective=None, **dataset):
    return lightgbm.train(
        QUIET | {"objective": objective or CosineObjective()}, lightgbm.Dataset(X[:1500], y[:1500], **dataset), 40
    )


@pytest.mark.parametrize("derivatives", ["analytic", "central", "forward", "backward"])
@pytest.mark.parametrize("factor", [1e-6, 1, 1e6])
def test_it_trains_from_zero_in_any_units(derivatives, factor):
    assert cosine_score(Y[1500:], trained(Y * factor, CosineObjective(derivatives)).predict(X[1500:])) > 0.88


def test_the_scikit_learn_interface_gives_the_same_model():
    weight = np.random.default_rng(1).random(1500)
    model = lightgbm.LGBMRegressor(objective=CosineObjective(), n_estimators=40, **QUIET).fit(
        X[:1500], Y[:1500], weight
    )
    assert_allclose(model.predict(X), trained(Y, weight=weight).predict(X))


def test_weights_are_honoured():
    flipped = np.arange(2000) % 3 > 0
    model = trained(np.where(flipped, -Y, Y), weight=np.where(flipped, 0, 1.0)[:1500])
    assert cosine_score(Y[1500:], model.predict(X[1500:])) > 0.85


def test_groups_are_honoured():
    groups = np.arange(2000) // 100
    y = np.where(groups == 0, -1000 * Y, Y)  # Down the whole column, this one group would decide everything.
    assert cosine_score(Y[1500:], trained(y, group=[100] * 15).predict(X[1500:])) > 0.8
    assert cosine_score(Y[1500:], trained(y).predict(X[1500:])) < 0


@pytest.mark.filterwarnings("ignore:The argument 'eval_set' is deprecated")  # LightGBM 4.6 has no other.
@pytest.mark.parametrize("factor", [0.001, 1000])
def test_early_stopping_follows_the_cosine_in_any_units(factor):
    objective, y = CosineObjective(center=True), Y * factor
    watched = {"eval_set": [(X[1500:], y[1500:])], "eval_metric": objective.evaluate}
    model, alone = (
        lightgbm.LGBMRegressor(objective=objective, n_estimators=500, n_jobs=1, verbosity=-1, **metric).fit(
            X[:1500], y[:1500], callbacks=[lightgbm.early_stopping(10, verbose=False)], **watched
        )
        for metric in ({}, {"metric": "None"})
    )
    assert model.best_iteration_ == alone.best_iteration_ < 500
    assert model.best_score_["valid_0"]["cosine"] == approx(
        cosine_score(y[1500:], model.predict(X[1500:]), center=True)
    )


def test_cross_validation():
    objective, data = CosineObjective(), lightgbm.Dataset(X, Y)
    curve = lightgbm.cv(QUIET | {"objective": objective}, data, 30, nfold=3, stratified=False, feval=objective.evaluate)
    assert curve["valid cosine-mean"][-1] > 0.88


def test_a_bad_label_is_named():
    with pytest.raises(InputError, match="row 1 is not finite"):
        CosineObjective()(np.array([1, np.nan]), np.zeros(2))
    with pytest.raises(InputError, match="row 7 is not finite"):
        trained(np.where(np.arange(2000) == 7, np.inf, Y))


@pytest.mark.parametrize("factor", [1e-4, 1e4])
def test_the_first_gradient_is_that_of_squared_error_on_a_standardised_target(factor):
    gradient, _ = CosineObjective(center=True)(Y * factor, np.zeros(len(Y)))
    assert_allclose(gradient, -(Y - Y.mean()) / Y.std(), atol=1e-5)


@pytest.mark.parametrize("factor", [1e-4, 1e4])
@pytest.mark.parametrize("penalty", [{"lambda_l1": 1}, {"min_gain_to_split": 0.01}])
def test_penalties_act_as_under_squared_error_on_a_standardised_target(penalty, factor):
    def score(objective, y):
        model = lightgbm.train(QUIET | penalty | {"objective": objective}, lightgbm.Dataset(X[:1500], y[:1500]), 60)
        return cosine_score(Y[1500:], model.predict(X[1500:]))

    assert score(CosineObjective(), Y * factor) == approx(score("l2", Y / Y.std()), abs=0.015)


def test_it_survives_cloning_and_pickling():
    model = clone(lightgbm.LGBMRegressor(objective=CosineObjective("forward", center=True), **QUIET)).fit(X, Y)
    copy = pickle.loads(pickle.dumps(model))
    assert repr(copy.objective) == "CosineObjective(derivatives='forward', center=True)"
    assert_allclose(copy.predict(X), model.predict(X))
