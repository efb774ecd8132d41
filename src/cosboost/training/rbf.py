"""Choosing radial basis functions (RBF) for a ridge fit: their length scales, their centres and their penalty."""

import numpy as np
from scipy.spatial.distance import cdist

from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.model.features import Features
from cosboost.model.smooth import Basis
from cosboost.training.least_squares import LeastSquares, rounded

MAX_TERMS = 64  # that count in a distance
SLOPE_ROWS = 1024  # on which a fit's slopes are measured


def rbf_basis(
    linear: LeastSquares, slopes: Vector, n_centres: int, gamma: float, rng: np.random.Generator
) -> tuple[Basis, Index]:
    """A basis with shorter length scales for the terms along which the targets change faster, and its terms' order.

    The centres are drawn from a Gaussian with the rows' mean and covariance, so that the model holds no row.
    """
    variance = linear.variance[: len(slopes)]
    order = np.argsort(-rounded(slopes**2 * variance), kind="stable")
    used = order[:MAX_TERMS]
    scales = rounded(np.sqrt(slopes[used] * gamma / (np.sum(slopes[used] * variance[used]) or 1)))
    mean = linear.mean[used]
    covariance = linear.gram[np.ix_(used, used)] / linear.weight - np.outer(mean, mean) + 1e-4 * np.eye(len(used))
    centres = rng.multivariate_normal(mean, covariance, n_centres, method="cholesky")
    return Basis(linear.basis.terms[order], scales, rounded(centres * scales)), order


def rbf_penalty(basis: Basis) -> Matrix:
    """The kernel between the centres, as in kernel ridge regression."""
    return 1 / (1 + cdist(basis.centres, basis.centres, "sqeuclidean")) + 1e-3 * np.eye(len(basis.centres))


def rms_slopes(basis: Basis, coefficients: Matrix, features: Features, rng: np.random.Generator) -> Vector:
    """The root mean square of a fit's gradient along each linear term, with the outputs mixed at random in each row.

    Setting the length scales from these is one step of a recursive feature machine (Radhakrishnan and others, 2024).
    """
    sample = features.take(np.arange(0, len(features), 1 + len(features) // SLOPE_ROWS))
    values, scales, n_terms = basis.evaluate(sample, 0, len(sample)).T, basis.inverse_length_scales, len(basis.terms)
    mixed = rng.standard_normal((len(sample), coefficients.shape[1])) @ coefficients[: basis.size].T
    gradient, pulls = mixed[:, :n_terms], mixed[:, n_terms:] * values[:, n_terms:] ** 2
    points = values[:, : len(scales)] * scales
    gradient[:, : len(scales)] -= 2 * scales * (points * pulls.sum(axis=1, keepdims=True) - pulls @ basis.centres)
    return np.sqrt(np.mean(gradient**2, axis=0))
