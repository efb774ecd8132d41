from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cosboost._utils.communicator import LOCAL
from cosboost.model.features import Features
from cosboost.model.forest import CATEGORIES, MISSING_LEFT, MISSING_RIGHT, RULE, Forest
from cosboost.training.params import automatic_params
from cosboost.training.tree_builder import TreeBuilder
from cosboost.training.tree_learner import TreeLearner


def features(seed, gaps_everywhere):
    rng = np.random.default_rng(seed)
    X = np.stack(
        [*rng.normal(size=(2, 3000)), rng.integers(-2, 3, 3000), rng.integers(90 + 20 * gaps_everywhere, size=3000)]
    )
    X[(rng.random(X.shape) < 0.1) & (np.array([[1], [0], [0], [1]], bool) | gaps_everywhere)] = np.nan
    return Features(X.astype(np.float32))


@pytest.mark.parametrize("width", [1, 3, 20])
def test_rows_reach_the_leaves_that_lightgbm_finds(width):
    """New rows have gaps where training had none, and categories that it never saw."""
    X, new, rng = features(0, False), features(1, True), np.random.default_rng(2)
    learner = TreeLearner(X, [3], {"num_leaves": 40, "min_data_per_group": 5, "min_child_samples": 5})
    shapes = [learner.grow(rng.normal(size=3000).astype(np.float32), np.ones(3000, np.float32))[0] for _ in range(11)]
    trees = [tree._replace(leaves=rng.integers(99, size=(len(tree.splits) + 1, width)).astype("f4")) for tree in shapes]
    forest, pred = Forest.concatenate(trees), np.zeros((3000, width), np.float32)
    forest.add_to(pred, new)
    leaves = learner.booster.predict(new.dense.T, pred_leaf=True).T
    assert_array_equal(pred, sum(tree.leaves[leaf] for tree, leaf in zip(trees, leaves, strict=True)))
    assert set(forest.splits[:, RULE]) == {MISSING_LEFT, MISSING_RIGHT, CATEGORIES}
    assert forest.is_valid(4, width)


@pytest.mark.parametrize("reg_lambda", [0.0, 1e12])
def test_a_leaf_takes_the_newton_step_drawn_towards_its_parent(reg_lambda):
    X, rng = features(0, False), np.random.default_rng(3)
    gradient, hessian = rng.normal(0.1, size=(3000, 4)), rng.uniform(1, 2, (3000, 1))
    learner = TreeLearner(X, [3], {"num_leaves": 8})
    params = replace(automatic_params("default", "auto", 1, 1, 1, 1)[0], learning_rate=0.5, reg_lambda=reg_lambda)
    (tree,) = TreeBuilder("shared", params, rng, LOCAL, np.zeros(4)).grow(learner, X, gradient, hessian)
    leaf = learner.booster.predict(X.dense.T, pred_leaf=True).ravel()
    rows = [(leaf == k) | (reg_lambda > 0) for k in range(8)]
    assert_allclose(tree.leaves, [-0.5 * gradient[r].sum(axis=0) / hessian[r].sum() for r in rows], atol=1e-6)
