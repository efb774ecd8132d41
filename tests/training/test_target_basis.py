import numpy as np
import pytest
from numpy.testing import assert_array_equal
from pytest import approx

from cosboost import CosineRegressor, cosine_score
from cosboost.training import target_basis


def table(rank, n_outputs, curved=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 60))
    signal = (np.abs(X) - 0.8 if curved else X)[:, :rank] @ rng.normal(size=(rank, n_outputs))
    return X, signal + signal.std() * rng.normal(size=signal.shape)


def fitted(X, y, **settings):
    return CosineRegressor(start="linear", **settings).fit(X[:900], y[:900], eval_set=(X[900:1200], y[900:1200]))


@pytest.mark.parametrize(("rank", "curved", "expected"), [(5, False, 16), (40, False, 48), (40, True, 48)])
def test_the_rank_follows_the_signal_even_if_no_linear_fit_can_see_it(rank, curved, expected):
    assert len(fitted(*table(rank, 600, curved), n_estimators=0)._model.predictor.target_basis) == expected


def test_targets_of_full_rank_stay_as_they_are():
    assert fitted(*table(60, 80), n_estimators=0)._model.predictor.target_basis is None


@pytest.mark.parametrize("center", [False, True])
def test_the_model_is_smaller_and_no_worse_than_at_full_width(center, tmp_path, monkeypatch):
    X, y = table(5, 1000)
    reduced = fitted(X, y, center=center, n_estimators=8)
    validation = cosine_score(y[900:1200], reduced.predict(X[900:1200]), center=center)
    assert dict(reduced.learning_curve_)[reduced.best_iteration_] == approx(validation, abs=1e-5)
    reduced.save(tmp_path / "reduced")
    assert_array_equal(CosineRegressor.load(tmp_path / "reduced").predict(X), reduced.predict(X))

    monkeypatch.setattr(target_basis, "MIN_TARGETS", 5000)
    whole = fitted(X, y, center=center, n_estimators=8)
    whole.save(tmp_path / "whole")
    assert reduced.score(X[1200:], y[1200:]) > whole.score(X[1200:], y[1200:]) - 0.002
    assert 2 * (tmp_path / "reduced/arrays.npz").stat().st_size < (tmp_path / "whole/arrays.npz").stat().st_size
