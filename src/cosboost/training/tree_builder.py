"""Turning derivatives into trees: one shared by all outputs, or one for each."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from cosboost._utils.communicator import Communicator
from cosboost._utils.jit import exact_kernel, kernel
from cosboost._utils.threads import Workers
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


class Round(NamedTuple):
    """The rows that one round learns from."""

    learner: TreeLearner
    features: Features
    gradient: Matrix
    hessian: Matrix


class _Partition(NamedTuple):
    """A tree without leaf values, and what they follow from."""

    tree: Forest
    gains: Vector  # of each split
    features: Features
    leaf: Vector  # of each row
    gradients: Matrix  # summed in each leaf
    hessians: Matrix


@dataclass
class TreeBuilder:
    """Finds the splits of two trees side by side: those of two rounds, or of two outputs."""

    trees: Trees
    params: BoostingParams
    rng: np.random.Generator
    communicator: Communicator
    workers: Workers
    gains: Vector  # of each feature's splits so far
    recent_steps: list[Matrix] = field(default_factory=list)  # the last trees' leaves, weighted by their size

    def grow(self, rounds: Sequence[Round]) -> list[Forest]:
        return self._shared(rounds) if self.trees == "shared" else self._per_output(*rounds)

    def _shared(self, rounds: Sequence[Round]) -> list[Forest]:
        directions = self._directions(rounds[0].gradient.shape[1], len(rounds))
        one_sided = self.rng.random(len(rounds)) < self.params.one_sided_rate
        found = self.workers.map(
            lambda k: self._partition(rounds[k], directions[k], k, one_sided[k]), range(len(rounds))
        )
        if len(partitions := [partition for partition in found if partition]) < 2:
            return [self._with_leaves(partition) for partition in partitions]
        first = self._with_leaves(partitions[0])
        return [first, self._with_leaves(_after(first, *partitions))]

    def _per_output(self, rows: Round) -> list[Forest]:
        hessian, n_lanes = np.broadcast_to(rows.hessian, rows.gradient.shape), rows.learner.n_lanes

        def lane(k: int) -> list[tuple[int, _Partition | None]]:
            return [
                (
                    j,
                    self._partition(
                        rows._replace(gradient=rows.gradient[:, [j]], hessian=hessian[:, [j]]), np.ones(1), k
                    ),
                )
                for j in range(k, hessian.shape[1], n_lanes)
            ]

        grown = []
        for output, partition in (pair for pairs in self.workers.map(lane, range(n_lanes)) for pair in pairs):
            if partition:
                grown.append(self._with_leaves(partition))
                grown[-1].trees[0, OUTPUT] = output
        return grown

    def _directions(self, n_outputs: int, count: int) -> list[Vector]:
        """Orthonormal vectors to project the gradient on: random, or random mixes of a recent tree's leaves."""
        directions: list[Vector] = []
        for _ in range(count):
            direction = self.rng.standard_normal(n_outputs)
            if self.recent_steps and self.rng.random() < self.params.recent_direction_rate:
                leaves = self.recent_steps[self.rng.integers(len(self.recent_steps))]
                direction = 1e-12 * direction + (leaves * self.rng.standard_normal((len(leaves), 1))).sum(axis=0)
            if directions and n_outputs > 1:
                direction -= np.sum(direction * directions[0]) * directions[0]
            directions.append(direction / (np.sqrt(np.sum(direction**2)) or 1))
        return directions

    def _partition(self, rows: Round, direction: Vector, lane: int, one_sided: bool = False) -> _Partition | None:
        """Splits from the gradient along one direction, and the whole gradient's sums."""
        gradient, hessian = (np.ascontiguousarray(part, np.float32) for part in (rows.gradient, rows.hessian))
        projected, per_row = np.empty((2, len(gradient)), np.float32)
        totals = self.communicator.allreduce(_project(gradient, hessian, direction, projected, per_row))
        if not np.isfinite(totals).all():
            raise InputError("The loss has a derivative that is not finite. Make it finite at every prediction.")
        # With a hessian of about 1 per row, LightGBM's limits count rows, and its gains are in units of the variance.
        n_rows, squares, sizes = totals
        unit = sizes / n_rows or 1.0
        projected /= np.float32(np.sqrt(squares / n_rows)) or 1
        per_row /= np.float32(unit)
        if one_sided:
            np.maximum(projected, 0, out=projected)
        if (grown := rows.learner.grow(projected, per_row, lane)) is None:
            return None
        leaf, width = grown[0].leaves_of(rows.features), gradient.shape[1]
        sums = np.zeros((len(grown[0].splits) + 1, width + hessian.shape[1]))
        _sum_by_leaf(leaf, gradient, hessian, sums)
        sums = self.communicator.allreduce(sums) / unit
        return _Partition(*grown, rows.features, leaf, sums[:, :width], sums[:, width:])

    def _with_leaves(self, partition: _Partition) -> Forest:
        tree, (steps, hessians) = partition.tree, np.empty((2, *partition.gradients.shape))
        np.add.at(self.gains, tree.splits[:, FEATURE], partition.gains)
        hessians[:] = partition.hessians
        _newton_steps(partition.gradients.copy(), hessians, tree.splits, self.params.reg_lambda, steps)
        self.recent_steps = [*self.recent_steps[1 - RECENT_TREES :], steps * np.sqrt(np.abs(partition.hessians))]
        leaves = (self.params.learning_rate * steps).astype(np.float32)
        if leaves.shape[1] < MIN_OUTPUTS_TO_ROUND:
            return tree._replace(leaves=leaves)
        step = np.abs(leaves).max() / LEAF_LEVELS or 1
        return tree._replace(leaves=np.rint(leaves / step).astype(np.int8)).scaled_by(step)


def _after(tree: Forest, first: _Partition, second: _Partition) -> _Partition:
    """`second` with the gradient that it would have had, to first order, once the tree of `first` was added."""
    leaf = first.leaf if first.features is second.features else tree.leaves_of(second.features)
    steps = np.zeros(second.gradients.shape)
    _mean_steps(second.leaf, leaf, (tree.leaves * tree.scales).astype(np.float32), steps)
    return second._replace(gradients=second.gradients + second.hessians * steps)


@kernel
def _project(gradient: Matrix, hessian: Matrix, direction: Vector, projected: Vector, per_row: Vector) -> Vector:
    """Each row's derivatives along the direction. Returns the rows' number, squared gradients and absolute hessians."""
    squares = sizes = 0.0
    for i in range(len(projected)):
        g = h = 0.0
        for j in range(len(direction)):
            g += gradient[i, j] * direction[j]
        if hessian.shape[1] == 1:
            h = hessian[i, 0]
        else:
            for j in range(len(direction)):
                h += hessian[i, j] * direction[j] * direction[j]
        projected[i], per_row[i] = g, h
        squares, sizes = squares + g * g, sizes + abs(h)
    return np.array([len(projected), squares, sizes])


@exact_kernel
def _sum_by_leaf(leaf: Vector, gradient: Matrix, hessian: Matrix, sums: Matrix) -> None:
    width = gradient.shape[1]
    for i in range(len(leaf)):
        row = np.uint64(leaf[i])
        for j in range(width):
            sums[row, j] += gradient[i, j]
        for j in range(hessian.shape[1]):
            sums[row, np.uint64(width + j)] += hessian[i, j]


@exact_kernel
def _mean_steps(leaf: Vector, other_leaf: Vector, other_values: Matrix, means: Matrix) -> None:
    """For each leaf, the mean over its rows of another tree's values."""
    shared, sizes = np.zeros((len(means), len(other_values)), np.int32), np.zeros(len(means), np.int32)
    for i in range(len(leaf)):
        shared[np.uint64(leaf[i]), np.uint64(other_leaf[i])] += 1
        sizes[np.uint64(leaf[i])] += 1
    for k in range(len(means)):
        for other in range(len(other_values)):
            if shared[k, other]:
                share = shared[k, other] / sizes[k]
                for j in range(means.shape[1]):
                    means[k, j] += share * other_values[other, j]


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
