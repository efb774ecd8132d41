import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from cosboost import CosineRegressor
from cosboost._utils.communicator import LOCAL
from cosboost.metrics.vectors import VectorLayout
from cosboost.model.encoder import FeatureEncoder
from cosboost.training import rbf
from cosboost.training.batches import Batch
from cosboost.training.params import TableSize, automatic_params
from cosboost.training.ridge import RidgeSearch


def search(X, y, start="auto", weight=None):
    """The fit to the first half of the rows that the second half chooses, and that first half."""
    encoder, half = FeatureEncoder.fit(X), len(X) // 2
    layouts = VectorLayout.of(y[:half].shape, weight), VectorLayout.of(y[half:].shape)
    train, valid = (
        Batch(encoder.encode(X[rows]), layout.standardised(y[rows], np.float32), layout)
        for rows, layout in zip((slice(half), slice(half, None)), layouts, strict=True)
    )
    params = automatic_params("default", start, TableSize(half, half, X.shape[1], 0, y.shape[1]))[0]
    found = RidgeSearch(encoder, [train], valid, LOCAL, threads=1)
    return found.best([(params.n_centres, params.gamma)], seed=0)[0], train


def test_the_linear_fit_is_scikit_learns_weighted_ridge():
    rng = np.random.default_rng(0)
    X, weight = rng.normal(size=(400, 5)), rng.uniform(0.1, 1, 200)
    fit, train = search(X, X[:, :3] + rng.normal(size=(400, 3)), "linear", weight)
    terms = fit.model.basis.evaluate(train.features, 0, 200).T.astype(float)
    expected = Ridge(1.0).fit(terms / np.sqrt(fit.penalty.terms), train.targets, weight / weight.mean())
    assert_allclose(fit.model.predict(train.features), expected.predict(terms / np.sqrt(fit.penalty.terms)), atol=1e-4)


@pytest.mark.parametrize("curved", [False, True])
def test_rbf_features_are_kept_only_where_the_signal_is_curved(curved):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(2000, 2)) if curved else rng.integers(2, size=(2000, 2)).astype(float)
    y = np.column_stack([X[:, 0] + 0.5, np.cos(2 * X[:, 1])]) if curved else np.outer(2 * X[:, 0] - 1, [1, 2])
    noisy = y + 0.3 * rng.normal(size=y.shape)
    fit, _ = search(X, noisy)
    assert bool(len(fit.model.basis.centres)) == curved
    assert (fit.cosine > search(X, noisy, "linear")[0].cosine + 0.05) == curved


def test_noisier_targets_get_a_higher_penalty():
    rng = np.random.default_rng(2)
    X, noise = rng.normal(size=(300, 60)), rng.normal(size=(300, 3))
    clean, noisy = (search(X, 3 + X[:, :3] + level * noise, "linear")[0].penalty.terms[:3].sum() for level in (0.01, 5))
    assert noisy > 10 * clean


def test_a_feature_that_drifts_is_trusted_less():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(2000, 3))
    X[1000:, 0] += 3
    penalties = search(X, X[:, 1:] + rng.normal(size=(2000, 2)), "linear")[0].penalty.terms
    assert penalties[0] > 50 * penalties[1:].max()


def test_a_feature_that_drifts_is_trusted_if_the_validation_rows_need_it():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(200, 25))
    X[100:, 0] += 3
    penalties = search(X, X[:, :3] + rng.normal(size=(200, 3)), "linear")[0].penalty.terms
    assert penalties[0] == penalties[1]


def test_features_that_matter_get_a_lower_penalty():
    rng = np.random.default_rng(4)
    X = rng.normal(size=(400, 100))
    penalties = search(X, X[:, :4] + rng.normal(size=(400, 4)), "linear")[0].penalty.terms
    assert 5 * penalties[:4].max() < np.median(penalties)


def test_a_stray_code_in_an_idle_feature_leaves_predictions_useful():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(2500, 6))
    y = np.sin(0.7 * X[:, :4] @ rng.normal(size=(4, 3))) + 0.07 * rng.normal(size=(2500, 3))
    model = CosineRegressor().fit(X[:2000], y[:2000])
    X[:, 5] = -999
    assert model.score(X[2000:], y[2000:]) > 0.9


def test_a_curve_along_a_mixture_of_features_is_fitted_better_than_by_a_scale_for_each(monkeypatch):
    rng = np.random.default_rng(6)
    X = rng.normal(size=(3000, 20))
    z = X @ np.linalg.qr(rng.normal(size=(20, 2)))[0]
    y = np.sin(2 * z) + 0.3 * z + 0.05 * rng.normal(size=z.shape)
    error = 1 - search(X, y)[0].cosine
    for name in ("LINEAR_SHRINKAGE", "RBF_SHRINKAGE"):
        monkeypatch.setattr(rbf, name, 1.0)
    assert error < 0.6 * (1 - search(X, y)[0].cosine)


@pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::cosboost.DataWarning")
@pytest.mark.parametrize("seed", range(4))
def test_one_row_may_have_nearly_all_the_weight(seed):
    rng = np.random.default_rng(seed)
    X, weight = rng.standard_t(1, size=(60, 4)), np.append(1e12, np.ones(59))
    assert np.isfinite(CosineRegressor().fit(X, np.sin(X[:, :2]), weight).predict(X)).all()
