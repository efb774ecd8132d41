"""One formula for every cosine: the vectors that it compares are rows, a whole column, or groups within a column."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike

from cosboost._utils.jit import kernel
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost._utils.validation import as_pandas, as_sample_weight
from cosboost.errors import InputError

Metric = Literal["rows", "column", "groups"]


@dataclass(frozen=True)
class VectorLayout:
    """Which cells of a target table form the vectors that a cosine compares.

    `cells` lays a table out flat, one vector after another, with centring and weights applied, and with zero
    in place of what was not observed. From there on every form of the cosine is the plain one.
    """

    metric: Metric
    center: bool
    rows: Index | slice  # the rows that count, with each group's side by side
    bounds: Index  # vector k is cells[bounds[k] : bounds[k + 1]]
    weight: Vector | None  # per row that counts
    observed: Matrix | None = None  # for the rows that count, if some of their cells were not observed

    @classmethod
    def of(
        cls,
        shape: tuple[int, ...],
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        center: bool = False,
        observed: Matrix | None = None,
    ) -> Self:
        """The vectors of an (n_samples, n_outputs) table. A row of weight zero, or with nothing observed, is absent."""
        n_rows, n_outputs = shape
        weight = as_sample_weight(sample_weight, n_rows)
        rows: Index | slice = slice(None)
        if (counted := counted_rows(weight, observed)) is not None:
            rows, n_rows = counted, len(counted)
        metric: Metric
        if n_outputs > 1:
            if groups is not None:
                raise InputError("groups apply to a single target, but there are several. Leave groups out.")
            metric, bounds = "rows", np.arange(0, (n_rows + 1) * n_outputs, n_outputs)
        elif groups is None:
            metric, bounds = "column", np.array([0, n_rows])
        else:
            codes = pd.factorize(group_codes(groups, shape[0])[rows])[0]
            if (np.diff(codes) < 0).any():
                rows = np.arange(shape[0])[rows][np.argsort(codes, kind="stable")]
            metric, bounds = "groups", np.append(0, np.bincount(codes).cumsum())
        has_gaps = observed is not None and not (observed := observed[rows]).all()
        return cls(
            metric, center, rows, bounds, None if weight is None else weight[rows], observed if has_gaps else None
        )

    @cached_property
    def sizes(self) -> Index:
        """Cells in each vector."""
        return np.diff(self.bounds)

    @cached_property
    def rows_per_vector(self) -> Index:
        """Rows in each vector."""
        return np.ones_like(self.sizes) if self.metric == "rows" else self.sizes

    @cached_property
    def n_observed(self) -> Index:
        """Observed cells in each vector."""
        return self.sizes if self.observed is None else np.maximum(self.observed.sum(axis=1), 1)

    @cached_property
    def squared_lengths(self) -> Vector:
        """Of each vector in `standardised`: the number of its rows, times the share of its cells that were observed."""
        return self.rows_per_vector * (self.n_observed / self.sizes)

    @property
    def vector_weight(self) -> Vector | None:
        """A row's weight multiplies its own cosine. Groups count equally."""
        return self.weight if self.metric == "rows" else None

    @cached_property
    def cell_weight(self) -> Vector | None:
        """In a column or group, a row's weight multiplies its terms inside the sums. The mean is 1 in each vector."""
        if self.weight is None or self.metric == "rows":
            return None
        return self.weight / self.repeat(self.sums(self.weight) / self.sizes)

    @cached_property
    def row_weight(self) -> Vector:
        """How much an error in each row of `standardised` matters to the score, with a mean of 1."""
        weight = self.weight if self.metric == "rows" else self.cell_weight
        weight = np.repeat(1 / self.squared_lengths, self.rows_per_vector) * (1 if weight is None else weight)
        return weight / weight.mean()

    def per_vector(self, per_row: Vector) -> Vector:
        """Of a value that each vector's rows share, such as their block or fold."""
        return per_row[self.rows][self.rows_per_vector.cumsum() - 1]

    def sums(self, cells: Vector) -> Vector:
        return np.add.reduceat(cells, self.bounds[:-1], dtype=np.float64)

    def repeat(self, per_vector: Vector) -> Vector:
        """Each vector's value, once for each of its cells."""
        return np.repeat(per_vector, self.sizes)

    def cells(self, y: Matrix) -> Vector:
        cells, weight = y[self.rows].ravel(), self.cell_weight
        if self.center:
            firsts = self.bounds[:-1] + (0 if self.observed is None else self.observed.argmax(axis=1))
            cells = self._masked(cells - self.repeat(cells[firsts]))  # leaves a constant vector exactly zero
            means = self.sums(cells if weight is None else cells * weight) / self.n_observed
            cells -= self.repeat(means.astype(cells.dtype))
        return self._masked(cells) if weight is None else cells * np.sqrt(weight).astype(cells.dtype)

    def _masked(self, cells: Vector) -> Vector:
        return cells if self.observed is None else np.where(self.observed.ravel(), cells, 0)

    def units(self, y: Matrix, dtype: DTypeLike = np.float64) -> Vector:
        """The cells of `y`, with each vector at length 1, or 0 if it has no direction."""
        cells = self.cells(y)
        units = np.empty(len(cells), dtype)
        _units(cells, self.bounds, units)
        return units

    def standardised(self, y: Matrix, dtype: DTypeLike = np.float64) -> Matrix:
        """The rows that count, rescaled: a whole row to length 1, a column or group to a mean square of 1."""
        cells = self.units(y, dtype)
        if self.metric != "rows" or self.observed is not None:
            cells *= np.sqrt(self.repeat(self.squared_lengths) / (1 if self.cell_weight is None else self.cell_weight))
        return cells.reshape(-1, y.shape[1])

    def cosines(self, y_true: Matrix, y_pred: Matrix) -> Vector:
        """One cosine per vector."""
        cosines = np.empty(len(self.bounds) - 1)
        _cosines(self.cells(y_true), self.cells(y_pred), self.bounds, cosines)
        return cosines

    def mean(self, per_vector: Vector) -> float:
        return float(per_vector.mean() if self.vector_weight is None else np.average(per_vector, weights=self.weight))

    def score(self, y_true: Matrix, y_pred: Matrix) -> float:
        return self.mean(self.cosines(y_true, y_pred))


def observed_cells(y: Matrix) -> Matrix | None:
    """Where `y` is not NaN; None if that is everywhere."""
    return ~np.isnan(y) if np.isnan(y.min(initial=0)) else None


def counted_rows(weight: Vector | None, observed: Matrix | None) -> Index | None:
    """The rows that have a positive weight and an observed target; None if that is all of them."""
    counts = np.logical_and(True if weight is None else weight > 0, True if observed is None else observed.any(axis=1))
    if not counts.any():
        raise InputError("Every target is NaN in the rows of positive weight. Give rows with an observed target.")
    return None if counts.all() else np.flatnonzero(counts)


def group_codes(groups: ArrayLike, n_rows: int) -> Index:
    """Labels of any type as 0, 1, 2, ... in order of first appearance."""
    groups = as_pandas(groups)
    if np.shape(groups) not in ((n_rows,), (n_rows, 1)):
        raise InputError(f"groups has shape {np.shape(groups)}, but {n_rows} rows need one label each.")
    codes = pd.factorize(groups if isinstance(groups, pd.Series) else np.ravel(groups))[0]
    if codes.min() < 0:
        raise InputError(f"groups has no label in row {codes.argmin()}. Give every row a group, or drop that row.")
    return codes


def unit_rows(y: Matrix) -> Matrix:
    """Each row at length 1; a zero row stays zero, and NaN stays NaN."""
    units = np.empty(y.shape)
    _units(np.ravel(y), np.arange(0, y.size + 1, y.shape[1]), units.reshape(-1))
    return units


_TINY, _HUGE = 1e-140, 1e140  # squared lengths whose product float64 holds in full


@kernel
def _max_abs(a: Vector) -> float:
    largest = 0.0
    for i in range(len(a)):
        largest = abs(a[i]) if abs(a[i]) > largest else largest
    return largest if largest > 0 else 1.0


@kernel
def _units(cells: Vector, bounds: Index, units: Vector) -> None:
    for k in range(len(bounds) - 1):
        a, unit = cells[bounds[k] : bounds[k + 1]], units[bounds[k] : bounds[k + 1]]
        aa = 0.0
        for i in range(len(a)):
            aa += np.float64(a[i]) * np.float64(a[i])
        if _TINY < aa < _HUGE:
            inverse = 1 / np.sqrt(aa)
            for i in range(len(a)):
                unit[i] = a[i] * inverse
            continue
        largest, aa = _max_abs(a), 0.0
        for i in range(len(a)):
            aa += (a[i] / largest) * (a[i] / largest) if a[i] == a[i] else 0.0
        inverse = 1 / np.sqrt(aa) if aa > 0 else 0.0
        for i in range(len(a)):
            unit[i] = a[i] / largest * inverse


@kernel
def _cosines(first: Vector, second: Vector, bounds: Index, cosines: Vector) -> None:
    for k in range(len(cosines)):
        a, b = first[bounds[k] : bounds[k + 1]], second[bounds[k] : bounds[k + 1]]
        ab = aa = bb = 0.0
        for i in range(len(a)):
            x, y = np.float64(a[i]), np.float64(b[i])
            ab, aa, bb = ab + x * y, aa + x * x, bb + y * y
        if not (_TINY < aa < _HUGE and _TINY < bb < _HUGE):
            largest_a, largest_b = _max_abs(a), _max_abs(b)
            ab = aa = bb = 0.0
            for i in range(len(a)):
                x, y = a[i] / largest_a, b[i] / largest_b
                ab, aa, bb = ab + x * y, aa + x * x, bb + y * y
        cosine = 0.0 if aa * bb == 0 else ab / np.sqrt(aa * bb)
        cosines[k] = 1.0 if cosine > 1 else -1.0 if cosine < -1 else cosine
