"""Preconditioned conjugate gradients for ridge regression, on several right-hand sides at once."""

from collections.abc import Callable

import numpy as np

from cosboost._utils.jit import kernel
from cosboost._utils.typing import Matrix, Vector

MAX_ITERATIONS = 200
# As shares of the penalised error: iterating ends when a step gains so little, and at most so much can be left to gain.
MIN_GAIN, MAX_LEFT = 5e-4, 0.06

Operator = Callable[[Matrix], Matrix]


def conjugate_gradients(
    apply: Operator, precondition: Operator, inverse_penalty: Vector, b: Matrix, error: float, start: Matrix | None
) -> Matrix:
    """Solve apply(x) = b for each column, overwriting b. `error` is what the objective is at x = 0.

    With strongly correlated features, many steps can gain nothing before one gains much. But the matrix is at least its
    penalty, so the residual's squares over the penalty bound what is left to gain.
    """
    x, residual, floor = np.zeros_like(b) if start is None else start.copy(), b, 1e-6 * error
    if start is not None:
        error -= _dots(x, residual).sum()
        residual -= apply(x)
        error -= _dots(x, residual).sum()
    direction = precondition(residual)
    size = _dots(residual, direction)
    for _ in range(MAX_ITERATIONS):
        curved = apply(direction)
        step = _ratio(size, _dots(direction, curved))
        _add_multiples(x, step, direction)
        error -= (gain := step @ size)
        _add_multiples(residual, -step, curved)
        scale = max(error, floor)
        if gain <= 0 or (gain <= MIN_GAIN * scale and _weighted_squares(residual, inverse_penalty) <= MAX_LEFT * scale):
            break
        del curved
        following = precondition(residual)
        previous_size, size = size, _dots(residual, following)
        _add_multiples(following, _ratio(size, previous_size), direction)
        direction = following
    return x


def _ratio(numerator: Vector, denominator: Vector) -> Vector:
    return np.divide(numerator, denominator, out=np.zeros(len(numerator)), where=denominator > 0).astype(np.float32)


@kernel
def _dots(a: Matrix, b: Matrix) -> Vector:
    """Column by column."""
    totals = np.zeros(a.shape[1])
    for i in range(len(a)):
        for j in range(a.shape[1]):
            totals[j] += a[i, j] * b[i, j]
    return totals


@kernel
def _add_multiples(total: Matrix, factors: Vector, values: Matrix) -> None:
    for i in range(len(total)):
        for j in range(total.shape[1]):
            total[i, j] += factors[j] * values[i, j]


@kernel
def _weighted_squares(values: Matrix, weights: Vector) -> float:
    total = 0.0
    for i in range(len(values)):
        row = np.float32(0)
        for j in range(values.shape[1]):
            row += values[i, j] * values[i, j]
        total += row * weights[i]
    return total
