"""Choosing radial basis functions (RBF) for a ridge fit: their metric, their centres and their penalty.

Distances count most in the directions along which an earlier fit changes fastest. The metric is the square root of that
fit's average gradient outer product (AGOP), as in a recursive feature machine (Radhakrishnan and others, 2024).
"""

import numpy as np
from scipy.spatial.distance import cdist

from cosboost._utils.typing import Index, Matrix
from cosboost.model.features import Features
from cosboost.model.smooth import Basis
from cosboost.training.least_squares import LeastSquares, rounded

MAX_TERMS = 64  # that count in a distance
AGOP_ROWS = 1024  # on which a fit's gradient is measured
# An AGOP is shrunk towards its diagonal by so much. A linear fit's has no more directions than there are targets.
LINEAR_SHRINKAGE, RBF_SHRINKAGE = 0.2, 0.03


def leading_terms(slopes: Matrix, linear: LeastSquares) -> Index:
    """The terms in the order of what they explain, given a linear fit's (n_terms, n_outputs) slopes."""
    return np.argsort(-rounded(np.square(slopes).sum(axis=1) * linear.variance[: len(slopes)]), kind="stable")


def rbf_basis(
    linear: LeastSquares, order: Index, agop: Matrix, n_centres: int, gamma: float, rng: np.random.Generator
) -> Basis:
    """The centres are drawn from a Gaussian with the rows' mean and covariance, so that the model holds no row."""
    used = order[: len(agop)]
    mean = linear.mean[used]
    covariance = linear.gram[np.ix_(used, used)] / linear.weight - np.outer(mean, mean) + 1e-4 * np.eye(len(used))
    squares, directions = np.linalg.eigh(agop)
    weights = np.sqrt(np.maximum(squares, 0) + 1e-8 * squares[-1] + 1e-30)
    spread = np.sum((directions * weights) @ directions.T * covariance)
    projection = rounded((directions * np.sqrt(weights * gamma / spread)) @ directions.T)
    centres = mean + rng.standard_normal((n_centres, len(used))) @ _coarse_factor(covariance, linear.weight).T
    return Basis(linear.basis.terms[order], projection, rounded(centres @ projection.T))


def _coarse_factor(covariance: Matrix, n_rows: float) -> Matrix:
    """Cholesky's, rounded to the size of its sampling error.

    The centres and their seed give it away. Unrounded, it would reveal the only row that has some flag set.
    """
    factor, step = np.linalg.cholesky(covariance), 2 * np.sqrt(np.diag(covariance)[:, None] / n_rows)
    return np.where(np.eye(len(factor), dtype=bool), factor, np.round(factor / step) * step)


def rbf_penalty(basis: Basis) -> Matrix:
    """The kernel between the centres, as in kernel ridge regression."""
    return 1 / (1 + cdist(basis.centres, basis.centres, "sqeuclidean")) + 1e-3 * np.eye(len(basis.centres))


def linear_agop(slopes: Matrix) -> Matrix:
    return _shrunk_outer_product(slopes[:MAX_TERMS].T, LINEAR_SHRINKAGE)


def rbf_agop(basis: Basis, coefficients: Matrix, features: Features, rng: np.random.Generator) -> Matrix:
    """Of a fit's RBF part alone, since its linear part needs no distances. Each row mixes the outputs at random."""
    sample, n_terms = features.take(np.arange(0, len(features), 1 + len(features) // AGOP_ROWS)), len(basis.terms)
    values, projection = basis.evaluate(sample, 0, len(sample)), basis.projection.astype(np.float64)
    pulls = coefficients[n_terms : basis.size] @ rng.standard_normal((coefficients.shape[1], len(sample)))
    pulls *= np.square(values[n_terms:])
    gradients = basis.centres.T @ pulls - projection @ values[: len(projection)] * pulls.sum(axis=0)
    return _shrunk_outer_product(gradients.T @ projection, RBF_SHRINKAGE)


def _shrunk_outer_product(gradients: Matrix, shrinkage: float) -> Matrix:
    product = gradients.T @ gradients
    return (1 - shrinkage) * product + shrinkage * np.diag(np.diag(product))
