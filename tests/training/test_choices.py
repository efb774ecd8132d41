"""A loaded model refits as the one in memory does."""

import numpy as np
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
