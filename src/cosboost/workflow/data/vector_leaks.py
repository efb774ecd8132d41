"""Vector features that give a target away. A sparse one stays sparse, and the time is linear in every width."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from cosboost._utils.sparse import is_sparse
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.workflow.data.order import MIN_UNUSUAL_ROWS, disorder, is_copy
from cosboost.workflow.data.roles import ColumnRoles

SAMPLE_ROWS = 500
PROBED_TARGETS = 128  # A copy that matters to the score shows in some of these.
MIN_ZERO_PATTERNS = 5  # that a feature shares with the targets; fewer may have a common cause, such as a closed shop
MIN_ORDERED_WIDTH = 8  # A shorter vector may have the order of its effect by chance.
_SCANPY_RESULTS = re.compile(r"X_.*|(log1p_)?(n_genes|n_counts|total_counts|pct_counts)(_.*)?|(leiden|louvain).*")


def computed_from_targets(roles: ColumnRoles) -> list[str]:
    """The features that scanpy's names mark as results of the expression matrix, if that or one of them is a target.

    No test on the numbers can tell the principal components of a target from its causes.
    """
    layers = [name for name, info in roles.vectors.items() if info["is_layer"]]
    if not layers or not any(name in layers or name.startswith("X_") for name in roles.targets):
        return []
    return [name for name in roles.features if _SCANPY_RESULTS.fullmatch(name)]


def holds_target(feature: Any, targets: Matrix) -> bool:
    """Whether a vector feature is a target vector in other units, or has targets among its elements."""
    rows = np.random.default_rng(0).permutation(len(targets))[:SAMPLE_ROWS]
    if feature.shape[1] == targets.shape[1] >= MIN_ORDERED_WIDTH and _has_same_order(feature[rows], targets[rows]):
        return True
    patterns = set()
    for element, target in _likeliest_pairs(feature, targets, rows):
        if is_copy(element, target):
            return True
        if _has_same_zeros(element, target):
            patterns.add((target > np.nanmin(target)).tobytes())
    return len(patterns) >= MIN_ZERO_PATTERNS


def _has_same_order(feature: Any, targets: Matrix) -> bool:
    """Whether each row ranks its elements as its own target does and as the next does not, as after normalising."""

    def in_order(i: int, target: Vector) -> bool:
        stored = slice(*feature.indptr[i : i + 2]) if is_sparse(feature) else None
        values, target = (feature.data[stored], target[feature.indices[stored]]) if stored else (feature[i], target)
        observed = ~np.isnan(values + target)
        return not disorder(values[observed], target[observed])

    rows = range(len(targets))
    return all(in_order(i, targets[i]) for i in rows) and sum(in_order(i, targets[i - 1]) for i in rows) < len(rows) / 2


def _likeliest_pairs(feature: Any, targets: Matrix, rows: Index) -> Iterator[tuple[Vector, Vector]]:
    """Some of the targets, each with the element that correlates best with it in these rows, made to rise with it."""
    sample = targets[rows]
    if not len(varying := np.flatnonzero(np.fmax.reduce(sample) > np.fmin.reduce(sample))):
        return
    probed = varying[:: -(-len(varying) // PROBED_TARGETS)]
    elements, covariances = _standardised_covariances(feature[rows], _centred(sample[:, probed]))
    best = np.abs(covariances).argmax(axis=0)
    chosen = feature[:, elements[best]]
    chosen = chosen.tocsc() if is_sparse(chosen) else chosen
    for k, j in enumerate(probed):
        element = chosen[:, [k]] @ np.ones(1)  # one dense column
        yield element * np.sign(covariances[best[k], k]), targets[:, j].astype(np.float64)


def _standardised_covariances(sample: Any, centred_targets: Matrix) -> tuple[Index, Matrix]:
    """The elements that occur in the sample, and the covariance of each at unit variance with each target."""
    if is_sparse(sample):
        elements = np.union1d(sample.indices, [0])
        sample = sample[:, elements].astype(np.float64)
        np.nan_to_num(sample.data, copy=False, posinf=0, neginf=0)
    else:
        elements, sample = np.arange(sample.shape[1]), _centred(sample)
    squares = (sample * sample).sum(axis=0) - sample.sum(axis=0) ** 2 / sample.shape[0]
    return elements, sample.T @ centred_targets / np.sqrt(np.where(squares > 0, squares, np.inf))[:, None]


def _centred(columns: Matrix) -> Matrix:
    """With 0 for a gap."""
    observed = np.isfinite(columns)
    means = columns.sum(axis=0, dtype=np.float64, where=observed) / np.maximum(observed.sum(axis=0), 1)
    return np.where(observed, columns - means, 0)


def _has_same_zeros(element: Vector, target: Vector) -> bool:
    """Counts keep their zeros as their lowest value through any scaling of rows and columns. A flag is no count."""
    observed = ~np.isnan(element + target)
    present, in_target = (v[observed] > v[observed].min(initial=np.inf) for v in (element, target))
    enough = min(present.sum(), (~present).sum()) >= MIN_UNUSUAL_ROWS
    return bool(enough and (present == in_target).all() and len(np.unique(element[observed])) > 2)
