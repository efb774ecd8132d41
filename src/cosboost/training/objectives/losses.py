"""The objectives. With p a prediction and v its unit target: ρ² = ‖p‖² + κ², c = p·v/ρ, and the loss is 1 − c.

κ is `softness` for a row, and √n times that for a column or group of n rows. κ = 0 is the exact cosine. Where some of a
row's targets were not observed, p and v are zero there, and κ² shrinks with the share that was.
"""

from collections.abc import Callable

import numpy as np

from cosboost._utils.jit import kernel
from cosboost._utils.typing import Index, Matrix, Vector
from cosboost.errors import InputError
from cosboost.metrics.vectors import VectorLayout
from cosboost.training.objectives.differences import Scheme, finite_difference, stencil

Derivatives = tuple[Matrix, Matrix]
Loss = Callable[[Matrix, Matrix], Vector]

# Steps, as shares of ρ/√n, the size of a typical cell.
STEP = 1e-3
FIRST_STEP = 1e-9  # for the cosine's first difference, which loses nothing to cancellation
MIN_COSINE = 0.1


def softened_cosine(layout: VectorLayout, y_true: Matrix, y_pred: Matrix, softness: float) -> Derivatives:
    """The exact gradient (c·p/ρ − v)/ρ. The true hessian can be negative, so 1/ρ² stands in for it."""
    p = layout.cells(y_pred)
    gradient, hessian = np.empty(len(p), p.dtype), np.empty(len(layout.sizes), p.dtype)
    cosine = _softened(layout.cells(y_true), p, layout.bounds, layout.squared_lengths, softness**2, gradient, hessian)
    return _to_table(layout, y_pred, gradient, hessian * _hessian_factor(layout, cosine))


def differenced_cosine(
    layout: VectorLayout, y_true: Matrix, y_pred: Matrix, softness: float, scheme: Scheme
) -> Derivatives:
    """The same loss with its gradient by finite differences. The second difference is negative too often to use."""
    first, _, rho, cosine = cosine_differences(layout, y_true, y_pred, softness, scheme, FIRST_STEP)
    return _to_table(layout, y_pred, first, _hessian_factor(layout, float(cosine.mean())) / rho**2)


def textbook_cosine(layout: VectorLayout, y_true: Matrix, y_pred: Matrix, scheme: Scheme) -> Derivatives:
    """The exact cosine with the raw second difference as its hessian. It trains badly, and is here to show that."""
    first, second, _, _ = cosine_differences(layout, y_true, y_pred, 0.0, scheme, STEP)
    gradient, hessian = _to_table(layout, y_pred, first, second)
    return gradient, hessian.mean(axis=1, keepdims=True)  # One target's own can sum to zero in a leaf, and overflow.


def squared_error(layout: VectorLayout, y_true: Matrix, y_pred: Matrix) -> Derivatives:
    """Half the squared distance, over the target's squared length. On standardised targets it is the control."""
    per_row = (1 / layout.squared_lengths).astype(y_pred.dtype)
    return _to_table(layout, y_pred, layout.cells(y_pred - y_true) * layout.repeat(per_row), per_row)


def own_loss(
    layout: VectorLayout, y_true: Matrix, y_pred: Matrix, loss: Loss, softness: float, scheme: Scheme
) -> Derivatives:
    """The user's loss, differentiated numerically. A floor on the hessian keeps each row's step shorter than ρ."""
    t, p = y_true.astype(np.float64), y_pred.astype(np.float64)
    t.flags.writeable = False

    def per_row(moved: Matrix) -> Vector:
        values = np.asarray(loss(t, moved if layout.observed is None else moved * layout.observed))
        if values.shape not in ((len(p),), (len(p), 1)):
            raise InputError(f"The loss returned shape {values.shape} for {len(p)} rows. Return one value per row.")
        return values.ravel()

    rho = np.sqrt(np.sum(p**2, axis=1, keepdims=True) + softness**2)
    with np.errstate(invalid="ignore", divide="ignore"):  # The boosting loop refuses what is not finite.
        first, second = finite_difference(per_row, p, scheme=scheme, step=STEP * rho / np.sqrt(p.shape[1]))
    hessian = np.maximum(second, np.linalg.norm(first, axis=1, keepdims=True) / rho)
    counts = t.any(axis=1, keepdims=True) | (layout.metric != "rows")  # a zero row has no direction to learn
    weight = layout.row_weight[:, None] * (1 if layout.observed is None else layout.observed)
    return np.where(counts, first * weight, 0), np.where(counts, hessian * weight, 0)


def cosine_differences(
    layout: VectorLayout, y_true: Matrix, y_pred: Matrix, softness: float, scheme: Scheme, step: float
) -> tuple[Vector, Vector, Vector, Vector]:
    """First and second differences for every cell at once, in O(n); then each vector's ρ and c."""
    p, v = layout.cells(y_pred).astype(np.float64), layout.units(y_true)
    rho = np.sqrt(layout.sums(p * p) + layout.squared_lengths * softness**2)
    defined = rho > 0  # the exact cosine has no derivative at p = 0
    rho[~defined] = 1
    cosine = layout.sums(p * v) / rho
    r, c, v = layout.repeat(rho), layout.repeat(cosine), v * layout.repeat(defined)

    def change(delta: Vector) -> Vector:
        growth = delta * (2 * p + delta)  # of ρ²; in this form nearly equal losses are never subtracted
        moved = np.sqrt(r * r + growth)
        return (c * growth / (r + moved) - delta * v) / moved

    h = layout.repeat(step * rho / np.sqrt(layout.sizes))
    return *stencil(change, h, scheme), rho, cosine


def _hessian_factor(layout: VectorLayout, mean_cosine: float) -> float:
    """Along a long vector the true hessian is close to c/ρ², and 1/ρ² would take steps that are too short."""
    return 1.0 if layout.metric == "rows" else max(mean_cosine, MIN_COSINE)


def _to_table(layout: VectorLayout, y_pred: Matrix, gradient: Vector, hessian: Vector) -> Derivatives:
    """Undo `layout.cells`, by the chain rule. The hessian comes per cell or per vector."""
    if len(hessian) != len(gradient) and layout.metric != "rows":
        hessian = layout.repeat(hessian)
    gradient = gradient.reshape(-1, y_pred.shape[1])
    hessian = hessian.reshape(len(gradient), -1)
    if layout.observed is not None:
        gradient, hessian = gradient * layout.observed, hessian * layout.observed
    if layout.weight is not None:
        weight = (layout.weight if layout.cell_weight is None else layout.cell_weight)[:, None].astype(y_pred.dtype)
        gradient, hessian = gradient * (weight if layout.metric == "rows" else np.sqrt(weight)), hessian * weight
    if isinstance(layout.rows, slice):
        return gradient, hessian
    placed = np.zeros_like(y_pred), np.zeros((len(y_pred), hessian.shape[1]), y_pred.dtype)
    placed[0][layout.rows], placed[1][layout.rows] = gradient, hessian
    return placed


@kernel
def _softened(
    targets: Vector,
    preds: Vector,
    bounds: Index,
    squared_lengths: Vector,
    softness2: float,
    gradient: Vector,
    hessian: Vector,
) -> float:
    total = 0.0
    for k in range(len(squared_lengths)):
        low, high = bounds[k], bounds[k + 1]
        t, p, g = targets[low:high], preds[low:high], gradient[low:high]
        tt = pt = 0.0
        rho2 = squared_lengths[k] * softness2
        for i in range(len(p)):
            x, y = np.float64(p[i]), np.float64(t[i])
            tt, pt, rho2 = tt + y * y, pt + x * y, rho2 + x * x
        along_t = 1 / np.sqrt(tt * rho2) if tt > 0 else 0.0
        cosine = pt * along_t
        hessian[k], along_p = 1 / rho2, cosine / rho2
        for i in range(len(p)):
            g[i] = along_p * p[i] - along_t * t[i]
        total += cosine
    return total / len(squared_lengths)


@kernel
def clipped_where_zero(y_true: Matrix, y_pred: Matrix) -> Matrix:
    clipped = np.empty_like(y_pred)
    for i in range(len(y_pred)):
        for j in range(y_pred.shape[1]):
            clipped[i, j] = 0 if (y_true[i, j] == 0) & (y_pred[i, j] < 0) else y_pred[i, j]
    return clipped
