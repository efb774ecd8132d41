"""One round of boosting, with a tree shared by all outputs or a tree for each."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from cosboost.arrays import Matrix, Vector
from cosboost.compiled import exact_kernel, kernel
from cosboost.errors import InputError
from cosboost.totals import Total
from cosboost.trees.forest import FEATURE, OUTPUT, SOURCE, Forest
from cosboost.trees.grower import Grower

Trees = Literal["shared", "per_output"]


@dataclass
class Rounds:
    """Turns each round's derivatives into trees."""

    trees: Trees
    rate: float
    smoothing: float  # a leaf leans on its parent as if the parent's value had this many rows behind it
    follow: float  # the share of shared trees that look where recent leaves pointed
    rng: np.random.Generator
    total: Total
    gains: Vector  # per feature, so far
    recent: list[Matrix] = field(default_factory=list)

    def grow(self, grower: Grower, features: Matrix, gradient: Matrix, curvature: Matrix) -> list[Forest]:
        if self.trees == "shared":
            per_row = curvature[:, 0] if curvature.shape[1] == 1 else curvature.mean(axis=1)
            tree = self._tree(grower, features, gradient, per_row, self._direction(gradient.shape[1]))
            return [] if tree is None else [tree]
        grown = []
        for output, per_row in enumerate(np.broadcast_to(curvature, gradient.shape).T):
            tree = self._tree(grower, features, gradient[:, [output]], per_row, np.ones(1))
            if tree is not None:
                tree.trees[0, OUTPUT] = output
                grown.append(tree)
        return grown

    def _direction(self, n_outputs: int) -> Vector:
        """LightGBM sees the gradient along this direction alone; the leaves then move along all of them."""
        direction = self.rng.standard_normal(n_outputs)
        if self.recent and self.rng.random() < self.follow:
            leaves = self.recent[self.rng.integers(len(self.recent))]
            direction = 1e-20 * direction + (leaves * self.rng.standard_normal((len(leaves), 1))).sum(axis=0)
        return direction / np.sqrt(np.sum(direction**2))

    def _tree(
        self, grower: Grower, features: Matrix, gradient: Matrix, curvature: Vector, direction: Vector
    ) -> Forest | None:
        gradient, curvature = np.ascontiguousarray(gradient, np.float32), np.ascontiguousarray(curvature, np.float32)
        # LightGBM's limits and penalties suppose a curvature of about 1 per row.
        size, n_rows = self.total(np.array([np.abs(curvature).sum(dtype=np.float64), len(curvature)]))
        unit = size / n_rows or 1.0
        along = np.empty(len(gradient), np.float32)
        if not np.isfinite(self.total(_project(gradient, direction / unit, along)) + unit):
            raise InputError("The loss has a derivative that is not finite. Make it finite at every prediction.")
        if (grown := grower.grow(along, curvature / np.float32(unit))) is None:
            return None
        tree, gains = grown
        self.gains += np.bincount(tree.splits[:, FEATURE], gains, len(self.gains))
        sums = self.total(tree.leaf_sums(features, gradient, curvature)) / unit
        steps = np.empty((len(sums), gradient.shape[1]))
        _newton_steps(sums.copy(), tree.splits, self.smoothing, steps)
        self.recent = [*self.recent[-9:], steps * np.sqrt(np.abs(sums[:, -1:]))]
        return tree._replace(leaves=(self.rate * steps).astype(np.float32))


@kernel
def _project(gradient: Matrix, direction: Vector, along: Vector) -> float:
    everything = 0.0
    for i in range(len(along)):
        dot = 0.0
        for j in range(len(direction)):
            dot += gradient[i, j] * direction[j]
        along[i] = dot
        everything += along[i]
    return everything


@exact_kernel
def _newton_steps(sums: Matrix, splits: Matrix, smoothing: float, steps: Matrix) -> None:
    """−ΣG/Σh for each leaf, drawn towards its parent's step, which is drawn towards its own parent's."""
    width = steps.shape[1]
    for k in range(len(splits) - 1, -1, -1):  # Undo the splits, to get every node's sums ...
        for j in range(width + 1):
            sums[splits[k, SOURCE], j] += sums[k + 1, j]
    for j in range(width):
        steps[0, j] = -sums[0, j] / (sums[0, width] + 1e-9)
    for k in range(len(splits)):  # ... and redo them from the root.
        left, right = splits[k, SOURCE], k + 1
        sums[left, width] -= sums[right, width]
        for j in range(width):
            sums[left, j] -= sums[right, j]
            lean = smoothing * steps[left, j]
            steps[right, j] = (lean - sums[right, j]) / (sums[right, width] + smoothing + 1e-9)
            steps[left, j] = (lean - sums[left, j]) / (sums[left, width] + smoothing + 1e-9)
