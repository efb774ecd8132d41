"""The smooth part of a model: a linear function of the features and of radial basis functions (RBF) of them.

It learns in one solve the trends and curves that trees need hundreds of rounds for, and it extrapolates.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple, Self

import numpy as np

from cosboost._utils.jit import exact_kernel
from cosboost._utils.typing import Matrix, Vector
from cosboost.model.features import Features, SparseColumns

# Terms are clipped, so that an outlier has a bounded effect. Sparse features are linear, with a typical value of 1.
MAX_DEVIATIONS, MAX_LINEAR = 6, 256
COMPRESSED, LINEAR = -1, -MAX_LINEAR  # Kinds of term. Any kind below -1 is linear, and clipped at that size.
MAX_REAL = 1e6  # A linear term takes anything larger for a fill value, and so for a gap.
BLOCK = 256


class Basis(NamedTuple):
    """Linear terms, then an RBF feature 1/(1 + distance²) for each centre."""

    terms: Matrix  # int32 (n_terms, 2): a dense feature, and the term's kind or the category that it marks
    projection: Matrix  # float32, square: from the leading terms to the space in which distances are measured
    centres: Matrix  # float32 (n_centres, len(projection))

    @classmethod
    def linear(cls, terms: Matrix) -> Self:
        return cls(terms, *np.empty((2, 0, 0), np.float32))

    @property
    def size(self) -> int:
        return len(self.terms) + len(self.centres)

    def evaluate(self, features: Features, first: int, n_rows: int) -> Matrix:
        """(size, n_rows), for the rows from `first` on."""
        values = np.empty((self.size, n_rows), np.float32)
        _basis_values(features.dense, first, *self, values)
        return values


class SmoothModel(NamedTuple):
    basis: Basis
    coefficients: Matrix  # float32 (n_outputs, basis.size)
    intercept: Vector  # float32 (n_outputs,)
    sparse_terms: Vector  # int32: sparse features, in ascending order
    sparse_coefficients: Matrix  # float32 (len(sparse_terms), n_outputs)

    def scaled_by(self, factor: float, plus: Vector | float = 0.0) -> Self:
        return self._replace(
            coefficients=self.coefficients * np.float32(factor),
            intercept=(self.intercept * factor + plus).astype(np.float32),
            sparse_coefficients=self.sparse_coefficients * np.float32(factor),
        )

    def predict(self, features: Features) -> Matrix:
        pred = np.empty((len(features), len(self.intercept)), np.float32)
        _dense_predictions(features.dense, *self.basis, self.coefficients, self.intercept, pred)
        if len(self.sparse_terms):
            add_sparse_product(sparse_term_values(features), self.sparse_terms, self.sparse_coefficients, pred)
        return pred

    def is_valid(self, n_dense: int, n_sparse: int, n_outputs: int) -> bool:
        """Whether every index stays inside its array. The kernels do not check."""
        (terms, projection, centres), sparse_terms = self.basis, self.sparse_terms
        numbers = (projection, centres, self.coefficients, self.intercept, self.sparse_coefficients)
        return bool(
            (terms.dtype, terms.ndim, terms.shape[1:]) == (np.int32, 2, (2,))
            and all(array.dtype == np.float32 and np.isfinite(array).all() for array in numbers)
            and ((terms[:, 0] >= 0) & (terms[:, 0] < n_dense)).all()
            and (centres.ndim, projection.shape) == (2, 2 * centres.shape[1:])
            and len(projection) <= len(terms)
            and (self.coefficients.shape, self.intercept.shape) == ((n_outputs, self.basis.size), (n_outputs,))
            and (sparse_terms.dtype, self.sparse_coefficients.shape) == (np.int32, (*sparse_terms.shape, n_outputs))
            and ((sparse_terms >= 0) & (sparse_terms < n_sparse)).all()
        )


def merged(models: Sequence[SmoothModel]) -> list[SmoothModel]:
    """Models with the same sum: one for each basis, of which the first has all the sparse coefficients."""
    by_basis: dict[int, list[SmoothModel]] = {}
    for model in models:
        by_basis.setdefault(id(model.basis), []).append(model)
    terms, coefficients = models[0].sparse_terms, reduce(np.add, (model.sparse_coefficients for model in models))
    result = []
    for group in by_basis.values():
        dense, intercept = (reduce(np.add, parts) for parts in zip(*(model[1:3] for model in group), strict=True))
        result.append(SmoothModel(group[0].basis, dense, intercept, terms, coefficients))
        terms, coefficients = terms[:0], coefficients[:0]
    return result


def sparse_term_values(features: Features) -> SparseColumns:
    bounds, rows, values = features.sparse_columns
    _bounded(values, np.float32(MAX_LINEAR), terms := np.empty_like(values))
    return bounds, rows, terms


@exact_kernel
def _bounded(x: Vector, limit: np.float32, term: Vector) -> None:
    for i in range(len(term)):
        z = x[i] if abs(x[i]) < np.float32(MAX_REAL) else np.float32(0)
        term[i] = limit if z > limit else -limit if z < -limit else z


@exact_kernel
def add_sparse_product(sparse: SparseColumns, terms: Vector, coefficients: Matrix, pred: Matrix) -> None:
    """pred += sparse[:, terms] @ coefficients."""
    bounds, rows, values = sparse
    for term in range(len(terms)):
        for k in range(bounds[terms[term]], bounds[terms[term] + 1]):
            row, value = np.uint64(rows[k]), values[k]
            for j in range(pred.shape[1]):
                pred[row, j] += value * coefficients[term, j]


@exact_kernel
def _dense_predictions(
    features: Matrix,
    terms: Matrix,
    projection: Matrix,
    centres: Matrix,
    coefficients: Matrix,
    intercept: Vector,
    pred: Matrix,
) -> None:
    for first in range(0, len(pred), BLOCK):
        block = pred[first : first + BLOCK]
        values = np.empty((coefficients.shape[1], len(block)), np.float32)
        by_output = np.empty((len(intercept), len(block)), np.float32)
        _basis_values(features, first, terms, projection, centres, values)
        matmul(coefficients, values, by_output)
        for j in range(len(intercept)):
            for i in range(len(block)):
                block[i, j] = by_output[j, i] + intercept[j]


@exact_kernel
def _basis_values(
    features: Matrix, first: int, terms: Matrix, projection: Matrix, centres: Matrix, values: Matrix
) -> None:
    _linear_terms(features, first, terms, values)
    if len(centres):
        _rbf_features(values[: len(projection)], projection, centres, values[len(terms) :])


@exact_kernel
def _linear_terms(features: Matrix, first: int, terms: Matrix, values: Matrix) -> None:
    one, limit = np.float32(1), np.float32(MAX_DEVIATIONS)
    for j in range(len(terms)):
        x, term, category = features[terms[j, 0]][first:], values[j], np.float32(terms[j, 1])
        if category == COMPRESSED:
            for i in range(len(term)):
                z = limit if x[i] > limit else -limit if x[i] < -limit else x[i]
                z = z if z == z else np.float32(0)
                term[i] = z / np.sqrt(np.sqrt(one + z * z))  # linear near the median, a square root in the tails
        elif category < COMPRESSED:
            _bounded(x, -category, term)
        else:
            for i in range(len(term)):
                term[i] = one if x[i] == category else np.float32(0)


@exact_kernel
def matmul(left: Matrix, right: Matrix, product: Matrix) -> None:
    """left @ right. BLAS would round a row differently from one batch to the next."""
    depth, width = right.shape
    product.fill(0)
    for k in range(0, depth - 3, 4):  # Four rows of `right` at a time stay in the processor's nearest cache.
        for m in range(len(left)):
            a, b, c, d = left[m, k], left[m, k + 1], left[m, k + 2], left[m, k + 3]
            for i in range(width):
                product[m, i] += (a * right[k, i] + b * right[k + 1, i]) + (c * right[k + 2, i] + d * right[k + 3, i])
    for k in range(depth - depth % 4, depth):
        for m in range(len(left)):
            a = left[m, k]
            for i in range(width):
                product[m, i] += a * right[k, i]


@exact_kernel
def _rbf_features(terms: Matrix, projection: Matrix, centres: Matrix, rbf: Matrix) -> None:
    """1/(1 + ‖centre − point‖²). Points are clipped to the range of the centres, where the fit still holds."""
    points, one_plus_norm2 = np.empty(terms.shape, np.float32), np.empty(terms.shape[1], np.float32)
    matmul(projection, terms, points)
    for i in range(len(one_plus_norm2)):
        one_plus_norm2[i] = 1
    for j in range(len(points)):
        low = high = centres[0, j]
        for m in range(len(centres)):
            low, high = min(low, centres[m, j]), max(high, centres[m, j])
        point = points[j]
        for i in range(len(one_plus_norm2)):
            point[i] = min(max(point[i], low), high)
            one_plus_norm2[i] += point[i] * point[i]
    matmul(centres, points, rbf)
    for m in range(len(centres)):
        centre_norm2, row = np.float32(0), rbf[m]
        for j in range(len(points)):
            centre_norm2 += centres[m, j] * centres[m, j]
        for i in range(len(one_plus_norm2)):
            one, denominator = np.float32(1), one_plus_norm2[i] + centre_norm2 - row[i] - row[i]
            row[i] = one / (denominator if denominator > one else one)  # Rounding can take it below 1.
