"""One round of boosting, with a tree shared by all outputs or a tree for each."""

from dataclasses import dataclass, field

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.jit import exact_kernel, kernel
from cosboost._utils.typing import Matrix, Vector
from cosboost.errors import InputError
from cosboost.model.features import Features
from cosboost.model.forest import FEATURE, OUTPUT, SOURCE, Forest
from cosboost.training.params import BoostingParams, Trees
from cosboost.training.tree_learner import TreeLearner

RECENT_TREES = 10
# Wide leaves are most of a model's size. They are rounded to so many levels each side of zero, and later trees make up
# for the rounding.
MIN_OUTPUTS_TO_ROUND, LEAF_LEVELS = 64, 15


@dataclass
class TreeBuilder:
    """Turns each round's derivatives into trees."""

    trees: Trees
    params: BoostingParams
    rng: np.random.Generator
    communicator: Communicator
    gains: Vector  # of each feature's splits so far
    recent_steps: list[Matrix] = field(default_factory=list)  # the last trees' leaves, weighted by their size

    def grow(self, learner: TreeLearner, features: Features, gradient: Matrix, hessian: Matrix) -> list[Forest]:
        if self.trees == "shared":
            tree = self._tree(learner, features, gradient, hessian, self._direction(gradient.shape[1]))
            return [] if tree is None else [tree]
        grown = []
        for output, per_row in enumerate(np.broadcast_to(hessian, gradient.shape).T):
            tree = self._tree(learner, features, gradient[:, [output]], per_row[:, None], np.ones(1))
            if tree is not None:
                tree.trees[0, OUTPUT] = output
                grown.append(tree)
        return grown

    def _direction(self, n_outputs: int) -> Vector:
        """The unit vector that the gradient is projected on: random, or a random mix of a recent tree's leaves."""
        direction = self.rng.standard_normal(n_outputs)
        if self.recent_steps and self.rng.random() < self.params.recent_direction_rate:
            leaves = self.recent_steps[self.rng.integers(len(self.recent_steps))]
            direction = 1e-20 * direction + (leaves * self.rng.standard_normal((len(leaves), 1))).sum(axis=0)
        return direction / np.sqrt(np.sum(direction**2))

    def _tree(
        self, learner: TreeLearner, features: Features, gradient: Matrix, hessian: Matrix, direction: Vector
    ) -> Forest | None:
        """Splits from the gradient along one direction, and leaf values from the whole gradient."""
        gradient, hessian = np.ascontiguousarray(gradient, np.float32), np.ascontiguousarray(hessian, np.float32)
        # With a hessian for each cell, a row weighs as much as its cells do along the direction.
        per_row = hessian[:, 0] if hessian.shape[1] == 1 else hessian @ np.square(direction, dtype=np.float32)
        unit = self._mean_size(per_row)  # LightGBM's limits and penalties suppose a hessian of about 1 per row.
        projected = np.empty(len(gradient), np.float32)
        if not np.isfinite(self.communicator.allreduce(_project(gradient, direction / unit, projected)) + unit):
            raise InputError("The loss has a derivative that is not finite. Make it finite at every prediction.")
        if (grown := learner.grow(projected, per_row / np.float32(unit))) is None:
            return None
        tree, gains = grown
        self.gains += np.bincount(tree.splits[:, FEATURE], gains, len(self.gains))
        sums = self.communicator.allreduce(tree.leaf_sums(features, gradient, hessian)) / unit
        leaves = self._leaf_values(tree, *np.hsplit(sums, [gradient.shape[1]]))
        if leaves.shape[1] < MIN_OUTPUTS_TO_ROUND:
            return tree._replace(leaves=leaves)
        step = np.abs(leaves).max() / LEAF_LEVELS or 1
        return tree._replace(leaves=np.rint(leaves / step).astype(np.int8)).scaled_by(step)

    def _mean_size(self, hessian: Vector) -> float:
        size, n_rows = self.communicator.allreduce(np.array([np.abs(hessian).sum(dtype=np.float64), len(hessian)]))
        return size / n_rows or 1.0

    def _leaf_values(self, tree: Forest, gradients: Matrix, hessians: Matrix) -> Matrix:
        steps, hessians = np.empty(gradients.shape), np.broadcast_to(hessians, gradients.shape)
        _newton_steps(gradients.copy(), hessians.copy(), tree.splits, self.params.reg_lambda, steps)
        self.recent_steps = [*self.recent_steps[1 - RECENT_TREES :], steps * np.sqrt(np.abs(hessians))]
        return (self.params.learning_rate * steps).astype(np.float32)


@kernel
def _project(gradient: Matrix, direction: Vector, projected: Vector) -> float:
    total = 0.0
    for i in range(len(projected)):
        dot = 0.0
        for j in range(len(direction)):
            dot += gradient[i, j] * direction[j]
        projected[i] = dot
        total += projected[i]
    return total


@exact_kernel
def _newton_steps(g: Matrix, h: Matrix, splits: Matrix, reg_lambda: float, steps: Matrix) -> None:
    """−Σg/Σh for each leaf and output, shrunk towards its parent's step as if that had `reg_lambda` rows behind it."""
    width = steps.shape[1]
    for k in range(len(splits) - 1, -1, -1):  # Undo the splits, to get every node's sums ...
        for j in range(width):
            g[splits[k, SOURCE], j] += g[k + 1, j]
            h[splits[k, SOURCE], j] += h[k + 1, j]
    for j in range(width):
        steps[0, j] = -g[0, j] / (h[0, j] + 1e-9)
    for k in range(len(splits)):  # ... and redo them from the root.
        left, right = splits[k, SOURCE], k + 1
        for j in range(width):
            g[left, j] -= g[right, j]
            h[left, j] -= h[right, j]
            prior = reg_lambda * steps[left, j]
            steps[right, j] = (prior - g[right, j]) / (h[right, j] + reg_lambda + 1e-9)
            steps[left, j] = (prior - g[left, j]) / (h[left, j] + reg_lambda + 1e-9)
