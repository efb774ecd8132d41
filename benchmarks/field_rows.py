"""A table's rows and their score, in NumPy alone so that the score does not depend on cosboost."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

Features = np.ndarray | sparse.csr_array


@dataclass(frozen=True)
class Rows:
    """`y` is (n_samples, n_outputs), with NaN where unobserved. The vectors are its rows, or its `groups`."""

    X: Features
    y: np.ndarray
    center: bool = False
    groups: np.ndarray | None = None

    def __getitem__(self, rows: np.ndarray) -> "Rows":
        return Rows(self.X[rows], self.y[rows], self.center, None if self.groups is None else self.groups[rows])

    def score(self, y_pred: np.ndarray) -> float:
        """The vectors' mean cosine, over their observed cells."""
        y_pred = y_pred.reshape(self.y.shape)
        if not np.isfinite(y_pred).all():
            raise ValueError("A prediction is not finite.")
        products = self.unit(self.y) * self.unit(np.where(np.isnan(self.y), np.nan, y_pred))
        return float(self._vector_means(products).mean(dtype=float))

    def unit(self, values: np.ndarray) -> np.ndarray:
        """Each vector at unit mean square over its observed cells, after any centring. A zero vector stays zero."""
        own = slice(None) if self.groups is None else self._group_codes()
        if self.center:
            values = values - self._vector_means(values)[own]
        size = np.sqrt(self._vector_means(values**2))[own]
        return values / np.where(size > 0, size, 1)

    def _vector_means(self, values: np.ndarray) -> np.ndarray:
        if self.groups is None:
            return np.mean(values, axis=1, keepdims=True, where=~np.isnan(values), dtype=values.dtype)
        codes = self._group_codes()
        return (np.bincount(codes, values[:, 0]) / np.bincount(codes))[:, None]

    def _group_codes(self) -> np.ndarray:
        return np.unique(self.groups, return_inverse=True)[1]
