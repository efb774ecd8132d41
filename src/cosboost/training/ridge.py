"""Fitting the smooth model: ridge regression, with the validation rows choosing its terms and penalties."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from operator import attrgetter
from typing import NamedTuple, Self

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.limits import BYTES_PER_COEFFICIENT, refuse_beyond_memory
from cosboost._utils.threads import thread_map
from cosboost._utils.typing import Matrix, Vector
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.smooth import COMPRESSED, MAX_DEVIATIONS, MAX_LINEAR, Basis, SmoothModel
from cosboost.training.batches import Batch, any_gaps
from cosboost.training.design import Design
from cosboost.training.least_squares import LeastSquares, Penalty, rounded
from cosboost.training.rbf import leading_terms, linear_agop, rbf_agop, rbf_basis, rbf_penalty

# A linear term's penalty is a strength times the summed variance of all terms.
STRENGTH_STEP, MIN_STRENGTH, MAX_STRENGTH = 10**0.5, 1e-7, 1e3
MIN_VARIANCE = 0.01  # of that sum, which is next to nothing if one row has nearly all the weight
MIN_STEP_GAIN = 1e-4  # of the error
RBF_STRENGTH, LINEAR_STRENGTH_BESIDE_RBF = 0.3, 3.0  # where the search with RBF features begins
# A term whose mean moves between the training and the validation rows, such as the month, will move further still.
# For each squared deviation that it moves, its penalty is this much higher and it counts this much less in a distance.
DRIFT_PENALTY, DRIFT_WIDENING = 100, 4
MIN_DRIFT, MIN_GAIN_WITH_DRIFT = 0.05, 0.02  # Such terms are trusted after all if that removes this share of the error.
MIN_LENGTH_SPREAD, MIN_LENGTH_GAIN = 0.05, 0.01  # for fitting rows at their own lengths: to try it, and to keep it
MAX_LEVELS = 32  # of a categorical feature that get a term
MIN_TERMS_TO_REWEIGHT = 32
MIN_PRIOR = 0.03  # of the mean prior variance, so that reweighting removes no term altogether
MIN_DENSE_SHARE = 0.1  # of the linear fit, for RBF features of the dense terms to be worth trying
MIN_RBF_GAIN = 0.002  # of the error, since RBF features make predicting slower
RBF_GAIN_BY_CHANCE = 0.15  # over the square root of the validation rows
MIN_CENTRES = 100  # of the small fit, which otherwise has a fifth of them
MIN_GAIN_FOR_ALL_CENTRES = 0.04  # of the error, by the small fit
MAX_NARROW_TERMS = 512
SKETCH = 64  # With more terms than that, many targets are searched on so many random mixtures of them.


@dataclass(frozen=True)
class RidgeFit:
    model: SmoothModel
    penalty: Penalty
    cosine: float  # on the validation rows
    relevance: Vector  # of each feature in the linear fit
    length_unit: float | None  # None if it fits rows of length 1; see `Batch.with_lengths`

    def with_labels_of(self, encoder: FeatureEncoder) -> Self:
        """Ready for `refit`, with a term for each frequent category that has none, at the lowest penalty."""
        basis, penalties = self.model.basis, self.penalty.terms
        wanted, known = linear_terms(encoder, COMPRESSED).tolist(), set(map(tuple, basis.terms.tolist()))
        new = np.array([term for term in wanted if term[1] >= 0 and tuple(term) not in known], np.int32)
        if not (len(new) and len(penalties)):
            return self
        model = self.model._replace(basis=basis._replace(terms=np.vstack([basis.terms, new])))
        penalty = replace(self.penalty, terms=np.pad(penalties, (0, len(new)), "minimum"))
        return replace(self, model=model, penalty=penalty)

    def refit(self, train: Sequence[Batch], communicator: Communicator, threads: int) -> Self:
        """The same basis and penalty, solved on other rows or targets."""
        train = [batch.with_lengths(self.length_unit) for batch in train]
        problem = LeastSquares(self.model.basis, bool(len(self.model.sparse_terms)), train, communicator, threads)
        n_coefficients = len(problem.variance) * train[0].targets.shape[1]
        refuse_beyond_memory(BYTES_PER_COEFFICIENT * n_coefficients, f"A fit of {n_coefficients:,} coefficients")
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
    def squared_slopes(self) -> Vector:
        """For each row of the coefficients."""
        return np.einsum("ij,ij->i", self.coefficients, self.coefficients, dtype=np.float64)


class _EvenFit(NamedTuple):
    """A linear fit whose terms differ in penalty only by their drift."""

    fit: _Candidate
    drift: Vector
    length_unit: float | None


@dataclass
class RidgeSearch:
    """Searches on as few rows and targets as it needs, and then solves what it chose on all of them."""

    encoder: FeatureEncoder | None  # None fits a constant.
    shards: Sequence[Batch]
    validation: Batch
    communicator: Communicator
    threads: int

    def __post_init__(self) -> None:
        reach = self._reach()
        terms = linear_terms(self.encoder, -_limits(reach)) if self.encoder else np.empty((0, 2), np.int32)
        is_wide = self.encoder is not None and (len(self.encoder.sparse) > 0 or len(terms) > MAX_NARROW_TERMS)
        self._train, self._valid = self.shards if is_wide else self.shards[:1], self.validation
        n_outputs = self._valid.targets.shape[1]
        has_gaps = any_gaps((*self.shards, self._valid), self.communicator)
        if is_wide and n_outputs > SKETCH and not has_gaps:
            mixtures = np.linalg.qr(np.random.default_rng(0).standard_normal((n_outputs, SKETCH), np.float32))[0].T
            *self._train, self._valid = (batch.projected(mixtures) for batch in (*self.shards, self._valid))
        self._even = self._best_form(terms, may_compress=not is_wide or reach.max(initial=0) > MAX_DEVIATIONS)
        self._linear = self._reweighted_if_better(self._even.fit)

    def best(self, requests: Sequence[tuple[int, float]], seed: int) -> list[RidgeFit]:
        """For each (n_centres, gamma): the linear fit, or one with such RBF features if that is clearly better."""
        found = thread_map(
            lambda i: self._with_rbf(*requests[i], np.random.default_rng(seed + i)), range(len(requests)), self.threads
        )
        fits = {key: self._on_all(candidate) for key, candidate in {id(each): each for each in found}.items()}
        return [fits[id(candidate)] for candidate in found]

    def _best_form(self, terms: Matrix, may_compress: bool) -> _EvenFit:
        """Rows of length 1 suit the cosine, but bend a clean linear relation, and with gaps inflate small targets."""
        best = self._evenly_penalised(terms, None, 1.0)
        if (unit := self._typical_length()) is not None:
            trial = self._evenly_penalised(terms, unit, best.fit.strength)
            best = trial if _is_better(trial.fit, best.fit, MIN_LENGTH_GAIN) else best
        if self.encoder and may_compress:
            trial = self._evenly_penalised(linear_terms(self.encoder, COMPRESSED), best.length_unit, best.fit.strength)
            best = trial if _is_better(trial.fit, best.fit, 0) else best
        return best

    def _typical_length(self) -> float | None:
        """The median length of the rows of targets. None if they are all about as long."""
        if (lengths := self.shards[0].lengths) is None:
            return None
        low, median, high = (
            self.communicator.allreduce(np.quantile(lengths, [0.1, 0.5, 0.9])) / self.communicator.world_size
        )
        return median if median > 0 and high - low > MIN_LENGTH_SPREAD * median else None

    def _reach(self) -> Vector:
        """Each dense feature's largest size in the training and the validation rows."""
        tables = [batch.features.dense for batch in (*self.shards, self.validation)]
        ends = [(np.fmax.reduce(table, 1, initial=0), -np.fmin.reduce(table, 1, initial=0)) for table in tables]
        return self.communicator.allgather(np.max(ends, axis=(0, 1))).max(axis=0)

    def _evenly_penalised(self, terms: Matrix, length_unit: float | None, strength: float) -> _EvenFit:
        problem, valid = self._designs(Basis.linear(terms), [batch.with_lengths(length_unit) for batch in self._train])
        variance, drift = max(rounded(problem.variance.sum()).item(), MIN_VARIANCE), self._drift(problem, valid)

        def fit(drift: Vector) -> _Candidate:
            penalty = Penalty.diagonal(variance * (1 + DRIFT_PENALTY * drift), np.full(problem.n_sparse, variance))
            return self._best_strength(problem, valid, penalty, strength)

        cautious = fit(drift)
        if drift.max(initial=0) > MIN_DRIFT and _is_better(plain := fit(0 * drift), cautious, MIN_GAIN_WITH_DRIFT):
            return _EvenFit(plain, 0 * drift, length_unit)
        return _EvenFit(cautious, drift, length_unit)

    def _reweighted_if_better(self, fit: _Candidate) -> _Candidate:
        """A step of automatic relevance determination (MacKay, 1992): large coefficients get a lower penalty."""
        if len(fit.coefficients) <= MIN_TERMS_TO_REWEIGHT:
            return fit
        problem, size = fit.problem, fit.problem.basis.size
        penalty = fit.strength * np.concatenate([fit.penalty.terms, [1], fit.penalty.sparse[problem.sparse_terms]])
        energy = problem.variance * problem.weight + 1e-9
        prior = fit.squared_slopes * (energy + penalty) / energy
        prior[size] = 0  # the constant
        prior = rounded(prior / (np.average(prior, weights=energy) or 1) + MIN_PRIOR)
        prior /= np.average(prior, weights=energy)
        sparse = fit.penalty.sparse.copy()
        sparse[problem.sparse_terms] /= prior[size + 1 :]
        reweighted = Penalty.diagonal(fit.penalty.terms / prior[:size], sparse)
        trial = self._best_strength(problem, fit.valid, reweighted, fit.strength, fit.coefficients)
        return max(fit, trial, key=attrgetter("cosine"))

    def _with_rbf(self, n_centres: int, gamma: float, rng: np.random.Generator) -> _Candidate:
        """A small fit in the linear fit's metric, and then one in the small fit's metric."""
        linear, even, problem = self._linear, self._even.fit, self._linear.problem
        size, explained = problem.basis.size, even.squared_slopes * problem.variance
        if not (n_centres and problem.is_factored and explained[:size].sum() > MIN_DENSE_SHARE * explained.sum()):
            return linear
        penalty = even.penalty.scaled_by(LINEAR_STRENGTH_BESIDE_RBF / RBF_STRENGTH)
        if len(problem.sparse_terms):
            penalty = linear.penalty.scaled_by(linear.strength / RBF_STRENGTH)
        trust = 1 / (1 + DRIFT_WIDENING * self._even.drift) ** 2
        order = leading_terms(slopes := even.coefficients[:size] * trust[:, None], problem)
        few = max(n_centres // 5, min(n_centres, MIN_CENTRES))

        def fit(agop: Matrix, count: int, strength: float) -> _Candidate:
            basis = rbf_basis(problem, order, agop, count, gamma, rng)
            with_rbf = Penalty(penalty.terms[order], rbf_penalty(basis), penalty.sparse)
            return self._best_strength(*self._designs(basis, problem.shards), with_rbf, strength)

        best = small = fit(linear_agop(slopes[order]), few, RBF_STRENGTH)
        if _is_better(small, linear, 0):
            agop = rbf_agop(small.problem.basis, small.coefficients, self._train[0].features, rng)
            agop = self.communicator.allreduce(agop) * np.outer(*2 * [trust[order[: len(agop)]]])
            count = n_centres if _is_better(small, linear, MIN_GAIN_FOR_ALL_CENTRES) else few
            best = max(small, fit(agop, count, small.strength), key=attrgetter("cosine"))
        min_gain = max(MIN_RBF_GAIN, RBF_GAIN_BY_CHANCE / self.communicator.allreduce(len(self._valid.targets)) ** 0.5)
        return best if _is_better(best, linear, min_gain) else linear

    def _designs(self, basis: Basis, train: Sequence[Batch]) -> tuple[LeastSquares, Design]:
        problem = LeastSquares(basis, self.encoder is not None, train, self.communicator, self.threads)
        return problem, Design(basis, problem.sparse_terms, self._valid.features, keep=True)

    def _drift(self, problem: LeastSquares, valid: Design) -> Vector:
        """The squared distance, in standard deviations, between each term's training and validation means."""
        allreduce, std = self.communicator.allreduce, np.sqrt(problem.variance[: problem.basis.size])
        sums = sum(values.sum(axis=1, dtype=np.float64) for _, values in valid.blocks())
        return ((allreduce(sums) / allreduce(len(valid.features)) - problem.mean) / (std + 1e-3)) ** 2

    def _best_strength(
        self, problem: LeastSquares, valid: Design, penalty: Penalty, strength: float, start: Matrix | None = None
    ) -> _Candidate:
        """Raise or lower the strength for as long as the validation score rises."""

        def solved(strength: float, start: Matrix | None) -> _Candidate:
            coefficients = problem.solve(penalty.scaled_by(strength), start)
            cosine = self._valid.score(valid.times(coefficients), self.communicator)
            return _Candidate(problem, valid, penalty, strength, coefficients, cosine)

        best = solved(strength, start)
        for step in (1 / STRENGTH_STEP, STRENGTH_STEP):
            while MIN_STRENGTH < best.strength * step < MAX_STRENGTH:
                trial = solved(best.strength * step, best.coefficients)
                if not _is_better(trial, best, MIN_STEP_GAIN):
                    break
                best = trial
            if best.strength != strength:
                break
        return best

    def _on_all(self, found: _Candidate) -> RidgeFit:
        penalty = found.penalty.scaled_by(found.strength)
        fit = RidgeFit(
            found.problem.model(found.coefficients), penalty, found.cosine, self._relevance, self._even.length_unit
        )
        if self._valid is self.validation and len(self._train) == len(self.shards):
            return fit
        fit = fit.refit(self.shards, self.communicator, self.threads)
        if self._valid is self.validation:
            return fit
        return replace(
            fit, cosine=self.validation.score(fit.model.predict(self.validation.features), self.communicator)
        )

    @cached_property
    def _relevance(self) -> Vector:
        problem, n_dense = self._linear.problem, len(self._valid.features.dense)
        features = np.concatenate([problem.basis.terms[:, 0], [0], n_dense + problem.sparse_terms])
        return np.bincount(
            features, rounded(self._linear.squared_slopes * problem.variance), n_dense + problem.n_sparse
        )


def _limits(reach: Vector) -> Vector:
    """Where linear terms are clipped: a trend may go on well past the rows seen, but a code like -999 counts little."""
    return np.exp2(np.ceil(np.log2(np.clip(2 * reach, MAX_DEVIATIONS, MAX_LINEAR))))


def _is_better(new: _Candidate, old: _Candidate, share_of_error: float) -> bool:
    return new.cosine - old.cosine > share_of_error * (1 - old.cosine) + 1e-7


def linear_terms(encoder: FeatureEncoder, kinds: int | Vector) -> Matrix:
    """A term for each frequent category, and one of the given kind for each dense number."""
    levels = {i: range(min(count, MAX_LEVELS)) for i, count in encoder.n_labels.items()}
    own_kinds = enumerate(np.broadcast_to(kinds, len(encoder.dense)).tolist())
    return np.array([(i, level) for i, kind in own_kinds for level in levels.get(i, [kind])], np.int32).reshape(-1, 2)
