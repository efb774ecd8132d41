"""Fitting the smooth model: ridge regression, with the validation rows choosing its terms and penalties."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.spatial.distance import cdist

from cosboost._utils.communicator import Communicator
from cosboost._utils.typing import Matrix, Vector
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.smooth import COMPRESSED, LINEAR, Basis, SmoothModel
from cosboost.training.batches import Batch
from cosboost.training.design import Design
from cosboost.training.least_squares import LeastSquares, Penalty, rounded
import os
X=lambda k,d: type(d)(os.environ.get(k,d))

STRENGTH_STEP, MIN_STRENGTH, MAX_STRENGTH = 10**0.5, 3e-3, 1e3  # A penalty is a strength times the terms' variance.
# A term whose mean moves between the training and the validation rows, such as the month, will move further still.
# For each squared deviation that it moves, its penalty is this much higher and its length scale this much longer.
DRIFT_PENALTY, DRIFT_WIDENING = 100, 4
MAX_LEVELS = 32  # of a categorical feature that get a term
MAX_RBF_TERMS = 64  # that count in a distance
MIN_RBF_GAIN = 0.002  # of the error, since RBF features make predicting slower
SKETCH = 64  # random mixtures of many targets, on which a costly search is made
_NO_RBF = np.empty((0, 0))


@dataclass(frozen=True)
class RidgeFit:
    model: SmoothModel
    penalty: Penalty
    cosine: float  # on the validation rows

    def refit(self, train: Sequence[Batch], communicator: Communicator, threads: int) -> Self:
        """The same basis and penalty, solved on other rows or targets."""
        problem = LeastSquares(self.model.basis, bool(len(self.model.sparse_terms)), train, communicator, threads)
        return replace(self, model=problem.model(problem.solve(self.penalty)))


@dataclass(frozen=True)
class _Candidate:
    problem: LeastSquares
    valid: Design
    penalty: Penalty  # at a strength of 1
    strength: float
    coefficients: Matrix
    cosine: float

    @property
    def relevance(self) -> Vector:
        """How much each row of the coefficients moves the predictions."""
        return rounded(np.sqrt(np.einsum("ij,ij->i", self.coefficients, self.coefficients) * self.problem.variance))


class RidgeSearch:
    """Finds the best linear fit at once, and adds RBF features to it on request."""

    def __init__(
        self, encoder: FeatureEncoder | None, train: Sequence[Batch], valid: Batch, communicator: Communicator, threads: int
    ) -> None:
        """Without an encoder, the fit is a constant."""
        self.communicator, self.threads, self.use_sparse = communicator, threads, encoder is not None
        self.whole_train, self.whole_valid, self.valid = train, valid, valid
        self.train = train if encoder and len(encoder.sparse) else train[:1]
        terms = linear_terms(encoder, LINEAR) if encoder else np.empty((0, 2), np.int32)
        n_outputs, is_wide = valid.targets.shape[1], encoder and (len(encoder.sparse) or len(terms) > 512)
        if is_wide and n_outputs > SKETCH and all(batch.layout.observed is None for batch in (*train, valid)):
            mixtures = np.linalg.qr(np.random.default_rng(0).standard_normal((n_outputs, SKETCH)))[0].T
            *self.train, self.valid = (batch.projected(mixtures.astype(np.float32)) for batch in (*self.train, valid))
        found = [self._linear(terms)] if X('TAIL','both')!='comp' or not encoder else []
        if encoder and len(terms) and X('TAIL','both')!='lin':
            found.append(self._linear(linear_terms(encoder, COMPRESSED)))
        self._best = self._plain = max(found, key=lambda candidate: candidate.cosine)
        if X('ARD',1) and len(self._best.coefficients) > X('ARDMIN',32):
            self._best = max(self._best, self._reweighted(self._best), key=lambda candidate: candidate.cosine)
        self.linear = self._fit_of(self._best)

    def with_rbf(self, n_centres: int, gamma: float, rng: np.random.Generator) -> RidgeFit:
        """The linear fit, or the one with RBF features if that is clearly better."""
        linear, problem = self._best, self._best.problem
        relevance = self._plain.relevance[: problem.basis.size]
        share = np.sum(relevance**2) / (np.sum(self._plain.relevance**2) or 1)
        if not (n_centres and problem.is_factored and share > X('SHARE',0.1)):
            return self.linear
        drift = self._drift(problem, linear.valid)
        best = None
        for step in range(X('RFM',1)+1):
            if step:
                relevance = np.zeros(len(order))
                relevance[order] = self._sensitivity(rbf, rng)
            order = np.argsort(-relevance, kind="stable")
            used = order[:MAX_RBF_TERMS]
            scales = relevance[used]**(X('P1',0.5) if step else X('P0',0.5)) / (1 + DRIFT_WIDENING * drift[used]) 
            if step: scales = scales / np.sqrt(problem.variance[used]+1e-3)**X('PV',0.0)
            scales = rounded(scales * np.sqrt(gamma*X('GM',1.0) / np.sum(scales**2 * problem.variance[used])))
            covariance = problem.gram[np.ix_(used, used)] / problem.weight - np.outer(problem.mean[used], problem.mean[used])
            # Drawn from a Gaussian with the rows' mean and covariance, so that the model holds no row.
            nc=int(n_centres*X('NC',1.0))
            centres = rng.multivariate_normal(problem.mean[used], X('CV',1.0)*covariance + 1e-4 * np.eye(len(used)), nc, method="cholesky")
            basis = Basis(problem.basis.terms[order], scales, rounded(centres * scales))
            kernel = 1 / (1 + cdist(basis.centres, basis.centres, "sqeuclidean")) + X('JIT',1e-3) * np.eye(nc)
            first = 0.3
            base = linear.penalty.scaled_by(linear.strength / first if len(problem.sparse_terms) else 10)
            if not len(problem.sparse_terms): base = self._plain.penalty.scaled_by(X('LP',10.))
            rbf = self._walk(*self._designs(basis), Penalty(base.terms[order], kernel, base.sparse), first if not step else rbf.strength)
            if os.environ.get('V'): print(linear.strength, linear.cosine, rbf.strength, rbf.cosine)
            best = rbf if best is None or rbf.cosine > best.cosine else best
        return self._fit_of(best) if 1 - best.cosine < (1 - linear.cosine) * (1 - MIN_RBF_GAIN) else self.linear

    def _sensitivity(self, fit, rng):
        basis=fit.problem.basis; nt=len(basis.terms); f=self.train[0].features
        f=f.take(np.arange(0,len(f),1+len(f)//1024))
        v=basis.evaluate(f,0,len(f))
        mixed=rng.standard_normal((len(f),fit.coefficients.shape[1]))@fit.coefficients[:basis.size].T
        A=mixed[:,nt:]*v[nt:].T**2; k=len(basis.inverse_length_scales); s=basis.inverse_length_scales
        G=mixed[:,:nt].copy()
        G[:,:k]-=2*s*(v[:k].T*s*A.sum(1,keepdims=True)-A@basis.centres)
        return np.sqrt((G**2).mean(0)*fit.problem.variance[:nt])

    def relevance(self, n_dense: int) -> Vector:
        """Of each feature in the linear fit."""
        problem, squares = self._best.problem, self._best.relevance.astype(np.float64) ** 2
        features = np.concatenate([problem.basis.terms[:, 0], [0], n_dense + problem.sparse_terms])
        return np.bincount(features, squares, n_dense + problem.n_sparse)

    def _linear(self, terms: Matrix) -> _Candidate:
        problem, valid = self._designs(Basis.linear(terms))
        variance = float(rounded(np.array([problem.variance.sum()]))[0]) or 1.0
        penalty = Penalty(variance * (1 + DRIFT_PENALTY * self._drift(problem, valid)), _NO_RBF, np.full(problem.n_sparse, variance))
        return self._walk(problem, valid, penalty, 1.0)

    def _reweighted(self, fit: _Candidate) -> _Candidate:
        """One step of automatic relevance determination (MacKay, 1992): terms with large coefficients are trusted more."""
        problem, size = fit.problem, fit.problem.basis.size
        penalty = fit.strength * np.concatenate([fit.penalty.terms, [1], fit.penalty.sparse[problem.sparse_terms]])
        energy = problem.variance * problem.weight
        determined = (energy + 1e-9) / (energy + penalty)
        prior = np.einsum("ij,ij->i", fit.coefficients, fit.coefficients) / determined
        prior = prior / (np.average(prior, weights=energy + 1e-9 * (np.arange(len(energy)) != size)) or 1) 
        prior = (prior + X('FLOOR',0.01))**X('POW',1.0)
        prior /= np.average(prior, weights=energy + 1e-9 * (np.arange(len(energy)) != size))
        sparse = fit.penalty.sparse.copy()
        sparse[problem.sparse_terms] /= prior[size + 1 :]
        return self._walk(problem, fit.valid, Penalty(fit.penalty.terms / prior[:size], _NO_RBF, sparse), fit.strength, fit.coefficients)

    def _designs(self, basis: Basis) -> tuple[LeastSquares, Design]:
        problem = LeastSquares(basis, self.use_sparse, self.train, self.communicator, self.threads)
        return problem, Design(basis, problem.sparse_terms, self.valid.features, keep=True)

    def _drift(self, problem: LeastSquares, valid: Design) -> Vector:
        """The squared distance, in standard deviations, between each term's training and validation means."""
        allreduce, std = self.communicator.allreduce, np.sqrt(problem.variance[: problem.basis.size])
        sums = sum(values.sum(axis=1, dtype=np.float64) for _, values in valid.blocks())
        return ((allreduce(sums) / allreduce(len(valid.features)) - problem.mean) / (std + 1e-3)) ** 2

    def _walk(self, problem: LeastSquares, valid: Design, penalty: Penalty, strength: float, start: Matrix | None = None) -> _Candidate:
        """Raise or lower the strength for as long as the validation score rises."""

        def solved(strength: float, start: Matrix | None) -> _Candidate:
            coefficients = problem.solve(penalty.scaled_by(strength), start)
            cosine = self.valid.score(valid.times(coefficients), self.communicator)
            return _Candidate(problem, valid, penalty, strength, coefficients, cosine)

        best = solved(strength, start)
        for step in (STRENGTH_STEP, 1 / STRENGTH_STEP):
            while MIN_STRENGTH < best.strength * step < MAX_STRENGTH:
                trial = solved(best.strength * step, best.coefficients)
                if trial.cosine <= best.cosine + 1e-4 * (1 - best.cosine) + 1e-7:
                    break
                best = trial
            if best.strength != strength:
                break
        return best

    def _fit_of(self, found: _Candidate) -> RidgeFit:
        fit = RidgeFit(found.problem.model(found.coefficients), found.penalty.scaled_by(found.strength), found.cosine)
        if self.valid is self.whole_valid and len(self.train) == len(self.whole_train):
            return fit
        fit = fit.refit(self.whole_train, self.communicator, self.threads)
        return replace(fit, cosine=self.whole_valid.score(fit.model.predict(self.whole_valid.features), self.communicator))


def linear_terms(encoder: FeatureEncoder, number: int) -> Matrix:
    """A term for each dense number, and for each frequent category."""
    levels = {i: range(min(count, MAX_LEVELS)) for i, count in encoder.n_labels.items()}
    pairs = [(i, level) for i in range(len(encoder.dense)) for level in levels.get(i, [number])]
    return np.array(pairs, np.int32).reshape(-1, 2)
