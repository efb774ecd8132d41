"""Scales that follow from a normal distribution's mean and standard deviation.

SciPy is imported where it is used, since the default scalers do without it.
"""

import numpy as np

from cosboost._utils.typing import Vector


def folded_mean(mean: Vector, std: Vector) -> Vector:
    """E|x| for a normal x."""
    from scipy.special import erf

    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        w = np.where(std > 0, np.abs(mean) / std, np.inf)
        return std * np.sqrt(2 / np.pi) * np.exp(-(w**2) / 2) + np.abs(mean) * erf(w / np.sqrt(2))


def keep_mean_scale(mean: Vector, std: Vector) -> Vector:
    """The k with which μ + k(x − μ) has the same E|·| in every column: that of the column where it is largest."""
    size, scale = np.abs(mean), np.ones(len(mean))
    live = np.flatnonzero(std > 0)
    if not live.size:
        return scale
    level = folded_mean(mean, std)
    excess = {int(i): _log_excess(float(size[i]), float(std[i])) for i in live}
    reference = max(excess, key=lambda i: (float(level[i]), excess[i]))
    for i in live[live != reference]:
        scale[i] = _std_to_match(size[i], std[i], size[reference], std[reference]) / std[i]
    return scale


def _std_to_match(size: float, std: float, reference_size: float, reference_std: float) -> float:
    from scipy.optimize import brentq

    # Matching E|x| itself loses every digit once |μ| is eight deviations, so match log(E|x| − |μ|).
    goal = _log_excess(reference_size, reference_std)
    if size != reference_size:
        gap = reference_size - size + np.exp(goal)
        goal = np.log(gap) if gap > 0 else -np.inf
    if goal <= _log_excess(size, std):
        return std
    highest = 2 * (reference_size + reference_std)
    root = brentq(lambda s: _log_excess(size, np.exp(s)) - goal, np.log(std / 2), np.log(highest), xtol=1e-15)
    return float(np.exp(root))


def _log_excess(size: float, std: float) -> float:
    """log(E|x| − |μ|)."""
    from scipy.special import erfcx

    w = min(size / std, 1e150)
    tail = np.sqrt(2 / np.pi) - w * erfcx(w / np.sqrt(2)) if w < 1e4 else np.sqrt(2 / np.pi) / w**2  # its asymptote
    return float(np.log(std) - w**2 / 2 + np.log(tail))
