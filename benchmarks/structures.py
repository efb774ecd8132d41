"""Seeded tables with clean signal of many kinds, on which coarse bins or little patience would show."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from benchmarks.tables import Table

NOISE = 0.3  # of each target's signal, in standard deviations
Rng = np.random.Generator


def codes(X: np.ndarray, rng: Rng) -> np.ndarray:
    """A numeric column of 200 whole-number codes, each with its own direction."""
    X[:, 0] = rng.integers(200, size=len(X))
    return rng.standard_normal((200, 4))[X[:, 0].astype(int)]


def periodic(X: np.ndarray, rng: Rng) -> np.ndarray:
    X[:, 0] = rng.uniform(0, 40 * np.pi, len(X))
    return np.column_stack([np.sin(X[:, 0]), np.cos(X[:, 0]), X[:, 1]])


def products(X: np.ndarray, rng: Rng) -> np.ndarray:
    return _mixed(X[:, 0:6:2] * X[:, 1:6:2], rng)


def sign_products(X: np.ndarray, rng: Rng) -> np.ndarray:
    return _mixed(np.sign(X[:, 0:6:2] * X[:, 1:6:2]), rng)


def own_features(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Each of twelve targets is a wave or a step in a feature of its own."""
    return np.hstack([np.sin(3 * X[:, :6]), np.sign(X[:, 6:12] - rng.uniform(-0.5, 0.5, 6))])


def deep_rules(X: np.ndarray, rng: Rng) -> np.ndarray:
    """The leaves of a random tree, eight levels deep."""
    node = np.ones(len(X), int)
    features, thresholds = rng.integers(X.shape[1], size=256), rng.uniform(-0.5, 0.5, 256)
    for _ in range(8):
        node = 2 * node + (X[np.arange(len(X)), features[node]] > thresholds[node])
    return rng.standard_normal((512, 3))[node]


def linear(X: np.ndarray, rng: Rng) -> np.ndarray:
    return _mixed(X, rng)


def radial(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Rings around the origin of three features."""
    radius = np.linalg.norm(X[:, :3], axis=1)
    return np.column_stack([np.sin(4 * radius), np.cos(4 * radius)])


def staircases(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Twenty steps of random height in each of four features."""
    heights = rng.standard_normal((4, 21))
    return _mixed(
        np.column_stack([heights[j, np.digitize(X[:, j], np.sort(rng.normal(size=20)))] for j in range(4)]), rng
    )


def checkerboard(X: np.ndarray, rng: Rng) -> np.ndarray:
    X[:, :2] = rng.uniform(0, 8, (len(X), 2))
    return rng.standard_normal((8, 8, 3))[X[:, 0].astype(int), X[:, 1].astype(int)]


def narrow_bands(X: np.ndarray, rng: Rng) -> np.ndarray:
    """One direction, which turns round wherever one of eight features lies in a narrow band."""
    inside = np.abs(X[:, :8] - rng.uniform(-1, 1, 8)) < 0.04
    return np.where(inside.any(axis=1, keepdims=True), -1, 1) * np.ones(3) + _mixed(X[:, 8:10], rng, 3) / 4


def ratios(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Ratios of heavy-tailed features."""
    X[:] = np.exp(2 * X)
    return _mixed(np.tanh(np.log(X[:, 0:6:2] / X[:, 1:6:2])), rng)


def telling_gaps(X: np.ndarray, rng: Rng) -> np.ndarray:
    """Which features are missing decides what the others mean."""
    missing = rng.random((len(X), 3)) < 0.4
    X[:, :3][missing] = np.nan
    return _mixed(np.where(missing, -1, 1) * X[:, 3:6], rng)


def friedman(X: np.ndarray, rng: Rng) -> np.ndarray:
    """The terms of Friedman's first function (1991)."""
    X[:] = rng.random(X.shape)
    terms = np.column_stack([np.sin(np.pi * X[:, 0] * X[:, 1]), 2 * (X[:, 2] - 0.5) ** 2, X[:, 3], X[:, 4] / 2])
    return _mixed(terms - terms.mean(axis=0), rng)


def _mixed(causes: np.ndarray, rng: Rng, n_targets: int = 4) -> np.ndarray:
    return causes @ rng.standard_normal((causes.shape[1], n_targets))


class Structure(NamedTuple):
    signal: Callable[[np.ndarray, Rng], np.ndarray]  # of standard normal features, which it may redraw in place
    n_rows: int
    n_features: int

    def table(self, seed: int) -> Table:
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((self.n_rows, self.n_features))
        y = self.signal(X, rng)
        y = y + NOISE * y.std(axis=0) * rng.standard_normal(y.shape)
        frame = pd.DataFrame(X[:, rng.permutation(self.n_features)]).add_prefix("x")
        return Table(f"{self.signal.__name__}, {self.n_rows:,}", frame, y, "mean_abs", in_time_order=False)


STRUCTURES = [
    Structure(codes, 3000, 6),
    Structure(codes, 20_000, 10),
    Structure(periodic, 5000, 5),
    Structure(products, 5000, 40),
    Structure(sign_products, 3000, 30),
    Structure(sign_products, 20_000, 60),
    Structure(own_features, 10_000, 20),
    Structure(linear, 3000, 50),
    Structure(radial, 10_000, 10),
    Structure(staircases, 10_000, 15),
    Structure(checkerboard, 30_000, 8),
    Structure(narrow_bands, 30_000, 15),
    Structure(ratios, 5000, 12),
    Structure(telling_gaps, 10_000, 12),
    Structure(deep_rules, 100_000, 20),
    Structure(friedman, 200_000, 15),
]
