"""Finite differences: the three stencils, for any function."""

from collections.abc import Callable
from itertools import combinations
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from cosboost.errors import InputError, check_choice

Scheme = Literal["central", "forward", "backward"]


def stencil(change: Callable[[Any], Any], h: Any, scheme: Scheme) -> tuple[Any, Any]:
    """First and second derivatives from change(δ) = f(x + δ) − f(x)."""
    if scheme == "central":
        ahead, behind = change(h), change(-h)
        return (ahead - behind) / (2 * h), (ahead + behind) / h**2
    h = h if scheme == "forward" else -h
    near, far = change(h), change(2 * h)
    return near / h, (far - 2 * near) / h**2


def finite_difference(
    f: Callable[[Any], Any],
    x: ArrayLike,
    *,
    scheme: Scheme = "central",
    step: ArrayLike | None = None,
    full_hessian: bool = False,
) -> tuple[Any, Any]:
    """The first and second derivatives of `f` with respect to each element of `x`.

    Parameters
    ----------
    f : callable
        Takes an array shaped like `x`. Returns one number, one for each row or one for each element; in the last two
        cases, rows or elements must not affect each other.
    x : float or array-like
        Where to differentiate.
    scheme : {"central", "forward", "backward"}, default="central"
        The error is of order step² for the first, and of order step for the others.
    step : float or array-like, default=None
        By default 1e-4 · max(1, |x|).
    full_hessian : bool, default=False
        For a number-valued `f` of a vector, return every second derivative. A mixed partial takes four points.

    Returns
    -------
    first : float or ndarray shaped like `x`
    second : float or ndarray shaped like `x`, or of shape (n, n) with `full_hessian`

    Examples
    --------
    >>> from cosboost import finite_difference
    >>> first, second = finite_difference(lambda x: x**3, [1.0, 2.0])
    >>> first.round(3), second.round(3)
    (array([ 3., 12.]), array([ 6., 12.]))
    """
    check_choice("scheme", scheme, get_args(Scheme))
    point = np.array(x, dtype=np.float64)
    h = np.broadcast_to(1e-4 * np.maximum(1, np.abs(point)) if step is None else step, point.shape)
    if not (np.isfinite(h) & (h > 0)).all():
        raise InputError("finite_difference needs a finite x and a positive step.")
    base = np.array(f(point.copy()[()]), dtype=np.float64)
    if base.shape != point.shape[: base.ndim]:
        raise InputError(f"f returned shape {base.shape} for {point.shape}: not one value, per row or per element.")

    def change(*moves: tuple[tuple[Any, ...], Any]) -> Any:
        moved = point.copy()
        for where, delta in moves:
            moved[where] += delta
        return f(moved[()]) - base

    first, second = np.empty_like(point), np.empty_like(point)
    for index in np.ndindex(point.shape[base.ndim :]):
        at = (..., *index)
        first[at], second[at] = stencil(lambda delta, at=at: change((at, delta)), h[at], scheme)  # type: ignore[misc]
    if not full_hessian:
        return first[()], second[()]
    if point.ndim != 1 or base.ndim != 0:
        raise InputError("full_hessian needs a vector x and an f that returns one number.")
    hessian = np.diag(second)
    for i, j in combinations(range(len(point)), 2):
        corners = sum(a * b * change(((i,), a * h[i]), ((j,), b * h[j])) for a in (1, -1) for b in (1, -1))
        hessian[i, j] = hessian[j, i] = corners / (4 * h[i] * h[j])
    return first, hessian
