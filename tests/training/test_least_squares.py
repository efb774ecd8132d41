"""Every way of solving, against scikit-learn's ridge on each target's observed rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import Ridge

from cosboost._utils.communicator import LOCAL
from cosboost.metrics.vectors import VectorLayout, observed_cells
from cosboost.model.features import Features
from cosboost.model.smooth import LINEAR, Basis
from cosboost.training import conjugate_gradients
from cosboost.training.batches import Batch
from cosboost.training.least_squares import LeastSquares, Penalty


def solved(n_dense, n_sparse, gaps, n_outputs=3, threads=1):
    rng = np.random.default_rng(0)
    dense = rng.uniform(-1, 2, (n_dense, 300)).astype(np.float32)
    blocks = [sparse.random_array((300, n_sparse), density=0.02, random_state=rng)] if n_sparse else []
    features = Features.of(dense, blocks)
    X = np.hstack([dense.T, *(block.toarray() for block in blocks)])
    y = X @ rng.normal(size=(X.shape[1], n_outputs)) + rng.normal(size=(300, n_outputs))
    y[:, 1:][rng.random((300, n_outputs - 1)) < gaps] = np.nan
    layout = VectorLayout.of(y.shape, rng.uniform(0.2, 1, 300), observed=observed_cells(y))
    batch = Batch(features, layout.standardised(y, np.float32), layout)
    basis = Basis.linear(np.array([(j, LINEAR) for j in range(n_dense)], np.int32).reshape(-1, 2))
    problem = LeastSquares(basis, True, [batch], LOCAL, threads)
    model = problem.model(problem.solve(Penalty.diagonal(np.full(n_dense, 3.0), np.full(n_sparse, 3.0))))
    return X, y, batch, model.predict(features)


@pytest.mark.parametrize("gaps", [0, 0.5])
@pytest.mark.parametrize(("n_dense", "n_sparse"), [(5, 0), (5, 900), (0, 900), (1100, 0)])
def test_it_is_a_weighted_ridge_on_each_targets_observed_rows(n_dense, n_sparse, gaps, monkeypatch):
    monkeypatch.setattr(conjugate_gradients, "MIN_GAIN", 1e-9)
    X, y, batch, pred = solved(n_dense, n_sparse, gaps)
    for j, rows in enumerate(~np.isnan(y.T)):
        expected = Ridge(3.0).fit(X[rows], batch.targets[rows, j], batch.layout.row_weight[rows]).predict(X)
        assert_allclose(pred[:, j], expected, atol=2e-3)


def test_the_thread_count_changes_nothing():
    assert_array_equal(*(solved(5, 900, 0, n_outputs=100, threads=threads)[-1] for threads in (1, 2)))
