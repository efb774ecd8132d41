"""Targets that were not observed."""

from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy.optimize import minimize
from scipy.spatial import distance

from cosboost import (
    CosineRegressor,
    InputError,
    TargetScaler,
    constant_baseline,
    cosine_score,
    finite_difference,
    pairwise_baseline,
)
from cosboost.metrics.intervals import BlockScores
from cosboost.metrics.vectors import VectorLayout, observed_cells
from cosboost.training.objectives import make_objective

RNG = np.random.default_rng(0)
X = RNG.normal(size=(2000, 4))
WHOLE = np.column_stack([np.sin(2 * X[:, 0]), np.sign(X[:, 1]), X[:, 2] + 1, X[:, 0] * X[:, 3], X[:, 1] - 2])
WHOLE += 0.2 * RNG.normal(size=WHOLE.shape)
Y = np.where(RNG.random(WHOLE.shape) < [0.2, 0.3, 0.4, 0.5, 0.8], np.nan, WHOLE)
PRED, WEIGHT = RNG.normal(size=Y.shape) + WHOLE, RNG.uniform(size=2000)


def by_scipy(true, pred, center=False):
    seen = ~(np.isnan(true) | np.isnan(pred))
    if seen.sum() <= center:
        return 0.0
    return 1 - (distance.correlation if center else distance.cosine)(true[seen], pred[seen])


@pytest.mark.parametrize("weight", [None, WEIGHT])
@pytest.mark.parametrize("center", [False, True])
def test_the_score_is_scipys_on_each_rows_observed_cells(center, weight):
    rows = np.flatnonzero(~np.isnan(Y).all(axis=1))
    assert len(rows) < len(Y)
    expected = np.average(
        [by_scipy(Y[i], PRED[i], center) for i in rows], weights=None if weight is None else weight[rows]
    )
    assert cosine_score(Y, PRED, center=center, sample_weight=weight) == approx(expected, abs=1e-12)
    layout = VectorLayout.of(Y.shape, weight, None, center, observed_cells(Y))
    assert BlockScores.of(layout, Y, PRED, np.arange(2000) % 9).score == approx(expected, abs=1e-12)


@pytest.mark.parametrize("groups", [None, np.arange(2000) % 7])
def test_a_single_target_is_scored_on_its_observed_rows(groups):
    seen = ~np.isnan(Y[:, 3])
    expected = cosine_score(Y[seen, 3], PRED[seen, 3], groups=None if groups is None else groups[seen], center=True)
    assert cosine_score(Y[:, 3], PRED[:, 3], groups=groups, center=True) == approx(expected)


def test_a_prediction_may_not_have_gaps():
    with pytest.raises(InputError, match="y_pred has NaN"):
        cosine_score(Y, Y)


@pytest.mark.parametrize("method", ["mean_abs", "standard", "normal", "normal_keep_mean"])
def test_a_scaler_uses_each_columns_observed_cells(method):
    scaler = TargetScaler(method).fit(Y, sample_weight=WEIGHT)
    assert_array_equal(np.isnan(scaler.transform(Y)), np.isnan(Y))
    for j, seen in enumerate(~np.isnan(Y.T)):
        alone = TargetScaler(method).fit(Y[seen, j], sample_weight=WEIGHT[seen])
        assert scaler.mean_[j] == approx(alone.mean_[0])
        assert method == "normal_keep_mean" or scaler.scale_[j] == approx(alone.scale_[0])


def test_the_geometric_median_leaves_unit_rows_that_sum_to_zero():
    z = np.nan_to_num(TargetScaler("geometric_median").fit_transform(Y))
    assert_allclose((z / np.maximum(np.linalg.norm(z, axis=1, keepdims=True), 1e-30)).mean(axis=0), 0, atol=1e-3)


def test_a_target_that_was_never_observed_is_named():
    with pytest.raises(InputError, match="target 1 is NaN in every training row"):
        CosineRegressor().fit(X, Y * [1, np.nan, 1, 1, 1])


@pytest.mark.parametrize("center", [False, True])
def test_the_baselines_match_a_search_and_a_sum_over_pairs(center):
    y = Y[~np.isnan(Y).all(axis=1)][:80]
    found = minimize(
        lambda c: -cosine_score(y, np.tile(c, (80, 1)), center=center), np.nanmean(y, 0), method="Nelder-Mead"
    )
    assert constant_baseline(y, y, center=center) > -found.fun - 0.01
    pairs = np.mean([by_scipy(a, b, center) for a, b in permutations(y, 2)])
    assert pairwise_baseline(y, center=center) == approx(pairs, abs=0.005)


@pytest.mark.parametrize("name", ["cosine", "cosine_fd"])
def test_the_gradient_is_that_of_the_masked_loss(name):
    y, pred = (table[~np.isnan(Y).all(axis=1)][:20] for table in (Y, PRED))
    mask, t = ~np.isnan(y), np.nan_to_num(y)

    def loss(p):
        rho = np.sqrt(np.sum((p * mask) ** 2, axis=1) + 0.25 * mask.mean(axis=1))
        return 1 - np.sum(p * t, axis=1) / np.linalg.norm(t, axis=1) / rho

    gradient, hessian = make_objective(name, "central", 0.5)(VectorLayout.of(y.shape, observed=mask), t, pred)
    assert_allclose(gradient, finite_difference(loss, pred)[0], atol=1e-6)
    assert_array_equal(hessian > 0, mask)


@pytest.mark.parametrize("settings", [{}, {"center": True}, {"trees": "per_output"}, {"scaler": "standard"}])
def test_training_with_gaps_nearly_matches_training_without(settings):
    gappy, whole = (CosineRegressor(**settings).fit(X[:1500], y[:1500]) for y in (Y, WHOLE))
    assert gappy.score(X[1500:], WHOLE[1500:]) > whole.score(X[1500:], WHOLE[1500:]) - 0.04


def test_a_masked_array_is_read_as_gaps():
    masked = np.ma.array(np.nan_to_num(Y, nan=1e20), mask=np.isnan(Y))
    assert cosine_score(masked, WHOLE) == approx(1)
    assert_array_equal(*(CosineRegressor(n_estimators=8).fit(X, y).predict(X) for y in (masked, Y)))
