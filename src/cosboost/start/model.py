"""A fitted start, and the kernels that evaluate it."""

from typing import NamedTuple, Self

import numpy as np

from cosboost.arrays import Matrix, Vector
from cosboost.compiled import exact_kernel

NUMBER = -1
FARTHEST = 6  # deviations; an outlier in a new row counts as this far out
BLOCK = 256


class Basis(NamedTuple):
    """Linear terms, then a bump 1/(1 + distance²) around each of some training rows."""

    terms: Matrix  # int32 (n_terms, 2): an encoded feature, and NUMBER or the category that the term marks
    stretch: Vector  # float32: the factor of each leading term in a distance; the other terms play no part in it
    centres: Matrix  # float32 (n_bumps, len(stretch))

    @classmethod
    def linear(cls, terms: Matrix) -> Self:
        return cls(terms, np.empty(0, np.float32), np.empty((0, 0), np.float32))

    @property
    def size(self) -> int:
        return len(self.terms) + len(self.centres)

    def at(self, features: Matrix, first: int, n_rows: int) -> Matrix:
        """(size, n_rows), for the rows from `first` on."""
        values = np.empty((self.size, n_rows), np.float32)
        _terms(features, first, self.terms, values)
        if len(self.centres):
            _bumps(values, self.stretch, self.centres, values[len(self.terms) :])
        return values


class Start(NamedTuple):
    basis: Basis
    coefficients: Matrix  # float32 (n_outputs, basis.size)
    intercept: Vector  # float32 (n_outputs,)

    def times(self, factor: float, plus: Vector | float = 0.0) -> Self:
        intercept = (self.intercept * factor + plus).astype(np.float32)
        return self._replace(coefficients=self.coefficients * np.float32(factor), intercept=intercept)

    def plus(self, factor: float, other: Self) -> Self:
        """The sum with a multiple of another start on the same basis."""
        added = other.times(factor, plus=self.intercept)
        return added._replace(coefficients=added.coefficients + self.coefficients)

    def predict(self, features: Matrix) -> Matrix:
        pred = np.empty((features.shape[1], len(self.intercept)), np.float32)
        for first in range(0, len(pred), BLOCK):
            block = pred[first : first + BLOCK]
            by_output = np.empty(block.shape[::-1], np.float32)
            _product(self.coefficients, self.basis.at(features, first, len(block)), by_output)
            block[:] = by_output.T
        pred += self.intercept
        return pred

    def is_sound(self, n_features: int, n_outputs: int) -> bool:
        """Whether every index stays inside its array. The kernels do not check."""
        terms, stretch, centres = self.basis
        numbers = (stretch, centres, self.coefficients, self.intercept)
        return bool(
            (terms.dtype, terms.ndim, terms.shape[1:]) == (np.int32, 2, (2,))
            and all(array.dtype == np.float32 and np.isfinite(array).all() for array in numbers)
            and ((terms[:, 0] >= 0) & (terms[:, 0] < n_features)).all()
            and (stretch.ndim, centres.shape[1:]) == (1, stretch.shape)
            and len(stretch) <= len(terms)
            and (self.coefficients.shape, self.intercept.shape) == ((n_outputs, self.basis.size), (n_outputs,))
        )


@exact_kernel
def _terms(features: Matrix, first: int, terms: Matrix, values: Matrix) -> None:
    one, farthest = np.float32(1), np.float32(FARTHEST)
    for j in range(len(terms)):
        x, term, category = features[terms[j, 0]][first:], values[j], np.float32(terms[j, 1])
        if category == NUMBER:
            for i in range(len(term)):
                z = farthest if x[i] > farthest else -farthest if x[i] < -farthest else x[i]
                z = z if z == z else np.float32(0)
                term[i] = z / np.sqrt(np.sqrt(one + z * z))  # linear near the median, a square root in the tails
        else:
            for i in range(len(term)):
                term[i] = one if x[i] == category else np.float32(0)


@exact_kernel
def _product(left: Matrix, right: Matrix, product: Matrix) -> None:
    """left @ right. BLAS would round a row differently from one batch to the next."""
    depth = len(right)
    for m in range(len(left)):
        w, out = left[m], product[m]
        for i in range(len(out)):
            out[i] = 0
        for k in range(0, depth - 3, 4):
            a, b, c, d = right[k], right[k + 1], right[k + 2], right[k + 3]
            wa, wb, wc, wd = w[k], w[k + 1], w[k + 2], w[k + 3]
            for i in range(len(out)):
                out[i] += (wa * a[i] + wb * b[i]) + (wc * c[i] + wd * d[i])
        for k in range(depth - depth % 4, depth):
            a, wa = right[k], w[k]
            for i in range(len(out)):
                out[i] += wa * a[i]


@exact_kernel
def _bumps(terms: Matrix, stretch: Vector, centres: Matrix, bumps: Matrix) -> None:
    """1/(1 + ‖centre − point‖²). A point beyond the centres counts as at their edge, where the fit still holds."""
    points, own = np.empty((len(stretch), terms.shape[1]), np.float32), np.empty(terms.shape[1], np.float32)
    for i in range(len(own)):
        own[i] = 1
    for j in range(len(points)):
        low = high = centres[0, j]
        for m in range(len(centres)):
            low, high = min(low, centres[m, j]), max(high, centres[m, j])
        term, point = terms[j], points[j]
        for i in range(len(own)):
            x = term[i] * stretch[j]
            point[i] = high if x > high else low if x < low else x
            own[i] += point[i] * point[i]
    _product(centres, points, bumps)
    for m in range(len(centres)):
        length2, bump = np.float32(0), bumps[m]
        for j in range(len(points)):
            length2 += centres[m, j] * centres[m, j]
        for i in range(len(own)):
            bump[i] = np.float32(1) / (own[i] + length2 - bump[i] - bump[i])
