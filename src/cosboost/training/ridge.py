"""Fitting the smooth model: ridge regression on a basis, with the validation rows choosing among the candidates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import block_diag, cho_factor, cho_solve
from scipy.spatial.distance import cdist

from cosboost._utils.communicator import Communicator
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.smooth import NUMBER, Basis, SmoothModel
from cosboost.training.batches import Batch
from cosboost.training.params import BoostingParams

LINEAR_PENALTIES = (0.03, 0.3, 3, 30, 300)  # times the number of terms
RBF_PENALTIES = (0.03, 0.3, 3)
# A term whose mean moves between the training and the validation rows, such as the month, will move further still.
# For each squared deviation that it moves, its penalty is this much higher and its length scale this much longer.
DRIFT_PENALTY, DRIFT_WIDENING = 100, 4
MAX_LEVELS = 32  # of a categorical feature that get a term
MAX_RBF_TERMS = 64  # that count in a distance
MIN_RBF_GAIN = 0.002  # of the error, since RBF features make predicting slower
BLOCK_CELLS = 2**20  # of the basis that are held at once


@dataclass(frozen=True)
class RidgeFit:
    model: SmoothModel
    penalty: Matrix
    mean_target: Vector
    cosine: float  # on the validation rows
    relevance: Vector  # of each linear term

    def refit(self, train: Sequence[Batch], communicator: Communicator) -> Self:
        """The same basis and penalty, solved on other rows."""
        moments = Moments.of(self.model.basis, train, communicator)
        return replace(self, model=moments.solve(self.penalty), mean_target=moments.mean_target)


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
    def of(cls, basis: Basis, shards: Sequence[Batch], communicator: Communicator) -> Self:
        size = basis.size
        gram, cross = np.zeros((size + 1, size + 1)), np.zeros((size + 1, shards[0].targets.shape[1]))
        for shard in shards:
            for rows, values in _blocks(basis, shard):
                root = np.sqrt(shard.layout.row_weight[rows])
                weighted = np.empty((size + 1, len(root)))
                np.multiply(values, root, out=weighted[:size])
                weighted[size] = root
                gram += weighted @ weighted.T
                cross += weighted @ (shard.targets[rows] * root[:, None])
        gram, cross = communicator.allreduce(gram), communicator.allreduce(cross)
        total, sums = gram[size, size], gram[size, :size, None]
        mean, mean_target = gram[size, :size] / total, cross[size] / total
        return cls(basis, total, mean, mean_target, gram[:size, :size] - sums * mean, cross[:size] - sums * mean_target)

    @property
    def std(self) -> Vector:
        return np.sqrt(np.maximum(np.diag(self.gram), 0) / self.weight)

    def solve(self, penalty: Matrix) -> SmoothModel:
        factor = cho_factor(self.gram + penalty, check_finite=False)
        coefficients = _rounded(cho_solve(factor, self.cross, check_finite=False).T)
        return SmoothModel(self.basis, coefficients, _rounded(self.mean_target - coefficients @ self.mean))


@dataclass(frozen=True)
class RidgeSearch:
    params: BoostingParams
    train: Sequence[Batch]
    valid: Batch
    score: Callable[[Matrix], float]  # of predictions for `valid`
    communicator: Communicator

    def best(self, encoder: FeatureEncoder, rng: np.random.Generator) -> RidgeFit:
        """The linear fit that validates best, or the one with RBF features if that is clearly better."""
        moments = Moments.of(Basis.linear(self._linear_terms(encoder)), self.train, self.communicator)
        drift = self._drift(moments)
        penalty = moments.basis.size * (1 + DRIFT_PENALTY * drift)
        linear = self._best_penalty(moments, [np.diag(penalty * strength) for strength in LINEAR_PENALTIES])
        if not (self.params.n_centres and linear.relevance.any()):
            return linear
        order = np.argsort(-linear.relevance, kind="stable")
        trusted = linear.relevance / (1 + DRIFT_WIDENING * drift) ** 2
        basis = self._rbf_basis(moments, order, trusted, rng)
        rbf = replace(self._rbf_fit(basis, penalty[order]), relevance=linear.relevance[order])
        return rbf if 1 - rbf.cosine < (1 - linear.cosine) * (1 - MIN_RBF_GAIN) else linear

    def _linear_terms(self, encoder: FeatureEncoder) -> Matrix:
        """A term for each number and each frequent category; of too many, those most correlated with the targets."""
        levels = {i: range(min(len(labels), MAX_LEVELS)) for i, labels in encoder.categories.items()}
        pairs = [(i, level) for i in range(encoder.n_encoded) for level in levels.get(i, [NUMBER])]
        terms, limit = np.array(pairs, np.int32).reshape(-1, 2), self.params.n_terms
        if not 0 < limit < len(terms):
            return terms[:limit]
        cross = 0
        for shard in self.train:
            targets = shard.targets - shard.targets.mean(axis=0, dtype=np.float64)
            cross += sum(values @ targets[rows] for rows, values in _blocks(Basis.linear(terms), shard))
        strength = _rounded(np.sum(self.communicator.allreduce(cross) ** 2, axis=1))
        return terms[np.argsort(-strength, kind="stable")[:limit]]

    def _drift(self, moments: Moments) -> Vector:
        """The squared distance, in standard deviations, between each term's training and validation means."""
        allreduce = self.communicator.allreduce
        sums = sum(values.sum(axis=1, dtype=np.float64) for _, values in _blocks(moments.basis, self.valid))
        return ((allreduce(sums) / allreduce(len(self.valid.targets)) - moments.mean) / (moments.std + 1e-3)) ** 2

    def _rbf_basis(self, moments: Moments, order: Index, relevance: Vector, rng: np.random.Generator) -> Basis:
        """RBF features with shorter length scales for the terms that matter more.

        The centres are drawn from a Gaussian with the rows' mean and covariance, so that the model holds no row.
        """
        used = order[:MAX_RBF_TERMS]
        scales = np.sqrt(relevance[used])
        scales = _rounded(scales * np.sqrt(self.params.gamma / np.sum((scales * moments.std[used]) ** 2)))
        covariance = moments.gram[np.ix_(used, used)] / moments.weight + 1e-4 * np.eye(len(used))
        centres = rng.multivariate_normal(moments.mean[used], covariance, self.params.n_centres, method="cholesky")
        return Basis(moments.basis.terms[order], scales, _rounded(centres * scales))

    def _rbf_fit(self, basis: Basis, linear_penalty: Vector) -> RidgeFit:
        kernel = 1 / (1 + cdist(basis.centres, basis.centres, "sqeuclidean")) + 1e-3 * np.eye(len(basis.centres))
        penalty = block_diag(np.diag(10 * linear_penalty), kernel)
        moments = Moments.of(basis, self.train, self.communicator)
        return self._best_penalty(moments, [penalty * strength for strength in RBF_PENALTIES])

    def _best_penalty(self, moments: Moments, penalties: Sequence[Matrix]) -> RidgeFit:
        models = [moments.solve(penalty) for penalty in penalties]
        stacked = np.concatenate([model.coefficients for model in models]).T
        preds = np.concatenate([values.T @ stacked for _, values in _blocks(moments.basis, self.valid)])
        parts = np.split(preds, len(models), axis=1)
        scores = [self.score(part + model.intercept) for part, model in zip(parts, models, strict=True)]
        best = int(np.argmax(scores))
        relevance = _rounded(np.sqrt(np.sum(models[best].coefficients.astype(np.float64) ** 2, axis=0)) * moments.std)
        return RidgeFit(models[best], penalties[best], moments.mean_target, scores[best], relevance)


def _blocks(basis: Basis, batch: Batch) -> Iterator[tuple[slice, Matrix]]:
    n_rows, height = len(batch.targets), min(512, BLOCK_CELLS // (basis.size + 1))
    for first in range(0, n_rows, height):
        yield slice(first, first + height), basis.evaluate(batch.features, first, min(height, n_rows - first))


def _rounded(values: Matrix) -> Matrix:
    """To 16 bits, in float32. This drops the last digits, in which one processor's BLAS differs from another's."""
    fraction, exponent = np.frexp(values)
    return np.ascontiguousarray(np.ldexp(np.round(fraction * 2**16), exponent - 16), np.float32)
