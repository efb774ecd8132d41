"""A multilayer perceptron that is trained on the cosine over the observed targets."""

from collections.abc import Callable
from itertools import count, pairwise

import numpy as np
from scipy import sparse

WIDTH, BATCH, RATE, PATIENCE, MAX_EPOCHS = 512, 128, 1e-3, 5, 60


class MLP:
    """Two hidden ReLU layers with dropout, trained by Adam. `X` is CSR, and `y` has NaN where unobserved."""

    def __init__(self, dropout: float, center: bool) -> None:
        self.dropout, self.center, self.rng = dropout, center, np.random.default_rng(0)

    def fit(self, X: sparse.csr_array, y: np.ndarray, score: Callable[["MLP"], float]) -> "MLP":
        """Keep the epoch with the best `score`."""
        shapes = pairwise([X.shape[1], WIDTH, WIDTH, y.shape[1]])
        self.weights = [self.rng.standard_normal(shape, np.float32) / max(shape) ** 0.5 for shape in shapes]
        self.weights[-1] *= 0.1  # Training starts near the mean of the targets.
        self.biases = [np.zeros(WIDTH, np.float32), np.zeros(WIDTH, np.float32), np.nanmean(y, axis=0)]
        parameters = self.weights + self.biases
        moments, steps, scores = [np.zeros((2, *p.shape), np.float32) for p in parameters], count(1), []
        while len(scores) < MAX_EPOCHS and (not scores or len(scores) - np.argmax(scores) <= PATIENCE):
            for batch in np.array_split(self.rng.permutation(len(y)), -(-len(y) // BATCH)):
                used = np.unique(X[batch].indices)  # Only these features' weights have a gradient.
                gradients, step = self._gradients(X[batch], y[batch], used), next(steps)
                for i, gradient in enumerate(gradients):
                    rows = used if i == 0 else slice(None)
                    parameters[i][rows] -= RATE * _adam(moments[i], rows, gradient, step)
            scores.append(score(self))
            if scores[-1] == max(scores):
                best = [p.copy() for p in parameters]
        self.weights, self.biases = best[:3], best[3:]
        return self

    def predict(self, X: sparse.csr_array) -> np.ndarray:
        return self._layers(X, dropout=0)[-1]

    def _layers(self, X: sparse.csr_array, dropout: float) -> list:
        layers = [X]
        for weights, bias in zip(self.weights[:-1], self.biases[:-1], strict=True):
            kept = self.rng.random((X.shape[0], WIDTH), np.float32) >= dropout
            layers.append(np.maximum(layers[-1] @ weights + bias, 0) * kept / (1 - dropout))
        return [*layers, layers[-1] @ self.weights[-1] + self.biases[-1]]

    def _gradients(self, X: sparse.csr_array, y: np.ndarray, used: np.ndarray) -> list[np.ndarray]:
        _, first, second, y_pred = self._layers(X, self.dropout)
        at_output = _cosine_gradient(y, y_pred, self.center)
        at_second = at_output @ self.weights[2].T * (second > 0) / (1 - self.dropout)
        at_first = at_second @ self.weights[1].T * (first > 0) / (1 - self.dropout)
        of_weights = [X[:, used].T @ at_first, first.T @ at_second, second.T @ at_output]
        return of_weights + [gradient.sum(axis=0) for gradient in (at_first, at_second, at_output)]


def _cosine_gradient(y_true: np.ndarray, y_pred: np.ndarray, center: bool) -> np.ndarray:
    """Of minus each row's cosine. The norm is softened, since a row with few observed targets may predict near 0."""
    observed = ~np.isnan(y_true)
    if center:
        y_pred = y_pred - y_pred.mean(axis=1, keepdims=True, where=observed)
    t, p, n = np.where(observed, y_true, 0), y_pred * observed, observed.sum(axis=1, keepdims=True, dtype=np.float32)
    square = np.sum(p**2, axis=1, keepdims=True) + 0.1 * n
    return (p * np.sum(t * p, axis=1, keepdims=True) / square - t) / np.sqrt(square * n)


def _adam(moments: np.ndarray, rows: np.ndarray | slice, gradient: np.ndarray, step: int) -> np.ndarray:
    """Update some rows of the moments, and return those rows' step at a rate of 1."""
    moments[0, rows] = mean = 0.9 * moments[0, rows] + 0.1 * gradient
    moments[1, rows] = square = 0.999 * moments[1, rows] + 0.001 * gradient**2
    return (1 - 0.999**step) ** 0.5 / (1 - 0.9**step) * mean / (np.sqrt(square) + 1e-8)
