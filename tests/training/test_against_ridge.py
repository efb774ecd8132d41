"""Where the truth is linear, the default is never behind scikit-learn's ridge with a validated penalty."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.linear_model import Ridge

from cosboost import CosineRegressor, cosine_score


def spectra(rng, n_channels):
    """Small peaks on a large baseline: the signal lies in directions of little variance."""
    amounts, places = rng.normal(size=(900, 6)), np.linspace(0, 1, n_channels)
    peaks = np.exp(-(((places - rng.random((6, 1))) / 0.05) ** 2))
    return 30 * rng.normal(size=(900, 1)) + amounts @ peaks + 0.05 * rng.normal(size=(900, n_channels)), amounts


def mixed(X, rng):
    y = X @ rng.normal(size=(X.shape[1], 5))
    return X, y + 0.02 * y.std() * rng.normal(size=y.shape)


TABLES = {
    "correlated": lambda rng: spectra(rng, 100),
    "correlated and wide": lambda rng: spectra(rng, 1200),
    "heavy tails": lambda rng: mixed(rng.lognormal(size=(900, 80)), rng),
    "counts": lambda rng: mixed(sparse.csr_array(rng.poisson(0.03 * rng.lognormal(size=(900, 1)), (900, 150))), rng),
}


@pytest.mark.parametrize("kind", TABLES)
def test_a_linear_truth(kind):
    X, y = TABLES[kind](np.random.default_rng(0))
    train, valid, test = ((X[rows], y[rows]) for rows in (slice(550), slice(550, 700), slice(700, None)))
    ridges = [Ridge(alpha).fit(*train) for alpha in 10.0 ** np.arange(-2, 4)]
    ridge = max(ridges, key=lambda model: cosine_score(valid[1], model.predict(valid[0])))
    model = CosineRegressor().fit(*train, eval_set=valid)
    assert model.score(*test) > cosine_score(test[1], ridge.predict(test[0])) - 0.002


def test_gaps_do_not_inflate_small_targets():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 5))
    y = (X @ rng.normal(size=(5, 4)) + 8) * [100, 10, 1, 1]
    pred = CosineRegressor().fit(X, np.where(rng.random(y.shape) < 0.3, np.nan, y)).predict(X)
    assert np.allclose(np.median(pred / y, axis=0), 1, atol=0.05)
