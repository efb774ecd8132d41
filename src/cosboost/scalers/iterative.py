"""Shifts and scales with no closed form: the geometric median, and scales calibrated to real shares."""

import numpy as np

from cosboost._utils.typing import Vector
from cosboost.metrics.vectors import unit_rows
from cosboost.scalers.moments import WeightedColumns, reciprocal

MAX_STEPS = 1000
TOLERANCE = 1e-11
MAX_RESCALING = 1e6  # calibration diverges on data too sparse for the weights, so it may move a scale only this far


def shares(columns: WeightedColumns, shift: Vector, scale: Vector) -> Vector:
    """Each column's real part in the cosine: q²/Σq², with q the mean size of its entry in the unit rows."""
    squares = columns.average(np.abs(unit_rows((columns.values - shift) * scale))) ** 2
    return squares / (squares.sum() or 1)


def calibrated(columns: WeightedColumns, shift: Vector, scale: Vector, requested: Vector) -> Vector:
    """Scales under which the shares are the `requested` ones, or as near as the data allow."""
    given = scale
    for _ in range(MAX_STEPS):
        previous, scale = scale, _calibration_step(columns, shift, scale, requested, given)
        if _settled(previous, scale):
            break
    return scale


def joint_median(columns: WeightedColumns, factor: Vector, requested: Vector | None) -> tuple[Vector, Vector]:
    """A shift that is the geometric median in the space of its own scales: factor/mean|y − shift|, or calibrated."""
    if np.count_nonzero(factor) == 1:
        shift = _column_medians(columns)
        return shift, factor * reciprocal(columns.mean_abs(shift))
    shift = columns.mean()
    scale = given = factor * reciprocal(columns.mean_abs(shift))
    for _ in range(MAX_STEPS):
        (shift, residual), previous = median_step(columns, shift, scale), scale
        if requested is None:
            scale = factor * reciprocal(columns.mean_abs(shift))
        else:
            scale = _calibration_step(columns, shift, scale, requested, given)
        if residual < TOLERANCE and _settled(previous, scale):
            break
    return shift, scale


def median_step(columns: WeightedColumns, centre: Vector, scale: Vector) -> tuple[Vector, float]:
    """One step of Weiszfeld with the Vardi–Zhang correction, and the length of the mean unit vector at `centre`."""
    step, residual, nearest = _weiszfeld(columns, centre, scale)
    # The iteration converges slowly to a median that is itself a row, so test the nearest row directly.
    row = np.where(np.isnan(columns.values[nearest]), centre, columns.values[nearest])
    if residual > 0 and _weiszfeld(columns, row, scale)[1] == 0:
        return row, 0.0
    return centre + step, residual


def _weiszfeld(columns: WeightedColumns, centre: Vector, scale: Vector) -> tuple[Vector, float, int]:
    offsets = columns.filled(columns.values - centre)
    scaled = offsets * scale
    distance = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))
    if columns.observed is not None:  # A row with one observed target would otherwise hold the centre at its value.
        distance = np.hypot(distance, 1e-3 * distance.mean())
    inverse_distance = np.divide(columns.fraction, distance, out=np.zeros(len(distance)), where=distance > 0)
    resultant = np.einsum("i,ij->j", inverse_distance, offsets)
    length = float(np.linalg.norm(resultant * scale))
    residual = max(0.0, length - columns.fraction[distance == 0].sum())
    pull = inverse_distance.sum() if columns.observed is None else inverse_distance @ columns.observed
    step = resultant * reciprocal(pull) * (residual / length) if residual > 0 else np.zeros_like(centre)
    return step, residual, int(distance.argmin())


def _column_medians(columns: WeightedColumns) -> Vector:
    """Weighted medians; where a whole interval is one, its midpoint."""
    halves = [0.5 - 1e-10, 0.5 + 1e-10]
    weight = columns.filled(np.broadcast_to(columns.fraction[:, None], columns.values.shape))
    values = columns.filled(columns.values)
    return np.quantile(values, halves, axis=0, weights=weight, method="inverted_cdf").mean(axis=0, dtype=np.float64)


def _calibration_step(
    columns: WeightedColumns, shift: Vector, scale: Vector, requested: Vector, given: Vector
) -> Vector:
    reached = shares(columns, shift, scale)
    live = reached > 0
    if not live.any():
        return scale
    log_change = np.log(scale[live] / given[live]) + np.log(requested[live] / reached[live]) / 2
    log_change = np.clip(log_change - log_change.mean(), -np.log(MAX_RESCALING), np.log(MAX_RESCALING))
    scale = scale.copy()
    scale[live] = given[live] * np.exp(log_change)
    return scale


def _settled(previous: Vector, scale: Vector) -> bool:
    return np.allclose(previous, scale, rtol=TOLERANCE, atol=0)
