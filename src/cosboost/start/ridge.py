"""Fitting the start: ridge regression on a basis, with the validation rows choosing among the candidates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.spatial.distance import cdist

from cosboost.arrays import Matrix, Vector
from cosboost.features import Schema
from cosboost.recipes import Recipe
from cosboost.samples import Sample
from cosboost.start.model import NUMBER, Basis, Start
from cosboost.totals import Total

LINEAR_PENALTIES = (0.03, 0.3, 3, 30, 300)  # times the number of terms
BUMP_PENALTIES = (0.03, 0.3, 3)
# A term whose mean moves between the training and the validation rows, such as the month, will move further still.
# For each squared deviation that it moves, its slope costs this much more, and bumps along it are this much wider.
DRIFT_PENALTY, DRIFT_WIDENING = 100, 4
MOST_LEVELS = 32  # of a feature that get a term
MOST_AXES = 64  # terms that count in a distance
BUMPS_MUST_GAIN = 0.002  # of the error, since they make predicting slower
CELLS = 2**20  # of the basis that are held at once


@dataclass(frozen=True)
class Ridge:
    """A choice of basis and penalty, which can be solved again on more rows."""

    basis: Basis
    penalty: Matrix
    relevance: Vector  # of each term
    cosine: float  # on the validation rows

    def solve(self, train: Sample, total: Total) -> Start:
        return Moments.of(self.basis, train, total).solve(self.penalty)


def choose_ridge(
    schema: Schema,
    recipe: Recipe,
    train: Sample,
    valid: Sample,
    score: Callable[[Matrix], float],
    rng: np.random.Generator,
    total: Total,
) -> tuple[Ridge, Start]:
    """The linear fit that scores best on `valid`, or the one with bumps if that is clearly better."""
    linear = Moments.of(Basis.linear(_terms(schema, train, recipe.n_terms, total)), train, total)
    n_terms = linear.basis.size
    spread = np.sqrt(np.maximum(np.diag(linear.gram), 0) / linear.weight)
    seen = total(sum(values.sum(axis=1, dtype=np.float64) for _, values in _blocks(linear.basis, valid)))
    drift = ((seen / total(len(valid.targets)) - linear.mean) / (spread + 1e-3)) ** 2
    caution = n_terms * (1 + DRIFT_PENALTY * drift)
    penalties = [np.diag(caution * strength) for strength in LINEAR_PENALTIES]
    best, penalty, start = linear.best(penalties, valid, score)
    relevance = _rounded(np.sqrt(np.sum(start.coefficients.astype(np.float64) ** 2, axis=0)) * spread)
    if recipe.n_bumps and relevance.any():
        order = np.argsort(-relevance, kind="stable")
        terms, steady = start.basis.terms[order], relevance / (1 + DRIFT_WIDENING * drift) ** 2
        basis = _with_bumps(terms, steady[order], spread[order], recipe, train, rng, total)
        overlap = 1 / (1 + cdist(basis.centres, basis.centres, "sqeuclidean")) + 1e-3 * np.eye(recipe.n_bumps)
        smoothness = block_diag(np.diag(10 * caution[order]), overlap)
        found = Moments.of(basis, train, total).best([smoothness * s for s in BUMP_PENALTIES], valid, score)
        if 1 - found[0] < (1 - best) * (1 - BUMPS_MUST_GAIN):
            best, penalty, start = found
            relevance = relevance[order]
    return Ridge(start.basis, penalty, relevance, best), start


@dataclass(frozen=True)
class Moments:
    """The centred, weighted sums that a ridge fit needs."""

    basis: Basis
    weight: float
    mean: Vector
    mean_target: Vector
    gram: Matrix
    cross: Matrix

    @classmethod
    def of(cls, basis: Basis, train: Sample, total: Total) -> Self:
        size, weight = basis.size, train.vectors.row_weight
        gram, cross = np.zeros((size + 1, size + 1)), np.zeros((size + 1, train.targets.shape[1]))
        for rows, values in _blocks(basis, train):
            root = np.sqrt(weight[rows])
            weighted = np.empty((size + 1, len(root)))
            np.multiply(values, root, out=weighted[:size])
            weighted[size] = root
            gram += weighted @ weighted.T
            cross += weighted @ (train.targets[rows] * root[:, None])
        gram, cross = total(gram), total(cross)
        whole, sums = gram[size, size], gram[size, :size, None]
        mean, mean_target = gram[size, :size] / whole, cross[size] / whole
        return cls(basis, whole, mean, mean_target, gram[:size, :size] - sums * mean, cross[:size] - sums * mean_target)

    def solve(self, penalty: Matrix) -> Start:
        factor = cho_factor(self.gram + penalty, check_finite=False)
        coefficients = _rounded(cho_solve(factor, self.cross, check_finite=False).T)
        return Start(self.basis, coefficients, _rounded(self.mean_target - coefficients @ self.mean))

    def best(
        self, penalties: Sequence[Matrix], valid: Sample, score: Callable[[Matrix], float]
    ) -> tuple[float, Matrix, Start]:
        starts = [self.solve(penalty) for penalty in penalties]
        stacked = np.concatenate([start.coefficients for start in starts]).T
        preds = np.concatenate([values.T @ stacked for _, values in _blocks(self.basis, valid)])
        parts = np.split(preds, len(starts), axis=1)
        scores = [score(part + start.intercept) for part, start in zip(parts, starts, strict=True)]
        winner = int(np.argmax(scores))
        return scores[winner], penalties[winner], starts[winner]


def _blocks(basis: Basis, sample: Sample) -> Iterator[tuple[slice, Matrix]]:
    n_rows, height = len(sample.targets), min(512, CELLS // (basis.size + 1))
    for first in range(0, n_rows, height):
        yield slice(first, first + height), basis.at(sample.features, first, min(height, n_rows - first))


def _terms(schema: Schema, train: Sample, most: int, total: Total) -> Matrix:
    """A term for each number and each frequent category; where there are too many, those most like the targets."""
    levels = {i: range(min(len(labels), MOST_LEVELS)) for i, labels in schema.categories.items()}
    pairs = [(i, level) for i in range(len(schema.centre)) for level in levels.get(i, [NUMBER])]
    terms = np.array(pairs, np.int32).reshape(-1, 2)
    if not 0 < most < len(terms):
        return terms[:most]
    targets = train.targets - train.targets.mean(axis=0, dtype=np.float64)
    cross = total(sum(values @ targets[rows] for rows, values in _blocks(Basis.linear(terms), train)))
    return terms[np.argsort(-_rounded(np.sum(cross**2, axis=1)), kind="stable")[:most]]


def _with_bumps(
    terms: Matrix,
    relevance: Vector,
    spread: Vector,
    recipe: Recipe,
    train: Sample,
    rng: np.random.Generator,
    total: Total,
) -> Basis:
    """Bumps around random rows, narrower along the terms that matter more."""
    stretch = np.sqrt(relevance[:MOST_AXES])
    stretch = _rounded(stretch * np.sqrt(recipe.sharpness / np.sum((stretch * spread[:MOST_AXES]) ** 2)))
    rows = np.resize(rng.permutation(len(train.targets)), recipe.n_bumps)
    points = Basis.linear(terms[:MOST_AXES]).at(train.features.take(rows, axis=1), 0, len(rows))
    # Across processes a centre is a blend of one row from each, as far from the middle as a single row would be.
    middle = total(points.mean(axis=1, dtype=np.float64)) / total(1)
    centres = middle + total(points.T - middle) / np.sqrt(total(1))
    return Basis(terms, stretch, _rounded(centres * stretch))


def _rounded(values: Matrix) -> Matrix:
    """To 16 bits, in float32. This drops the last digits, in which one processor's BLAS differs from another's."""
    fraction, exponent = np.frexp(values)
    return np.ascontiguousarray(np.ldexp(np.round(fraction * 2**16), exponent - 16), np.float32)
