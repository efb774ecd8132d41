"""Shifts and scales with no closed form: the geometric median, and scales calibrated to real shares."""

import numpy as np

from cosboost.arrays import Vector
from cosboost.cosine import unit_rows
from cosboost.scalers.moments import Columns, reciprocal

MOST_STEPS = 1000
TOLERANCE = 1e-11
MOST_STRETCH = 1e6  # calibration diverges on data too sparse for the weights, so it may move a scale only this far


def shares(columns: Columns, shift: Vector, scale: Vector) -> Vector:
    """Each column's real part in the cosine: q²/Σq², with q the mean size of its entry in the unit rows."""
    squares = columns.average(np.abs(unit_rows((columns.values - shift) * scale))) ** 2
    return squares / (squares.sum() or 1)


def calibrated(columns: Columns, shift: Vector, scale: Vector, wanted: Vector) -> Vector:
    """Scales under which the shares are the `wanted` ones, or as near as the data allow."""
    given = scale
    for _ in range(MOST_STEPS):
        previous, scale = scale, _calibration_step(columns, shift, scale, wanted, given)
        if _settled(previous, scale):
            break
    return scale


def joint_median(columns: Columns, factor: Vector, wanted: Vector | None) -> tuple[Vector, Vector]:
    """A shift that is the geometric median in the space of its own scales: factor/mean|y − shift|, or calibrated."""
    if np.count_nonzero(factor) == 1:
        shift = _column_medians(columns)
        return shift, factor * reciprocal(columns.mean_abs(shift))
    shift = columns.mean()
    scale = given = factor * reciprocal(columns.mean_abs(shift))
    for _ in range(MOST_STEPS):
        (shift, pull), previous = median_step(columns, shift, scale), scale
        if wanted is None:
            scale = factor * reciprocal(columns.mean_abs(shift))
        else:
            scale = _calibration_step(columns, shift, scale, wanted, given)
        if pull < TOLERANCE and _settled(previous, scale):
            break
    return shift, scale


def median_step(columns: Columns, centre: Vector, scale: Vector) -> tuple[Vector, float]:
    """One step of Weiszfeld with the Vardi–Zhang correction, and the pull that was left at `centre`."""
    step, pull, nearest = _weiszfeld(columns, centre, scale)
    # The iteration only creeps towards a median that is itself a row.
    if pull > 0 and _weiszfeld(columns, columns.values[nearest], scale)[1] == 0:
        return columns.values[nearest].copy(), 0.0
    return centre + step, pull


def _weiszfeld(columns: Columns, centre: Vector, scale: Vector) -> tuple[Vector, float, int]:
    offsets = columns.values - centre
    scaled = offsets * scale
    distance = np.sqrt(np.einsum("ij,ij->i", scaled, scaled))
    closeness = np.divide(columns.fraction, distance, out=np.zeros(len(distance)), where=distance > 0)
    resultant = np.einsum("i,ij->j", closeness, offsets)
    length = float(np.linalg.norm(resultant * scale))
    pull = max(0.0, length - columns.fraction[distance == 0].sum())
    step = resultant / closeness.sum() * (pull / length) if pull > 0 else np.zeros_like(centre)
    return step, pull, int(distance.argmin())


def _column_medians(columns: Columns) -> Vector:
    """Weighted medians; where a whole interval is one, its midpoint."""
    halves = [0.5 - 1e-10, 0.5 + 1e-10]
    return np.quantile(columns.values, halves, axis=0, weights=columns.fraction, method="inverted_cdf").mean(axis=0)


def _calibration_step(columns: Columns, shift: Vector, scale: Vector, wanted: Vector, given: Vector) -> Vector:
    reached = shares(columns, shift, scale)
    live = reached > 0
    if not live.any():
        return scale
    stretch = np.log(scale[live] / given[live]) + np.log(wanted[live] / reached[live]) / 2
    stretch = np.clip(stretch - stretch.mean(), -np.log(MOST_STRETCH), np.log(MOST_STRETCH))
    scale = scale.copy()
    scale[live] = given[live] * np.exp(stretch)
    return scale


def _settled(previous: Vector, scale: Vector) -> bool:
    return np.allclose(previous, scale, rtol=TOLERANCE, atol=0)
