"""The objectives. With p a prediction and v its unit target: ρ² = ‖p‖² + κ², c = p·v/ρ, and the loss is 1 − c.

κ is `softness` for a row, and √n times that for a column or group of n rows. κ = 0 is the exact cosine.
"""

from collections.abc import Callable

import numpy as np

from cosboost.arrays import Index, Matrix, Vector
from cosboost.compiled import kernel
from cosboost.cosine import Vectors
from cosboost.errors import InputError
from cosboost.objectives.differences import Scheme, finite_difference, stencil

Derivatives = tuple[Matrix, Matrix]
Loss = Callable[[Matrix, Matrix], Vector]

# Steps, as shares of ρ/√n, the size of a typical cell.
STEP = 1e-3
FIRST_STEP = 1e-9  # for the cosine's first difference, which loses nothing to cancellation
LEAST_COSINE = 0.1


def softened_cosine(vectors: Vectors, y_true: Matrix, y_pred: Matrix, softness: float) -> Derivatives:
    """The exact gradient (c·p/ρ − v)/ρ. The true curvature can be negative, so 1/ρ² stands in for it."""
    p = vectors.cells(y_pred)
    gradient, curvature = np.empty(len(p), p.dtype), np.empty(len(vectors.sizes), p.dtype)
    cosine = _softened(vectors.cells(y_true), p, vectors.bounds, vectors.heights, softness**2, gradient, curvature)
    return _in_rows(vectors, y_pred, gradient, curvature * _flatness(vectors, cosine))


def differenced_cosine(
    vectors: Vectors, y_true: Matrix, y_pred: Matrix, softness: float, scheme: Scheme
) -> Derivatives:
    """The same loss with its gradient by finite differences. The second difference is negative too often to use."""
    first, _, rho, cosine = cosine_differences(vectors, y_true, y_pred, softness, scheme, FIRST_STEP)
    return _in_rows(vectors, y_pred, first, _flatness(vectors, float(cosine.mean())) / rho**2)


def textbook_cosine(vectors: Vectors, y_true: Matrix, y_pred: Matrix, scheme: Scheme) -> Derivatives:
    """The exact cosine with the raw second difference as its curvature. It trains badly, and is here to show that."""
    first, second, _, _ = cosine_differences(vectors, y_true, y_pred, 0.0, scheme, STEP)
    return _in_rows(vectors, y_pred, first, second)


def squared_error(vectors: Vectors, y_true: Matrix, y_pred: Matrix) -> Derivatives:
    """Half the squared distance, per row of each vector. On unit-length targets it is the control."""
    per_row = (1 / vectors.heights).astype(y_pred.dtype)
    return _in_rows(vectors, y_pred, vectors.cells(y_pred - y_true) * vectors.spread(per_row), per_row)


def own_loss(
    vectors: Vectors, y_true: Matrix, y_pred: Matrix, loss: Loss, softness: float, scheme: Scheme
) -> Derivatives:
    """The user's loss, differentiated numerically. A floor on the curvature keeps each row's step shorter than ρ."""
    t, p = y_true.astype(np.float64), y_pred.astype(np.float64)
    t.flags.writeable = False

    def per_row(moved: Matrix) -> Vector:
        values = np.asarray(loss(t, moved))
        if values.shape not in ((len(p),), (len(p), 1)):
            raise InputError(f"The loss returned shape {values.shape} for {len(p)} rows. Return one value per row.")
        return values.ravel()

    rho = np.sqrt(np.sum(p**2, axis=1, keepdims=True) + softness**2)
    with np.errstate(invalid="ignore", divide="ignore"):  # The boosting loop refuses what is not finite.
        first, second = finite_difference(per_row, p, scheme=scheme, step=STEP * rho / np.sqrt(p.shape[1]))
    curvature = np.maximum(second, np.linalg.norm(first, axis=1, keepdims=True) / rho)
    counts = t.any(axis=1, keepdims=True) | (vectors.metric != "rows")  # a zero row has no direction to learn
    weight = vectors.row_weight[:, None]
    return np.where(counts, first * weight, 0), np.where(counts, curvature * weight, 0)


def cosine_differences(
    vectors: Vectors, y_true: Matrix, y_pred: Matrix, softness: float, scheme: Scheme, step: float
) -> tuple[Vector, Vector, Vector, Vector]:
    """First and second differences for every cell at once, in O(n); then each vector's ρ and c."""
    p, v = vectors.cells(y_pred).astype(np.float64), vectors.units(y_true)
    rho = np.sqrt(vectors.sums(p * p) + vectors.heights * softness**2)
    defined = rho > 0  # the exact cosine has no derivative at p = 0
    rho[~defined] = 1
    cosine = vectors.sums(p * v) / rho
    r, c, v = vectors.spread(rho), vectors.spread(cosine), v * vectors.spread(defined)

    def change(delta: Vector) -> Vector:
        growth = delta * (2 * p + delta)  # of ρ²; in this form nearly equal losses are never subtracted
        moved = np.sqrt(r * r + growth)
        return (c * growth / (r + moved) - delta * v) / moved

    h = vectors.spread(step * rho / np.sqrt(vectors.sizes))
    return *stencil(change, h, scheme), rho, cosine


def _flatness(vectors: Vectors, mean_cosine: float) -> float:
    """Along a long vector the true curvature is close to c/ρ², and 1/ρ² would take steps that are too short."""
    return 1.0 if vectors.metric == "rows" else max(mean_cosine, LEAST_COSINE)


def _in_rows(vectors: Vectors, y_pred: Matrix, gradient: Vector, curvature: Vector) -> Derivatives:
    """Undo `vectors.cells`, by the chain rule. The curvature comes per cell or per vector."""
    if len(curvature) != len(gradient) and vectors.metric != "rows":
        curvature = vectors.spread(curvature)
    gradient = gradient.reshape(-1, y_pred.shape[1])
    curvature = curvature.reshape(len(gradient), -1)
    if vectors.weight is not None:
        weight = (vectors.weight if vectors.cell_weight is None else vectors.cell_weight)[:, None].astype(y_pred.dtype)
        gradient, curvature = gradient * (weight if vectors.metric == "rows" else np.sqrt(weight)), curvature * weight
    if isinstance(vectors.rows, slice):
        return gradient, curvature
    placed = np.zeros_like(y_pred), np.zeros((len(y_pred), curvature.shape[1]), y_pred.dtype)
    placed[0][vectors.rows], placed[1][vectors.rows] = gradient, curvature
    return placed


@kernel
def _softened(
    targets: Vector, preds: Vector, bounds: Index, heights: Index, softness2: float, gradient: Vector, curvature: Vector
) -> float:
    total = 0.0
    for k in range(len(heights)):
        low, high = bounds[k], bounds[k + 1]
        t, p, g = targets[low:high], preds[low:high], gradient[low:high]
        tt = pt = 0.0
        rho2 = heights[k] * softness2
        for i in range(len(p)):
            x, y = np.float64(p[i]), np.float64(t[i])
            tt, pt, rho2 = tt + y * y, pt + x * y, rho2 + x * x
        along_t = 1 / np.sqrt(tt * rho2) if tt > 0 else 0.0
        cosine = pt * along_t
        curvature[k], along_p = 1 / rho2, cosine / rho2
        for i in range(len(p)):
            g[i] = along_p * p[i] - along_t * t[i]
        total += cosine
    return total / len(heights)
