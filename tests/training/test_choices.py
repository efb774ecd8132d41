"""A loaded model refits as the one in memory does."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from released.archive import unpack
from scipy import sparse
from support import make_xy

from cosboost import CosineRegressor, InputError

X, Y = make_xy()
RNG = np.random.default_rng
SMOOTH = RNG(0).normal(size=(600, 3))
COUNTS = sparse.random(600, 200, 0.05, "csr", random_state=0).multiply(np.arange(200) < 180).tocsr()
WIDE = RNG(0).normal(size=(600, 70))
CASES = {
    "default": ({"scaler": "mean_abs", "num_leaves": np.int64(7)}, X, Y),
    "best": ({"preset": "best", "n_estimators": 12}, X, Y),
    "constant": ({"start": "constant", "trees": "per_output", "random_state": None}, X, Y),
    "single": ({"center": True}, X, Y["a"]),
    "gaps": ({}, X, Y.mask(RNG(0).random(Y.shape) < 0.2)),
    "rbf": ({}, SMOOTH, np.column_stack([np.cos(2 * SMOOTH[:, 0]), np.sin(SMOOTH[:, 0] + SMOOTH[:, 1])])),
    "sparse": ({"preset": "best", "n_estimators": 4}, COUNTS, COUNTS[:, :9] @ RNG(1).normal(size=(9, 2)) + 0.01),
    "target_basis": ({"n_estimators": 4}, WIDE, np.tanh(WIDE[:, :4]) @ RNG(1).normal(size=(4, 70))),
}


def reloaded(model, folder):
    model.save(folder / "model")
    return CosineRegressor.load(folder / "model")


@pytest.mark.parametrize(("settings", "rows", "y"), CASES.values(), ids=CASES)
def test_a_loaded_model_refits_as_the_one_in_memory(tmp_path, settings, rows, y):
    model = CosineRegressor(**settings).fit(rows[:400], y[:400])
    before, loaded = model.predict(rows), reloaded(model, tmp_path)
    expected = model.refit(rows, y).predict(rows)
    assert not np.allclose(expected, before)
    for _ in range(2):
        assert_allclose(loaded.refit(rows, y).predict(rows), expected, atol=1e-6)
        loaded = reloaded(loaded, tmp_path)


def test_labels_that_are_new_in_the_refit_are_learnt_unless_they_are_rare(tmp_path):
    is_new = np.arange(600) >= 500
    rows, y = X.assign(colour=X["colour"].mask(is_new, "pink")), Y.mask(np.outer(is_new, [1, 1, 1]) > 0, -9)
    rows.loc[400:403, "colour"], rows.loc[410:420, "colour"] = "private", "RED "
    model = CosineRegressor("mean_abs").fit(rows[:400], y[:400])
    known = model._model.encoder.schema.categories[3]
    model = reloaded(model.refit(rows, y), tmp_path)
    assert model._model.encoder.schema.categories[3] == [*known, "pink"]
    assert model.score(rows[is_new], y[is_new]) > 0.8


def test_a_loaded_model_needs_its_own_loss_again(tmp_path):
    def loss(y_true, y_pred):
        return ((y_true - y_pred) ** 2).sum(axis=1)

    model = CosineRegressor(objective=loss, n_estimators=8).fit(X[:400], Y[:400])
    loaded = reloaded(model, tmp_path)
    with pytest.raises(InputError, match=r"set_params\(objective"):
        loaded.refit(X, Y)
    assert_allclose(loaded.set_params(objective=loss).refit(X, Y).predict(X), model.refit(X, Y).predict(X), atol=1e-6)


def test_a_model_of_the_first_release_says_why_it_cannot_be_refitted(tmp_path):
    with pytest.raises(InputError, match="Call fit instead"):
        CosineRegressor.load(unpack(tmp_path) / "models" / "default").refit(X, Y)


def test_new_labels_are_learnt_by_a_model_without_trees():
    shop = np.append(np.tile(["a", "b"], 200), np.tile(["north", "south"], 100))
    rows = pd.DataFrame(SMOOTH).add_prefix("x").assign(shop=shop)
    y = SMOOTH[:, :2] + np.outer((shop == "north") * 5.0 - (shop == "south") * 5.0, [1, 0])
    model = CosineRegressor(n_estimators=0).fit(rows[:400], y[:400])
    assert model.refit(rows, y).score(rows[400:], y[400:]) > 0.95


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_many_targets_learn_a_direction_that_is_new_in_the_refit(gaps):
    rows = SMOOTH * np.column_stack([np.ones((600, 2)), np.arange(600) >= 400])
    y = rows @ RNG(1).normal(size=(3, 100)) + 0.1 * RNG(2).normal(size=(600, 100))
    model = CosineRegressor(n_estimators=0).fit(rows[:400], y[:400])
    assert model._model.predictor.target_basis is not None
    assert model.refit(rows, np.where(RNG(3).random(y.shape) < gaps, np.nan, y)).score(rows[400:], y[400:]) > 0.97


def test_a_refit_for_another_cosine_or_without_a_target_is_refused(tmp_path):
    grouped = reloaded(CosineRegressor(n_estimators=0).fit(X, Y["a"], groups=np.arange(600) % 10), tmp_path)
    with pytest.raises(InputError, match="groups too"):
        grouped.refit(X, Y["a"])
    model = CosineRegressor(n_estimators=0).fit(X, Y)
    with pytest.raises(InputError, match="'c' has no value"):
        model.refit(X, Y.assign(c=np.nan))
    with pytest.raises(InputError, match="center has changed"):
        model.set_params(center=True).refit(X, Y)


def test_the_codes_for_a_gap_also_hold_among_the_targets_of_a_refit():
    model, gaps = CosineRegressor(n_estimators=0).fit(X, Y), RNG(0).random(Y.shape) < 0.2
    encoder = model._model.encoder
    model._model = replace(model._model, encoder=replace(encoder, schema=replace(encoder.schema, missing=(-999.0,))))
    assert_allclose(model.refit(X, Y.mask(gaps, -999)).predict(X), model.refit(X, Y.mask(gaps)).predict(X))
