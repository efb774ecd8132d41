"""Many targets in few dimensions: their leading principal components, as many as the features can predict.

With B orthonormal, the cosine of a prediction aB with a unit target t is ‖Bt‖ · cos(a, Bt). So training on the
coordinates Bt, with each row weighted by ‖Bt‖, is training on the targets themselves.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from cosboost._utils.communicator import LOCAL
from cosboost._utils.threads import thread_map
from cosboost._utils.typing import Matrix, Vector
from cosboost.model.encoder import FeatureEncoder
from cosboost.model.smooth import LINEAR, Basis
from cosboost.training.batches import Batch, any_gaps
from cosboost.training.design import Design
from cosboost.training.least_squares import LeastSquares, Penalty
from cosboost.training.ridge import linear_terms

MIN_TARGETS = 64
RANKS = (16, 24, 32, 48, 64), (96, 128, 192, 256), (384, 512, 768, 1024), (2048, 4096)  # tried a set at a time
PROBES = 8  # random mixtures of what a rank leaves out, which a ridge fit tries to predict
PROBE_STRENGTH = 1.0
MAX_LOSS = 0.002  # the share of the squared error that the predictable part of what is left out may be
# The next components are also kept, for the trees, if they hold this share of what is left out, and are so much larger
# than its average one.
MIN_BAND_SHARE, MIN_BAND_EXCESS = 0.1, 2
POWER_STEPS = 3
BLOCK_ROWS = 1024


def find_target_basis(encoder: FeatureEncoder, train: Sequence[Batch], valid: Batch, threads: int) -> Matrix | None:
    """(rank, n_outputs), or None if no rank up to a third of the targets will do."""
    n_rows, n_outputs = train[0].targets.shape
    if n_outputs < MIN_TARGETS or any_gaps((*train, valid), LOCAL):
        return None
    rng = np.random.default_rng(0)
    for ranks in RANKS:
        if not (tried := [min(rank, n_rows) for rank in ranks if 3 * rank <= n_outputs]):
            break
        components = _principal_components(train[0].targets, min(2 * tried[-1], n_rows), rng, threads)
        for rank, enough in zip(
            tried, _are_enough(tried, components, encoder, train[0], valid, rng, threads), strict=True
        ):
            if enough or rank == n_rows:  # Every fit to n rows lies in their span.
                return components[:rank].copy()
    return None


def basis_of_rank(train: Sequence[Batch], rank: int, threads: int) -> Matrix | None:
    """For a refit, whose rows may have directions that the earlier ones lacked. None if their targets have gaps."""
    if any_gaps(train, LOCAL):
        return None
    count = min(2 * rank, *train[0].targets.shape)
    return _principal_components(train[0].targets, count, np.random.default_rng(0), threads)[:rank].copy()


def _principal_components(targets: Matrix, count: int, rng: np.random.Generator, threads: int) -> Matrix:
    """Uncentred: exact where that is cheap, and otherwise by subspace iteration (Halko, Martinsson and Tropp, 2011)."""
    if targets.shape[1] <= 2 * POWER_STEPS * count:
        return _leading_directions(targets)[:count]
    blocks = [targets[first : first + BLOCK_ROWS] for first in range(0, len(targets), BLOCK_ROWS)]

    def combined(weights: Matrix) -> Matrix:
        columns = np.array_split(targets, 1 + targets.shape[1] // BLOCK_ROWS, axis=1)
        return np.hstack(thread_map(lambda part: weights.T @ part, columns, threads))

    scores = rng.standard_normal((len(targets), count), np.float32)
    for _ in range(POWER_STEPS):
        span = _orthonormal(combined(scores))
        scores = np.vstack(thread_map(lambda block, span=span: block @ span.T, blocks, threads))  # type: ignore[misc]
    return _leading_directions(scores) @ span


def _leading_directions(table: Matrix) -> Matrix:
    return np.ascontiguousarray(np.linalg.eigh((table.T @ table).astype(np.float64))[1][:, ::-1].T, np.float32)


def _orthonormal(rows: Matrix) -> Matrix:
    """Rows with the same span. Where that has fewer dimensions than there are rows, some are zero."""
    rows = rows.astype(np.float64)
    squares, rotation = np.linalg.eigh(rows @ rows.T)
    inverse_lengths = np.where(squares > 1e-12 * squares[-1], 1 / np.sqrt(np.maximum(squares, 1e-300)), 0)
    return ((rotation * inverse_lengths).T @ rows).astype(np.float32)


def _are_enough(
    ranks: list[int],
    components: Matrix,
    encoder: FeatureEncoder,
    train: Batch,
    valid: Batch,
    rng: np.random.Generator,
    threads: int,
) -> Vector:
    """Whether, on the validation rows, what each rank leaves out is neither predictable nor concentrated."""
    n_outputs = components.shape[1]
    held = np.append(0, np.square(valid.targets @ components.T).sum(axis=0, dtype=np.float64).cumsum())
    total = np.einsum("ij,ij->i", valid.targets, valid.targets).sum(dtype=np.float64)
    mixtures = rng.standard_normal((PROBES, n_outputs), np.float32)
    probes = np.vstack([mixtures - mixtures @ components[:rank].T @ components[:rank] for rank in ranks] + [mixtures])
    predictable = _predictable_shares(probes, encoder, train, valid, threads)
    left_out = np.maximum(total - held[ranks], 0)
    band = held[np.minimum(2 * np.array(ranks), len(components))] - held[ranks]
    concentrated = band > left_out * np.maximum(
        MIN_BAND_SHARE, MIN_BAND_EXCESS * np.array(ranks) / (n_outputs - np.array(ranks))
    )
    error = (1 - predictable[-1]) * total
    return (left_out <= MAX_LOSS * error) & (left_out < 1e-3 * total) | ~concentrated & (
        predictable[:-1] * left_out <= MAX_LOSS * error
    )


def _predictable_shares(probes: Matrix, encoder: FeatureEncoder, train: Batch, valid: Batch, threads: int) -> Vector:
    """For each set of probes: the squared cosine of a ridge fit's validation predictions with the truth."""
    basis = Basis.linear(linear_terms(encoder, LINEAR))
    problem = LeastSquares(basis, True, [replace(train, targets=train.targets @ probes.T)], LOCAL, threads)
    penalty = Penalty.diagonal(np.ones(basis.size), np.ones(problem.n_sparse))
    coefficients = problem.solve(penalty.scaled_by(PROBE_STRENGTH * problem.variance.sum() or 1))
    pred = Design(basis, problem.sparse_terms, valid.features, keep=False).times(coefficients)
    p, t = (table.reshape(len(pred), -1, PROBES).astype(np.float64) for table in (pred, valid.targets @ probes.T))
    pt, pp, tt = (np.einsum("ijk,ijk->j", a, b) for a, b in ((p, t), (p, p), (t, t)))
    return np.maximum(pt, 0) ** 2 / np.maximum(pp * tt, 1e-300)
