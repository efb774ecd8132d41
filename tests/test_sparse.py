"""Sparse features, vector columns, and targets that are sparse or never negative."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge

from cosboost import CosineRegressor, InputError, cosine_score
from cosboost._utils.vector_columns import as_column


def documents(n_rows=1500, n_words=3000, n_outputs=6):
    rng = np.random.default_rng(0)
    words = rng.choice(n_words, (n_rows, 20), p=(odds := 1 / np.arange(5, n_words + 5)) / odds.sum())
    X = sparse.coo_array(
        (rng.uniform(0.5, 1, words.size), (np.arange(n_rows).repeat(20), words.ravel())), (n_rows, n_words)
    )
    return X.tocsr(), X @ rng.normal(size=(n_words, n_outputs)) + rng.normal(size=(n_rows, n_outputs))


X, Y = documents(n_words=400)
FORMS = {
    "array": lambda X: X.toarray(),
    "CSC matrix": sparse.csc_matrix,
    "COO with repeated cells": lambda X: sparse.coo_array(
        (np.tile(X.data / 2, 2), np.tile(X.tocoo().coords, 2)), X.shape
    ),
    "pandas": pd.DataFrame.sparse.from_spmatrix,
    "pandas, partly dense": lambda X: (
        pd.DataFrame.sparse.from_spmatrix(X).assign(**{"399": X.toarray()[:, 399]}).drop(columns=399)
    ),
    "sparse vectors": lambda X: as_column(X).to_frame("words"),
    "lists": lambda X: pd.DataFrame({"first": X.toarray()[:, 0], "rest": list(X[:, 1:].toarray())}),
}


def fitted(X, y=Y, **settings):
    return CosineRegressor(n_estimators=12, early_stopping_rounds=0, **settings).fit(X, y)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_model_and_is_saved(form, tmp_path):
    fitted(table := FORMS[form](X)).save(tmp_path)
    assert_array_equal(CosineRegressor.load(tmp_path).predict(table), fitted(X).predict(X))


def test_a_row_is_predicted_alike_alone_dense_or_sparse():
    model = fitted(X)
    assert_array_equal(model.predict(X[[7]]), model.predict(X.toarray())[[7]])


def test_the_linear_part_has_every_feature_and_is_the_model_where_trees_add_nothing():
    X, y = documents(n_outputs=60)
    parts = slice(900), slice(900, 1200), slice(1200, None)
    train, valid, test = ((X[rows], y[rows]) for rows in parts)
    units = train[1] / np.linalg.norm(train[1], axis=1, keepdims=True)
    ridge = max(cosine_score(test[1], Ridge(alpha).fit(train[0], units).predict(test[0])) for alpha in (0.3, 1, 3, 10))
    linear = CosineRegressor(start="linear", n_estimators=0).fit(*train, eval_set=valid)
    model = CosineRegressor().fit(*train, eval_set=valid)
    assert min(linear.score(*test), model.score(*test)) > ridge - 0.002
    assert model.learning_curve_[-1][0] <= 100


def test_a_very_wide_table_is_never_made_dense():
    X, y = documents(3000, 1_000_000)
    fitted(X[:300], y[:300])  # compiles
    tracemalloc.start()
    fitted(X, y).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 300e6  # Dense, it would take 12 GB.


def test_trees_learn_what_two_sparse_features_mean_together():
    first, second = (X.toarray()[:, j] > 0 for j in (2, 3))
    y = np.column_stack([np.where(first ^ second, 1, -1), np.full(len(first), 0.3)])
    assert CosineRegressor().fit(X[:1200], y[:1200]).score(X[1200:], y[1200:]) > 0.95


def test_columns_in_other_units_and_fill_values_do_not_spoil_the_rest():
    spoilt = (X * np.where(np.arange(400) % 7, 1, 1e6)).tocsr()
    spoilt.data[::2000] = 9.96921e36
    clean, score = (fitted(table[:1200], Y[:1200]).score(table[1200:], Y[1200:]) for table in (X, spoilt))
    assert score > clean - 0.05


def test_copies_of_a_sparse_row_stay_on_one_side_of_the_cut():
    noise = np.random.default_rng(1).normal(size=(500, 4)).repeat(3, axis=0)
    assert max(score for _, score in fitted(X[np.arange(500).repeat(3)], noise).learning_curve_) < 0.15


@pytest.mark.parametrize("form", [sparse.csr_array, pd.DataFrame.sparse.from_spmatrix])
def test_sparse_targets_are_read_with_their_zeros(form):
    y = np.maximum(Y, 0)
    assert_array_equal(fitted(X, form(sparse.csr_array(y))).predict(X), fitted(X, y).predict(X))


@pytest.mark.parametrize(
    ("settings", "clipped"),
    [({}, True), ({"scaler": "mean_abs"}, True), ({"scaler": "standard"}, False), ({"center": True}, False)],
)
def test_predictions_are_clipped_at_zero_only_where_that_cannot_hurt(settings, clipped):
    assert (fitted(X, np.maximum(Y - 2, 0), **settings).predict(X).min() >= 0) == clipped


def test_a_vector_of_another_length_is_refused():
    model = fitted(FORMS["lists"](X))
    with pytest.raises(InputError, match="'rest' needs 399 values in every vector, but one has 2"):
        model.predict(pd.DataFrame({"first": [0], "rest": [[1, 2]]}))


@pytest.mark.filterwarnings("error")
def test_a_bin_that_is_always_empty_needs_no_remark():
    assert not fitted(X, np.tile(np.maximum(Y, 0) * [1, 0, 1, 1, 1, 1], 10)).predict(X)[:, 1].any()
