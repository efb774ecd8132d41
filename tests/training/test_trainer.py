import numpy as np
import pytest
from numpy.testing import assert_allclose
from pytest import approx
from support import make_xy

from cosboost import CosineRegressor


@pytest.mark.filterwarnings("ignore::cosboost.DataWarning")
def test_copies_of_a_row_stay_on_one_side_of_the_cut_inside_fit():
    X, y = np.random.default_rng(0).normal(size=(2, 500, 4)).repeat(3, axis=1)
    model = CosineRegressor().fit(X, y)
    assert max(score for _, score in model.learning_curve_) < 0.15


def test_the_ridge_fit_of_a_large_table_counts_every_row():
    """The mean direction of noise is another for every subset of the rows."""
    rng = np.random.default_rng(0)
    X, y = np.zeros((260_000, 1)), rng.normal(size=(260_000, 2))
    model = CosineRegressor(start="constant", n_estimators=0).fit(X, y, eval_set=(X[:99], y[:99]))
    mean = (y / np.linalg.norm(y, axis=1, keepdims=True)).mean(axis=0)
    assert_allclose(model.predict_direction(X[:1])[0], mean / np.linalg.norm(mean), atol=1e-3)


@pytest.mark.parametrize("rounds", [4, 20])
def test_a_short_training_on_a_large_table_sees_every_row(rounds):
    seen, rng = set(), np.random.default_rng(0)
    X, y = rng.normal(size=(260_000, 1)), rng.normal(size=(260_000, 2))

    def loss(y_true, y_pred):
        seen.add((y_true[0].tobytes(), len(y_true)))
        return ((y_true - y_pred) ** 2).sum(axis=1)

    model = CosineRegressor(objective=loss, start="constant", n_estimators=rounds, early_stopping_rounds=0)
    model.fit(X, y, eval_set=(X[:99], y[:99]))
    assert sum(size for _, size in seen) == 260_000


def test_the_attributes_describe_the_models_that_are_kept():
    """On smooth, clean targets some members of `best` validate far worse than others, and are dropped."""
    X = np.random.default_rng(0).normal(size=(900, 3))
    y = np.column_stack([np.sin(2 * X[:, 0]), 2 + X[:, 1], np.sign(X[:, 2])])
    model = CosineRegressor(preset="best").fit(X[:600], y[:600], eval_set=(X[600:], y[600:]))
    assert 1 <= len(model._members) < 8
    assert max(score for _, score in model.learning_curve_) == max(member.score for member in model._members)
    assert model.feature_importances_.sum() == approx(1)


@pytest.mark.parametrize("parameters", [{"extra_trees": 1}, {"subsample": 0.01}, {"extra_trees": np.True_}])
def test_values_that_lightgbm_would_refuse(parameters):
    X, y = make_xy(60)
    assert np.isfinite(CosineRegressor(**parameters).fit(X, y).predict(X)).all()


@pytest.mark.filterwarnings("ignore::cosboost.DataWarning")
@pytest.mark.parametrize("change", ["gaps", "jitter", "gaps beside coarse features"])
def test_a_record_that_was_measured_again_stays_on_one_side_of_the_cut(change):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(2, 400, 16)).repeat(5, axis=1)
    y = y + 0.01 * rng.normal(size=y.shape) if change == "jitter" else np.where(rng.random(y.shape) < 0.2, np.nan, y)
    model = CosineRegressor().fit(np.sign(X) if "coarse" in change else X, y)
    assert max(score for _, score in model.learning_curve_) < 0.15
